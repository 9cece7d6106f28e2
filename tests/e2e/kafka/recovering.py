"""Restarts."""

import os
import time

from rig import Service, wait_for
from support import replay

EACH = 'rule each { match e alert "{n}" }'


def test_a_stop_loses_nothing_and_commits_offsets(broker):
    topic = broker.topic()
    kafka = {"bootstrap.servers": broker.address, "group.id": topic}
    service = Service(broker, EACH, {"s": {"topic": topic, "start": "latest", "idle": "never"}}, kafka=kafka)
    with service:
        service.logs("reading topic")
        broker.produce(topic, [{"ts": 10, "n": 1}, {"ts": 20, "n": 2}])
        assert service.messages(1) == ["1"]
    assert "1 event waiting" in replay(service.folder, command="state").stdout
    broker.produce(topic, [{"ts": 30, "n": 3}])
    assert broker.kcat("-Ceq", "-t", topic, "-p", "0", "-o", "stored", "-X", f"group.id={topic}", "-f", "%o") == "2"
    with service:
        assert service.messages(2) == ["1", "2"]


def test_a_waiting_event_with_many_keys_and_rules_is_kept_once(broker):
    topic, now = broker.topic(), time.time() - 100
    rules = "".join(f'rule r{n} {{ key {"abc"[n % 3]} match e alert "{n} {{a}}" }}\n' for n in range(30))
    broker.produce(topic, [{"ts": now, "a": n, "b": n + 100, "c": n + 200} for n in range(20)])
    service = Service(broker, rules, {"s": {"topic": topic, "idle": "never"}}, http={"listen": "127.0.0.1:0"})
    with service:
        wait_for("the events", lambda: service.meter("weir_partition_events_total") == 20)
    assert "20 events waiting" in replay(service.folder, command="state").stdout
    service.config["parallelism"] = 2
    with service:
        broker.produce(topic, [{"ts": now + 50}])
        assert sorted(service.messages(600)) == sorted(f"{rule} {n}" for rule in range(30) for n in range(20))


def test_an_acknowledged_update_outlives_a_crash(broker):
    topic, control, replies = broker.topic(), broker.topic(), broker.topic()
    service = Service(broker, EACH, {"s": {"topic": topic}}, control={"topic": control, "replies": replies})
    service.start()
    service.logs("reading topic")
    broker.produce(control, [{"op": "put", "id": 1, "source": 'rule each { match e alert "new" }'}])
    wait_for("the reply", lambda: any(reply.get("id") for _, reply in broker.read(replies)))
    service.kill()
    broker.admin("--delete", control)
    with service:
        broker.produce(topic, [{"ts": time.time()}])
        assert service.messages(1) == ["new"]


def own_test_exactly_once_outlasts_the_offsets_of_its_group(broker):
    topic, alerts = broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": 10, "n": 1}, {"ts": 20, "n": 2}])
    sinks = {"a": {"topic": alerts, "delivery": "exactly-once"}, "out": {"stdout": True}}
    service = Service(broker, EACH, {"s": {"topic": topic, "idle": "never"}}, sinks=sinks, checkpoint={"interval": "1h"})
    with service:
        service.messages(1)
    state = replay(service.folder, command="state").stdout
    assert "sink a: 1 " in state and len(broker.read(alerts)) == 1
    broker.requests.delete_group(f"weir-{state.split('of job ')[1].split(':')[0]}-a")
    broker.produce(topic, [{"ts": 30, "n": 3}])
    with service:
        service.messages(2)
    assert [alert["message"] for _, alert in broker.read(alerts)] == ["1", "2"]


def test_undelivered_alerts_wait_in_the_checkpoint(broker):
    topic, alerts, dead = broker.topic(), broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": 10, "n": 1}, "oops", {"ts": 20, "n": 2}])
    nowhere = {"bootstrap.servers": broker.address, "security.protocol": "ssl"}
    sinks = {"a": {"topic": alerts, "kafka": nowhere}, "out": {"stdout": True}}
    service = Service(broker, EACH, {"s": {"topic": topic, "idle": "never"}}, sinks=sinks, dead_letters={"topic": dead})
    with service:
        service.messages(1)
    assert "the next start sends them" in service.log()
    service.config["sinks"] = {"other": {"topic": broker.topic()}}
    service.start()
    wait_for("the warning", lambda: "sink a is no longer in the config" in service.log())
    service.stop()
    service.config["sinks"] = {"a": {"topic": alerts}}
    with service:
        assert wait_for("the alert", lambda: broker.read(alerts))[0][1]["message"] == "1"
    assert [(letter["position"], letter["text"]) for _, letter in broker.read(dead)] == [(f"{topic}[0]@1", "oops")]


def test_a_backlog_on_skewed_partitions_needs_little_memory(broker):
    """An hour of heartbeats. One partition has nearly all of them, and the other is read through at once."""
    topic, start = broker.topic(2), time.time() - 3600
    rate = int(os.environ.get("BACKLOG_RATE", "100"))
    for partition, devices in ((0, rate), (1, 1)):
        for minute in range(0, 3600, 600):
            beats = (
                f'{{"ts":{start + s:.0f},"d":"{partition}-{d}","pad":"{"x" * 150}"}}'
                for s in range(minute, minute + 600)
                for d in range(devices)
            )
            broker.produce(topic, beats, partition)
    rule = 'rule r { key d match beat then not again within 5s alert "{seconds(time())}" }'
    with Service(broker, rule, {"s": {"topic": topic}}, parallelism=2) as service:
        assert set(service.messages(rate + 1)) == {f"{start + 3599:.0f}"}
        print(f"# a backlog of {3600 * (rate + 1)} events took {service.peak_mb():.0f} MB")
        assert service.peak_mb() < 1000
    assert len(service.alerts()) == rate + 1
