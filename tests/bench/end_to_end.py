"""Runs weir and Flink from Kafka to Kafka, with checkpoints, and compares their CPU, their latency and their alerts."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import digests
import live
from cache import events_file, scratch
from catalog import WORKLOADS, Options, Result, Tuning, Workload
from engines import Peer, Run, run_weir, start_peer
from live import PARTITIONS, SEQUENCE, broker
from processes import Cost, Failed, cpu_s_of, memory_mb_of
from throughput import describe, figures, the_same

COMPARED = [workload for workload in WORKLOADS.values() if workload.flink]
EVENTS_MAX = 4_000_000
PROMPT_WATERMARKS = "flink.pipeline.auto-watermark-interval=20ms"
QUICK_FLINK = "flink.pipeline.auto-watermark-interval=5ms", "flink.execution.buffer-timeout.interval=2ms"


def full_topic(workload: Workload, options: Options, events: int) -> str:
    """Each partition ends in an event that completes no match, and moves time past every deadline."""
    topic = live.topic_of(events_file(workload.kind, options.seed, events), PARTITIONS)
    names = [field.rpartition(".")[2] for field in workload.fields.split()]
    last = {"id": 0, "ts": int(time.time() - 60) * 1000} | {name: -1 if name in ("amount", "bytes") else "" for name in names}
    for partition in range(PARTITIONS):
        broker().produce(topic, [last], partition)
    return topic


def alerts_in(topic: str) -> digests.Alerts:
    with scratch() as folder:
        (folder / "alerts").write_text(broker().kcat("-Ceq", "-t", topic))
        return digests.of_files(folder / "alerts")


def weir_pass(options: Options, workload: Workload, topic: str, alert_count: int) -> Run:
    alerts, started = broker().topic(), time.monotonic()
    with scratch() as folder, live.service(options, topic, alerts, workload.rules, idle="never") as pid:
        live.await_alerts(alerts, alert_count, folder / "alerts")
        wall_s = time.monotonic() - started
        time.sleep(0.5)  # for the events after the last alert
        cost = Cost(wall_s, cpu_s_of(pid), memory_mb_of(pid, "VmHWM"))
    return Run(cost, alerts_in(alerts))


def flink_pass(flink: Peer, topic: str) -> Run:
    alerts = broker().topic()
    return Run(flink.cost_of(f"{broker().address} {topic} {alerts} bounded"), alerts_in(alerts))


def compare(workload: Workload, options: Options) -> Result:
    events = min(options.size_of(workload), EVENTS_MAX)
    expected = run_weir(options, workload.rules, events_file(workload.kind, options.seed, events)).alerts
    if not expected.count:
        raise Failed("so few events give no alert")
    topic, empty = full_topic(workload, options, events), full_topic(workload, options, 0)
    costs: dict[str, list[Cost]] = defaultdict(list)
    answers = defaultdict(set, {"a replay": {expected}})
    tuned = replace(workload, flink=Tuning(readers=PARTITIONS, matchers=2))
    with start_peer("flink", tuned, options.heap, PROMPT_WATERMARKS, on_kafka=True) as flink:
        flink_pass(flink, topic)
        startup = flink_pass(flink, empty).cost
        for _ in range(options.runs):
            runs = {"weir": weir_pass(options, workload, topic, expected.count), "flink": flink_pass(flink, topic)}
            for name, run in runs.items():
                costs[name].append(run.cost.less(startup) if name == "flink" else run.cost)
                answers[name].add(run.alerts)
    engines = {name: figures(each, events) for name, each in costs.items()}
    for name, found in engines.items():
        describe(name, found)
    ratio = engines["flink"]["cpu_s"] / engines["weir"]["cpu_s"]
    print(f"  weir's events for each CPU second over Flink's: {ratio:.2f}x")
    the_same(answers)
    return {"events": events, "engines": engines, "ratio": ratio}


@contextmanager
def quick_flink(options: Options, events: str, alerts: str) -> Iterator[None]:
    """It is warm, and passes on watermarks and buffers far more often than by default."""
    with start_peer("flink", SEQUENCE, options.heap, *QUICK_FLINK, on_kafka=True) as flink:
        flink_pass(flink, full_topic(SEQUENCE, options, 500_000))
        flink.begin(f"{broker().address} {events} {alerts} endless")
        time.sleep(2)
        yield


def flink_latency(options: Options) -> Result:
    return live.latency(options, quick_flink)
