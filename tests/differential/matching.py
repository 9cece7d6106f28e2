#!/usr/bin/env python3
"""Random rules over random events give what the slow reference gives. SEEDS=FIRST-LAST tries other seeds."""

import json
import math
import random
import sys
import tempfile
from collections import Counter
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from reference import Element, Matcher, Rule  # noqa: E402
from support import replay, report, run_in_pieces, seeds  # noqa: E402

START = 1767600000
QUANTIFIERS = {"": (1, 1), "?": (0, 1), "+": (1, math.inf), "*": (0, math.inf), "{2}": (2, 2), "{2,}": (2, math.inf),
               "{1,3}": (1, 3), "{0,2}": (0, 2)}  # fmt: skip


def values(taken, step):
    return [event["v"] for name, event in taken if name == step]


class Author:
    """Writes a rule, as text and for the reference. It may not be a valid one."""

    def __init__(self, rng):
        self.rng, self.steps, self.conditions = rng, [], {}

    def chance(self, probability):
        return self.rng.random() < probability

    def condition(self):
        letters, step, n = self.rng.sample("abc", self.rng.choice([1, 1, 2])), self.rng.choice(self.steps), self.rng.randint(1, 5)
        text = f't == "{letters[0]}"' if len(letters) == 1 else f"t in {json.dumps(letters)}"
        more, test = self.rng.choice(
            [("true", lambda e, taken: True)] * 8
            + [
                (f"v == ${step}.v", lambda e, taken: values(taken, step)[-1:] == [e["v"]]),
                (f"sum(${step}.v) < {n}", lambda e, taken: sum(values(taken, step)) < n),
                (f"(count(${step}) == 0 or v > min(${step}.v))", lambda e, taken: e["v"] > min(values(taken, step), default=0)),
                ("not v < prev(v)", lambda e, taken: not taken or e["v"] >= taken[-1][1]["v"]),
                (f"distinct(${step}.v) < 2", lambda e, taken: len(set(values(taken, step))) < 2),
            ]
        )
        return text if more == "true" else f"{text} and {more}", lambda e, taken: e["t"] in letters and test(e, taken)

    def step(self, element):
        element.name = f"s{len(self.steps)}"
        self.steps.append(element.name)
        if self.chance(0.1):
            return ""
        text, element.where = self.condition()
        self.conditions[element.name] = text
        return f" where {text}"

    def element(self, link, depth):
        element = Element(link)
        if not element.negated and self.chance(0.08):
            element.all_of, element.children = True, [Element(), Element()]
            conditions = [self.step(child) for child in element.children]
            return f"all of ({', '.join(c.name + w for c, w in zip(element.children, conditions, strict=True))})", element
        if not element.negated and depth < 2 and self.chance(0.2):
            inner, element.children = self.sequence(depth + 1)
            text, where = f"({inner})", ""
        else:
            where = self.step(element)
            text = element.name
        quantifier = "" if element.negated or self.chance(0.5) else self.rng.choice(list(QUANTIFIERS))
        element.least, element.most = QUANTIFIERS[quantifier]
        if element.most > 1:
            choices = [(), (), ("consecutive",), ("combinations",)]
            element.modifiers = self.rng.choice(
                choices if element.children else [*choices, ("greedy",), ("greedy", "consecutive")]
            )
        text = f"{text}{quantifier} {' '.join(element.modifiers)}{where}"
        if element.most > 1 and self.chance(0.2):
            until, element.until = self.condition()
            text += f" until {until}"
        if not element.children and self.chance(0.15):
            element.gap = self.rng.randint(1, 4)
            text += f" gap {element.gap}s"
        return text, element

    def sequence(self, depth):
        text, elements = "", []
        for number in range(self.rng.randint(1, 3 if depth else 4)):
            link = self.rng.choice(["then"] * 4 + ["next", "next", "then any", "then not", "next not"]) if number else "then"
            part, element = self.element(link, depth)
            text += f" {link} {part}" if number else part
            elements.append(element)
        return text, elements

    def compares_two_events(self, elements):
        single = [e for e in elements if not (e.children or e.negated) and e.least == e.most == 1]
        return len(elements) == len(single) == 2 and any(word in self.conditions.get("s1", "") for word in ("$s0", "prev("))

    def pair(self):
        """Two steps, of which the second compares its event with the first's."""
        first, second = Element(name="s0"), Element(self.rng.choice(["next", "then", "then any"]), "s1")
        self.steps, self.conditions["s1"] = ["s0", "s1"], "v != $s0.v"
        text, first.where = self.condition()
        second.where = lambda event, taken: event["v"] != taken[0][1]["v"]
        return f"s0 where {text} {second.link} s1 where v != $s0.v", [first, second]

    def rule(self, name):
        pattern, elements = self.pair() if self.chance(0.1) else self.sequence(0)
        step = self.rng.choice(self.steps)
        skip = self.rng.choice(
            ["overlapping"] * 3 + ["none", "none", "to next", "past last", f"to first {step}", f"to last {step}"]
        )
        unless, cancels = self.condition() if self.chance(0.1) else ("", None)
        rule = Rule(Element(children=elements), self.rng.choice([3, 6, 12, math.inf]), skip, self.chance(0.4), cancels)
        is_default = skip == "overlapping" and self.chance(0.6)
        rule.links = is_default and self.compares_two_events(elements)
        within = "forever" if rule.within == math.inf else f"{rule.within}s"
        clauses = ('on timeout alert "" ' if rule.timeouts else "") + (f"unless {unless}" if unless else "")
        clauses += "" if is_default else f" skip {skip}"
        return f"rule {name} {{ key k match {pattern} within {within} {clauses} }}", rule


