#!/usr/bin/env python3
"""Measures what a rule that explodes costs the rule beside it. See README.md."""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parent.parent))
from processes import Failed  # noqa: E402
from served import Served  # noqa: E402

HEALTHY = 'rule healthy { key k match a where t == "a" then z where t == "z" within 1h }\n'
EXPLODING = 'rule exploding { key k match a where t == "a" then any b+ where t == "b" then c where t == "c" within 1h }\n'
BURST = 1000
PATIENCE_S = 600


def send_burst(weir: Served, keys: int) -> None:
    burst = [{"k": key, "t": "ab"[n % 2]} for n in range(BURST) for key in range(keys)]
    weir.send(*burst, {"k": 0, "t": "z"}, after_ms=1)


def delay_of_alert(rules: str, keys: int) -> float:
    with Served(rules, parallelism=1) as weir:
        started = time.monotonic()
        send_burst(weir, keys)
        while '"healthy"' not in (weir.folder / "out").read_text():
            if time.monotonic() > started + PATIENCE_S:
                raise Failed("the healthy rule gave no alert")
            time.sleep(0.002)
        return time.monotonic() - started


def delay_of_disable(keys: int) -> float:
    with Served(HEALTHY + EXPLODING, parallelism=1) as weir:
        send_burst(weir, keys)
        started = time.monotonic()
        status, answer = weir.request("/v1/updates", {"op": "disable", "rule": "exploding"})
        if status != 200:
            raise Failed(f"`disable` was answered with {status}: {answer}")
        return time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keys", type=int, nargs="+", default=[1, 20], metavar="N", help="how many explode at once")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="each figure is the median of so many")
    args = parser.parse_args()
    try:
        for keys in args.keys:
            alone, beside = (
                median(delay_of_alert(rules, keys) for _ in range(args.runs)) for rules in (HEALTHY, HEALTHY + EXPLODING)
            )
            disable = median(delay_of_disable(keys) for _ in range(args.runs))
            print(f"{keys} exploding: the healthy rule alerts after {beside:.2f} s, and alone after {alone:.2f} s")
            print(f"{keys} exploding: `disable` is answered after {disable:.2f} s", flush=True)
    except Failed as error:
        print(f"failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
