#!/usr/bin/env python3
"""Measures state that is larger than its memory, and what checkpoints write. See README.md."""

import argparse
import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import IO, Any

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parent.parent))
import digests  # noqa: E402
from cache import compiled, scratch, settle  # noqa: E402
from catalog import Tuning, Workload  # noqa: E402
from engines import Run, start_peer  # noqa: E402
from processes import Failed, TooSlow, execute, memory_mb_of  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import WEIR  # noqa: E402

PAYMENT = Workload("payment", "orders", 20_000_000, "order_id type", flink=Tuning(1, 2))
LIMIT_MIB = 256
EVENT_BYTES = 200
PAID_ONE_IN = 100
EPOCH_MS = 1_700_000_000_000  # as in programs/orders.c
EXPIRY_MS = 25 * 3_600_000  # longer than the rule's `within`
PATIENCE_S = 6 * 3600


@dataclass
class Events:
    """Writes events to a file or a pipe, each a millisecond after the one before."""

    out: IO[bytes]
    next_id: int = 0

    def write(self, kind: str, first: int, count: int, step: int = 1, size: int = EVENT_BYTES) -> None:
        words = [compiled("orders"), kind, first, count, step, self.next_id, size]
        subprocess.run([str(word) for word in words], stdout=self.out, check=True)
        self.next_id += count

    def pass_time(self, milliseconds: int = 1000) -> None:
        self.next_id += milliseconds
        self.write("tick", 0, 1)


class Service(Served):
    """It takes a checkpoint only for an update."""

    def __init__(self, more_rules: str = "", **config: Any) -> None:
        super().__init__(f"param round = 0\n{PAYMENT.rules.read_text()}{more_rules}", checkpoint={"interval": "1d"}, **config)
        self.events: Events

    def start(self) -> None:
        super().start()
        assert self.process.stdin
        self.events = Events(self.process.stdin)

    def meters(self, name: str) -> list[float]:
        lines = self.get("/metrics").splitlines()
        return [float(line.split()[-1]) for line in lines if line.startswith((f"{name} ", f"{name}{{"))]

    def catch_up(self) -> None:
        """Waits until all that was written has been matched."""
        last_s = (EPOCH_MS + self.events.next_id) / 1000
        self.events.pass_time()
        until = "weir_matched_until_timestamp_seconds"
        wait_for("matching", lambda: min(self.meters(until), default=0) > last_s, PATIENCE_S)

    def update(self, **message: Any) -> None:
        """Returns once a checkpoint holds it."""
        status, answer = self.request("/v1/updates", message)
        if status != 200:
            raise Failed(f"an update was answered with {status}: {answer}")

    def written_bytes(self) -> tuple[float, float]:
        """So far: by the checkpoints, and by the whole process."""
        by_process = Path(f"/proc/{self.process.pid}/io").read_text().split("\nwrite_bytes:")[1].split()[0]
        return self.meters("weir_checkpoint_written_bytes_total")[0], float(by_process)

    def written_since(self, before: tuple[float, float]) -> tuple[float, float]:
        now = self.written_bytes()
        return now[0] - before[0], now[1] - before[1]

    def require_nothing_dropped(self) -> None:
        if dropped := sum(self.meters("weir_rule_shed_matches_total")):
            raise Failed(f"{dropped:,.0f} matches were dropped")


def write_config(folder: Path, file: Path | str, limit_mib: int, **more: Any) -> Path:
    source = {"file": str(file), "format": "json", "lateness": "0s", "idle": "never"}
    config = {"rules": str(PAYMENT.rules), "sources": {"events": source}, "parallelism": 2}
    (folder / "weir.yaml").write_text(json.dumps(config | {"limits": {"state": f"{limit_mib}MiB"}} | more))
    return folder / "weir.yaml"


def write_input(path: Path, orders: int) -> digests.Alerts:
    """Returns the alerts that it must give."""
    paid = range(0, orders, PAID_ONE_IN)
    with path.open("wb") as file:
        events = Events(file)
        events.write("order", 0, orders)
        events.write("payment", 0, len(paid), PAID_ONE_IN)
        events.pass_time(EXPIRY_MS)
    settle(path)
    return digests.summarize(("payment", [order, orders + number]) for number, order in enumerate(paid))


def run_weir(data: Path, limit_mib: int) -> Run:
    with scratch() as folder:
        config = write_config(folder, data, limit_mib, checkpoint=False)
        cost = execute([WEIR, "run", "-c", config], folder / "alerts", PATIENCE_S)
        return Run(cost, digests.of_files(folder / "alerts"))


def run_flink(data: Path, timeout_s: float) -> Run:
    settings = ["flink.state.backend.type=rocksdb", f"flink.taskmanager.memory.managed.size={LIMIT_MIB}m"]
    with scratch() as folder, start_peer("flink", PAYMENT, 3072, *settings) as flink:
        expected = write_input(folder / "small", 20_000)
        if flink.run(folder / "small").alerts != expected:
            raise Failed("Flink gave other alerts than expected while it warmed up")
        (folder / "empty").touch()
        idle = flink.run(folder / "empty")
        run = flink.run(data, timeout_s + idle.cost.wall_s)
        return Run(run.cost.less(idle.cost), run.alerts)


