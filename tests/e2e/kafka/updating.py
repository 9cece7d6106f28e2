"""Rules that change while the service runs."""

import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from pathlib import Path

from rig import Service, wait_for
from support import WEIR, replay


def send(broker, service, topic, **members):
    """Produces an event, and returns the message of its alert."""
    count = len(service.alerts())
    broker.produce(topic, [{"ts": time.time()} | members])
    return service.messages(count + 1)[-1]


def test_every_update_gets_a_reply(broker):
    topic, control, replies = broker.topic(), broker.topic(), broker.topic()
    broker.produce(
        control, [{"op": "put", "id": 1, "source": 'rule r { match a then b within 1h } rule e { match e alert "{n}" }'}]
    )
    broker.produce(topic, [{"ts": time.time(), "n": 1}])
    with Service(broker, "", {"s": {"topic": topic}}, control={"topic": control, "replies": replies}) as service:
        assert service.messages(1) == ["1"]
        late = {"op": "delete", "id": 3, "rule": "r", "at": "2099-01-01T00:00:00Z"}
        broker.produce(
            control, [{"op": "put", "id": 2, "source": "rule x { match }"}, late, {"op": "disable", "id": 4, "rule": "r"}]
        )
        wait_for("the replies", lambda: len(broker.read(replies)) == 5)
    got = {(reply.get("id"), reply["status"]): reply for _, reply in broker.read(replies)}
    assert got[1, "accepted"]["at"] is None
    assert "source:1:16: error" in got[2, "rejected"]["error"]
    assert "future" in got[3, "rejected"]["error"]
    assert got[4, "accepted"]["at"] == got[4, "applied"]["at"] and got[4, "applied"]["dropped"] == 1


def test_rule_files_are_followed_through_renames_and_swapped_links(broker):
    topic = broker.topic()
    service = Service(broker, "", {"s": {"topic": topic}}, rules="mounted")
    folder = service.folder / "mounted"

    def publish(version, text):
        (folder / version).mkdir(parents=True)
        (folder / version / "r.cep").write_text(text)
        (folder / "..next").symlink_to(version)
        (folder / "..next").rename(folder / "..data")

    publish("..1", 'rule pair { match a then b within 1h alert "old" } rule each { match e where first alert "first" }')
    (folder / "r.cep").symlink_to("..data/r.cep")
    with service:
        assert send(broker, service, topic, first=True, who="early") == "first"
        publish("..2", 'rule pair { match a then b within 1h alert "new {$a.who}" }')
        service.logs("from the rule files, is in force for events after")
        assert send(broker, service, topic, first=True) == "new early"
        (folder / ".swap").write_text("rule broken {")
        (folder / ".swap").rename(folder / "more.cep")
        service.logs("rejected, and changes nothing")
        (folder / "more.cep").unlink()
        service.process.send_signal(signal.SIGHUP)
        service.logs("have not changed")
    assert len(service.alerts()) == 2


def test_tables_follow_their_file_and_topic(broker):
    topic, rows = broker.topic(), broker.topic()
    broker.kcat("-PZ", "-t", rows, "-K|", text='a|{"k":"a","v":1}\nb|{"k":"b","v":2}\nb|\n')
    rules = 'table f key k table t key k rule r { match e alert "{$f[k].v} {$t[k].v} {$t[\\"b\\"].v}" }'
    service = Service(
        broker, rules, {"s": {"topic": topic}}, tables={"f": {"file": "f.csv"}, "t": {"topic": rows}}, state="state"
    )
    (service.folder / "f.csv").write_text("k,v\na,old\n")
    with service:
        assert send(broker, service, topic, k="a") == "old 1 null"
        broker.kcat("-PZ", "-t", rows, "-K|", text='a|\nb|{"k":"b","v":3}\n')
        (service.folder / "f.csv").write_text("k,v\na,new\n")
        service.logs("f.csv, is in force for events after")
        assert send(broker, service, topic, k="a") == "new null 3"
    (service.folder / "s").write_text(broker.kcat("-Ceq", "-t", topic))
    again = replay(service.folder, "-i", "s", "--control", "state/history.jsonl").stdout
    assert list(map(json.loads, again.splitlines())) == service.alerts()


