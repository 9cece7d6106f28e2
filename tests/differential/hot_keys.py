#!/usr/bin/env python3
"""A key with hundreds of open matches gives the same alerts with indexed runs and the lazy loop as without them."""

import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from on_and_off import compare_paths, compare_restarts, write_case  # noqa: E402
from support import report, seeds  # noqa: E402

START = 1767600000
PATHS = ["indexed_runs", "lazy_loop"]
A, B, C = (f't == "{letter}"' for letter in "abc")
PATTERNS = [
    f"a where {A} then b where {B} and v == $a.v",
    f"a where {A} then b where $a.v == w",
    f"a where {A} then b where {B} and v == $a.v + 1 and u == $a.u",
    f"a where {A} then any b where {B} and v == $a.v then c where {C} and v == prev(v)",
    f"a where {A} then b where {B} and v == $a.v then c where {C} and u == $b.u and v == $a.v",
    f"a where {A} then b+ where {B} and v == $a.v until rare then c where {C} and v == $b.v",
    f"a where {A} then b? where {B} and v == $a.v then c where {C} and v == $a.v",
    f"a where {A} then not b where {B} and v == $a.v then c where rare",
    f"a where {A} then not b where {B} and v == $a.v",
    f"a where {A} then b where {B} and v == $a.v next c where {A}",
    f"a where {A} then all of (b where {B} and v == $a.v, c where {C} and v == $a.v) then d where rare",
    f"a where {A} then (b+ where {B} and v == $a.v)+ then c where {C} and v == $a.v",
    f"a where {A} then b+ where {B} and u == $a.u and v > 120 then c where rare and u == $a.u",
    f"a where {A} then any b where {B} and u == $a.u and v > 140 then c where rare",
    f"a{{3}} where {A} then b where rare",
    f"a where {A} then b where {B} then c where rare",
    f"a where {A} then b where {B} and v > $a.v + 140",
    f"a where {A} then b where {B} and $a.v - 130 >= v",
    f"a where {A} then b where {B} and w < $a.v and u != $a.u and w < 30",
    f"a where {A} then not b where {B} and v >= $a.w then c where rare",
    f"a where {A} then b where {B} and time() > time($a) + 150s",
    f"a where {A} then b where rare != $a.rare",
    f"a where {A} then b where {B} and w > $limit and v <= $a.v",
    f"a where {A} then b where w > $limit",
]
LAZY_LOOPS = [
    f"a+ where {C} then b where rare",
    f"a{{5,}} where {C} then b where rare",
    f'a{{3,}} where {C} then b where u == 1 and t != "a"',
    f'a{{3,}} greedy where {C} then b where u == 1 and t != "a"',
]


def rules_for(rng):
    for pattern in PATTERNS + LAZY_LOOPS * 2:
        is_lazy = pattern in LAZY_LOOPS
        skip = rng.choice(["overlapping", "overlapping", "past last", "to next", *([] if is_lazy else ["none", "to last a"])])
        clauses = rng.choice(["", "", "unless v == 7 and u == 0", "" if is_lazy else 'on timeout alert ""'])
        yield f"match {pattern} within {rng.choice([30, 60] if is_lazy else [200, 400, 900])}s skip {skip} {clauses}"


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
    update = {"op": "put", "at": at, "source": "\n".join(f"rule r{n} {{ match z where z }}" for n in (0, 24, 25, 26))}
    with tempfile.TemporaryDirectory() as name:
        write_case(Path(name), f"param limit = 595\n{rules}", events, [update])
        compare_paths(PATHS, Path(name), "--drain", least_alerts=500)
        compare_restarts(PATHS, Path(name), events, 4)


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(6)])
