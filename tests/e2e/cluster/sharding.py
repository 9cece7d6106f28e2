"""Tables that are too large to broadcast give the alerts that whole copies would."""

import json
import random
import signal
from collections import Counter

from nodes import Cluster
from rig import wait_for
from support import replay

START = 1767600000
RULES = """table users key id
    table zones ranges network
    table few key id
    rule risky { key u match e where $users[u].risk > 95 alert "{u} of {$users[u].team} in {$zones[ip].name}" }
    rule zoned { key ip match e where $zones[ip].level == 3 and n % 5 == 0 alert "{$zones[ip].name}" }
    rule moved { key k match a where v == 1 then b where $users[$a.u].team == $users[u].team and v == 2 within 5s }
    rule silent { key k match a where v == 3 then not b where v == 4 within 1s alert "{$users[$a.u].risk} {$few[k].x}" }
    rule numbered { key k match e where $users[k].team == "changed" and v == 5 }
    table sensors key id
    rule end { match e where last }"""
LATER = """param hot = []
    rule unheard { key sensor window 20s when count() == 0 expect keys from $sensors }
    rule mark { key u match e where $users[u].risk < 3 on match add u to $hot for 5s }
    rule again { from rule mark match m alert "{$users[key.u].team}" }"""


def write_rows(path, rows):
    path.with_suffix(".new").write_text("".join(json.dumps(row) + "\n" for row in rows))
    path.with_suffix(".new").rename(path)


def users(rng, count):
    return ({"id": f"user{n}", "risk": rng.randrange(100), "team": f"team{rng.randrange(4)}"} for n in range(count))


def zone(rng):
    network = f"10.{rng.randrange(8)}.{rng.randrange(256)}.0/{rng.choice([15, 16, 20, 23, 24, 24])}"
    return {"network": network, "name": f"zone {network}", "level": rng.randrange(5)}


class Traffic:
    def __init__(self, broker, topic, control):
        self.broker, self.topic, self.control, self.rng, self.now = broker, topic, control, random.Random(1), START

    def event(self, n):
        rng = self.rng
        address = f"10.{rng.randrange(9)}.{rng.randrange(256)}.{rng.randrange(256)}"
        return {
            "ts": self.now + n / 100,
            "n": n,
            "u": f"user{rng.randrange(600)}",
            "k": rng.randrange(20),
            "v": rng.randrange(10),
            "ip": address,
        }

    def flow(self, seconds):
        rng = self.rng
        for _ in range(seconds):
            for partition in range(3):
                self.broker.produce(self.topic, [self.event(n) for n in range(100)], partition)
            self.now += 1
            row = {"id": f"user{rng.randrange(600)}", "risk": 99, "team": "changed"}
            updates = [
                {"op": "upsert", "table": "users", "row": row},
                {"op": "delete", "table": "users", "key": f"user{rng.randrange(600)}"},
                {"op": "upsert", "table": "zones", "row": zone(rng)},
                {"op": "upsert", "table": "users", "row": row | {"id": f"00{rng.randrange(20)}"}},
                {"op": "upsert", "table": "sensors", "row": {"id": f"new{self.now}"}},
            ]
            self.broker.produce(self.control, updates)

    def finish(self):
        self.broker.produce(self.topic, [{"ts": self.now + 100, "last": True}])
        for partition in range(3):
            self.broker.produce(self.topic, [{"ts": self.now + 200}], partition)


def placements(node):
    status, text = node.request("/v1/plan")
    return {table["name"]: table["placement"] for table in json.loads(text).get("tables", [])} if status == 200 else {}


