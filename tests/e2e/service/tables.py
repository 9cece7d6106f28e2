#!/usr/bin/env python3
"""What checkpoints write of a table, and that it comes back whole."""

import json
import random
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[2]))
from disk import Disk  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import replay, report, seeds  # noqa: E402

RULES = 'table t key k\nrule read { match e where k != null alert "{k}={$t[k].v}" }'


def write_table(weir, rows):
    (weir.folder / "new").write_text("".join(json.dumps({"k": key, "v": value}) + "\n" for key, value in rows.items()))
    (weir.folder / "new").rename(weir.folder / "t.jsonl")


def with_table(rows):
    weir = Served(RULES, tables={"t": {"file": "t.jsonl"}}, checkpoint={"interval": "1h"})
    write_table(weir, rows)
    return weir


def update(weir, **message):
    status, answer = weir.request("/v1/updates", {"table": "t"} | message)
    assert status == 200, answer


def written_bytes(weir):
    lines = weir.get("/metrics").splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith("weir_checkpoint_written_bytes_total "))


def read_rows(weir, keys):
    out = weir.folder / "out"
    start = out.stat().st_size
    weir.send(*({"k": key} for key in keys), after_ms=1)
    wait_for("the alerts", lambda: out.read_bytes()[start:].count(b"\n") >= len(keys))
    cells = dict(json.loads(line)["message"].split("=") for line in out.read_bytes()[start:].splitlines())
    return {key: value for key, value in cells.items() if value != "null"}


def a_row_costs_a_small_write():
    rows = {f"k{number}": "x" * 100 for number in range(20_000)}
    with with_table(rows) as weir:
        for edition_is_pending in False, True:
            weir.send({})
            if edition_is_pending:
                write_table(weir, rows | {"k0": "y"})
                wait_for("the new edition", lambda: weir.log().count("update: load t") == 2)
            update(weir, op="delete", key="k1")
            before = written_bytes(weir)
            for number in range(10):
                update(weir, op="upsert", row={"k": f"k{number}", "v": "z"})
                if not edition_is_pending:
                    weir.send({})
            assert written_bytes(weir) - before < 50_000
        weir.kill()
        weir.start()
        assert read_rows(weir, ["k1", "k10"]) == {"k1": "z", "k10": "x" * 100}


def random_changes_outlive_crashes():
    """Rows are large, so that files are made, joined and replaced."""
    for seed in seeds(1):
        rng, keys = random.Random(seed), [f"k{number}" for number in range(60)]
        rows = {key: "a" * 3000 for key in keys[:40]}
        with with_table(rows) as weir:
            for step in range(1, 241):
                key = rng.choice(keys)
                if rng.random() < 0.3:
                    rows.pop(key, None)
                    update(weir, op="delete", key=key)
                else:
                    rows[key] = f"v{step}" + "b" * rng.randrange(6000)
                    update(weir, op="upsert", row={"k": key, "v": rows[key]})
                if rng.random() < 0.7:
                    weir.send({})
                if step % 80 == 0 or step in (15, 40):
                    sizes = [path.stat().st_size for path in weir.folder.glob("state/files/*-rows-*")]
                    assert 0 < len(sizes) < 12 and sum(sizes) < 800_000, (seed, sizes)
                    weir.kill()
                    weir.start()
                    assert read_rows(weir, keys) == rows, (seed, step)
                    update(weir, op="delete", key="none")
            weir.stop()
            assert f"table t: {len(rows)} rows" in replay(weir.folder, command="state").stdout


def a_damaged_file_is_named():
    with with_table({f"k{number}": "x" * 100 for number in range(1000)}) as weir:
        weir.stop()
        (path,) = weir.folder.glob("state/files/*-rows-*")
        path.write_bytes(path.read_bytes().replace(b"xx", b"xy", 1))
        assert f"{path.name}: it is damaged" in replay(weir.folder, command="run", statuses=[1]).stderr


def a_large_table_lies_on_disk():
    """The last rows replace earlier ones, and the second version arrives while the disk is full."""
    rows = {f"k{number}": f"{number:01000}" for number in range(20_000)}
    weir = with_table(rows)
    with (weir.folder / "t.jsonl").open("a") as file:
        file.write('{"k":"k5000","v":"again"}\n')
    rows["k5000"], keys = "again", [f"k{number}" for number in range(0, 20_000, 100)]
    disk = Disk(weir.folder / "state")
    weir.config["limits"], weir.variables = {"state": "4MiB"}, disk.variables
    with weir:
        for swaps in False, True, False:
            assert Path(f"/proc/{weir.process.pid}/maps").read_text().count("weir-rows-") >= 4
            assert read_rows(weir, keys) == {key: rows[key] for key in keys}
            if swaps:
                with disk.having(free=0):
                    rows["k100"] = "new"
                    write_table(weir, rows)
                    wait_for("a failed checkpoint", lambda: "No space left" in weir.log())
                wait_for("the new edition", lambda: "update: load t" in weir.log())
                assert read_rows(weir, keys) == {key: rows[key] for key in keys}
            update(weir, op="upsert", row={"k": "k0", "v": "changed"})
            rows["k0"] = "changed"
            weir.kill()
            weir.start()


TESTS = [a_large_table_lies_on_disk, a_row_costs_a_small_write, random_changes_outlive_crashes, a_damaged_file_is_named]
report([(test.__name__.replace("_", " "), test) for test in TESTS])
