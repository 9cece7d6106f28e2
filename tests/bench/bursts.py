#!/usr/bin/env python3
"""How the cost of a burst of rows grows with its size, in `replay --control`. Ten times the rows should cost ten times as much."""

import json
import resource
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay  # noqa: E402

SIZES = 50_000, 500_000


def cpu_seconds(folder: Path, rows: int, has_own_times: bool) -> float:
    with (folder / "control").open("w") as control:
        for n in range(1, rows + 1):
            print(json.dumps({"op": "upsert", "table": "t", "row": {"k": n}, "at": n if has_own_times else 1}), file=control)
    (folder / "events").write_text(json.dumps({"ts": rows + 1, "k": rows}))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    alerts = replay(folder, "rules.cep", "-i", "events", "--control", "control").stdout
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert alerts.count("\n") == 1, "the last row is not in force"
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


with tempfile.TemporaryDirectory() as scratch:
    (Path(scratch) / "rules.cep").write_text("table t key k rule r { match e where $t[k] != null }")
    for name, has_own_times in ("at one time", False), ("each at its own time", True):
        small, large = (cpu_seconds(Path(scratch), rows, has_own_times) for rows in SIZES)
        print(f"{name}: {SIZES[0]:,} rows take {small:.2f} CPU s, and {SIZES[1]:,} take {large / small:.1f} times that")
