#!/usr/bin/env python3
"""Every operator and function, on every type and pair of types, gives what operators.txt says. `--print` prints what weir gives."""

import json
import re
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report  # noqa: E402

EVENT = {
    "ts": 1767600000,
    "num": 7,
    "digits": "7",
    "text": "ab",
    "yes": True,
    "word": "TRUE",
    "array": [7, "ab"],
    "object": {"a": 7},
}
DECLARATIONS = """param set = [7, "ab"] table t key k\n"""
CONSTANTS = ["7", '"7"', '"ab"', "true", "null", "time()", "7s", "$set", "$t[7]"]
OPERANDS = [*CONSTANTS, "num", "digits", "text", "yes", "word", "array", "object", "none"]
BINARY = [f"A {op} B" for op in "== != < >= + - * / % and or contains startswith endswith in".split()]
BINARY += [
    "A not in B",
    "A in [B]",
    "A not in [B]",
    "A contains [B]",
    "round(A, B)",
    "cidr(A, B)",
    "hour(A, B)",
    "any(A, it == B)",
]
UNARY = [
    "not A",
    "-A",
    "A == null",
    "A matches /^(7|ab|true)$/i",
    "if(A, 1, 2)",
    "coalesce(A, 1)",
    "lower(A)",
    "upper(A)",
    "len(A)",
    "abs(A)",
    "round(A)",
    "floor(A)",
]
UNARY += [
    "ceil(A)",
    "extract(A, /\\w/)",
    "parse_time(A)",
    "hour(A)",
    "weekday(A)",
    "seconds(A)",
    "geo_km(A, 0, 7, 0)",
    "all(A, it > 1)",
    "$t[A].v",
]
UNARY += [f"{name}(A)" for name in "count sum avg min max first last distinct values".split()] + ["count(where A)"]
HEADING = """\
# What each operator and function gives. A is the row, and B the column; for a function of one value, A is the column.
# The first nine operands are constants, a time, a set that holds 7 and "ab", and a table's row. The others are the fields of
#   {"num":7,"digits":"7","text":"ab","yes":true,"word":"TRUE","array":[7,"ab"],"object":{"a":7}}
# and one that is missing. T and F are truth values, _ is null, @ is a time, and x means that the rule does not load.
"""


def shown(value):
    if isinstance(value, bool) or value is None:
        return {True: "T", False: "F", None: "_"}[value]
    text = json.dumps(value, separators=(",", ":"))
    return re.sub(r'"?\d{4}-\d\d-\d\dT[\d:.]+Z"?', "@", text)


def rule(number, expression):
    return f"rule r{number} {{ window 1s match e field v = {expression} }}\n"


def answers(expressions):
    """One check reports at most 50 mistakes, and an expression here may have three."""
    results = dict.fromkeys(range(len(expressions)))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "e.jsonl").write_text(json.dumps(EVENT))
        (folder / "t.jsonl").write_text('{"k":7,"v":"row"}')
        for _ in expressions:
            numbers = [number for number, result in results.items() if result is None]
            (folder / "r.cep").write_text(
                DECLARATIONS + "".join(rule(n, expressions[n]) for n in numbers) + "rule last { match e quiet }"
            )
            done = replay(folder, "r.cep", "-i", "e.jsonl", "--table", "t=t.jsonl", statuses=(0, 2))
            results |= {numbers[int(line) - 2]: "x" for line in re.findall(r"^r\.cep:(\d+):\d+: error", done.stderr, re.M)}
            if done.returncode == 0:
                break
    results |= {int(alert["rule"][1:]): shown(alert["fields"]["v"]) for alert in map(json.loads, done.stdout.splitlines())}
    return list(results.values())


def laid_out(rows):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join(" ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def table(title, rows):
    """`rows` has, for each name, an expression with B to fill in."""
    cells = answers([form.replace("B", operand) for form in rows.values() for operand in OPERANDS])
    return laid_out([[title, *OPERANDS], *([name, *cells[n * len(OPERANDS) :][: len(OPERANDS)]] for n, name in enumerate(rows))])


def tables():
    yield "one value", {form: form.replace("A", "B") for form in UNARY}
    for form in BINARY:
        yield form, {operand: form.replace("A", operand) for operand in OPERANDS}


def check(title, rows):
    wanted = next(
        block for block in Path(__file__).with_suffix(".txt").read_text().split("\n\n") if block.startswith(f"{title} ")
    )
    got = table(title, rows)
    assert got.split() == wanted.split(), f"weir gives\n{got}"


if sys.argv[1:] == ["--print"]:
    print(HEADING, *(table(*each) for each in tables()), sep="\n", end="")
else:
    report([(each[0], lambda each=each: check(*each)) for each in tables()], 2)
