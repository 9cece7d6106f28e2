#!/usr/bin/env python3
"""Random conditions on values of every type give what the slow reference does: in the router's indexes, in sets and
tables, and with three values in a `when`. Random sums and products of decimals are exact."""

import json
import random
import sys
import tempfile
from fractions import Fraction
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import value_reference as slow  # noqa: E402
from support import replay, report, seeds  # noqa: E402
from value_reference import json_text as written  # noqa: E402

NUMBERS = "0 1 7 9 10 760 -2.5 0.1 0.3 1.1 19.99 0.100000000000000001 1234567890123456.78 1234567890123456.79".split()
CELLS = [*NUMBERS, "1.10", "7.0", "true", "False"]
TEXTS = [
    *CELLS,
    "007",
    "0x2f8",
    "TRUE",
    "abc",
    "/bin/nc",
    "/usr/bin/socat",
    "bin",
    "ünï",
    "10.1.2.3:80",
    "[fe80::1]:443",
    "fe80::2%eth0",
]
PARTS = ["/nc", "/bin", "socat", "b", "ï", "1.1", "10", "rue", "usr/bin/so"]
RANGES = ["10.0.0.0/8", "10.1.2.3", "192.0.2.0/24", "fe80::/10", "fe80::2"]


def constant(rng):
    return rng.choice([Fraction(rng.choice(NUMBERS)), rng.choice(TEXTS), rng.choice(TEXTS), rng.random() < 0.5])


def short_constant(rng):
    """Inside an array, a fraction is a double."""
    value = constant(rng)
    return short_constant(rng) if isinstance(value, Fraction) and len(slow.digits(value)) > 15 else value


def json_value(rng):
    members = [("x", short_constant(rng)), ("y", Fraction(1))]
    array = [short_constant(rng) for _ in range(rng.randrange(4))]
    return rng.choice([*[constant(rng)] * 6, None, array, [array, None], dict(rng.sample(members, 2))])


def csv_value(rng):
    cell = rng.choice([*TEXTS, None])
    return slow.Cell(cell) if cell in [*CELLS, "TRUE"] else cell


class Author:
    """Each method gives a text, and what it comes to for an event, with null unknown or false."""

    def __init__(self, rng, rows):
        self.rng, self.rows, self.params = rng, rows, []

    def many(self, members):
        if self.rng.random() < 0.5:
            return written(members)
        self.params.append(f"param s{len(self.params)} = {written(members)}")
        return f"$s{len(self.params) - 1}"

    def test(self):
        rng = self.rng
        f, g = rng.sample("abc", 2)
        value, null = constant(rng), [None] * (rng.random() < 0.2)
        op = rng.choice(["==", "!=", *([] if isinstance(value, bool) else slow.ORDERS)])
        kind, search = rng.randrange(10), rng.choice(list(slow.SEARCHES))
        if kind < 3:
            return f"{f} {op} {written(value)}", lambda e: slow.compare(op, e[f], value)
        if kind == 3:
            op = rng.choice(["==", "!=", "<", ">"])
            return f"{f} {op} {g}", lambda e: slow.compare(op, e[f], e[g], False)
        if kind == 4:
            items = list({slow.text(item): item for item in (constant(rng) for _ in range(rng.randint(1, 4)))}.values()) + null
            return f"{f} in {self.many(items)}", lambda e: slow.for_some_pair(e[f], items, True, slow.same)
        if kind == 5:
            parts = rng.sample(PARTS, rng.randint(1, 3)) + null
            return f"{f} {search} {self.many(parts)}", lambda e: slow.for_some_pair(
                e[f], parts, True, lambda x, y: slow.has_text(search, x, y)
            )
        if kind == 6:
            return f"{f} {search} {g}", lambda e: slow.for_some_pair(e[f], e[g], False, lambda x, y: slow.has_text(search, x, y))
        if kind == 7:
            ranges = rng.sample(RANGES, 2)
            return f"cidr({f}, {self.many(ranges)})", lambda e: slow.for_some_pair(e[f], ranges, True, slow.in_range)
        if kind == 8:
            bar = Fraction(rng.randrange(8))
            return f"$t[{f}].n > {bar}", lambda e: slow.compare(">", slow.row(self.rows, e[f]), bar)
        return f"{f} == null", lambda e: e[f] is None

    def condition(self, depth=0):
        kind = self.rng.randrange(6) if depth < 2 else 5
        if kind > 2:
            text, test = self.test()
            return text, lambda e, on_null: on_null if test(e) is None else test(e)
        (left, x), (right, y) = self.condition(depth + 1), self.condition(depth + 1)
        if kind == 0:
            return f"not ({left})", lambda *at: slow.negated(x(*at))
        if kind == 1:
            return f"({left} or {right})", lambda *at: slow.some([x(*at), y(*at)])
        return f"({left} and {right})", lambda *at: slow.negated(slow.some([slow.negated(x(*at)), slow.negated(y(*at))]))


