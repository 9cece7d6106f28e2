#!/usr/bin/env python3
"""Reading waits at `limits.disk`, and nothing else does."""

import json
import os
import sys
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[2]))
from disk import GIB, Disk  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import replay, report  # noqa: E402

EACH = 'param p = 0 rule each { match e where n > 0 alert "{n} {$p}" }'
PROBLEM = "Reading waits, as the state folder is at `limits.disk`. Make room on its disk, or raise the limit."


def on_a_disk(rules, **config):
    weir = Served(rules, **{"checkpoint": {"interval": "100ms"}} | config)
    disk = Disk(weir.folder / "state")
    weir.variables = disk.variables
    return weir, disk


def messages(weir):
    return [json.loads(line)["message"] for line in (weir.folder / "out").read_text().split("\n")[:-1]]


def meter(weir, name):
    return next(float(line.split()[-1]) for line in weir.get("/metrics").splitlines() if line.startswith(name))


def await_checkpoints(weir, count=2):
    """After two, the sources have heard all that the coordinator had said."""
    before = meter(weir, "weir_checkpoints_total")
    wait_for("checkpoints", lambda: meter(weir, "weir_checkpoints_total") >= before + count)


def await_the_limit(weir):
    wait_for("the problem", lambda: PROBLEM in weir.get("/v1/status")["problems"])
    await_checkpoints(weir)
    assert meter(weir, "weir_disks_at_limit") == 1 and meter(weir, "weir_disk_room_bytes") == 0


def updates_and_a_stop_work_while_reading_waits():
    weir, disk = on_a_disk(EACH, limits={"disk": "80%"})
    with weir:
        with disk.having(free=19 * GIB):
            await_the_limit(weir)
            weir.stop()
            weir.start()
            await_the_limit(weir)
            weir.send({"n": 1})
            assert weir.request("/v1/updates", {"op": "set", "param": "p", "value": 7})[0] == 200
            await_checkpoints(weir)
            assert not messages(weir) and "the disk has 19.0" in weir.log()
        wait_for("the alert", lambda: messages(weir) == ["1 7"])
        assert PROBLEM not in weir.get("/v1/status")["problems"] and meter(weir, "weir_disks_at_limit") == 0


def a_size_counts_the_state_folder():
    with Served(EACH, limits={"disk": "1MiB"}, checkpoint={"interval": "100ms"}) as weir:
        (weir.folder / "state/filler").write_bytes(os.urandom(1 << 20))
        await_the_limit(weir)
        weir.send({"n": 1})
        (weir.folder / "state/filler").unlink()
        wait_for("the alert", lambda: messages(weir) == ["1 0"])


def the_default_runs_on_a_large_disk_that_others_have_filled():
    weir, disk = on_a_disk(EACH)
    with disk.having(free=30 * GIB, size=1000 * GIB):
        weir.start()
        assert meter(weir, "weir_disk_room_bytes") == 29 * GIB
        weir.stop()
    with weir, disk.having(free=GIB // 2, size=1000 * GIB):
        await_the_limit(weir)


def no_absence_is_alerted_while_reading_waits():
    rules = EACH + ' rule lost { match a where start then not b where end within 3s alert "lost" }'
    weir, disk = on_a_disk(rules, sources={"e": {"file": "-", "lateness": "0s", "idle": "2s"}})
    with weir:
        weir.time_ms = int(time.time() * 1000) - 1000
        weir.send({"start": True, "n": 1}, after_ms=0)
        wait_for("the start", lambda: messages(weir))
        with disk.having(free=GIB // 2):
            await_the_limit(weir)
            weir.send({"end": True})
            wait_for("the clock to pass the deadline", lambda: time.time() > weir.time_ms / 1000 + 5)
            await_checkpoints(weir)
        weir.time_ms = int(time.time() * 1000)
        weir.send({"n": 2}, after_ms=0)
        wait_for("the last alert", lambda: len(messages(weir)) > 1)
        assert messages(weir) == ["1 0", "2 0"]


def a_wrong_limit_is_refused():
    with Served(EACH) as weir:
        for limit in "0%", "101%", "9.5%", "%", "90", "much":
            (weir.folder / "wrong.yaml").write_text(json.dumps(weir.config | {"limits": {"disk": limit}}))
            assert "`disk` takes a size" in replay(weir.folder, "-c", "wrong.yaml", command="check", statuses=[2]).stderr


TESTS = [
    updates_and_a_stop_work_while_reading_waits,
    a_size_counts_the_state_folder,
    the_default_runs_on_a_large_disk_that_others_have_filled,
    no_absence_is_alerted_while_reading_waits,
    a_wrong_limit_is_refused,
]
report([(test.__name__.replace("_", " "), test) for test in TESTS], workers=2)