def test_a_table_is_loaded_from_each_new_source_before_any_event(broker):
    topic, first, second = broker.topic(), broker.topic(), broker.topic()
    broker.produce(first, [{"id": n, "other": -n, "v": "first"} for n in range(3000)])
    broker.produce(second, [{"id": n, "other": -n, "v": "second"} for n in range(2999)])
    rule = 'rule r { match e where k != null alert "{$t[k].v}" }'
    service = Service(broker, "table t key id " + rule, {"s": {"topic": topic, "idle": "never"}})
    (service.folder / "t.csv").write_text("id,v\n2999,file\n")
    clock = itertools.count(1767600000, 10)

    def restart_with(source, *keys):
        """The events wait in the topic, so they are read at once."""
        count = len(service.alerts()) if (service.folder / "out").exists() else 0
        broker.produce(topic, [*({"ts": next(clock), "k": key} for key in keys), {"ts": next(clock)}])
        service.config["tables"] = {"t": source} if source else {}
        with service:
            return service.messages(count + len(keys))[count:]

    assert restart_with(None, 2999) == ["null"]
    assert restart_with({"topic": first}, 2999) == ["first"]
    assert restart_with({"file": "t.csv"}, 1, 2999) == ["null", "file"]
    assert restart_with({"topic": second}, 2998, 2999) == ["second", "null"]
    assert restart_with({"file": "t.csv"}, 1, 2999) == ["null", "file"]
    assert restart_with({"topic": first}, 2999) == ["first"]
    broker.produce(first, [{"id": n, "v": "meanwhile"} for n in range(3000, 9000)])
    assert restart_with({"topic": first}, 8999, 1) == ["meanwhile", "first"]
    (service.folder / "rules.cep").write_text("table t key other " + rule.replace("match e", "match f"))
    assert restart_with({"topic": first}, 7, -7) == ["null", "first"]


def test_rows_that_came_while_it_was_down_take_effect_in_their_time(broker):
    topic, rows = broker.topic(), broker.topic()
    rules = 'table t key k rule r { match e where k != null alert "{$t[k].v}" }'
    service = Service(broker, rules, {"s": {"topic": topic}}, tables={"t": {"topic": rows}})
    with service:
        assert send(broker, service, topic, k=1) == "null"
    for value in "first", "second":
        time.sleep(1)
        broker.produce(topic, [{"ts": time.time(), "k": 1}])
        time.sleep(5)
        broker.produce(rows, [{"k": 1, "v": value}])
    broker.produce(topic, [{"ts": time.time(), "k": 1}])
    with service:
        assert service.messages(4) == ["null", "null", "first", "second"]


def test_rejected_rows_are_a_problem_and_only_bad_ones_stop_the_start(broker):
    rows = broker.topic()
    config = {"tables": {"t": {"topic": rows}}, "http": "127.0.0.1:0"}
    service = Service(broker, "table t key k rule r { match e }", {"s": {"topic": broker.topic()}}, **config)
    broker.produce(rows, [{"K": 1}])
    (service.folder / "weir.yaml").write_text(json.dumps(service.config))
    done = subprocess.run([WEIR, "run"], cwd=service.folder, capture_output=True, text=True, timeout=30)
    assert done.returncode and f"{rows} has no usable row" in done.stderr, done.stderr
    broker.produce(rows, [{"k": 1}])
    with service:
        broker.produce(rows, [{"K": 2}])
        wait_for("the problem", lambda: "The table `t` has rejected 2 rows" in service.get("/v1/status"))


def test_a_missing_table_topic_is_a_problem(broker):
    rows = f"{broker.topic()}-later"
    config = {"tables": {"t": {"topic": rows}}, "http": "127.0.0.1:0"}
    with Service(broker, "table t key k rule r { match e }", {"s": {"topic": broker.topic()}}, **config) as service:
        wait_for("the problem", lambda: f"`{rows}` does not exist" in service.get("/v1/status"))
        broker.topic(name=rows)
        wait_for("health", lambda: json.loads(service.get("/v1/status"))["healthy"])