def write_events(folder, events, as_csv):
    if as_csv:
        lines = ["ts,n,a,b,c", *(f"{n + 1},{n},{','.join(e[f] or '' for f in 'abc')}" for n, e in enumerate(events))]
    else:
        lines = [written({"ts": Fraction(n + 1), "n": Fraction(n), **event}) for n, event in enumerate(events)]
    name = "events.csv" if as_csv else "events.jsonl"
    (folder / name).write_text("\n".join(lines) + "\n")
    return name


def changes(outcomes):
    is_open = False
    for n, outcome in enumerate(outcomes):
        if outcome is not None and outcome != is_open:
            is_open = outcome
            yield "match" if is_open else "resolved", n


def check_conditions(seed):
    rng = random.Random(seed)
    events = [{field: (csv_value if seed % 3 == 0 else json_value)(rng) for field in "abc"} for _ in range(80)]
    rows = {slow.text(key): (key, Fraction(n)) for n, key in enumerate(short_constant(rng) for _ in range(12))}
    author = Author(rng, rows)
    conditions = [author.condition() for _ in range(120)]
    rules = [
        f"rule m{n} {{ match e where {text} }} rule w{n} {{ when {text} resolve }}" for n, (text, _) in enumerate(conditions)
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "r.cep").write_text("\n".join(["table t key k", *author.params, *rules]))
        (folder / "t.jsonl").write_text("".join(written({"k": key, "n": n}) + "\n" for key, n in rows.values()))
        arguments = "r.cep", "-i", write_events(folder, events, seed % 3 == 0), "--table", "t=t.jsonl", "-p", str(1 + seed % 2)
        got = {}
        for alert in map(json.loads, replay(folder, *arguments).stdout.splitlines()):
            got.setdefault(alert["rule"], []).append((alert["kind"], next(iter(alert["events"].values()))[0]["n"]))
    for n, (text, decide) in enumerate(conditions):
        matches = [("match", index) for index, event in enumerate(events) if decide(event, False)]
        for rule, wanted in (f"m{n}", matches), (f"w{n}", list(changes(decide(event, None) for event in events))):
            odd = sorted(set(got.get(rule, [])) ^ set(wanted), key=lambda item: item[1])
            assert not odd, f"{rule}: {text}\n{odd[0]}: {events[odd[0][1]]}\n{author.params}\n{rows}"


def check_decimals(seed):
    rng = random.Random(seed)

    def decimal(most):
        size = rng.randint(1, most)
        return Fraction(rng.randrange(-(10**size), 10**size), 10 ** rng.randint(0, min(size, 6)))

    wide = [Fraction(rng.randrange(10**16), 100) for _ in range(200)]
    events = [{"a": decimal(9), "b": decimal(9), "c": c} for c in wide]
    spelled = [{f: slow.digits(v) if seed % 2 or rng.random() < 0.2 else v for f, v in e.items()} for e in events]
    rules = """rule each { match e alert "{a + b} {a - b} {a * b} {c + 0.01} {round(a, 2)}" }
               rule steps { match e{5} within 1m alert "{sum($e.a)} {sum($e.c)}" }
               rule window { window 7s match e alert "{sum(a)} {sum(c)}" }"""

    def totals(group):
        return [sum(event[field] for event in group) for field in "ac"]

    def rounded(value):
        return Fraction(int(value * 100 + Fraction(1 if value > 0 else -1, 2)), 100)

    wanted = {
        "each": [
            [*(slow.arithmetic(op, e["a"], e["b"]) for op in "+-*"), e["c"] + Fraction(1, 100), rounded(e["a"])] for e in events
        ],
        "steps": [totals(events[n : n + 5]) for n in range(0, len(events), 5)],
        "window": [totals(events[max(0, n - 6) : n + 1]) for n in range(len(events))],
    }
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "r.cep").write_text(rules)
        output = replay(Path(name), "r.cep", "-i", write_events(Path(name), spelled, seed % 2)).stdout
    for rule, rows in wanted.items():
        got = [alert["message"].split() for alert in map(json.loads, output.splitlines()) if alert["rule"] == rule]
        for words, row in zip(got, rows, strict=True):
            assert [Fraction(word) for word in words] == row, f"{rule}: {words}, not {[slow.digits(value) for value in row]}"


report(
    [(f"conditions, seed {seed}", lambda seed=seed: check_conditions(seed)) for seed in seeds(12)]
    + [(f"decimals, seed {seed}", lambda seed=seed: check_decimals(seed)) for seed in seeds(6)],
    2,
)
