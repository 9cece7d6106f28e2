"""What works on a node alone must work on several: sources, sinks, the clock, stops, and a folder that fails."""

import json
import resource
import signal
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from disk import GIB, Disk
from network import HUB
from nodes import Cluster
from operating import PAIR, START, advance, messages, submit
from rig import Broker, wait_for

EACH = 'rule each { key k match e where t == "a" alert "{k}" }'


def worker_of(cluster, leader):
    return next(node for node in cluster.nodes if node is not leader and node.process)


def test_a_webhook_gets_its_body_and_the_plan_gets_no_secret(broker):
    topic, bodies = broker.topic(), []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer((HUB, 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        body = {"routing_key": "hunter4", "dedup_key": "{{message}}", "more": [{"token": "hunter5", "loud": False}]}
        body |= {"count": 3, "ratio": 0.5, "digits": "3", "nothing": None, "empty": ""}
        sinks = {"hook": {"webhook": f"http://{HUB}:{server.server_port}/hunter6", "body": body}}
        with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks=sinks) as cluster:
            leader = cluster.launch(1)
            broker.produce(topic, [{"ts": START, "t": "a", "k": "x"}, {"ts": START + 10}])
            assert wait_for("the request", lambda: bodies) == [body | {"dedup_key": "x"}], bodies
            assert "hunter" not in broker.kcat("-Ceq", "-t", cluster.topic)
            assert "restart" in submit(leader, 0, sinks={"hook": sinks["hook"] | {"webhook": f"http://{HUB}:1/"}})
        server.shutdown()


def test_the_alert_log_and_its_positions_outlast_the_leader(broker):
    topic, count = broker.topic(4), 2000
    sinks = {"late": {"file": "../later/alerts"}}
    with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks=sinks, limits={"undelivered": "16KiB"}) as cluster:
        leader = cluster.launch(1, 1)
        worker = worker_of(cluster, leader)
        broker.produce(topic, [{"ts": START, "t": "a", "k": str(n)} for n in range(count)], partition=0)
        for partition in range(4):
            broker.produce(topic, [{"ts": START + 10}], partition=partition)
        wait_for("the alerts", lambda: [sink["undelivered"] for sink in worker.ask("/v1/sinks")["sinks"]] == [count])
        stored = worker.ask("/v1/status")["checkpoint"]["stored"]
        wait_for("a checkpoint", lambda: worker.ask("/v1/status")["checkpoint"]["stored"] > stored + 1)
        logged = worker.ask("/v1/alerts?before=11")
        leader.end(signal.SIGKILL)
        cluster.settle(worker)
        assert worker.ask("/v1/alerts?before=11") == logged and len(logged["alerts"]) == 10
        (cluster.folder / "later").mkdir()
        wait_for("the delivery", lambda: worker.ask("/v1/sinks")["sinks"][0]["delivered"] == count)
        lines = (cluster.folder / "later/alerts").read_text().splitlines()
        assert sorted(int(json.loads(line)["message"]) for line in lines) == list(range(count))


def test_what_workers_see_and_give_up_reaches_the_leader(broker):
    topic, dead = broker.topic(4), broker.topic()
    rules = r"""rule r { key k match e where rare == 9 or outcom == 9 or s != "" field f = extract(s, /(\w+)\1\d/) }"""
    with Cluster(broker, rules, {"s": {"topic": topic}}, dead_letters={"topic": dead}) as cluster:
        leader = cluster.launch(1, 1)

        def unseen():
            return [(each["field"], each["nearest"]) for each in leader.ask("/v1/status")["unseen_fields"]]

        for partition, extra in enumerate([{"rare": 1}, {"outcome": 1}, {}, {}]):
            events = [{"ts": START, "k": f"{partition}.{n}", "s": "a" * 9000} | extra for n in range(3)]
            broker.produce(topic, [*events, {"ts": START + 10}], partition)
        wait_for("the field", lambda: unseen() == [("outcom", "outcome")])
        wait_for("the letters", lambda: len(broker.kcat("-Ceq", "-t", dead).splitlines()) == 12)
        places = {json.loads(line)["position"] for line in broker.kcat("-Ceq", "-t", dead).splitlines()}
        assert places == {f"{topic}[{partition}]@{offset}" for partition in range(4) for offset in range(3)}, places


def test_a_submitted_table_is_read_however_old_its_file(broker):
    topic, alerts = broker.topic(), broker.topic()
    rules = 'table owners key id rule r { match e where t alert "{$owners[k].name}" }'
    with Cluster(broker, rules, {"s": {"topic": topic}}, sinks={"out": {"topic": alerts}}) as cluster:
        for name in "older", "newer":
            (cluster.folder / f"{name}.csv").write_text(f"id,name\nx,{name}\n")
        cluster.config["tables"] = {"owners": {"file": "../newer.csv"}}
        leader = cluster.launch(1)
        assert "missing.csv" in submit(leader, 1, tables={"owners": {"file": "../missing.csv"}})
        assert "version 2" in submit(leader, 0, tables={"owners": {"file": "../older.csv"}})
        broker.produce(topic, [{"ts": START, "t": True, "k": "x"}, {"ts": START + 10}])
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["older"]


