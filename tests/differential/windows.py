#!/usr/bin/env python3
"""Random `when` rules, and an edit of each, give what counting each window afresh, second by second, gives."""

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

SECONDS, END = 80, 200
AGGREGATES = {
    "count": len,
    "sum": sum,
    "distinct": lambda values: len(set(values)),
    "avg": lambda values: sum(values) / len(values) if values else None,
    "min": lambda values: min(values, default=None),
    "max": lambda values: max(values, default=None),
}


class Rule:
    """Its conditions compare one value with a bar: an aggregate, or with no window the rise of a field."""

    def __init__(self, rng, name, has_window):
        self.name, self.function = name, rng.choice(list(AGGREGATES))
        self.filtered, self.above, self.full = (rng.random() < 0.5 for _ in range(3))
        self.span, self.bar, self.full = rng.choice([2, 5, 15]) * has_window, rng.randint(1, 4), self.full and has_window
        self.patience, self.suppress = rng.choice([0, 0, 3]), rng.choice([0, 0, 10, 14])
        self.resolves, self.no_data = rng.random() < 0.7, rng.choice([4, 20, 86400])
        self.calm = rng.choice([None, None, 0, 2]) if self.resolves else None  # The `for` of a `resolve when`.
        value = f"{self.function}(v{' where odd' * self.filtered})" if has_window else "v - prev(v)"
        self.text = f"rule {name} {{ key k {f'window {self.span}s' * has_window} field value = {value} "
        self.text += f"when {'full() and ' * self.full}{value} {'<>'[self.above]} {self.bar} for {self.patience}s "
        self.text += f"suppress {self.suppress}s " * bool(self.suppress) + f"resolve after {self.no_data}s " * self.resolves
        self.text += (
            f"when {value} {'><'[self.above]} {self.bar - self.margin} for {self.calm}s" * (self.calm is not None) + " }\n"
        )

    @property
    def margin(self):
        return 1 if self.above else -1


class Key:
    def __init__(self, rule, key, alerts):
        self.rule, self.key, self.alerts = rule, key, alerts
        self.window, self.previous, self.latest, self.full_at = [], None, None, None
        self.since = self.unknown_since = self.calm_since = self.incident = self.quiet = None
        self.alerted, self.owed, self.held, self.was_full = False, False, 0, False

    def value(self):
        if self.rule.span:
            values = [event["v"] for event in self.window if "v" in event and (event["odd"] or not self.rule.filtered)]
            return AGGREGATES[self.rule.function](values)
        return self.latest["v"] - self.previous["v"] if self.previous and "v" in self.previous and "v" in self.latest else None

    def resolve(self, now, reason):
        if self.incident:
            self.alerts[self.rule.name, self.key, now, "resolved", self.incident[0], reason] += 1
        self.incident, self.owed, self.calm_since = None, False, None

    def judge_resolve(self, now):
        rule, value = self.rule, self.value()
        if rule.calm is None or not (self.incident or self.owed):
            return
        if value is not None and (value < rule.bar - 1 if rule.above else value > rule.bar + 1):
            self.calm_since = now if self.calm_since is None else self.calm_since
        elif value is not None or rule.span:
            self.calm_since = None
        return value is None

    def judge_when(self, now):
        rule, value = self.rule, self.value()
        holds = None if value is None else value > rule.bar if rule.above else value < rule.bar
        if rule.full and now < self.full_at:
            holds = None if self.was_full and holds is not False else False
        if holds:
            self.since = now if self.since is None else self.since
        elif holds is False or (rule.span and (not self.window or value is None) and not (self.alerted and self.incident)):
            self.since, self.alerted = None, False
        if holds is False and rule.calm is None:
            self.resolve(now, "condition")
        return holds

    def alert(self, now):
        rule, is_quiet = self.rule, self.quiet is not None and now < self.quiet
        is_due = self.since is not None and not self.alerted and now >= self.since + rule.patience
        if rule.resolves and is_quiet:
            self.owed = self.owed or (is_due and not self.incident)
        elif is_due or self.owed:
            self.alerted = self.alerted or is_due
            self.held += is_quiet
            self.unknown_since = self.unknown_since if self.unknown_since is None or self.incident else now
            if not is_quiet and not self.incident:
                self.alerts[rule.name, self.key, now, "match", self.value(), self.held] += 1
                self.quiet, self.held, self.owed = now + rule.suppress if rule.suppress else None, 0, False
                self.incident = [self.value()] if rule.resolves else None

    def check(self, now, changed, is_edit=False):
        rule = self.rule
        cannot_resolve = changed and self.judge_resolve(now)
        if self.calm_since is not None and now >= self.calm_since + rule.calm:
            self.resolve(now, "condition")
        if changed:
            holds = self.judge_when(now)
            if holds is not None and (holds or not cannot_resolve or not (self.incident or self.owed)):
                self.unknown_since = None
            elif self.unknown_since is None:
                self.unknown_since = now if is_edit else self.latest["ts"]
        patience = rule.no_data if rule.resolves else 86400
        if (
            self.unknown_since is not None
            and now >= self.unknown_since + patience
            and (self.alerted or self.incident or self.owed)
        ):
            self.since, self.alerted, self.unknown_since = None, False, None
            self.resolve(now, "no_data")
        self.alert(now)
        is_idle = self.since is None and not (self.window or self.incident or self.owed or self.held)
        if rule.span and is_idle and (self.quiet is None or self.quiet <= now) and self.full_at <= now:
            self.latest, self.unknown_since, self.quiet, self.was_full = None, None, None, False

    def second(self, now, events):
        kept = [event for event in self.window if event["ts"] > now - self.rule.span]
        changed = self.latest and self.rule.span and (len(kept) < len(self.window) or now == self.full_at)
        self.window = kept
        if self.latest and not changed:
            self.check(now, False)
        self.window += events * bool(changed)
        for event in events:
            self.full_at = self.full_at if self.latest else now + self.rule.span
            self.previous, self.latest = self.latest, event
            self.window += [event] * bool(self.rule.span and not changed)
            self.check(now, True)
        if changed and not events:
            self.check(now, True)

    def edit(self, now, rule):
        old, self.rule = self.rule, rule
        if not self.latest:
            return
        since, self.was_full = self.full_at - old.span, self.full_at <= now
        self.full_at = (max(since, min(now - old.span, self.latest["ts"])) if rule.span > old.span else since) + rule.span
        self.window = [event for event in self.window if event["ts"] > now - rule.span]
        self.quiet = self.quiet + rule.suppress - old.suppress if self.quiet is not None and rule.suppress else None
        conditions = [
            (each.function, each.filtered) * bool(each.span) + (each.above, each.bar, each.calm is None) for each in (old, rule)
        ]
        self.calm_since = self.calm_since if conditions[0] == conditions[1] else None
        self.owed = self.owed and rule.resolves
        if not rule.resolves and self.incident:
            self.alerts[rule.name, self.key, now, "resolved", self.incident[0], "changed"] += 1
            self.incident = None
        self.check(now, True, True)


