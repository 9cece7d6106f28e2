#!/usr/bin/env python3
"""Patterns that start with a loop give the same alerts and counts with the shared loop as without it."""

import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from on_and_off import compare_paths, compare_restarts, write_case  # noqa: E402
from support import report, seeds  # noqa: E402

START, SECONDS, RULES = 1767600000, 2000, 40
LOOPS = [
    "consecutive where count($a) == 0 or v > $a.v",
    "consecutive where 0 >= count($a) or v > prev(v)",
    "consecutive where not count($a) > 0 or (v > $a.v and time() - time($a) < 9s)",
    "consecutive where (count($a) == 0 and u != 0) or v > $a.v",
    "consecutive where count($a) == 0 or (count($a) <= 4 and v > $a.v)",
    "consecutive where count($a.w) == 0 or v > $a.v",
    "consecutive where count($a) == 0 or v > first($a.v) + 2",
    "consecutive where up and distinct($a.u) < 3",
    "consecutive where up",
    "greedy consecutive where up",
    "where u == 1",
]
ENDS = [
    "next b where not up",
    "next b where v * 2 < $a.v",
    "next b where not up next c where count($a) != 0 and up",
    "next b where not up and count($a) == 4",
    "next b where u == 0 next c where up",
    "then b where rare",
    "then b where rare and v < $a.v",
    "next b? where u == 0 next c where rare",
    "next not b where u == 0 next c where not up",
    "then not b where rare",
]


def rule(rng, number):
    loop, end = rng.choice(LOOPS), rng.choice(ENDS)
    short = ["{3}", "{2,6}"]  # Few partial matches, and no lazy loop.
    rounds = rng.choice(short if loop.startswith("where") else [*short, "+", "{5,}", "{70,}"])
    skip = rng.choice(["overlapping", "past last", "to next", "none", "to last a"])
    clause = rng.choice(["", "", "unless rare and u == 0", 'on timeout alert ""'])
    within = rng.choice([15, 40] if end.startswith("then") or loop.startswith("where") else [15, 40, 400])
    return f"rule r{number} {{ key k match a{rounds} {loop} {end} within {within}s skip {skip} {clause} }}"


def events_for(rng):
    """Each key's values rise, in stretches of its own length."""
    values = dict.fromkeys([2, 8, 100], 0)
    for n in range(SECONDS):
        k = rng.choice(list(values))
        up = rng.random() > 1 / k
        values[k] = values[k] + rng.randrange(1, 4) if up else rng.choice([values[k], values[k] // 3])
        yield {"ts": START + n, "k": k, "v": values[k], "up": up, "u": rng.randrange(3), "w": rng.choice([None, 1])} | {
            "rare": rng.random() < 0.03
        }


def check(seed):
    rng = random.Random(seed)
    events, rules = list(events_for(rng)), "\n".join(rule(rng, number) for number in range(RULES))
    update = {"op": "put", "at": START + SECONDS // 2, "source": "\n".join(rule(rng, n) for n in range(RULES // 4))}
    with tempfile.TemporaryDirectory() as name:
        write_case(Path(name), rules, events, [update])
        compare_paths(["shared_loop"], Path(name), least_alerts=200)
        compare_restarts(["shared_loop"], Path(name), events[: SECONDS // 4], 5)


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(3)])
