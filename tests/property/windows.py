#!/usr/bin/env python3
"""Random `when` rules give what counting each window afresh, second by second, gives."""

import json
import random
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report, run_in_pieces, seeds  # noqa: E402

SECONDS = 80
AGGREGATES = {
    "count": len,
    "sum": sum,
    "distinct": lambda values: len(set(values)),
    "avg": lambda values: sum(values) / len(values) if values else None,
    "min": lambda values: min(values, default=None),
    "max": lambda values: max(values, default=None),
    "first": lambda values: values[0] if values else None,
    "last": lambda values: values[-1] if values else None,
}


class Rule:
    def __init__(self, rng, number):
        self.name, self.function = f"r{number}", rng.choice(list(AGGREGATES))
        self.filtered, self.above, self.full, self.resolves = (rng.random() < 0.5 for _ in range(4))
        self.span, self.bar = rng.choice([2, 5, 15]), rng.randint(1, 4)
        self.patience, self.suppress = rng.choice([0, 0, 3]), rng.choice([0, 0, 10])
        aggregate = f"{self.function}(v{' where odd' * self.filtered})"
        self.text = f"rule {self.name} {{ key k window {self.span}s when {'full() and ' * self.full}{aggregate} {'<>'[self.above]} {self.bar}"
        self.text += f" for {self.patience}s {f'suppress {self.suppress}s' * bool(self.suppress)} {'resolve' * self.resolves}"
        self.text += f" field value = {aggregate} field top = max(v + 0) }}\n"


class Key:
    def __init__(self, rule, key, alerts):
        self.rule, self.key, self.alerts = rule, key, alerts
        self.window, self.born, self.since, self.alerted, self.incident, self.quiet, self.held = [], None, None, False, None, 0, 0

    def check(self, now, changed):
        rule = self.rule
        value = AGGREGATES[rule.function]([event["v"] for event in self.window if event["odd"] or not rule.filtered])
        if changed:
            holds = value is not None and (value > rule.bar if rule.above else value < rule.bar)
            if holds and (now >= self.born + rule.span or not rule.full):
                self.since = now if self.since is None else self.since
            else:
                if self.incident:
                    self.alerts[rule.name, self.key, now, "resolved", *self.incident, 0] += 1
                self.since, self.alerted, self.incident = None, False, None
        if self.since is not None and not self.alerted and now >= max(self.since + rule.patience, self.quiet * rule.resolves):
            self.alerted, fields = True, (value, max((event["v"] for event in self.window), default=None))
            if now < self.quiet:
                self.held += 1
            else:
                self.alerts[rule.name, self.key, now, "match", *fields, self.held] += 1
                self.quiet, self.held, self.incident = now + rule.suppress, 0, fields if rule.resolves else None
        if not self.window and self.since is None and not self.held and self.quiet <= now:
            self.born = None

    def second(self, now, events):
        kept = [event for event in self.window if event["ts"] > now - self.rule.span]
        changed, self.window = len(kept) < len(self.window), kept
        if self.born is not None:
            self.check(now, changed)
        for event in events:
            self.born = now if self.born is None else self.born
            self.window.append(event)
            self.check(now, True)


def check(seed):
    rng, wanted = random.Random(seed), Counter()
    rules = [Rule(rng, number) for number in range(25)]
    events = [
        {"ts": rng.randrange(SECONDS), "k": rng.choice("aaab"), "v": rng.randint(0, 20) / 4, "odd": rng.random() < 0.6}
        for _ in range(70)
    ]
    events.sort(key=lambda event: event["ts"])
    for key in (Key(rule, name, wanted) for rule in rules for name in "ab"):
        for now in range(SECONDS + 40):
            key.second(now, [event for event in events if event["ts"] == now and event["k"] == key.key])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "r.cep").write_text("".join(rule.text for rule in rules))
        (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        output = replay(folder, "r.cep", "-i", "events.jsonl", "--drain", "-p", str(1 + seed % 3)).stdout.splitlines()
        assert run_in_pieces(folder, "r.cep", [*events, {"ts": 999}], 4) == sorted(output), "restarts show"
    got = Counter(
        (
            a["rule"],
            a["key"]["k"],
            datetime.fromisoformat(a["time"]).timestamp(),
            a["kind"],
            *a["fields"].values(),
            a.get("suppressed", 0),
        )
        for a in map(json.loads, output)
    )
    assert got and got == wanted, f"missing {wanted - got}\nunexpected {got - wanted}"


report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(20)], 2)
