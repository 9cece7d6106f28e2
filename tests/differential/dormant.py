#!/usr/bin/env python3
"""Many rules over many keys give the same alerts and counts whether or not their starts lie dormant.

A first step that reads the match, with a test that always holds, changes no match but gives every start a partial
match at once.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report, run_in_pieces, seeds  # noqa: E402

START, SECONDS, EVENTS, REPLACED = 1767600000, 300, 12000, 10
PATTERNS = [
    "a where {} ALWAYS then b where {}",
    "a where {} ALWAYS then b where {} then c where {}",
    "a where {} ALWAYS then any b where {} and n > $a.n + 50",
    "a where {} ALWAYS next b where {}",
    "a where {} ALWAYS then not b where {} then c where {}",
    "a{{2}} where {} ALWAYS then b where {}",
    "a+ where {} ALWAYS then b where {}",
]


def rule(rng, number):
    # A streak that retires keeps starts for the earlier ones to follow, and those would count as pending.
    pattern = rng.choice(PATTERNS[:-1] if number < REPLACED else PATTERNS).format(
        *(f"t == {rng.randrange(12)}" for _ in range(3))
    )
    key = rng.choice(["user", "user", "host", "user, host"])
    skip = rng.choice(["overlapping", "past last", "to next"])
    clause = rng.choice(["", "", f"unless t == {rng.randrange(12)}"])
    return f"rule r{number} {{ key {key} match {pattern} within {rng.choice([2, 10, 40, 900])}s skip {skip} {clause} }}"


def updates(rng):
    """Replace, switch off and delete rules that have dormant starts, and give a freed slot to a new rule."""
    times = sorted(START + rng.randrange(50, SECONDS) for _ in range(5))
    return [
        {"op": "put", "at": times[0], "source": "\n".join(rule(rng, number) for number in range(REPLACED))},
        {"op": "disable", "at": times[1], "rule": "r10"},
        {"op": "enable", "at": times[2], "rule": "r10"},
        {"op": "delete", "at": times[3], "rule": "r11"},
        {"op": "put", "at": times[4], "source": rule(rng, 999)},
    ]


def check(seed):
    rng = random.Random(seed)
    # Users and hosts share names, and a few are so busy that their buckets fill.
    events = [
        {"ts": START + n * SECONDS // EVENTS, "n": n, "t": rng.randrange(12)}
        | {key: int(rng.random() ** 1.5 * 6000) for key in ("user", "host")}
        for n in range(EVENTS)
    ]
    rules = "\n".join(rule(rng, number) for number in range(rng.choice([12, 100])))
    control = "".join(json.dumps(update) + "\n" for update in updates(rng))
    with tempfile.TemporaryDirectory() as name:
        folder, alerts, summaries = Path(name), [], []
        (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        for always in "and count($a) >= 0", "":
            (folder / "all.cep").write_text(rules.replace("ALWAYS", always))
            (folder / "control.jsonl").write_text(control.replace("ALWAYS", always))
            done = replay(folder, "all.cep", "-i", "events.jsonl", "--control", "control.jsonl", "-p", "2")
            found = map(json.loads, done.stdout.splitlines())
            alerts.append(sorted(json.dumps([alert["rule"], alert["time"], alert["events"]]) for alert in found))
            summaries.append([line for line in done.stderr.splitlines() if "deadlines pending" in line])
        assert len(alerts[0]) > 20
        assert alerts[0] == alerts[1], f"{rules}\n{sorted(set(alerts[0]) ^ set(alerts[1]))[:3]}"
        assert summaries[0] and summaries[0] == summaries[1], summaries
        ended = [*events[: EVENTS // 4], {"ts": START + 9999}]
        assert run_in_pieces(folder, "all.cep", ended, 3) == run_in_pieces(folder, "all.cep", ended, 1), "restarts show"


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(4)])
