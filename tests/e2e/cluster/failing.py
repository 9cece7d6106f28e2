"""Machines that die, freeze, are cut off and join, under load and updates. The alerts must be a replay's, each once."""

import json
import signal
import time
from collections import Counter
from contextlib import contextmanager

from chaos import RULES, Load
from network import HUB
from nodes import Cluster
from rig import Broker, wait_for
from support import replay


@contextmanager
def under_load(broker):
    topic, control, replies, alerts = broker.topic(3), broker.topic(), broker.topic(), broker.topic()
    sinks = {"once": {"topic": alerts, "delivery": "exactly-once"}}
    load = Load(broker, topic, control)
    load.start()
    with Cluster(broker, RULES, {"s": {"topic": topic}}, control={"topic": control, "replies": replies}, sinks=sinks) as cluster:
        cluster.alerts = alerts
        try:
            yield cluster
        finally:
            load.finish()
        wait_for("the last alert", lambda: any(alert["rule"] == "end" for _, alert in broker.read(alerts)), 120)
        wait_for("the last update", lambda: any(reply.get("id") == load.updates for _, reply in broker.read(replies)))
        cluster.stop()
        inputs = []
        for partition in "012":
            (cluster.folder / f"s.{partition}").write_text(broker.kcat("-Ceq", "-t", topic, "-p", partition))
            inputs += ["-i", f"s.{partition}"]
        lines = replay(cluster.folder, *inputs, "--control", "state/history.jsonl").stdout.splitlines()
        wanted = Counter(json.dumps(json.loads(line)) for line in lines)
        got = Counter(json.dumps(alert) for _, alert in broker.read(alerts))
        print(f"# {load.updates} updates, {len(lines)} alerts, {len(cluster.records('leader'))} leaders")
        assert len(lines) > 100
        assert got == wanted, f"{(wanted - got).total()} lost, {(got - wanted).total()} false or repeated"
        history = [json.loads(line) for line in (cluster.folder / "state" / "history.jsonl").read_text().splitlines()]
        assert [update["id"] for update in history if "id" in update] == list(range(1, load.updates + 1))
        epochs = [record["term"] for record in cluster.records("checkpoint")]
        assert epochs == sorted(epochs), "an earlier leader committed a checkpoint"


def others(cluster, *nodes):
    return [node for node in cluster.nodes if node.process and node not in nodes]


def kill_leader(cluster):
    leader = cluster.settle()
    leader.end(signal.SIGKILL)
    cluster.settle()
    leader.start()


def kill_worker(cluster):
    leader = cluster.settle()
    worker = others(cluster, leader)[0]
    worker.end(signal.SIGKILL)
    assert cluster.settle() is leader
    worker.start()


def freeze_leader(cluster):
    leader = cluster.settle()
    count = leader.log().count("no longer leads")
    leader.signal(signal.SIGSTOP)
    successor = cluster.settle(*others(cluster, leader))
    leader.signal(signal.SIGCONT)
    leader.logs("no longer leads", count + 1)
    assert cluster.settle() is successor


def fence_leader(cluster):
    """It is fenced as a successor would do it, but the group does not tell it so."""
    leader = cluster.settle()
    count = leader.log().count("no longer leads")
    cluster.broker.kcat("-P", "-t", cluster.topic, "-k", "fence", "-X", f"transactional.id={cluster.topic}", text="{}")
    leader.logs("no longer leads", count + 1)
    cluster.settle()
    keys = [key for key, _ in cluster.broker.read(cluster.topic)]
    assert keys[keys.index("fence") + 1 :][:2] == ["claim", "leader"]


def freeze_worker(cluster):
    worker = others(cluster, cluster.settle())[0]
    worker.signal(signal.SIGSTOP)
    cluster.settle(*others(cluster, worker))
    worker.signal(signal.SIGCONT)


def isolate_leader(cluster):
    leader = cluster.settle()
    rest = others(cluster, leader)
    with leader.machine.cut_from(HUB, *(node.machine.address for node in rest)):
        cluster.settle(*rest)


def cut_leader_from_kafka(cluster):
    leader = cluster.settle()
    with leader.machine.cut_from(HUB):
        cluster.settle(*others(cluster, leader))


def cut_leader_from_workers(cluster):
    leader = cluster.settle()
    with leader.machine.cut_from(*(node.machine.address for node in others(cluster, leader))):
        cluster.settle(leader)


def cut_two_workers_apart(cluster):
    leader = cluster.settle()
    one, other = others(cluster, leader)[:2]
    with one.machine.cut_from(other.machine.address):
        wait_for("a layout without one of them", lambda: 0 < len(leader.layout()) < len(others(cluster)))


def add_node(cluster):
    leader = cluster.settle()
    cluster.add(2).start()
    assert cluster.settle() is leader


def stop_worker(cluster):
    leader = cluster.settle()
    before = leader.log().count("resumes from the last checkpoint")
    assert others(cluster, leader)[0].end(signal.SIGTERM) == 0
    assert cluster.settle() is leader
    assert leader.log().count("resumes from the last checkpoint") == before


def stop_leader(cluster):
    leader = cluster.settle()
    assert leader.end(signal.SIGTERM) == 0
    cluster.settle()
    leader.start()


def restart_broker(cluster):
    cluster.settle()
    cluster.broker.stop(signal.SIGKILL)
    time.sleep(6)
    cluster.broker.start()


def run_with_faults(broker, *faults):
    with under_load(broker) as cluster:
        cluster.launch(1, 2, 1)
        for fault in faults:
            time.sleep(1)
            fault(cluster)
        cluster.settle()


def test_nodes_die_and_join(broker):
    run_with_faults(broker, kill_leader, kill_worker, add_node, stop_worker)


def test_a_leader_freezes_and_another_is_cut_off(broker):
    run_with_faults(broker, freeze_leader, fence_leader, isolate_leader)


def long_test_every_fault_in_turn(broker):
    partitions = isolate_leader, cut_leader_from_kafka, cut_leader_from_workers, cut_two_workers_apart
    run_with_faults(
        broker, kill_leader, kill_worker, freeze_leader, freeze_worker, *partitions, add_node, stop_leader, stop_worker
    )


def long_test_a_broker_restarts(_):
    broker = Broker()
    run_with_faults(broker, restart_broker, kill_leader, restart_broker)
    broker.stop(signal.SIGKILL)


def run_alone(cluster, node):
    node.is_alone, before = True, len(cluster.broker.read(cluster.alerts))
    node.start()
    wait_for("alerts from the one node", lambda: len(cluster.broker.read(cluster.alerts)) > before + 20)
    assert node.end(signal.SIGTERM) == 0


def test_a_checkpoint_moves_from_one_node_to_three_and_back(broker):
    with under_load(broker) as cluster:
        single = cluster.add(2)
        run_alone(cluster, single)
        leader = cluster.launch(1, 1, 2)
        assert all("restoring checkpoint" in node.log() for node in cluster.nodes[1:])
        assert single.start().end() == 1 and "another weir is using" in single.log()
        time.sleep(2)
        cluster.stop()
        run_alone(cluster, single)
        assert "restoring checkpoint" in single.log()
        leader.start()
