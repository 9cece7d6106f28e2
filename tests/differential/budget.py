#!/usr/bin/env python3
"""The budget of work overloads the same keys in every run, and spares rules that an index keeps cheap."""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report, seeds  # noqa: E402

START = 1767600000
A, B, C = (f't == "{letter}"' for letter in "abc")
COSTLY = [
    f"a where {A} then any b+ where {B} then c where rare",
    f"a where {A} then b where {B} and v + $a.v == 3",
    f"a where {A} then b where {B} and u == $a.u and v + $a.v == 3",
    f"a where {A} then b where {B} and v > $a.v + 90 and u + $a.u == 9",
    f"a where {A} then b where {B} and list == $a.v + 99 and u + $a.u == 9",
    f"a where {A} then any b where {B} and v == $a.v then c where {C} and u == $b.u and rare",
    f"a where {A} then b+ where {B} and v == $a.v then c where {C} and distinct($b.u) > 50",
    f"a where {A} then not b where {B} and v + $a.v == 3 then c where rare gap 400s",
]


def serve(rules, pieces, limits, switches=("",)):
    """Runs the service over each piece of the events in turn. Returns the alerts, and the losses by limit and rule."""
    alerts, losses = [], Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "r.cep").write_text(rules)
        config = {"rules": "r.cep", "sources": {"events": {"file": "e.jsonl"}}, "limits": limits}
        (folder / "weir.yaml").write_text(json.dumps(config))
        for number, piece in enumerate(pieces):
            with (folder / "e.jsonl").open("a") as file:
                file.writelines(json.dumps(event) + "\n" for event in piece)
            variables = {"WEIR_FAST_PATHS_OFF": switches[number % len(switches)]}
            done = replay(folder, "-p", str(1 + number % 2), command="run", statuses=(0, 3), variables=variables)
            for alert in map(json.loads, done.stdout.splitlines()):
                if alert["rule"] == "weir.limit":
                    losses[alert["key"]["limit"], alert["key"]["rule"]] += alert["fields"]["count"]
                else:
                    alerts.append((alert["rule"], alert["message"], alert["id"]))
    return sorted(alerts), losses


def check(seed):
    rng = random.Random(seed)
    events = [
        {"ts": START + n, "t": rng.choice("aaabbc"), "v": rng.randrange(150), "u": rng.randrange(4)}
        | {"rare": rng.random() < 0.004, "list": [1, 2] if rng.random() < 0.1 else 0}
        for n in range(2400)
    ]
    rules = "\n".join(f"rule r{n} {{ match {text} within {rng.choice([500, 900])}s }}" for n, text in enumerate(COSTLY))
    limits = {"work": rng.choice([3, 5, 8])}
    alerts, losses = whole = serve(rules, [events], limits)
    assert alerts and len(losses) > 3, losses
    assert serve(rules, [events], limits, ["indexed_runs"]) == whole
    assert serve(rules, [events[at : at + 400] for at in range(0, 2400, 400)], limits) == whole
    assert serve(rules, [events[:300]], limits, ["keys_in_memory"]) == serve(rules, [events[:300]], limits)


def test_an_overloaded_key_starts_nothing_for_within_or_an_hour():
    for within, span in ("10m", 600), ("1d", 3600):
        rules = f'rule r {{ key k match a+ combinations where {A} then b where {B} within {within} alert "{{k}} {{n}}" }}'
        burst = [{"ts": START, "k": "hot", "t": "a"}] * 5
        pairs = [[{"ts": START + at, "k": k, "t": t, "n": at} for k in ("hot", "calm") for t in "ab"] for at in (span - 1, span)]
        alerts, losses = serve(rules, [burst, *pairs], {"partial_matches": 20})
        assert sorted(message for _, message, _ in alerts) == [f"calm {span - 1}", f"calm {span}", f"hot {span}"], alerts
        assert losses == {("partial_matches", "r"): 2**5 - 1 + 1}, losses


def test_only_the_exploding_key_of_the_exploding_rule_pays():
    rules = f"""rule bad {{ key k match a where {A} then any b+ where {B} then c where {C} within 1h alert "{{k}}" }}
                rule good {{ key k match a where {A} then c where {C} within 1h alert "{{k}}" }}"""
    events = [{"ts": START, "k": "hot", "t": t} for t in "ab" * 500 + "c"] + [{"ts": START, "k": "calm", "t": t} for t in "abc"]
    alerts, losses = serve(rules, [events], {})
    assert [alert[:2] for alert in alerts] == [("bad", "calm"), ("good", "calm"), ("good", "hot")], alerts
    assert list(losses) == [("work", "bad")], losses


def test_indexed_waits_are_not_charged():
    waits = ["v == $a.v", "v > $a.v + 20000", "v < $a.v - 20000", "u != $a.u", "v > $limit"]
    rules = "param limit = 20000\n" + "\n".join(
        f"rule r{n} {{ match a where {A} then b where {B} and {wait} within 1d }}" for n, wait in enumerate(waits)
    )
    events = [{"ts": START, "t": t, "v": n if t == "a" else -1, "u": 1} for n in range(15000) for t in "ab"]
    events += [{"ts": START, "t": "b", "v": v, "u": 2} for v in (7, -50000, 50000)]
    alerts, losses = serve(rules, [events], {"work": 100})
    assert not losses and len({rule for rule, _, _ in alerts}) == len(waits), (losses, alerts)


NAMED = [(name[5:].replace("_", " "), test) for name, test in globals().items() if name.startswith("test_")]
report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(3)] + NAMED)
