"""What the test programs in Python share: running weir, and speaking TAP."""

import json
import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WEIR = os.environ.get("WEIR", str(ROOT / "build" / "weir"))


def replay(
    folder: Path,
    *arguments: str,
    command: str = "replay",
    statuses: Sequence[int] = (0,),
    variables: dict[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        [WEIR, command, *arguments], cwd=folder, env=os.environ | (variables or {}), capture_output=True, text=True, timeout=300
    )
    assert done.returncode in statuses, f"exit status {done.returncode}: {done.stderr[-3000:]}"
    return done


def run_in_pieces(
    folder: Path, rules: str, events: list[dict[str, Any]], pieces: int, variables: Sequence[dict[str, str]] = ({},)
) -> list[str]:
    """Runs the service over a file that grows, with a restart at a new parallelism for each piece. Returns the alerts.

    The runs take turns at the `variables` of their environment.
    """
    config = {"rules": rules, "state": f"state{pieces}", "sources": {"events": {"file": f"growing{pieces}"}}}
    (folder / "weir.yaml").write_text(json.dumps(config))
    times = sorted({event["ts"] for event in events})
    alerts = []
    for piece in range(pieces):
        share = times[len(times) * piece // pieces : len(times) * (piece + 1) // pieces]
        with (folder / f"growing{pieces}").open("a") as file:
            file.writelines(json.dumps(event) + "\n" for time in share for event in events if event["ts"] == time)
        done = replay(folder, "-p", str(1 + piece % 3), command="run", variables=variables[piece % len(variables)])
        alerts += done.stdout.splitlines()
    return sorted(alerts)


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
