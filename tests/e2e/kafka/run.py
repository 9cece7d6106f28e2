#!/usr/bin/env python3
"""Runs the tests that need a real broker: run.py [PART-OF-A-NAME...]

Those named own_test_* or alone_test_* need the broker to be ours, and are left out when KAFKA names one.
The latter disturb it, so they have it to themselves. With a current librdkafka, the chaos test runs only by name.
"""

import os
import sys
import threading
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[:0] = map(str, Path(__file__).resolve().parents[1:3])
import authorizing  # noqa: E402
import chaos  # noqa: E402
import delivering  # noqa: E402
import reading  # noqa: E402
import records  # noqa: E402
import recovering  # noqa: E402
import replacing  # noqa: E402
import securing  # noqa: E402
import timing  # noqa: E402
import updating  # noqa: E402
import waiting  # noqa: E402
from rig import Broker  # noqa: E402
from support import report  # noqa: E402

WORKERS = 3
broker = Broker()
seats, door = threading.Semaphore(WORKERS), threading.Lock()


def seated(test, count):
    with door:
        for _ in range(count):
            seats.acquire()
    try:
        test(broker)
    finally:
        seats.release(count)


report(
    [
        (name.removeprefix(prefix).replace("_", " "), partial(seated, test, WORKERS if prefix == "alone_test_" else 1))
        for prefix in (["test_", "own_test_", "alone_test_"] if broker.own else ["test_"])
        for module in (
            reading,
            records,
            securing,
            authorizing,
            timing,
            waiting,
            updating,
            recovering,
            replacing,
            delivering,
            *([] if os.environ.get("NEW_LIBRDKAFKA") and not sys.argv[1:] else [chaos]),
        )
        for name, test in vars(module).items()
        if name.startswith(prefix) and any(part in name for part in sys.argv[1:] or [""])
    ],
    WORKERS,
)