def test_a_submitted_table_topic_is_read_before_any_event(broker):
    topic, alerts, rows = broker.topic(), broker.topic(), broker.topic()
    broker.produce(rows, [{"id": n} for n in range(3000)])
    rules = 'table users key id rule r { key k match e where k != null and $users[k] == null alert "{k}" }'
    with Cluster(
        broker, rules, {"s": {"topic": topic}}, {"broadcast_limit": "8KiB"}, sinks={"out": {"topic": alerts}}
    ) as cluster:
        leader = cluster.launch(1, 1)
        backlog = broker.topic()
        broker.produce(backlog, [*({"ts": START, "k": n} for n in range(3001)), {"ts": START + 10}])
        sources = {"s": cluster.config["sources"]["s"] | {"topic": backlog}}
        assert "version 2" in submit(leader, 0, tables={"users": {"topic": rows}}, sources=sources)
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["3000"]


def test_a_partitioned_table_gets_another_key_and_a_param_another_type(broker):
    topic, alerts = broker.topic(), broker.topic()
    old = 'table t key a param p = 1 rule r { key k match x where s == 1 then y where s == 2 within 1h alert "{$t[k].v} {$p}" }'
    new = 'table t key b param p = "x" rule r { key k match y where s == 3 alert "{$t[k].v} {$p}" }'
    with Cluster(broker, old, {"s": {"topic": topic}}, {"broadcast_limit": "1KiB"}, sinks={"out": {"topic": alerts}}) as cluster:
        leader = cluster.launch(1, 1)
        worker = worker_of(cluster, leader)

        def update(**message):
            return wait_for("a reply", lambda: worker.request("/v1/updates", message)[0] == 200)

        for k in range(4):
            update(op="upsert", table="t", row={"a": k, "v": "old", "padding": "x" * 300})
        leader.logs("is to be partitioned")
        cluster.settle()
        broker.produce(topic, [*({"ts": START, "k": k, "s": 1} for k in range(4)), {"ts": START + 10}])
        wait_for("the started matches", lambda: worker.ask("/v1/status")["totals"]["partial_matches"] == 4)
        update(op="put", source=new)
        for k in range(4):
            update(op="upsert", table="t", row={"b": k, "v": "new"})
        for restarts, keys in enumerate([(0, 1), (2, 3)]):
            if restarts:
                cluster.stop()
                for node in cluster.nodes:
                    node.start()
                cluster.settle()
            at = START + 20 * (1 + restarts)
            broker.produce(topic, [*({"ts": at, "k": k, "s": s} for k in keys for s in (2, 3)), {"ts": at + 10}])
            wanted = ["new x"] * (2 + 2 * restarts) + ["old 1"] * (2 + 2 * restarts)
            wait_for("the alerts", lambda wanted=wanted: messages(broker, alerts) == wanted)


def test_what_any_node_loses_is_a_problem_of_the_cluster(broker):
    topic, alerts = broker.topic(2), broker.topic()
    rules = 'rule r { key k match a+ combinations where t == "a" then b where t == "b" within 1h }'
    with Cluster(
        broker, rules, {"s": {"topic": topic}}, sinks={"out": {"topic": alerts}}, limits={"partial_matches": 20}
    ) as cluster:
        leader = cluster.launch(1, 1)
        events = [{"ts": START + n, "t": "a", "k": k} for n in range(5) for k in range(8)]
        for partition in 0, 1:
            broker.produce(topic, [*(events if partition else []), "[" * 2000 + "]" * 2000, {"ts": START + 10}], partition)
        (cluster.folder / "rules.cep").write_text("rule broken {")
        wanted = ["A rule file is refused", "source `s` were rejected, 2 in", "lost 248 started matches", "size or depth: 2."]

        def are_told():
            problems = " ".join(worker_of(cluster, leader).ask("/v1/status")["problems"])
            return all(part in problems for part in wanted)

        wait_for("the problems", are_told)
        wait_for("weir's alerts", lambda: sum(alert["fields"]["count"] for _, alert in broker.read(alerts)) == 250)
        cluster.add().start()
        assert cluster.settle() is leader and are_told()


def test_a_leader_that_stops_spares_the_others_the_timeout(broker):
    with Cluster(broker, EACH, {"s": {"topic": broker.topic()}}, {"timeout": "1m"}) as cluster:
        leader = cluster.launch(1, 1)
        assert leader.end(signal.SIGTERM) == 0
        assert cluster.settle(seconds=40) is not leader


