"""What an operator does with a cluster: looks at it, changes it, and gets it wrong."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from network import certify
from nodes import TOKEN, Cluster
from rig import wait_for
from support import WEIR, replay

START = 1767600000
PAIR = 'rule pair { key k match a where t == "a" then b where t == "b" within 1h alert "{k}" }'


def advance(broker, topic, second, partitions=1):
    for partition in range(partitions):
        broker.produce(topic, [{"ts": START + second}], partition)


def messages(broker, topic):
    return sorted(alert["message"] for _, alert in broker.read(topic))


def test_any_node_shows_the_whole_cluster_and_takes_updates(broker):
    topic, keys = broker.topic(3), range(30)
    rules = PAIR + ' param p = 1 rule stuck { key k match e where t == "a" resolve when t == "c" }'
    with Cluster(broker, rules, {"s": {"topic": topic}}) as cluster:
        leader = cluster.launch(1, 1, 1)
        worker = next(node for node in cluster.nodes if node is not leader)
        for partition in range(3):
            broker.produce(topic, [{"ts": START, "t": "a", "k": k} for k in keys[partition::3]], partition)
        advance(broker, topic, 10, 3)
        totals = {"events": 33, "alerts": 30, "partial_matches": 30}
        wait_for("every node's counts", lambda: worker.ask("/v1/status")["totals"].items() >= totals.items())
        status = worker.ask("/v1/status")
        assert [partition["events"] for partition in status["partitions"]] == [11, 11, 11]
        assert {operator["name"]: operator["records_in"] for operator in status["operators"]}["route"] == 33
        assert worker.ask("/v1/incidents")["total"] == len(worker.ask("/v1/alerts")["alerts"]) == 30
        assert worker.ask("/v1/rules/pair")["steps"][0]["partial_matches"] == 30
        assert [worker.ask(f"/v1/rules/pair/matches?key={k}")["total"] for k in keys] == [1] * 30
        assert worker.ask("/v1/updates", {"op": "set", "param": "p", "value": 7})["status"] == "accepted"
        assert leader.ask("/v1/params")["params"][0]["value"] == 7
        assert worker.request("/v1/updates", {"op": "put", "source": "rule {"})[0] == 422
        assert 'weir_rule_partial_matches{rule="pair"} 30' in leader.request("/metrics")[1]
        assert "weir_rule" not in worker.request("/metrics")[1]
        command = [WEIR, "status", "--url", f"http://{worker.machine.address}:9480"]
        shown = subprocess.run(command, env=os.environ | {"WEIR_TOKEN": TOKEN}, capture_output=True, text=True).stdout
        assert all(node.address in shown for node in cluster.nodes), shown


def submit(node, status, **changes):
    (node.folder / "next.yaml").write_text(json.dumps(node.config() | changes))
    command = [WEIR, "submit", "-c", node.folder / "next.yaml"]
    done = subprocess.run(command, env=os.environ | {"ONLY_HERE": "x"}, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def test_a_submitted_graph_keeps_the_state_and_outlives_the_leader(broker):
    first, second, old, new = (broker.topic() for _ in range(4))
    sinks = {"old": {"topic": old, "kafka": {"sasl.password": "hunter2"}}}
    with Cluster(broker, PAIR, {"first": {"topic": first}}, sinks=sinks) as cluster:
        leader = cluster.launch(1, 1)
        worker = next(node for node in cluster.nodes if node is not leader)
        broker.produce(first, [{"ts": START, "t": "a", "k": k} for k in range(10)])
        advance(broker, first, 10)
        wait_for("the started matches", lambda: leader.ask("/v1/status")["totals"]["partial_matches"] == 10)

        assert "already runs this as version 1" in submit(worker, 0)
        assert "ONLY_HERE is not set" in submit(worker, 1, sinks={"x": {"topic": "${ONLY_HERE}"}})
        assert "sinks: x: webhook" in submit(worker, 1, sinks={"x": {"webhook": "http://127.0.0.1:1/hunter3"}})
        assert "missing.jsonl" in submit(worker, 1, sources={"first": {"file": "missing.jsonl"}})
        sources = cluster.config["sources"] | {"second": cluster.config["sources"]["first"] | {"topic": second}}
        assert "now runs version 2" in submit(worker, 0, sources=sources, sinks=sinks | {"new": {"topic": new}})

        cluster.settle().end(signal.SIGKILL)
        broker.produce(second, [{"ts": START + 20, "t": "b", "k": k} for k in range(10)])
        for topic in first, second:
            advance(broker, topic, 30)
        wait_for("the alerts", lambda: messages(broker, new) == messages(broker, old) == list("0123456789"))
        assert "differs from the cluster's plan" in worker.log()
        assert "hunter" not in broker.kcat("-Ceq", "-t", cluster.topic) + leader.log() + worker.log()


def test_a_standby_with_old_rule_files_does_not_undo_an_edit(broker):
    topic, alerts = broker.topic(), broker.topic()
    with Cluster(broker, "", {"s": {"topic": topic}}, sinks={"out": {"topic": alerts}}, rules="own.cep") as cluster:
        for node in cluster.add(), cluster.add():
            (node.folder / "own.cep").write_text('rule r { match e where t alert "old" }')
            node.start()
        leader = cluster.settle()
        (leader.folder / "own.cep").write_text('rule r { match e where t alert "new" }')
        wait_for("the edit", lambda: "new" in leader.ask("/v1/rules/r")["source"] and leader.log().count("is in force") == 2)
        assert leader.end(signal.SIGTERM) == 0
        cluster.settle()
        broker.produce(topic, [{"ts": START, "t": True}, {"ts": START + 10}])
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["new"]


def test_nodes_that_do_not_fit_are_refused(broker):
    with Cluster(broker, PAIR, {"s": {"topic": broker.topic()}}, {"timeout": "3s"}) as cluster:
        leader = cluster.launch(1)
        older, stranger, apart = cluster.add(), cluster.add(), cluster.add()
        older.binary = older.folder / "weir"
        older.binary.write_bytes(re.sub(rb", protocol \d\0", b", protocol 0\0", Path(WEIR).read_bytes()))
        older.binary.chmod(0o755)
        stranger.cluster_settings["tls"] = certify(cluster.folder, "stranger", stranger.machine.address, authority="other")
        apart.own["state"] = "state"
        for node in older, stranger, apart:
            node.start()
        assert older.end() == 1
        assert "the cluster refuses this node" in older.log() and "protocol 0" in older.log()
        leader.logs(f"{older.address} is refused")
        apart.logs("is not the leader's")
        leader.logs(f"{stranger.address} is in the group but does not answer")
        leader.logs(f"the TLS handshake with {stranger.address} fails")
        assert leader.log().count("running on") == 1
        assert "This node has no job" in stranger.ask("/v1/status")["problems"][-1]
        stranger.end(signal.SIGTERM)
        leader.end(signal.SIGTERM)
        assert apart.end() == 1
        assert "the cluster's last checkpoint is missing" in apart.log()
        assert "needs mutual TLS" in check(leader, tls=None)
        assert "cannot dial" in check(leader, listen="0.0.0.0:9481")


def check(node, **cluster_settings):
    config = node.config()
    config["cluster"] = {name: value for name, value in (config["cluster"] | cluster_settings).items() if value}
    (node.folder / "bad.yaml").write_text(json.dumps(config))
    return replay(node.folder, "-c", "bad.yaml", command="check", statuses=[2]).stderr
