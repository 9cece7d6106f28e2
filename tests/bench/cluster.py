#!/usr/bin/env python3
"""Measures a cluster, each node in a network namespace with mutual TLS: cluster.py [failover] [costs] [tables]"""

import json
import signal
import sys
import time
from functools import cache
from pathlib import Path
from statistics import median

sys.dont_write_bytecode = True
sys.path += [str(Path(__file__).resolve().parent.parent / folder) for folder in ("", "e2e/kafka", "e2e/cluster")]
import network  # noqa: E402
from cache import events_file  # noqa: E402
from catalog import WORKLOADS  # noqa: E402
from nodes import Cluster  # noqa: E402
from rig import Broker, Json, wait_for  # noqa: E402

SEQUENCE = WORKLOADS["sequence"]
PARTITIONS, RUNS = 6, 3
DEFAULTS = {"timeout": "6s"}


def failover(broker: Broker) -> None:
    """From the signal until the others have restored the job, and stored its first checkpoint."""
    topic = filled(broker)
    with Cluster(broker, SEQUENCE.rules.read_text(), {"events": {"topic": topic}}, DEFAULTS) as cluster:
        cluster.launch(1, 1, 1)
        for role, how in ("leader", signal.SIGKILL), ("worker", signal.SIGKILL), ("leader", signal.SIGTERM):
            seconds = []
            for _ in range(RUNS):
                time.sleep(8)  # until the last one to die has left the group
                leader = cluster.settle()
                victim = next(node for node in cluster.nodes if (node is leader) == (role == "leader"))
                started = time.monotonic()
                victim.end(how)
                cluster.settle()
                seconds.append(time.monotonic() - started)
                victim.start()
            print(f"failover after {how.name} to the {role}: median {median(seconds):.1f} s, worst {max(seconds):.1f} s")
        cluster.settle()


@cache
def filled(broker: Broker) -> str:
    topic, data = broker.topic(PARTITIONS), events_file(SEQUENCE.kind, 1, SEQUENCE.events)
    broker.kcat("-P", "-t", topic, "-X", "enable.idempotence=true", "-X", "sticky.partitioning.linger.ms=0", "-l", str(data))
    return topic


def drain(broker: Broker, rules: str, count: int, settings: Json | None, **config: Json) -> tuple[float, float, int]:
    """Has nodes of one slot read the full topic. Gives CPU in ns and bytes between them for each event, and the alerts."""
    sources = {"events": {"topic": filled(broker), "lateness": "2s"}}
    config |= {"sinks": {"alerts": {"topic": broker.topic()}}, "checkpoint": {"interval": "10s"}}
    with Cluster(broker, rules, sources, DEFAULTS | {"min_nodes": count} | (settings or {}), **config) as cluster:
        nodes = [cluster.add() for _ in range(count)]
        for node in nodes:
            node.is_alone = settings is None
            node.machine.count_bytes()
            node.start()
        leader = cluster.settle() if settings is not None else nodes[0]
        leader.logs("reading topic")

        def is_through() -> bool:
            status = leader.ask("/v1/status")
            matched = status["time"]["matched_until"]
            return bool(status["totals"]["events"] == SEQUENCE.events and matched == status["time"]["held_by"]["watermark"])

        wait_for("the end of the topic", is_through, 300)
        cpu_s, sent = sum(node.cpu_seconds() for node in nodes), sum(node.machine.bytes_sent() for node in nodes)
        time.sleep(1)
        return cpu_s * 1e9 / SEQUENCE.events, sent / SEQUENCE.events, leader.ask("/v1/status")["totals"]["alerts"]


def compare(broker: Broker, rules: str, cases: dict[str, tuple[int, Json | None]], **config: Json) -> None:
    runs = [{name: drain(broker, rules, *case, **config) for name, case in cases.items()} for _ in range(RUNS)]
    assert len({figures[2] for run in runs for figures in run.values()}) == 1, f"the numbers of alerts differ: {runs}"
    first_ns = median(next(iter(run.values()))[0] for run in runs)
    for name in cases:
        cpu_ns, sent = (median(run[name][which] for run in runs) for which in (0, 1))
        print(f"{name}: {cpu_ns:,.0f} ns of CPU for each event ({cpu_ns / first_ns:.2f}x), and {sent:.0f} bytes between nodes")


def costs(broker: Broker) -> None:
    size = events_file(SEQUENCE.kind, 1, SEQUENCE.events).stat().st_size / SEQUENCE.events
    print(f"`sequence`, with events of {size:.0f} bytes:")
    compare(
        broker, SEQUENCE.rules.read_text(), {"no cluster": (1, None), "1 node": (1, {}), "2 nodes": (2, {}), "3 nodes": (3, {})}
    )


def tables(broker: Broker) -> None:
    """Every event reads the row of its user."""
    with events_file(SEQUENCE.kind, 1, SEQUENCE.events).open() as events:
        users = sorted({json.loads(line)["user"] for line in events})
    path = broker.folder / "users.jsonl"
    path.write_text("".join(json.dumps({"id": user, "risk": n % 1000}) + "\n" for n, user in enumerate(users)))
    print(f"a look-up for each event in a table of {len(users):,} rows, on 3 nodes:")
    cases: dict[str, tuple[int, Json | None]] = {"broadcast": (3, {}), "partitioned": (3, {"broadcast_limit": "1KiB"})}
    rules = "table users key id rule risky { key src_ip match e where $users[user].risk == 999 }"
    compare(broker, rules, cases, tables={"users": {"file": str(path)}})


network.enter()
kafka = Broker()
for part in sys.argv[1:] or ["failover", "costs", "tables"]:
    {"failover": failover, "costs": costs, "tables": tables}[part](kafka)
