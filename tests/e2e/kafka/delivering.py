"""The status sink, and sinks whose broker is dead."""

import json
import socket

from rig import Service, wait_for
from support import replay

RULES = """
rule hot { key room filter v != null when v > 30 resolve alert "{room}" field v = v }
rule once { key room match e where v == 99 alert "once {room}" }
"""


def states(broker, topic):
    """What compaction would leave."""
    lines = broker.kcat("-CeqZ", "-t", topic, "-f", "%k %s\n").splitlines()
    latest = [json.loads(value) for value in dict(line.split(" ", 1) for line in lines).values() if value != "NULL"]
    assert not any("events" in status for status in latest)
    return {status["message"]: (status["state"], status["fields"].get("v")) for status in latest}


def test_a_status_topic_has_the_state_of_each_incident(broker):
    topic = broker.topic()
    readings = [("a", 40), ("b", 41), *[("a", 1), ("a", 50)] * 50, ("a", 1), ("a", 99), ("b", 1), ("end", 1)]
    broker.produce(topic, [{"ts": 10 * n, "room": room, "v": v} for n, (room, v) in enumerate(readings, 1)])
    for attributes in (True, False):
        kept, pruned = broker.topic(), broker.topic()
        sinks = {
            "kept": {"status": kept},
            "pruned": {"status": pruned, "tombstones": True, "rules": "hot"},
            "out": {"stdout": True},
        }
        with Service(
            broker, RULES, {"s": {"topic": topic, "idle": "never"}}, sinks=sinks, operator_attributes=attributes
        ) as service:
            service.messages(106)
        assert states(broker, kept) == {"a": ("open", 99), "b": ("resolved", 41), "once a": ("fired", None)}
        assert states(broker, pruned) == {"a": ("open", 99)}
        assert attributes or len(broker.read(kept)) == 106


def test_a_status_topic_knows_of_retractions(broker):
    rule = """rule unpaid { key who match order where s == "order" then not paid where s == "paid" and n == $order.n
      within 10s alert "{who}" field v = $order.n }"""
    events = [(1, "ann", "order", 1), (2, "bob", "order", 2), (30, "ann", "order", 3), (60, "x", "", 0)]
    events += [(5, "ann", "paid", 1), (6, "bob", "paid", 2), (70, "x", "", 0)]
    topic, kept, pruned = broker.topic(), broker.topic(), broker.topic()
    broker.produce(topic, [dict(zip(("ts", "who", "s", "n"), event, strict=True)) for event in events])
    sinks = {"kept": {"status": kept}, "pruned": {"status": pruned, "tombstones": True}, "out": {"stdout": True}}
    with Service(broker, rule, {"s": {"topic": topic, "idle": "never"}}, sinks=sinks) as service:
        service.messages(5)
    assert states(broker, kept) == {"ann": ("fired", 3), "bob": ("retracted", 2)}
    assert states(broker, pruned) == {"ann": ("fired", 3)}


def test_a_retraction_leaves_a_later_timeout_in_the_status_topic(broker):
    rule = """rule r { key who match a where s == "a" then b where s == "b" then not c where s == "c" within 10s
      on timeout alert "timeout" alert "{who}" field v = $a.ts }"""
    events = [(1, "ann", "a"), (2, "ann", "b"), (30, "ann", "a"), (60, "x", ""), (5, "ann", "c"), (70, "x", "")]
    topic, kept = broker.topic(), broker.topic()
    broker.produce(topic, [dict(zip(("ts", "who", "s"), event, strict=True)) for event in events])
    sinks = {"kept": {"status": kept}, "out": {"stdout": True}}
    with Service(broker, rule, {"s": {"topic": topic, "idle": "never"}}, sinks=sinks) as service:
        service.messages(3)
    assert [alert["kind"] for alert in service.alerts()] == ["match", "timeout", "retracted"]
    assert states(broker, kept) == {"timeout": ("fired", 30)}


