"""What the manual says of values, in exact fractions, and sharing nothing with weir.

Null is None, and so is a condition that is unknown.
"""

import ipaddress
import json
import operator
import re
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

Value = Any
ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SEARCHES: dict[str, Callable[[str, str], bool]] = {
    "contains": str.__contains__,
    "startswith": str.startswith,
    "endswith": str.endswith,
}


class Cell(str):
    """A CSV cell that is written as a number or a truth value."""


def number(value: Value) -> Fraction | None:
    if isinstance(value, str) and re.fullmatch(r"0[xX][0-9a-fA-F]{1,16}", value):
        return Fraction(int(value, 16))
    if isinstance(value, str) and re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        return Fraction(value)
    return value if isinstance(value, Fraction) else None


def truth(value: Value) -> bool | None:
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower())
    return value if isinstance(value, bool) else None


def digits(value: Fraction) -> str:
    """Of a fraction whose decimal ends."""
    places = next(n for n in range(99) if (value * 10**n).denominator == 1)
    whole, rest = divmod(abs(value) * 10**places, 10**places)
    return "-" * (value < 0) + str(whole) + (f".{int(rest):0{places}}" if places else "")


def text(value: Value) -> str | None:
    if isinstance(value, Fraction):
        return digits(value)
    return str(value).lower() if isinstance(value, bool) else value if isinstance(value, str) else None


def json_text(value: Value) -> str:
    if isinstance(value, list):
        return f"[{','.join(map(json_text, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f'"{name}":{json_text(item)}' for name, item in value.items()) + "}"
    return digits(value) if isinstance(value, Fraction) else json.dumps(value, ensure_ascii=False)


def elements(value: Value) -> list[Value]:
    if isinstance(value, list):
        return [element for item in value for element in elements(item)]
    return [] if value is None else [value]


def some(outcomes: Iterable[bool | None]) -> bool | None:
    found = list(outcomes)
    return True if True in found else None if None in found else False


def negated(outcome: bool | None) -> bool | None:
    return None if outcome is None else not outcome


def same(a: Value, b: Value) -> bool:
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    if a is None or b is None:
        return a is b
    if isinstance(a, str) and isinstance(b, str) and not (isinstance(a, Cell) and isinstance(b, Cell)):
        return a == b
    return any(read(a) is not None and read(a) == read(b) for read in (number, truth))


def equal(a: Value, b: Value) -> bool | None:
    if a is None or b is None:
        return None
    if isinstance(a, list) != isinstance(b, list):
        return any(same(x, y) for x in elements(a) for y in elements(b))
    return same(a, b)


def ordered(op: str, a: Value, b: Value, is_constant: bool) -> bool | None:
    if a is not None and b is not None and isinstance(a, list) != isinstance(b, list):
        return some(ordered(op, x, y, is_constant) for x in elements(a) for y in elements(b))
    left, right = number(a), number(b)
    if left is not None and right is not None:
        return bool(ORDERS[op](left, right))
    if (isinstance(a, bool) or isinstance(b, bool)) and None not in (truth(a), truth(b)):
        return bool(ORDERS[op](bool(truth(a)), bool(truth(b))))
    if not is_constant and (left is None) != (right is None):
        return None
    return ORDERS[op](a.encode(), b.encode()) if isinstance(a, str) and isinstance(b, str) else None


def compare(op: str, a: Value, b: Value, is_constant: bool = True) -> bool | None:
    return ordered(op, a, b, is_constant) if op in ORDERS else equal(a, b) if op == "==" else negated(equal(a, b))


def for_some_pair(subject: Value, wanted: Value, is_written: bool, holds: Callable[[Value, Value], bool]) -> bool | None:
    """`is_written` tells that the right side is a list or a set of the rule's, in which null finds null."""
    if subject is None:
        return True if is_written and None in wanted else None
    return None if wanted is None else any(holds(x, y) for x in elements(subject) for y in elements(wanted))


def has_text(op: str, whole: Value, part: Value) -> bool:
    a, b = json_text(whole) if isinstance(whole, dict) else text(whole), text(part)
    return a is not None and b is not None and SEARCHES[op](a, b)


def in_range(value: Value, network: Value) -> bool:
    found = (
        re.fullmatch(r"([\d.]+)(?::\d+)?|\[([^%]+).*\](?::\d+)?|([^%]*:[^%]*)(?:%.*)?", value) if isinstance(value, str) else None
    )
    try:
        return found is not None and ipaddress.ip_address(found[found.lastindex or 0]) in ipaddress.ip_network(network)
    except ValueError:
        return False


def arithmetic(op: str, a: Value, b: Value) -> Fraction | None:
    x, y = number(a), number(b)
    return None if x is None or y is None else {"+": x + y, "-": x - y, "*": x * y}[op]


def row(rows: dict[str, tuple[Value, Value]], key: Value) -> Value:
    """`rows` has each row's key as the file gave it and its one cell, by the key's spelling."""
    for element in elements(key):
        if text(element) in rows:
            return rows[str(text(element))][1]
        plain = str(element) if isinstance(element, str) else element
        for spelling in sorted(rows):
            if same(rows[spelling][0], plain):
                return rows[spelling][1]
    return None