def make_read_only(node, folder):
    """Each node has mounts of its own."""
    inside = ["nsenter", "--mount", "--target", str(node.process.pid), "mount"]
    subprocess.run([*inside, "--bind", "-o", "ro", folder, folder], check=True)


def test_a_worker_that_cannot_write_is_left_out(broker):
    topic, alerts = broker.topic(), broker.topic()
    sinks = {"out": {"topic": alerts, "delivery": "exactly-once"}}
    with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks=sinks) as cluster:
        leader = cluster.launch(1, 1)
        worker = worker_of(cluster, leader)
        make_read_only(worker, cluster.config["state"])
        cluster.add().start()
        broker.produce(topic, [{"ts": START, "t": "a", "k": "x"}, {"ts": START + 10}])
        cluster.settle(leader, cluster.nodes[-1], seconds=30)
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["x"]
        assert "Read-only file system" in leader.log()


def test_a_worker_whose_share_cannot_be_written_is_blamed(broker):
    topic, alerts = broker.topic(), broker.topic()
    sinks = {"out": {"topic": alerts, "delivery": "exactly-once"}}
    with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks=sinks) as cluster:
        leader = cluster.launch(1, 1)
        worker = worker_of(cluster, leader)
        resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (1, 1))
        leader.logs(f"the job lost {worker.address}: {worker.address}: writing a checkpoint")
        broker.produce(topic, [{"ts": START, "t": "a", "k": "x"}, {"ts": START + 10}])
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["x"]


def test_a_full_disk_costs_no_node(broker):
    topic, alerts = broker.topic(), broker.topic()
    sinks = {"out": {"topic": alerts, "delivery": "exactly-once"}}
    with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks=sinks) as cluster:
        state = cluster.folder / "state"
        state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", state], check=True)
        try:
            leader = cluster.launch(1, 1)
            while "No space left" not in leader.log():
                subprocess.run(f"cat /dev/zero >>{state}/filler", shell=True, capture_output=True)
                time.sleep(0.1)
            broker.produce(topic, [{"ts": START, "t": "a", "k": "x"}, {"ts": START + 10}])
            cluster.add().start()
            wait_for("a new layout", lambda: "running on 3 nodes" in leader.log() or not leader.is_up())
            (state / "filler").unlink()
            assert cluster.settle() is leader
            assert wait_for("the alert", lambda: messages(broker, alerts)) == ["x"]
            cluster.stop()
        finally:
            subprocess.run(["umount", "--lazy", state], check=True)


