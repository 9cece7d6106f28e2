"""Topics in, alerts out."""

import json
import random
import re
import time
from pathlib import Path

from proxy import slow_offsets
from rig import Service, wait_for
from support import ROOT, replay

import docs

EACH = 'rule each { match e alert "{n}" }'


def test_the_alert_topic_equals_a_replay(broker):
    rng, start = random.Random(1), time.time() - 7200
    topics, alerts = {"auth": broker.topic(4), "payments": broker.topic()}, broker.topic(3)
    rules = "".join((ROOT / "examples" / "rules" / name).read_text() for name in ("brute_force.cep", "card_testing.cep"))
    rules += "rule lull { from payments key card match a then not b within 5m }"
    sources = {name: {"topic": topic} for name, topic in topics.items()}
    service = Service(broker, rules, sources, sinks={"alerts": {"topic": alerts}})
    inputs = []
    for stream, partition in [("auth", 0), ("auth", 1), ("auth", 2), ("auth", 3), ("payments", 0)]:
        events = [
            {"ts": round(start + n / 4 + rng.random() * 0.9, 1), "user": rng.randrange(30), "src_ip": "192.0.2.1",
             "outcome": rng.choice(["failure", "failure", "success"]), "card": rng.randrange(300),
             "amount": rng.choice([1, 1, 1, 900])}
            for n in range(12000)
        ]  # fmt: skip
        broker.produce(topics[stream], events, partition)
        (service.folder / f"{stream}.{partition}").write_text("".join(json.dumps(event) + "\n" for event in events))
        inputs += ["--input", f"{stream}.{partition}"]
    wanted = [json.loads(line) for line in replay(service.folder, "rules.cep", *inputs, "--drain").stdout.splitlines()]
    assert {alert["rule"] for alert in wanted} == {"brute_force", "card_testing", "lull"}
    with service:
        wait_for("the alerts", lambda: len(broker.read(alerts)) >= len(wanted))
    got = broker.read(alerts)
    assert all(key == alert["incident"] for key, alert in got)
    assert sorted((alert for _, alert in got), key=lambda a: a["id"]) == sorted(wanted, key=lambda a: a["id"])


def test_helpers_decode_a_busy_partition_and_change_nothing(broker):
    rng, start, topic, control, replies = random.Random(2), time.time() - 7200, broker.topic(), broker.topic(), broker.topic()
    rules = 'rule r { key user match a where n > 0 then b where v == $a.v within 1m alert "{$a.n}" }'
    lines = [json.dumps({"ts": start})]
    for n in range(60000):
        event = json.dumps(
            {"ts": round(start + 9 + n / 20 - rng.random() * 1.2, 2), "n": n, "user": n % 99, "v": rng.randrange(99)}
        )
        lines.append(rng.choices([event, f"\ufeff {event} ", event[:-1], '{"n": 1}', "[]"], [400, 9, 1, 1, 1])[0])
    broker.produce(topic, lines[:1])
    service = Service(broker, "", {"s": {"topic": topic}}, parallelism=4, control={"topic": control, "replies": replies})
    (service.folder / "put.cep").write_text(rules)
    (service.folder / "s.0").write_text("\n".join(lines).replace("\ufeff", ""))
    done = replay(service.folder, "put.cep", "--input", "s.0", "--lateness", "1s", "--drain", statuses=(3,))
    wanted = sorted((alert["time"], alert["message"]) for alert in map(json.loads, done.stdout.splitlines()))
    service.config["sources"]["s"]["idle"] = "never"
    with service:
        service.logs("reading topic")
        broker.produce(control, [{"op": "put", "source": rules}])
        wait_for("the reply", lambda: broker.read(replies))
        broker.produce(topic, [*lines[1:], {"ts": start + 7000}])
        service.messages(len(wanted))
        threads = [path.read_text() for path in Path(f"/proc/{service.process.pid}/task").glob("*/comm")]
    assert threads.count("kafka helper\n") == 3
    assert len(wanted) > 1000 and sorted((alert["time"], alert["message"]) for alert in service.alerts()) == wanted
    for kind in "late", "rejected":
        assert re.findall(rf"\d+ {kind}", service.log())[-1] == re.findall(rf"\d+ {kind}", done.stderr)[-1]


def test_a_missing_topic_and_added_partitions_are_read(broker):
    topic = broker.topic() + "-later"
    with Service(broker, EACH, {"s": {"topic": topic, "start": "latest"}}) as service:
        service.logs("does not exist")
        broker.topic(name=topic)
        broker.produce(topic, [{"ts": time.time(), "n": 1}])
        assert service.messages(1) == ["1"]
        broker.admin("--alter", topic, "--partitions", "4")
        for partition in (1, 2, 3):
            broker.produce(topic, [{"ts": time.time(), "n": 2}], partition)
        assert service.messages(4) == ["1", "2", "2", "2"]


def test_a_full_queue_is_left_to_a_library_that_can_wait_briefly(broker):
    topic = broker.topic()
    broker.produce(topic, [{"ts": 1, "n": n} for n in range(50000)])
    kafka = {"bootstrap.servers": broker.address, "debug": "conf,broker"}
    with Service(broker, "rule r { match e where n == 49999 }", {"s": {"topic": topic}}, kafka=kafka, parallelism=1) as service:
        service.messages(1)
    version = tuple(map(int, re.search(r"librdkafka v(\d+)\.(\d+)", service.log()).groups()))
    assert ("fetch.queue.backoff.ms = 5" in service.log()) == (version >= (2, 2))


