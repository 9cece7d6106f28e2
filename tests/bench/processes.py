"""Runs programs, and reads what they cost."""

import os
import select
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median

NOWHERE = Path(os.devnull)


class Failed(Exception):
    """A measure has no result."""


class TooSlow(Failed):
    """A pass was stopped at its time limit."""


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    rss_mb: float

    def less(self, other: "Cost") -> "Cost":
        return Cost(max(self.wall_s - other.wall_s, 1e-4), max(self.cpu_s - other.cpu_s, 1e-4), self.rss_mb)


def typical(costs: Iterable[Cost]) -> Cost:
    """The median of each part."""
    return Cost(*map(median, zip(*((cost.wall_s, cost.cpu_s, cost.rss_mb) for cost in costs), strict=True)))


def execute(command: Sequence[object], output: Path = NOWHERE, timeout_s: float = 600, source: Path = NOWHERE) -> Cost:
    """Runs a command to its end, with files for its standard output and input."""
    words = [str(word) for word in command]
    with output.open("wb") as out, source.open("rb") as given, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        child = subprocess.Popen(words, stdin=given, stdout=out, stderr=errors)
        with open(os.pidfd_open(child.pid), "rb") as ended:
            if not select.select([ended], [], [], timeout_s)[0]:
                child.kill()
                child.wait()
                raise Failed(f"{shlex.join(words)}\ntook more than {timeout_s:.0f} s")
        wall_s = time.perf_counter() - start
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace")[-4000:]
            raise Failed(f"{shlex.join(words)}\nexited with status {child.returncode}\n{said}")
    return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def output_of(*command: object) -> str:
    with tempfile.NamedTemporaryFile("r") as output:
        execute(command, Path(output.name))
        return output.read().strip()


def cpu_s_of(pid: int) -> float:
    """So far, over all the threads of a running process. This is the clock that clock_getcpuclockid(3) gives."""
    return time.clock_gettime(~pid << 3 | 2)


def memory_mb_of(pid: int, which: str) -> float:
    """`VmRSS` is a running process's resident memory, and `VmHWM` the peak of that."""
    return float(Path(f"/proc/{pid}/status").read_text().split(f"{which}:")[1].split()[0]) / 1024
