#!/usr/bin/env python3
"""A key with hundreds of open matches gives the same alerts with the matcher's short cuts as without them.

A `gap` that is longer than `within` changes no match, but makes the matcher meet every partial match in turn.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report, run_in_pieces, seeds  # noqa: E402

START = 1767600000
A, B, C = (f't == "{letter}"' for letter in "abc")
PATTERNS = [
    f"a where {A} then b where {B} and v == $a.v GAP",
    f"a where {A} then b where $a.v == w GAP",
    f"a where {A} then b where {B} and v == $a.v + 1 and u == $a.u GAP",
    f"a where {A} then any b where {B} and v == $a.v GAP then c where {C} and v == prev(v)",
    f"a where {A} then b where {B} and v == $a.v GAP then c where {C} and u == $b.u and v == $a.v",
    f"a where {A} then b+ where {B} and v == $a.v until rare GAP then c where {C} and v == $b.v",
    f"a where {A} then b? where {B} and v == $a.v then c where {C} and v == $a.v GAP",
    f"a where {A} then not b where {B} and v == $a.v then c where rare GAP",
    f"a where {A} then not b where {B} and v == $a.v GAP",
    f"a where {A} then b where {B} and v == $a.v GAP next c where {A}",
    f"a where {A} then all of (b where {B} and v == $a.v, c where {C} and v == $a.v) then d where rare GAP",
    f"a where {A} then (b+ where {B} and v == $a.v)+ then c where {C} and v == $a.v GAP",
    f"a where {A} then b+ where {B} and u == $a.u and v > 120 GAP then c where rare and u == $a.u",
    f"a where {A} then any b where {B} and u == $a.u and v > 140 GAP then c where rare",
    f"a{{3}} where {A} then b where rare GAP",
    f"a where {A} then b where {B} GAP then c where rare",
    f"a where {A} then b where {B} and v > $a.v + 140 GAP",
]
STREAKS = [
    f"a+ where {C} then b where rare GAP",
    f"a{{5,}} where {C} then b where rare GAP",
    f'a{{3,}} where {C} then b where u == 1 and t != "a" GAP',
    f'a{{3,}} greedy where {C} then b where u == 1 and t != "a" GAP',
]


def rules_for(rng):
    for pattern in PATTERNS + STREAKS * 2:
        is_streak = pattern in STREAKS
        skip = rng.choice(["overlapping", "overlapping", "past last", "to next", *([] if is_streak else ["none", "to last a"])])
        clauses = rng.choice(["", "", "unless v == 7 and u == 0", "" if is_streak else 'on timeout alert ""'])
        yield f"match {pattern} within {rng.choice([30, 60] if is_streak else [200, 400, 900])}s skip {skip} {clauses}"


def matches(lines):
    """Without the ids and versions, which follow the rule's text."""
    return sorted(json.dumps([a["rule"], a["kind"], a["time"], a["events"]]) for a in map(json.loads, lines))


def check(seed):
    rng, time, events = random.Random(seed), START, []
    for n in range(1500):
        time += rng.choice([0, 1, 1])
        v = rng.randrange(150)
        spelling = rng.choice([v, v, v, float(v), str(v), hex(v), None, [v, v + 1] if n % 9 == 0 else v])
        event = {"t": rng.choice("aaaabbc"), "v": spelling, "w": rng.randrange(600), "u": rng.randrange(3)}
        events.append({"ts": time, "n": n, **event, "rare": rng.random() < 0.004})
    rules = "\n".join(f"rule r{number} {{ {text} }}" for number, text in enumerate(rules_for(rng)))
    at = START + rng.randrange(200, 800)
    with tempfile.TemporaryDirectory() as name:
        folder, alerts = Path(name), []
        (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        (folder / "control.jsonl").write_text(
            json.dumps({"op": "put", "at": at, "source": "\n".join(f"rule r{n} {{ match z where z }}" for n in (0, 17, 18, 19))})
        )
        for gap in "gap 1d", "":
            (folder / "all.cep").write_text(rules.replace("GAP", gap))
            arguments = "all.cep", "-i", "events.jsonl", "--drain", "--control", "control.jsonl"
            alerts.append(matches(replay(folder, *arguments).stdout.splitlines()))
        assert len(alerts[0]) > 500
        assert alerts[0] == alerts[1], f"{rules}\n{sorted(set(alerts[0]) ^ set(alerts[1]))[:3]}"
        ended = [*events, {"ts": time + 9999}]
        assert run_in_pieces(folder, "all.cep", ended, 4) == run_in_pieces(folder, "all.cep", ended, 1), "restarts show"


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(6)])
