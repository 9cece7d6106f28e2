#!/usr/bin/env python3
"""How the cost of a burst grows with its size: rows in `replay --control`, and another key's events in `explain`.

Ten times as many should cost ten times as much.
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay  # noqa: E402

SIZES = 50_000, 500_000


def timed(folder: Path, *arguments: str, command: str = "replay") -> tuple[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = replay(folder, "rules.cep", "-i", "events", *arguments, command=command).stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return output, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def explain_seconds(folder: Path, events: int) -> float:
    lines = (json.dumps({"ts": n / 1000, "k": "other" if n else "mine", "bad": True}) + "\n" for n in range(events))
    (folder / "events").write_text("".join(lines))
    return timed(folder, "--key", "mine", command="explain")[1]


def cpu_seconds(folder: Path, rows: int, has_own_times: bool) -> float:
    with (folder / "control").open("w") as control:
        for n in range(1, rows + 1):
            print(json.dumps({"op": "upsert", "table": "t", "row": {"k": n}, "at": n if has_own_times else 1}), file=control)
    (folder / "events").write_text(json.dumps({"ts": rows + 1, "k": rows}))
    alerts, seconds = timed(folder, "--control", "control")
    assert alerts.count("\n") == 1, "the last row is not in force"
    return seconds


with tempfile.TemporaryDirectory() as scratch:
    (Path(scratch) / "rules.cep").write_text("table t key k rule r { match e where $t[k] != null }")
    for name, has_own_times in ("at one time", False), ("each at its own time", True):
        small, large = (cpu_seconds(Path(scratch), rows, has_own_times) for rows in SIZES)
        print(f"{name}: {SIZES[0]:,} rows take {small:.2f} CPU s, and {SIZES[1]:,} take {large / small:.1f} times that")
    (Path(scratch) / "rules.cep").write_text("rule r { key k match fail{5,} where bad then ok where not bad within 1h }")
    small, large = (explain_seconds(Path(scratch), events) for events in SIZES)
    print(
        f"explain: {SIZES[0]:,} events of another key take {small:.2f} CPU s, and {SIZES[1]:,} take {large / small:.1f} times that"
    )