def summaries(lines):
    return Counter(
        (
            a["rule"],
            a["key"]["k"],
            datetime.fromisoformat(a["time"]).timestamp(),
            a["kind"],
            a["fields"]["value"],
            a.get("reason", a.get("suppressed", 0)),
        )
        for a in map(json.loads, lines)
    )


def expected(rules, events, edits, edited_at):
    wanted = Counter()
    for rule, edit in zip(rules, edits, strict=True):
        for key in (Key(rule, name, wanted) for name in "ab"):
            for now in range(END):
                key.second(now, [event for event in events if event["ts"] == now and event["k"] == key.key])
                if now == edited_at and edit.text != rule.text:
                    key.edit(now, edit)
    return wanted


def check(seed):
    rng = random.Random(seed)
    rules, edits = ([Rule(rng, f"r{number}", number % 4 > 0) for number in range(32)] for _ in range(2))
    events = [{"ts": rng.randrange(SECONDS), "k": rng.choice("aaab"), "odd": rng.random() < 0.6} for _ in range(90)]
    events = [event | ({"v": rng.randint(0, 20) / 4} if rng.random() < 0.8 else {}) for event in events]
    events = [*sorted(events, key=lambda event: event["ts"]), {"ts": END - 1, "k": None}]
    edited_at = rng.randrange(20, 60)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "r.cep").write_text("".join(rule.text for rule in rules))
        (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        (folder / "control.jsonl").write_text(
            json.dumps({"op": "put", "at": edited_at, "source": "".join(e.text for e in edits)})
        )
        arguments = "r.cep", "-i", "events.jsonl", "-p", str(1 + seed % 3)
        plain, edited = (replay(folder, *arguments, *more).stdout.splitlines() for more in ([], ["--control", "control.jsonl"]))
        assert run_in_pieces(folder, "r.cep", events, 4) == sorted(plain), "restarts show"
    for got, wanted in (
        (summaries(plain), expected(rules, events, rules, None)),
        (summaries(edited), expected(rules, events, edits, edited_at)),
    ):
        first = min((wanted - got) + (got - wanted), key=lambda alert: alert[2], default=None)
        assert got and not first, (
            f"{'missing' if wanted[first] > got[first] else 'unexpected'} {first}\n{rules[int(first[0][1:])].text}"
            f"at {edited_at}: {edits[int(first[0][1:])].text}"
        )


if __name__ == "__main__":
    report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(20)], 2)