def test_all_reading_waits_for_the_disk_of_one_worker(broker):
    topic, alerts = broker.topic(4), broker.topic()
    with Cluster(broker, EACH, {"s": {"topic": topic}}, sinks={"out": {"topic": alerts}}) as cluster:
        leader, worker = cluster.launch(1), cluster.add()
        (worker.folder / "tmp/weir-work-files").mkdir(parents=True)
        (worker.folder / "tmp/weir-work-files/some").write_text("state")
        disk = Disk(worker.folder / "tmp")
        worker.variables = disk.variables | {"TMPDIR": str(worker.folder / "tmp")}
        with disk.having(free=GIB // 2):
            worker.start()
            assert cluster.settle() is leader
            problem = f"Reading waits, as the temporary folder of {worker.address} is at"
            wait_for("the problem", lambda: problem in leader.request("/v1/status")[1])
            before = leader.ask("/v1/status")["checkpoint"]["stored"]
            wait_for("checkpoints", lambda: leader.ask("/v1/status")["checkpoint"]["stored"] > before + 1)
            for partition in range(4):
                broker.produce(topic, [{"ts": START, "t": "a", "k": partition}, {"ts": START + 10}], partition)
            wait_for("checkpoints", lambda: leader.ask("/v1/status")["checkpoint"]["stored"] > before + 6)
            assert not messages(broker, alerts)
        wait_for("the alerts", lambda: len(messages(broker, alerts)) == 4)


def test_absence_fires_by_the_clock_with_more_slots_than_partitions(broker):
    topic, alerts, dead = broker.topic(2), broker.topic(), broker.topic()
    rules = 'rule quiet { key k match a where t == "a" then not b where t == "b" within 2s alert "{k}" }'
    source = {"topic": topic, "idle": "1s", "start": "latest"}
    with Cluster(broker, rules, {"s": source}, sinks={"out": {"topic": alerts}}, dead_letters={"topic": dead}) as cluster:
        worker = worker_of(cluster, cluster.launch(1, 2, 2))
        wait_for("the topic's ends", lambda: any("reading topic" in node.log() for node in cluster.nodes))
        broker.produce(topic, [{"ts": time.time(), "t": "a", "k": k} for k in range(10)], 1)
        for partition in 0, 1:
            broker.produce(topic, ["not JSON"], partition)
        wait_for("the alerts", lambda: messages(broker, alerts) == list("0123456789"))
        wait_for("the dead letters", lambda: len(broker.read(dead)) == 2)
        for number in range(3):
            rule = f'rule live {{ key u.v{number} match e where w{number}[1] == 2 alert "live{number}" }}'
            assert worker.ask("/v1/updates", {"op": "put", "source": rule})["status"] == "accepted"
            for partition in 0, 1:
                broker.produce(topic, [{"ts": time.time() + 1, "u": {f"v{number}": partition}, f"w{number}": [1, 2]}], partition)
            wait_for("the new rule's alerts", lambda name=f"live{number}": messages(broker, alerts).count(name) == 2)
            assert worker.ask("/v1/updates", {"op": "delete", "rule": "live"})["status"] == "accepted"


def long_test_an_outage_is_the_silence_of_the_partitions_of_all_nodes(broker):
    """Each node reads one partition. Neither has events for the whole minute."""
    topic, alerts = broker.topic(2), broker.topic()
    rules = 'rule quiet { match beat then not again within 6s alert "quiet" }'
    with Cluster(broker, rules, {"s": {"topic": topic, "idle": "4s"}}, sinks={"out": {"topic": alerts}}) as cluster:
        leader = cluster.launch(1, 1)
        start = last = time.time()
        while last < start + 60:
            time.sleep(1)
            broker.produce(topic, [{"ts": (last := time.time())}], int(last - start) // 20 % 2)
        wait_for("the outage", lambda: broker.read(alerts))
        assert "The source `s` has an outage" in leader.ask("/v1/status")["problems"][0]
        time.sleep(max(0, last + 14 - time.time()))
        kept = [{"ts": last + n, "n": n} for n in range(1, int(time.time() - last) + 1)]
        broker.produce(topic, kept, 0)
        wait_for("the absence", lambda: len(broker.read(alerts)) >= 3)
        opened, resolved, absent = (alert for _, alert in broker.read(alerts))
        assert (opened["rule"], resolved["rule"], resolved["kind"]) == ("weir.outage", "weir.outage", "resolved")
        assert absent["events"]["beat"][0]["n"] == len(kept)


def test_files_are_read_once_and_then_every_node_stops(broker):
    alerts = broker.topic()
    sinks = {"out": {"topic": alerts}}
    source = {"file": "../events.jsonl"}
    with Cluster(broker, EACH, {}, {"min_nodes": 2}, sinks=sinks, dead_letters={"file": "../dead.jsonl"}) as cluster:
        cluster.config["sources"] = {"s": source}
        lines = [json.dumps({"ts": START + k, "t": "a", "k": k}) for k in range(10)]
        (cluster.folder / "events.jsonl").write_text("\n".join([*lines, "not JSON", ""]))
        nodes = [cluster.add().start() for _ in range(2)]
        wait_for("their end", lambda: not any(node.is_up() for node in nodes), 30)
        assert [node.end() for node in nodes] == [0, 0]
        assert messages(broker, alerts) == list("0123456789")
        assert (cluster.folder / "dead.jsonl").read_text().count("\n") == 1


def test_nodes_stop_while_they_start_and_while_kafka_is_away(_):
    broker = Broker()
    topic, alerts = broker.topic(), broker.topic()
    sinks = {"out": {"topic": alerts, "delivery": "exactly-once"}}
    with Cluster(broker, PAIR, {"s": {"topic": topic}}, sinks=sinks, control={"topic": broker.topic()}) as cluster:
        cluster.launch(1, 1, 1)
        broker.produce(topic, [{"ts": START, "t": "a", "k": "x"}])
        for pause in 0, 0.2, 0.5, 1, 1.5, 2:
            cluster.stop()
            for node in cluster.nodes:
                count = node.log().count("joining the cluster")
                node.start().logs("joining the cluster", count + 1)
            time.sleep(pause)
        cluster.settle()
        broker.stop(signal.SIGKILL)
        for node in cluster.nodes:
            node.signal(signal.SIGTERM)
        assert {node.end() for node in cluster.nodes} <= {0, 1}
        for node in cluster.nodes:
            node.start()
        time.sleep(2)
        assert cluster.nodes[0].end(signal.SIGTERM) == 0
        broker.start()
        cluster.settle()
        broker.produce(topic, [{"ts": START + 1, "t": "b", "k": "x"}])
        advance(broker, topic, 10)
        assert wait_for("the alert", lambda: messages(broker, alerts)) == ["x"]
    broker.stop(signal.SIGKILL)
