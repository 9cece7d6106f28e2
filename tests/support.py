"""What the test programs in Python share: running weir, and speaking TAP."""

import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WEIR = os.environ.get("WEIR", str(ROOT / "build" / "weir"))


def replay(
    folder: Path, *arguments: str, command: str = "replay", statuses: Sequence[int] = (0,)
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run([WEIR, command, *arguments], cwd=folder, capture_output=True, text=True, timeout=300)
    assert done.returncode in statuses, f"exit status {done.returncode}: {done.stderr[-3000:]}"
    return done


def seeds(count: int) -> range:
    first, _, last = os.environ.get("SEEDS", f"1-{count}").partition("-")
    return range(int(first), int(last or first) + 1)


def outcome(test: Callable[[], None]) -> str:
    try:
        test()
    except Exception:
        return traceback.format_exc()
    return ""


def report(tests: Sequence[tuple[str, Callable[[], None]]], workers: int = 1) -> None:
    """Runs the tests, and exits."""
    print(f"1..{len(tests)}", flush=True)
    failed = False
    with ThreadPoolExecutor(workers) as pool:
        for number, problem in enumerate(pool.map(outcome, [test for _, test in tests])):
            print(f"{'not ok' if problem else 'ok'} {number + 1} - {tests[number][0]}", flush=True)
            print("".join(f"# {line}\n" for line in problem.splitlines()), end="", file=sys.stderr, flush=True)
            failed = failed or bool(problem)
    sys.exit(failed)
