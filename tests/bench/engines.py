"""One pass over a file, by weir, by the parse-only baseline or by a peer."""

import json
import select
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import digests
from cache import classpath, parse_program, scratch
from catalog import LATENESS_S, Options, Workload
from processes import Cost, Failed, TooSlow, execute, memory_mb_of

JVM_OPTIONS = ["-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-XX:+ExitOnOutOfMemoryError"]


@dataclass(frozen=True)
class Run:
    cost: Cost
    alerts: digests.Alerts


def replay(options: Options, rules: Path, data: Path, alerts: Path, tasks: int = 2, timeout_s: float = 600) -> Cost:
    flags = ["--input", f"events={data}", "--lateness", f"{LATENESS_S}s", "--parallelism", tasks, "--drain"]
    return execute([options.weir, "replay", rules, *flags], alerts, timeout_s)


def run_weir(options: Options, rules: Path, data: Path, tasks: int = 2) -> Run:
    with scratch() as folder:
        return Run(replay(options, rules, data, folder / "alerts", tasks), digests.of_files(folder / "alerts"))


def run_parse(options: Options, workload: Workload, data: Path) -> Cost:
    fields, events = ["ts", *workload.fields.split()], options.size_of(workload)
    with scratch() as folder:
        cost = execute([parse_program(options.library), data, *fields], folder / "counts")
        if (folder / "counts").read_text().split() != [str(events), str(events * len(fields))]:
            raise Failed("the parse-only baseline missed events or fields")
    return cost


@dataclass(frozen=True)
class Peer:
    """A JVM that runs its job when it is asked to. See peers/Passes.java."""

    process: subprocess.Popen[bytes]
    folder: Path

    def begin(self, request: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(f"{request}\n".encode())

    def cost_of(self, request: object, timeout_s: float = 3600) -> Cost:
        assert self.process.stdout
        self.begin(request)
        if not select.select([self.process.stdout], [], [], timeout_s)[0]:
            raise TooSlow(f"a pass took more than {timeout_s:.0f} s")
        answer = self.process.stdout.readline().decode()
        if not answer.startswith("{"):
            raise Failed(f"the JVM failed: {answer}\n{(self.folder / 'log').read_text()[-4000:]}")
        return Cost(**json.loads(answer), rss_mb=memory_mb_of(self.process.pid, "VmHWM"))

    def run(self, data: Path, timeout_s: float = 3600) -> Run:
        return Run(self.cost_of(data, timeout_s), digests.of_files(*self.folder.glob("*.jsonl")))


@contextmanager
def start_peer(name: str, workload: Workload, heap_mb: int, *properties: str, on_kafka: bool = False) -> Iterator[Peer]:
    """`name` is flink or esper. Each property is NAME=VALUE, for the JVM."""
    main, tuning = f"{name.capitalize()}{'Kafka' * on_kafka}Bench", getattr(workload, name)
    with scratch() as folder, (folder / "log").open("w") as log:
        command = [
            *("java", f"-Xms{heap_mb}m", f"-Xmx{heap_mb}m", *JVM_OPTIONS, f"-Djava.io.tmpdir={folder}"),
            *([f"-Xmn{heap_mb * 2 // 3}m"] if name == "esper" else []),
            *(f"-D{setting}" for setting in properties),
            *("-cp", classpath(main), main, str(workload.rules), str(folder), str(tuning.readers), str(tuning.matchers)),
        ]
        with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as process:
            try:
                yield Peer(process, folder)
            finally:
                process.kill()