def test_latest_leaves_out_what_is_there(broker):
    topic = broker.topic()
    broker.produce(topic, [{"ts": time.time(), "n": "old"}])
    with Service(broker, EACH, {"s": {"topic": topic, "start": "latest"}}) as service:
        service.logs("reading topic")
        broker.produce(topic, [{"ts": time.time(), "n": "new"}])
        assert service.messages(1) == ["new"]


def own_test_latest_reads_all_that_follows_its_log_line_however_late_the_ends_are_known(broker):
    topic = broker.topic(name="weir-test-slow-start")  # The third task reads it, and the first writes the line.
    broker.produce(topic, [{"ts": time.time(), "n": "old"}])
    with slow_offsets(broker, seconds=3) as address:
        with Service(broker, EACH, {"s": {"topic": topic, "start": "latest"}}, kafka={"bootstrap.servers": address}) as service:
            service.logs("reading topic")
            broker.produce(topic, [{"ts": time.time(), "n": "new"}])
            assert service.messages(1) == ["new"]


def test_bad_records_and_tombstones_cost_nothing_else(broker):
    topic = broker.topic()
    broker.kcat("-PZ", "-t", topic, "-K", "|", text="gone|\n")
    broker.produce(topic, ["not json"] * 100)
    broker.kcat("-P", "-t", topic, "-D", "|", text=json.dumps({"ts": time.time(), "n": 1}, indent=2))
    with Service(broker, EACH, {"s": {"topic": topic}}) as service:
        assert service.messages(1) == ["1"]
    assert f"{topic}[0]@1: rejected: it is not valid JSON" in service.log()
    assert service.log().count("rejected:") < 10
    assert "100 rejected, 1 tombstone" in service.log()


def test_transaction_markers_do_not_hold_time(broker):
    topic = broker.topic()
    broker.kcat("-P", "-t", topic, "-X", f"transactional.id={topic}", text=json.dumps({"ts": time.time(), "n": 1}))
    with Service(broker, EACH, {"s": {"topic": topic}}) as service:
        assert service.messages(1) == ["1"]


def test_an_oversized_alert_goes_without_its_events(broker):
    topic, alerts = broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": time.time(), "pad": "x" * 600000}] * 2)
    with Service(broker, "rule r { match e{2} within 1m }", {"s": {"topic": topic}}, sinks={"a": {"topic": alerts}}):
        [(_, alert)] = wait_for("the alert", lambda: broker.read(alerts))
    assert alert["truncated"] and alert["rule"] == "r" and "events" not in alert


def test_a_burst_fits_a_topic_that_takes_only_small_batches(broker):
    topic = broker.topic()
    sinks = {way: {"topic": f"{topic}-{way}", "delivery": way} for way in ("at-least-once", "exactly-once")}
    for sink in sinks.values():
        broker.admin("--create", sink["topic"], "--config", "max.message.bytes=20000")
    broker.produce(topic, [{"ts": 1, "n": n} for n in range(2000)])
    with Service(broker, EACH, {"s": {"topic": topic}}, sinks=sinks, checkpoint={"interval": "1s"}):
        for sink in sinks.values():
            wait_for("the alerts", lambda s=sink: len({a["id"] for _, a in broker.read(s["topic"]) if "events" in a}) == 2000)


def own_test_the_tutorial_runs(broker):
    broker.topic(name="weir-tutorial")
    docs.check(ROOT / "docs" / "tutorial.md", broker.address)


def test_a_backtest_reads_its_range_and_touches_nothing(broker):
    topic, alerts, now = broker.topic(3), broker.topic(), time.time()
    for partition in (0, 2):
        broker.produce(topic, [{"ts": now - hours * 3600, "n": hours} for hours in (30, 20, 2)], partition)
    service = Service(broker, EACH, {"s": {"topic": topic}}, sinks={"a": {"topic": alerts}})
    (service.folder / "weir.yaml").write_text(json.dumps(service.config))
    done = replay(service.folder, "-c", "weir.yaml", "--from", "-24h", "--to", "-3h")
    assert [json.loads(line)["message"] for line in done.stdout.splitlines()] == ["20", "20"]
    assert "each: 2 alerts" in done.stderr
    assert "2 of the 2 events" in replay(service.folder, "-c", "weir.yaml", "--from", "-3h", command="explain").stdout
    assert "0 events" in replay(service.folder, "-c", "weir.yaml", "--from", "2099-01-01", "--to", "2099-01-02").stderr
    assert not broker.read(alerts) and not (service.folder / "state").exists()


def test_a_backtest_ends_although_a_topic_is_missing_and_a_pattern_finds_none(broker):
    topic = broker.topic(2)
    broker.produce(topic, [{"ts": time.time() - 60, "n": 1}])
    sources = {"s": {"topic": topic}, "t": {"topic": f"{topic}-absent"}, "u": {"topic_pattern": f"{topic}-none-.*"}}
    service = Service(broker, EACH, sources)
    (service.folder / "weir.yaml").write_text(json.dumps(service.config))
    done = replay(service.folder, "-c", "weir.yaml", "--from", "-1h")
    assert [json.loads(line)["message"] for line in done.stdout.splitlines()] == ["1"]
    assert done.stderr.count(f"topic {topic}-absent counts as empty") == 1, done.stderr
    assert done.stderr.count(f"no topic matches /{topic}-none-.*/") == 1 and "reading topic" not in done.stderr
