#!/usr/bin/env python3
"""Many rules over many keys give the same alerts and counts in compact form, in plain form and on disk."""

import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from on_and_off import compare_paths, compare_restarts, write_case  # noqa: E402
from support import report, seeds  # noqa: E402

START, SECONDS, EVENTS, REPLACED = 1767600000, 300, 12000, 10
PATTERNS = [
    "a where {} then b where {}",
    "a where {} then b where {} then c where {}",
    "a where {} then any b where {} and n > $a.n + 50",
    "a where {} next b where {}",
    "a where {} then not b where {} then c where {}",
    "a{{2}} where {} then b where {}",
    "a+ where {} then b where {}",
]


def rule(rng, number):
    pattern = rng.choice(PATTERNS).format(*(f"t == {rng.randrange(12)}" for _ in range(3)))
    key = rng.choice(["user", "user", "host", "user, host"])
    skip = rng.choice(["overlapping", "past last", "to next"])
    clause = rng.choice(["", "", f"unless t == {rng.randrange(12)}"])
    return f"rule r{number} {{ key {key} match {pattern} within {rng.choice([2, 10, 40, 900])}s skip {skip} {clause} }}"


def updates(rng):
    """Replace, switch off and delete rules that have compact starts, and give a freed slot to a new rule."""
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
    with tempfile.TemporaryDirectory() as name:
        write_case(Path(name), rules, events, updates(rng))
        compare_paths(["compact_starts", "prefetch", "keys_in_memory"], Path(name), "-p", "2", least_alerts=20)
        compare_restarts(["compact_starts" if seed % 2 else "keys_in_memory"], Path(name), events[: EVENTS // 4], 4)


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(4)])