def test_a_burst_of_rows_is_in_force_with_its_replies_and_its_history(broker):
    topic, rows, control, replies = (broker.topic() for _ in range(4))
    rules = 'table t key k table c key k rule r { match e alert "{$t[k].v} {$c[k].v}" }'
    config = {"tables": {"t": {"topic": rows}}, "control": {"topic": control, "replies": replies}, "state": "state"}
    with Service(broker, rules, {"s": {"topic": topic}}, **config) as service:
        assert send(broker, service, topic, k=7) == "null null"
        broker.produce(rows, [{"k": n % 40000, "v": n} for n in range(50000)])
        broker.produce(control, [{"op": "upsert", "id": n, "table": "c", "row": {"k": n % 2000, "v": n}} for n in range(3000)])
        history = service.folder / "state/history.jsonl"
        wait_for("the history", lambda: history.read_text().count('"upsert"') == 53000)
        assert send(broker, service, topic, k=7) == "40007 2007"
    assert [reply["id"] for _, reply in broker.read(replies) if "id" in reply] == list(range(3000))
    (service.folder / "s").write_text(broker.kcat("-Ceq", "-t", topic))
    again = replay(service.folder, "-i", "s", "--control", "state/history.jsonl").stdout
    assert list(map(json.loads, again.splitlines())) == service.alerts()


def resident_mb(service):
    return int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def random_update(rng, number):
    name = f"r{rng.randrange(4)}"
    pattern = rng.choice(["a where v > $limit then b where v == $a.v", "a where v == 0 then not b where k in $hot"])
    source = f'rule {name} {{ key k match {pattern} within {rng.randint(1, 3)}s alert "{number} {{$a.f{rng.randrange(3)}}}" }}'
    return rng.choice(
        [{"op": "put", "source": source}] * 4
        + [
            {"op": "set", "param": "limit", "value": rng.randrange(10, 20)},
            {"op": rng.choice(["enable", "disable"]), "rule": "mark"},
        ]
    )


def test_a_replay_of_the_history_gives_the_same_alerts(broker):
    """STORM_SECONDS=300 makes it a soak, at 100 updates a minute. By default they come faster, for less long."""
    seconds = float(os.environ.get("STORM_SECONDS", "15"))
    rng, topic, control = random.Random(1), broker.topic(3), broker.topic()
    rules = """param limit = 15 param hot = []
        rule mark { key k match e{2} where v == 1 within 1s on match add k to $hot for 1s }
        rule burst { from rule mark match m{3} within 1s }"""
    service = Service(
        broker, rules, {"s": {"topic": topic, "lateness": "2s", "idle": "6s"}}, control={"topic": control}, state="state"
    )
    ends = time.time() + seconds

    def load(partition):
        own = random.Random(partition)
        while (now := time.time()) < ends:
            events = [
                {"ts": now - own.random(), "k": own.randrange(200), "v": own.randrange(20), "f0": 0, "f1": 1, "f2": 2}
                for _ in range(250)
            ]
            broker.produce(topic, events, partition)
            time.sleep(0.25)

    with service:
        producers = [threading.Thread(target=load, args=(partition,)) for partition in range(3)]
        for producer in producers:
            producer.start()
        sizes = []
        while (now := time.time()) < ends:
            broker.produce(control, [random_update(rng, len(sizes))])
            sizes.append(resident_mb(service))
            time.sleep(max(0, now + (0.6 if seconds > 60 else 0.1) - time.time()))
        for producer in producers:
            producer.join()
        service.logs("from " + control, len(sizes))
        inputs = []
        for partition in "012":
            (service.folder / f"s.{partition}").write_text(broker.kcat("-Ceq", "-t", topic, "-p", partition))
            inputs += ["-i", f"s.{partition}"]
        wanted = replay(service.folder, *inputs, "--control", "state/history.jsonl", "--drain").stdout.splitlines()
        wait_for("the alerts", lambda: (service.folder / "out").read_text().count("\n") >= len(wanted))
    assert " late" not in service.log()
    assert sorted((service.folder / "out").read_text().splitlines()) == sorted(wanted)
    assert len({json.loads(line)["version"] for line in wanted}) > 5
    print(
        f"# {len(sizes)} updates, {len(wanted)} alerts; MB at each quarter: {[round(sizes[(len(sizes) - 1) * q // 4]) for q in (1, 2, 3, 4)]}"
    )
    assert seconds < 60 or sizes[-1] < sizes[len(sizes) // 2] * 1.1
