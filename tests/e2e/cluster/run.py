#!/usr/bin/env python3
"""Runs the tests of several nodes, against a real broker: run.py [PART-OF-A-NAME...]

Those named long_test_* start first, so that the others run beside them.
"""

import sys
import time
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
TESTS = Path(__file__).resolve().parents[2]
sys.path += [str(TESTS), str(TESTS / "e2e/kafka")]
import everyday  # noqa: E402
import failing  # noqa: E402
import network  # noqa: E402
import operating  # noqa: E402
import sharding  # noqa: E402
from rig import Broker  # noqa: E402
from support import report  # noqa: E402


def timed(test, broker):
    start = time.monotonic()
    test(broker)
    print(f"# {test.__name__} took {time.monotonic() - start:.0f} s")


network.enter()
broker = Broker()
parts = sys.argv[1:] or [""]
report(
    [
        (name.removeprefix(prefix).replace("_", " "), partial(timed, test, broker))
        for prefix in ("long_test_", "test_")
        for module in (failing, sharding, operating, everyday)
        for name, test in vars(module).items()
        if name.startswith(prefix) and any(part in name for part in parts)
    ],
    3,
)
