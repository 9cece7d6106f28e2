#!/usr/bin/env python3
"""The decoder's fast paths change no alert, message or dead letter, whatever the records hold."""

import csv
import io
import json
import random
import re
import shutil
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import replay, report, seeds  # noqa: E402

START = 1_767_607_200
RECORDS = 1500
RULES = """
rule shown { key k match e where n >= 0 alert "{a} {b} {a[0]} {c.d} {line} {a + 1} {a == b} {a < b}" }
rule taken { key k match first where a == b then second where a > 1 within 1h }
"""
CELLS = [
    "",
    "0",
    "-0",
    "7",
    "007",
    "1.5",
    "1.50",
    "1.5e3",
    "12e45",
    "0.00000001",
    "0.1234567890123456789",
    "18446744073709551615",
]
CELLS += [
    "18446744073709551616",
    "true",
    "TRUE",
    "false",
    "null",
    "1,5",
    "1.499,5",
    "\u22123",
    "é",
    "a\\b",
    'say "hi"',
    "\t",
    "x y",
]
BAD_BYTE = "\udcff"
ODD_LINES = ['{"n":1}{"n":2}', '{"a":NaN}', "}", "[1]", "12", '{"n":"open', '{"n":tru}', "{}", '{"a":"\t"}']


def cell(rng):
    return BAD_BYTE if rng.random() < 0.01 else rng.choice(CELLS)


def json_lines(rng, rows):
    values = [0, 7, 1.5, "7", "é", True, None, [1, 2], {"d": 1}]
    lines = [json.dumps({"ts": ts, "n": n, "k": k} | {name: rng.choice(values) for name in "abc"}) for ts, n, k in rows]
    for line in '{"n":', *rng.sample(ODD_LINES, 3):
        lines[rng.randrange(RECORDS)] = line
    return "\n".join(lines) + "\n", {}, "batch_parsing"


def csv_rows(rng, rows):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=rng.choice(",;"))
    writer.writerow(["TS", "n", "k", "A", "b", "c.d", "unread"])
    for ts, n, k in rows:
        writer.writerow(
            [ts if rng.random() < 0.99 else "never", n, k, *(cell(rng) for _ in range(rng.choice([2, 4, 4, 4, 4, 5])))]
        )
    return out.getvalue(), {"format": "csv"}, "direct_decoding"


def text_lines(rng, rows):
    lines = [f"{ts}|{n}|{k}|{cell(rng)}" + rng.choice(["", f"|{cell(rng)}", "|||"]) for ts, n, k in rows]
    parse = r"^(?<ts>\d+)\|(?<n>\d+)\|(?<k>\d+)\|(?<a>[^|]*)(?:\|(?<b>[^|]*))?$"
    return "\n".join(lines) + "\n", {"parse": parse}, "direct_decoding"


def outcome(folder, off, path):
    """Returns the alerts, the messages about records and the dead letters, and how often the path ran."""
    (folder / "dead").unlink(missing_ok=True)
    shutil.rmtree(folder / "state", ignore_errors=True)
    done = replay(folder, command="run", variables={"WEIR_FAST_PATHS_OFF": off})
    seen = sorted(done.stdout.splitlines()), re.findall(r"events:\d+: .*", done.stderr), (folder / "dead").read_bytes()
    return seen, int(re.findall(rf"{path}=(\d+)", done.stderr)[0])


def check(seed, write):
    rng = random.Random(seed)
    text, source, path = write(rng, [(START + n, n, rng.randrange(5)) for n in range(RECORDS)])
    config = {
        "rules": "all.cep",
        "state": "state",
        "sources": {"in": source | {"file": "events"}},
        "dead_letters": {"file": "dead"},
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "weir.yaml").write_text(json.dumps(config))
        (folder / "all.cep").write_text(RULES)
        (folder / "events").write_bytes(text.encode(errors="surrogateescape"))
        (fast, uses), (slow, uses_when_off) = outcome(folder, "", path), outcome(folder, path, path)
        assert all(slow) and len(slow[0]) > RECORDS / 2
        assert fast == slow, sorted(set(fast[0]) ^ set(slow[0]))[:4]
        assert uses > RECORDS / 10 and not uses_when_off, (uses, uses_when_off)


report(
    [
        (f"{write.__name__}, seed {seed}", lambda seed=seed, write=write: check(seed, write))
        for write in (json_lines, csv_rows, text_lines)
        for seed in seeds(3)
    ]
)