def test_sinks_with_a_dead_broker_let_the_others_go_on(broker):
    topic, board, alerts = broker.topic(), broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": 10 * n, "room": n, "v": 40} for n in range(1, 102)])
    sinks = {"board": {"status": board}, "once": {"topic": alerts, "delivery": "exactly-once"}}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = {"kafka": {"bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}"}}
        dead = {name: sink | nowhere for name, sink in sinks.items()} | {"out": {"stdout": True}}
        service = Service(broker, RULES, {"s": {"topic": topic, "idle": "never"}}, sinks=dead, checkpoint={"interval": "100ms"})
        service.start()
        try:
            service.messages(100)
            service.logs(f"topic {alerts} does not take alerts")
            wait_for(
                "a checkpoint",
                lambda: "sink board: 100 " in replay(service.folder, "state", command="state", statuses=[0, 1]).stdout,
            )
        finally:
            service.kill()
    service.config["sinks"] = sinks
    with service:
        wait_for("the states", lambda: len(states(broker, board)) == 100)
        wait_for("the alerts", lambda: len(broker.read(alerts)) == 100)


def test_a_backlog_on_disk_goes_exactly_once_across_kills(broker):
    topic, once, board, skipped = broker.topic(), broker.topic(), broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": 10 * n, "room": n, "v": 40} for n in range(1, 3002)])
    sinks = {"once": {"topic": once, "delivery": "exactly-once"}, "board": {"status": board}, "skipped": {"topic": skipped}}
    config = {"checkpoint": {"interval": "100ms"}, "limits": {"undelivered": "64KiB"}, "http": "127.0.0.1:0"}
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = {"kafka": {"bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}"}}
        dead = {name: sink | nowhere for name, sink in sinks.items()} | {"out": {"stdout": True}}
        service = Service(broker, RULES, {"s": {"topic": topic, "idle": "never"}}, sinks=dead, **config)

        def is_stored(part):
            return part in replay(service.folder, "state", command="state", statuses=[0, 1]).stdout

        service.start()
        try:
            service.messages(3000)
            wait_for("a checkpoint", lambda: is_stored("sink skipped: 3000 "))
            url = service.log().partition("the API are at ")[2].split()[0]
            replay(service.folder, "skip", "skipped", "--url", url, command="sinks")
            wait_for("the next", lambda: is_stored("sink skipped: 0 "))
        finally:
            service.kill()
    service.config["sinks"] = sinks
    for count in 200, 1000:
        service.start()
        try:
            wait_for("some alerts", lambda count=count: len(broker.read(once)) >= count)
        finally:
            service.kill()
    with service:
        wait_for("the states", lambda: len(states(broker, board)) == 3000)
        wait_for("the alerts", lambda: len(broker.read(once)) >= 3000)
    assert sorted(int(alert["key"]["room"]) for _, alert in broker.read(once)) == list(range(1, 3001))
    assert not broker.read(skipped)


def test_an_alert_that_no_topic_takes_is_parked_whole(broker):
    topic, small, large = broker.topic(), broker.topic(), broker.topic()
    broker.produce(topic, [{"ts": 10, "n": "x" * 5000}, {"ts": 20, "n": "y"}, {"ts": 30}])
    ways = "at-least-once", "exactly-once"
    sinks = {way: {"topic": small, "delivery": way, "kafka": {"message.max.bytes": 2000}} for way in ways}
    rule, source = 'rule r { match e where n != null alert "{n}" }', {"topic": topic, "idle": "never"}
    service = Service(broker, rule, {"s": source}, sinks=sinks, checkpoint={"interval": "100ms"}, http="127.0.0.1:0")
    with service:
        wait_for("the small alerts", lambda: len(broker.read(small)) == 2)
    service.config["sinks"] = {way: {"topic": large, "delivery": way} for way in ways}
    with service:
        service.logs("reading topic", 2)
        for way in ways:
            url = service.log().rpartition("the API are at ")[2].split()[0]
            replay(service.folder, "resend", way, "--parked", "--url", url, command="sinks")
        wait_for("the large alerts", lambda: len(broker.read(large)) == 2)
    assert [alert["events"]["e"][0]["n"] for _, alert in broker.read(large)] == ["x" * 5000] * 2
