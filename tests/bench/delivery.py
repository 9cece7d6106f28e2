#!/usr/bin/env python3
"""Measures a webhook that is dead for a long time, and what the alert log costs. See README.md."""

import argparse
import asyncio
import json
import socket
import sys
import threading
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parent.parent))
from processes import Cost, Failed, cpu_s_of, execute, memory_mb_of, typical  # noqa: E402
from receiver import meter  # noqa: E402
from served import Served, wait_for  # noqa: E402
from state import Events  # noqa: E402
from support import WEIR  # noqa: E402

RULES = """
rule each { key order_id match e where type == "order" severity low alert "order {order_id}" }
rule urgent { key order_id match e where type == "urgent" severity critical alert "urgent" }
"""
ANSWER_S = 0.05
STEPS = 10
PATIENCE_S = 3600


class SlowReceiver:
    """It refuses connections until it is opened, and then answers every request after 50 ms."""

    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.bind(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.socket.getsockname()[1]}"
        self.ids: set[str] = set()
        self.count = self.place_of_urgent = 0
        self.first_at = self.last_at = 0.0

    def open(self) -> None:
        threading.Thread(target=asyncio.run, args=[self.serve()], daemon=True).start()

    async def serve(self) -> None:
        await (await asyncio.start_server(self.answer, sock=self.socket, backlog=1024)).serve_forever()

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while head := await reader.readuntil(b"\r\n\r\n"):
                self.note(json.loads(await reader.readexactly(int(head.partition(b"Content-Length:")[2].split()[0]))))
                await asyncio.sleep(ANSWER_S)
                writer.write(b"HTTP/1.1 204 No Content\r\n\r\n")
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    def note(self, alert: dict[str, str]) -> None:
        self.last_at = time.monotonic()
        self.first_at = self.first_at or self.last_at
        self.count += 1
        self.ids.add(alert["id"])
        if alert["rule"] == "urgent":
            self.place_of_urgent = self.count


def raise_alerts(weir: Served, count: int) -> tuple[list[float], float]:
    """Returns the RSS after each step, and the median time from an event until the file sink has delivered its alert."""
    assert weir.process.stdin
    events, sizes, delays, raised = Events(weir.process.stdin), [], [], 0

    def deliver(kind: str, more: int) -> None:
        nonlocal raised
        events.write(kind, raised, more)
        events.pass_time()
        raised += more
        started = time.monotonic()
        while meter(weir, "file", "delivered_total") < raised:
            if time.monotonic() > started + PATIENCE_S:
                raise Failed("the file sink is held up")
            time.sleep(0.001 if more == 1 else 0.05)
        if more == 1:
            delays.append(time.monotonic() - started)

    for step in range(STEPS):
        deliver("order", count // STEPS - 1)
        deliver("urgent" if step == STEPS - 1 else "order", 1)
        sizes.append(memory_mb_of(weir.process.pid, "VmRSS"))
    return sizes, median(delays)


def outage(args: argparse.Namespace) -> None:
    count, hook, file = args.alerts // STEPS * STEPS, SlowReceiver(), {"file": {"file": "/dev/null"}}
    with Served(RULES, sinks=file) as weir:
        _, alone_s = raise_alerts(weir, count)
        alone_cpu_s = cpu_s_of(weir.process.pid)
    with Served(RULES, sinks=file | {"hook": {"webhook": hook.url}}) as weir:
        sizes, beside_s = raise_alerts(weir, count)
        raising_cpu_s = cpu_s_of(weir.process.pid)
        started = time.monotonic()
        if weir.request("/v1/updates", {"op": "disable", "rule": "each"})[0] != 200:
            raise Failed("an update is held up")
        update_s = time.monotonic() - started
        files = {(status := path.stat()).st_ino: status.st_size for path in weir.folder.glob("state/files/*")}
        print(
            f"  {count:,} alerts wait, of {meter(weir, 'hook', 'undelivered_bytes') / 1e6:,.0f} MB, in {sum(files.values()) / 1e6:,.0f} MB of files"
        )
        print(f"  RSS after each tenth of them: {', '.join(f'{size:.0f}' for size in sizes)} MB")
        print(f"  the file sink has an alert after {beside_s * 1e3:.1f} ms, and with no webhook after {alone_s * 1e3:.1f} ms")
        print(f"  raising them takes {raising_cpu_s:.1f} s of CPU, and with no webhook {alone_cpu_s:.1f} s")
        print(f"  an update takes {update_s * 1e3:.0f} ms", flush=True)
        hook.open()
        wait_for("the delivery", lambda: hook.count >= count and not meter(weir, "hook", "undelivered_alerts"), PATIENCE_S)
        cpu_us = (cpu_s_of(weir.process.pid) - raising_cpu_s) / count * 1e6
        print(f"  it is sent {count / (hook.last_at - hook.first_at):,.0f} a second, for {cpu_us:.0f} µs of CPU each")
        print(f"  the critical alert, which was raised last, is number {hook.place_of_urgent}")
        print(f"  peak RSS {memory_mb_of(weir.process.pid, 'VmHWM'):.0f} MB")
    if not len(hook.ids) == hook.count == count:
        raise Failed(f"{len(hook.ids):,} alerts came, in {hook.count:,} requests")


def run_on(weir: str, events: Path) -> Cost:
    with TemporaryDirectory() as folder:
        config = {"rules": "rules.cep", "sources": {"events": {"file": str(events)}}, "sinks": {"file": {"file": "alerts"}}}
        Path(folder, "rules.cep").write_text(RULES)
        Path(folder, "weir.yaml").write_text(json.dumps(config))
        return execute([weir, "run", "-c", Path(folder, "weir.yaml")])


def cost(args: argparse.Namespace) -> None:
    programs = [str(WEIR), *args.against]
    for one_in in 1000, 100, 1:
        with TemporaryDirectory() as folder, (path := Path(folder, "events")).open("wb") as out:
            events, count = Events(out), args.alerts if one_in == 1 else 5 * args.alerts
            for part in range(STEPS):
                events.write("order", part * count, count // one_in // STEPS)
                events.write("other", 0, (count - count // one_in) // STEPS)
            runs = [[run_on(program, path) for program in programs] for _ in range(args.runs)]
        for program, costs in zip(programs, zip(*runs, strict=True), strict=True):
            print(
                f"  {count:,} events, an alert for one in {one_in}: {typical(costs).cpu_s:.2f} s of CPU in {program}", flush=True
            )


MEASURES = {measure.__name__: measure for measure in (outage, cost)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measures", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)}; default: all")
    add("--alerts", type=int, default=1_000_000, metavar="N", help="default: a million")
    add("--runs", type=int, default=5, metavar="N", help="cost gives the median of so many; default: 5")
    add("--against", action="append", default=[], metavar="WEIR", help="cost also runs this program")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.measures if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]}; choose from {', '.join(MEASURES)}")
    try:
        for name in args.measures or MEASURES:
            print(name, flush=True)
            MEASURES[name](args)
    except Failed as error:
        print(f"failed: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
