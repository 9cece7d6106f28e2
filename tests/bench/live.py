"""Measures `weir run` with `sequence`, from Kafka to Kafka on a real broker."""

import json
import math
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from statistics import median

import digests
from cache import events_file, kafka_program, scratch
from catalog import LATENESS_S, WORKLOADS, Options, Result
from engines import run_weir
from processes import Cost, Failed, cpu_s_of, execute, memory_mb_of
from rig import Broker

SEQUENCE = WORKLOADS["sequence"]
PARTITIONS = 2
RATE = 100_000
WARM_UP_S, TIMED_S, RUN_OUT_S = 5, 20, LATENESS_S + 1
IDLE_S = 10  # one checkpoint's interval
Engine = Callable[[Options, str, str], AbstractContextManager[object]]  # It runs from a topic of events to one of alerts.


@cache
def broker() -> Broker:
    return Broker()


@contextmanager
def service(options: Options, events: str, alerts: str, rules: Path = SEQUENCE.rules, **source: str) -> Iterator[int]:
    """Runs weir with its default settings, checkpoints included. Gives its process id."""
    config = {
        "rules": str(rules),
        "parallelism": 2,
        "kafka": {"bootstrap.servers": broker().address},
        "sources": {"events": {"topic": events, "start": "earliest", "lateness": f"{LATENESS_S}s"} | source},
        "sinks": {"alerts": {"topic": alerts}},
    }
    with scratch() as folder, (folder / "log").open("w") as log:
        (folder / "weir.yaml").write_text(json.dumps(config))
        with subprocess.Popen([options.weir, "run"], cwd=folder, stdout=log, stderr=log) as weir:
            try:
                yield weir.pid
            except Failed as error:
                raise Failed(f"{error}\nweir's log:\n{(folder / 'log').read_text()[-4000:]}") from None
            finally:
                weir.kill()


def await_alerts(topic: str, count: int, output: Path) -> None:
    execute(["kcat", "-Cq", "-b", broker().address, "-t", topic, "-o", "beginning", "-c", count], output, timeout_s=120)


def login(at_ms: int, user: str, outcome: str) -> Result:
    return {"id": 0, "ts": at_ms, "user": user, "outcome": outcome}


def end_with_a_match(topic: str, partitions: int) -> None:
    """Adds a match after all else, and moves every watermark past it. These events have the id 0."""
    at_ms = int(time.time() - 60) * 1000
    match = [login(at_ms + n, "last", outcome) for n, outcome in enumerate(["failure"] * 3 + ["success"])]
    broker().produce(topic, match)
    for partition in range(partitions):
        broker().produce(topic, [login(at_ms + 10 * LATENESS_S * 1000, "nobody", "challenge")], partition)


def topic_of(data: Path, partitions: int) -> str:
    topic = broker().topic(partitions)
    broker().kcat("-P", "-t", topic, "-X", "enable.idempotence=true", "-X", "sticky.partitioning.linger.ms=0", "-l", str(data))
    return topic


def full_topic(data: Path, partitions: int) -> str:
    topic = topic_of(data, partitions)
    end_with_a_match(topic, partitions)
    return topic


def catch_up(options: Options, topic: str, expected: digests.Alerts) -> Cost:
    alerts, started = broker().topic(), time.monotonic()
    with scratch() as folder, service(options, topic, alerts, idle="never") as pid:
        await_alerts(alerts, expected.count + 1, folder / "alerts")
        cost = Cost(wall_s=time.monotonic() - started, cpu_s=cpu_s_of(pid), rss_mb=memory_mb_of(pid, "VmHWM"))
        generated = (alert for alert in digests.read([folder / "alerts"]) if any(alert[1]))
        if digests.summarize(generated) != expected:
            raise Failed("the alerts differ from those of a replay")
    return cost