def expected(rule, events):
    found = Counter()
    for key in "xy":
        own = [event for event in events if event["k"] == key]
        for kind, time, pairs in Matcher(rule, own).alerts:
            found[kind, time, tuple(sorted((step, own[index]["n"]) for step, index in pairs))] += 1
    return found


def valid_rules(rng, events, folder):
    rules = {}
    for number in range(45):
        text, rule = Author(rng).rule(f"r{number}")
        (folder / "one.cep").write_text(text)
        if replay(folder, "one.cep", command="check", statuses=(0, 2)).returncode == 0:
            try:
                rules[f"r{number}"] = text, expected(rule, events)
            except OverflowError:
                continue
    return rules


def check(seed):
    rng, time, events = random.Random(seed), START, []
    for n in range(18):
        time += rng.choice([0, 1, 1, 1, 2, 3])
        events.append({"ts": time, "n": n, "k": rng.choice("xxxy"), "t": rng.choice("aabbcd"), "v": rng.randint(1, 3)})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rules = valid_rules(rng, events, folder)
        (folder / "all.cep").write_text("\n".join(text for text, _ in rules.values()))
        (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
        output = replay(folder, "all.cep", "-i", "events.jsonl", "--drain", "-p", str(1 + seed % 3)).stdout
        if seed % 4 == 0:
            ended = [*events, {"ts": time + 99}]
            assert run_in_pieces(folder, "all.cep", ended, 5) == run_in_pieces(folder, "all.cep", ended, 1), "restarts show"
    got = {name: Counter() for name in rules}
    for alert in map(json.loads, output.splitlines()):
        pairs = tuple(sorted((step, event["n"]) for step, taken in alert["events"].items() for event in taken))
        got[alert["rule"]][alert["kind"], datetime.fromisoformat(alert["time"]).timestamp(), pairs] += 1
    assert len(rules) > 10 and output
    for name, (text, wanted) in rules.items():
        assert got[name] == wanted, f"{text}\n{events}\nmissing {wanted - got[name]}\nunexpected {got[name] - wanted}"


if __name__ == "__main__":
    report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(40)])
