"""Compares what a folder's all.cep makes of its events.jsonl and control.jsonl with fast paths on and off."""

import json
import re
from pathlib import Path
from typing import Any

from support import replay, run_in_pieces


def compare_paths(paths: list[str], folder: Path, *options: str, least_alerts: int) -> None:
    """Each path must run, and turning it off must change neither the alerts nor the count of pending deadlines."""

    def outcome(off: str) -> tuple[list[str], list[str], dict[str, int]]:
        arguments = "all.cep", "-i", "events.jsonl", "--control", "control.jsonl", *options
        done = replay(folder, *arguments, variables={"WEIR_FAST_PATHS_OFF": off})
        uses = re.findall(r"(\w+)=(\d+)", done.stderr.partition("uses of fast paths:")[2].partition("\n")[0])
        return done.stdout.splitlines(), re.findall(r"\d+ deadlines pending", done.stderr), {name: int(n) for name, n in uses}

    alerts, pending, uses = outcome("")
    assert len(alerts) >= least_alerts and (pending or "--drain" in options), (len(alerts), pending)
    for path in paths:
        plain_alerts, plain_pending, plain_uses = outcome(path)
        assert uses[path] > 0 and plain_uses[path] == 0, (path, uses, plain_uses)
        assert alerts == plain_alerts, f"{path}: {sorted(set(alerts) ^ set(plain_alerts))[:3]}"
        assert pending == plain_pending, (path, pending, plain_pending)


def compare_restarts(paths: list[str], folder: Path, events: list[dict[str, Any]], pieces: int) -> None:
    """Restarts must not show, even if the paths are off in every other run."""
    ended = [*events, {"ts": events[-1]["ts"] + 9999}]
    switches = [{"WEIR_FAST_PATHS_OFF": off} for off in ("", ",".join(paths))]
    assert run_in_pieces(folder, "all.cep", ended, pieces, switches) == run_in_pieces(folder, "all.cep", ended, 1)


def write_case(folder: Path, rules: str, events: list[dict[str, Any]], updates: list[dict[str, Any]]) -> None:
    (folder / "all.cep").write_text(rules)
    for name, items in ("events", events), ("control", updates):
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