def cpu(options: Options) -> Result:
    """Each reads a topic that is already full, and is charged from its start until it is through."""
    events, data = options.size_of(SEQUENCE), options.input_of(SEQUENCE)
    expected = run_weir(options, SEQUENCE.rules, data).alerts
    topic, single = full_topic(data, PARTITIONS), full_topic(data, 1)
    bare_s, costs, single_s = [], [], []
    for _ in range(options.runs):
        bare_s.append(execute([kafka_program("consume"), broker().address, topic, PARTITIONS, events]).cpu_s)
        costs.append(catch_up(options, topic, expected))
        single_s.append(catch_up(options, single, expected).wall_s)
    bare_ns, weir_ns = (median(seconds) * 1e9 / events for seconds in (bare_s, [cost.cpu_s for cost in costs]))
    rate, single_rate = (events / median(seconds) for seconds in ([cost.wall_s for cost in costs], single_s))
    rss_mb = median(cost.rss_mb for cost in costs)
    print(f"  CPU for each event: weir {weir_ns:,.0f} ns, a bare consumer {bare_ns:,.0f} ns: {weir_ns / bare_ns:.2f}x")
    print(f"  {rate:,.0f} events/s from {PARTITIONS} partitions, and {single_rate:,.0f} from one")
    print(f"  {expected.count:,} alerts, as in a replay; weir's peak RSS is {rss_mb:,.0f} MB")
    rates = {"events_per_s": rate, "one_partition_events_per_s": single_rate}
    return {"events": events, "weir_ns": weir_ns, "bare_ns": bare_ns, "rss_mb": rss_mb, "ratio": weir_ns / bare_ns} | rates


def latencies_ms(options: Options, engine: Engine) -> dict[str, list[float]]:
    """Of each `alert`, and of the broker's `ack` for events, between the warm-up and the run-out, in rising order."""
    timed_s = options.events / RATE if options.events else TIMED_S
    data = events_file(SEQUENCE.kind, options.seed, round((WARM_UP_S + timed_s + RUN_OUT_S) * RATE))
    pace, events, alerts = kafka_program("pace"), broker().topic(), broker().topic()
    with scratch() as folder, engine(options, events, alerts):
        execute([pace, broker().address, events, alerts, RATE], folder / "times", source=data)
        lines = map(str.split, (folder / "times").read_text().splitlines())
        times = [(kind, int(due_us) / 1e6 - WARM_UP_S, int(took_us) / 1e3) for kind, due_us, took_us in lines]
        timed = {
            wanted: sorted(took_ms for kind, due_s, took_ms in times if kind == wanted and 0 <= due_s < timed_s)
            for wanted in ("alert", "ack")
        }
        if not timed["alert"] or all(due_s < timed_s for kind, due_s, _ in times if kind == "alert"):
            raise Failed("the alerts did not keep up with the load")
        if timed["alert"][0] < LATENESS_S * 1000 - 10:
            raise Failed("an alert came before `lateness` had passed")
    return timed


def latency(options: Options, engine: Engine = service) -> Result:
    runs = [latencies_ms(options, engine) for _ in range(options.runs)]

    def percentile(kind: str, share: float) -> float:
        return median(run[kind][math.ceil(share * len(run[kind])) - 1] for run in runs)

    p50, p90, p99 = (percentile("alert", share) - LATENESS_S * 1000 for share in (0.5, 0.9, 0.99))
    alerts, ack_p99 = len(runs[0]["alert"]), percentile("ack", 0.99)
    print(f"  over {alerts:,} alerts at {RATE:,} events/s, beyond `lateness`: p50 {p50:.1f}, p90 {p90:.1f}, p99 {p99:.1f} ms")
    print(f"  the broker's acknowledgement of an event, with no part of the engine's in it: p99 {ack_p99:.1f} ms")
    beyond = {"p50_less_lateness_ms": p50, "p90_less_lateness_ms": p90, "p99_less_lateness_ms": p99}
    return {"rate": RATE, "alerts": alerts, "ack_p99_ms": ack_p99} | beyond


def startup_ms(options: Options, events: str) -> float:
    """From starting weir until the time stamp that its producer gives to the alert of a waiting match."""
    alerts = broker().topic()
    started_ms = time.time() * 1000
    with scratch() as folder, service(options, events, alerts):
        time.sleep(1)  # starting kcat now would take a core from weir
        await_alerts(alerts, 1, folder / "alerts")
    return int(broker().kcat("-Cq", "-t", alerts, "-o", "beginning", "-c", "1", "-f", "%T")) - started_ms


def idle(options: Options) -> Result:
    events = broker().topic()
    end_with_a_match(events, 1)
    first_alert_ms = median(startup_ms(options, events) for _ in range(options.runs))
    alerts = broker().topic()
    with scratch() as folder, service(options, events, alerts) as pid:
        await_alerts(alerts, 1, folder / "alerts")
        before_s = cpu_s_of(pid)
        time.sleep(IDLE_S)
        share, rss_mb = (cpu_s_of(pid) - before_s) / IDLE_S, memory_mb_of(pid, "VmRSS")
    print(f"  from its start to its first alert: {first_alert_ms:,.0f} ms; idle: {share:.2%} of a core, and {rss_mb:.0f} MB")
    return {"startup_ms": first_alert_ms, "cpu_share": share, "rss_mb": rss_mb}