def test_partitioned_tables_give_the_same_alerts(broker):
    rng, topic, control, alerts, sensors = random.Random(0), broker.topic(3), broker.topic(), broker.topic(), broker.topic()
    broker.produce(sensors, ({"id": f"sensor{n}", "note": "x" * 400} for n in range(100)))
    sinks = {"once": {"topic": alerts, "delivery": "exactly-once"}}
    limit = {"broadcast_limit": "16KiB"}
    with Cluster(broker, RULES, {"s": {"topic": topic}}, limit, control={"topic": control}, sinks=sinks) as cluster:
        files = {name: cluster.folder / f"{name}.jsonl" for name in ("users", "zones", "few")}
        cluster.config["tables"] = {name: {"file": str(path)} for name, path in files.items()} | {"sensors": {"topic": sensors}}
        write_rows(files["users"], users(rng, 100))
        write_rows(files["zones"], (zone(rng) for _ in range(900)))
        write_rows(files["few"], ({"id": n, "x": n * n} for n in range(10)))
        traffic = Traffic(broker, topic, control)
        leader = cluster.launch(1, 2, 1)
        assert placements(leader) == {"users": "broadcast", "zones": "partitioned", "few": "broadcast", "sensors": "partitioned"}
        traffic.flow(5)
        write_rows(files["users"], users(rng, 3000))
        wait_for("the table to be partitioned", lambda: placements(leader).get("users") == "partitioned")
        # No event has come since, so the new rows are not in force yet, and the checkpoint must carry them.
        cluster.settle().end(signal.SIGKILL)
        cluster.settle()
        traffic.flow(8)
        leader.start()
        broker.produce(control, [{"op": "put", "source": LATER}])
        cluster.settle()
        write_rows(files["users"], users(rng, 2000))
        traffic.flow(15)
        # A sensor that came after the last event would alert at a time that only the replay's watermark reaches.
        wait_for("the last update", lambda: f"new{traffic.now}" in (cluster.folder / "state/history.jsonl").read_text())
        traffic.finish()
        wait_for("the last alert", lambda: any(alert["rule"] == "end" for _, alert in broker.read(alerts)))
        plan = replay(leader.folder, "-c", "weir.yaml", command="plan").stdout
        assert (
            "table zones: partitioned, as its" in plan and "multicast to every shard" in plan and "table few: broadcast" in plan
        )
        cluster.stop()

        inputs = []
        for partition in "012":
            (cluster.folder / f"s.{partition}").write_text(broker.kcat("-Ceq", "-t", topic, "-p", partition))
            inputs += ["-i", f"s.{partition}"]
        lines = replay(cluster.folder, *inputs, "--control", "state/history.jsonl").stdout.splitlines()
        wanted = Counter(json.dumps(json.loads(line)) for line in lines)
        got = Counter(json.dumps(alert) for _, alert in broker.read(alerts))
        by_rule = Counter(json.loads(line)["rule"] for line in lines)
        assert all(by_rule[rule] > 10 for rule in ("risky", "zoned", "moved", "silent", "unheard", "again", "numbered")), by_rule
        assert got == wanted, f"lost\n{sorted(wanted - got)[:2]}\nfalse\n{sorted(got - wanted)[:2]}"
        assert not list((cluster.folder / "state").glob("scratch-*"))


def test_a_node_holds_only_its_shard(broker):
    topic, heaps = broker.topic(), {}
    for limit in "1GiB", "1MiB":
        settings = {"broadcast_limit": limit, "min_nodes": 3, "timeout": "20s"}
        rules = "table users key id rule r { match e where $users[u] }"
        with Cluster(
            broker, rules, {"s": {"topic": topic}}, settings, checkpoint={"interval": "1h"}, control={"history": False}
        ) as cluster:
            write_rows(cluster.folder / "users.jsonl", ({"id": n, "note": "x" * 1000} for n in range(60_000)))
            cluster.config["tables"] = {"users": {"file": str(cluster.folder / "users.jsonl")}}
            cluster.launch(1, 1, 1)
            heaps[limit] = max(node.heap_mb() for node in cluster.nodes)
    print(f"# the largest heap with a table of 60 MB: {heaps['1GiB']:.0f} MB broadcast, {heaps['1MiB']:.0f} MB partitioned")
    assert heaps["1MiB"] < heaps["1GiB"] / 2