def spill(args: argparse.Namespace) -> None:
    with scratch() as folder:
        data = folder / "events"
        expected = write_input(data, args.open)

        def show(name: str, run: Run) -> Run:
            rate = args.open / run.cost.wall_s
            print(f"  {name}: {rate:,.0f} orders/s, peak {run.cost.rss_mb:.0f} MB, {run.alerts.count:,} alerts", flush=True)
            if run.alerts != expected:
                raise Failed(f"{name} gave {run.alerts}, and not {expected}")
            return run

        in_memory = show("weir in memory", run_weir(data, 1 << 20))
        limited = show(f"weir with {args.limit}MiB", run_weir(data, args.limit))
        print(
            f"  {args.open:,} open matches: {in_memory.cost.wall_s / limited.cost.wall_s:.2f} of the speed in memory", flush=True
        )
        if not args.flink_patience:
            return
        try:
            flink = show("Flink on RocksDB", run_flink(data, args.flink_patience * limited.cost.wall_s))
            print(f"  {flink.cost.wall_s / limited.cost.wall_s:.1f} times the speed of Flink")
        except TooSlow:
            print(f"  over {args.flink_patience} times the speed of Flink on RocksDB, which was stopped then")


def checkpoint(args: argparse.Namespace) -> None:
    count, rounds, stalls_ms = min(args.open, 1_000_000), 10, []
    with Service() as weir:
        weir.events.write("order", 0, count)
        weir.catch_up()
        weir.update(op="set", param="round", value=-1)
        before = weir.written_bytes()
        for number in range(rounds):
            weir.events.write("order", number, count // 100, 100)
            weir.catch_up()
            weir.update(op="set", param="round", value=number)
            stalls_ms.append(weir.meters("weir_checkpoint_stall_seconds")[0] * 1000)
        counted, by_process = (total / rounds for total in weir.written_since(before))
        size = weir.meters("weir_checkpoint_size_bytes")[0]
        weir.require_nothing_dropped()
    print(f"  {count:,} open matches in {size / 1e6:.0f} MB, with 1% changed for each checkpoint")
    print(f"  one writes {counted / size:.1%} of the state, and the process {by_process / size:.1%}")
    print(f"  it stalls matching for {median(stalls_ms):.1f} ms, and at most for {max(stalls_ms):.1f} ms")


def restart(args: argparse.Namespace) -> None:
    with scratch() as folder, (folder / "log").open("w") as log:
        command = [WEIR, "run", "-c", str(write_config(folder, "-", args.limit))]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=log) as weir:
            assert weir.stdin
            Events(weir.stdin).write("order", 0, args.open)
        with (folder / "later").open("wb") as file:
            events = Events(file, args.open + 1000)
            events.write("payment", 0, 1)
            events.pass_time()
        started = time.perf_counter()
        with (
            (folder / "later").open("rb") as later,
            subprocess.Popen(command, stdin=later, stdout=subprocess.PIPE, stderr=log) as weir,
        ):
            assert weir.stdout
            first = weir.stdout.readline()
            seconds = time.perf_counter() - started
            weir.kill()
        if not first or json.loads(first)["rule"] != "payment":
            raise Failed(f"the oldest order's payment gave no alert\n{(folder / 'log').read_text()[-4000:]}")
    print(f"  with {args.open:,} open matches, the first alert comes {seconds:.2f} s after the start")


def bursts(args: argparse.Namespace) -> None:
    burst_bytes = min(args.open * EVENT_BYTES, 96_000_000)
    with Service(limits={"state": "128MiB"}) as weir:
        at_start = memory_mb_of(weir.process.pid, "VmRSS")
        for size in (150, 230, 350, 500, 750, 1100, 1700, 2500):
            weir.events.write("order", 0, burst_bytes // (size + 200), size=size)  # a match costs about 200 bytes more
            weir.events.pass_time(EXPIRY_MS)
            weir.catch_up()
        time.sleep(5)
        peak, after = (memory_mb_of(weir.process.pid, which) for which in ("VmHWM", "VmRSS"))
        weir.require_nothing_dropped()
    print(f"  bursts of {burst_bytes / 1e6:.0f} MB: {at_start:.0f} MB at the start, {peak:.0f} at the peak, {after:.0f} after")


def rows(args: argparse.Namespace) -> None:
    count, seconds = min(args.open, 500_000), 20
    reader = 'table users key id\nrule blocked { match a where type == "login" and $users[user].is_blocked }'
    weir = Service(reader, tables={"users": {"file": "users.csv"}})
    with (weir.folder / "users.csv").open("w") as file:
        file.write("id,name,team,is_blocked\n")
        file.writelines(f"user{number},Name {number * 7919},team{number % 500},false\n" for number in range(count))
    with weir:
        weir.events.write("order", 0, count)
        weir.catch_up()
        weir.update(op="set", param="round", value=1)
        before, started, changes = weir.written_bytes(), time.monotonic(), 0
        while time.monotonic() < started + seconds:
            changes += 1
            weir.update(op="upsert", table="users", row={"id": f"user{changes * 7919 % count}", "is_blocked": True})
            weir.events.pass_time()
            time.sleep(max(0, started + changes / 2 - time.monotonic()))
        took = time.monotonic() - started
        counted, by_process = (total / took / 1e3 for total in weir.written_since(before))
    print(f"  {count:,} open matches and as many rows, with {changes / took:.1f} row changes a second")
    print(f"  checkpoints write {counted:,.0f} kB/s, and the process {by_process:,.0f} kB/s")


MEASURES = {measure.__name__: measure for measure in (spill, checkpoint, restart, bursts, rows)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    add("--open", type=int, default=PAYMENT.events, metavar="N", help="no measure opens more matches; default: 20 million")
    add("--limit", type=int, default=LIMIT_MIB, metavar="MIB", help="limits.state for spill and restart; default: 256")
    add("--flink-patience", type=int, default=10, metavar="R", help="stop Flink at R times weir's time; 0 leaves it out")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}; choose from {', '.join(MEASURES)}")
    failures = 0
    for name in args.measures or MEASURES:
        print(name, flush=True)
        try:
            MEASURES[name](args)
        except Failed as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            failures += 1
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
