"""Time on live topics."""

import json
import os
import signal
import subprocess
import time
from datetime import datetime
from zoneinfo import ZoneInfo

from rig import Broker, Service, wait_for
from support import WEIR


def test_a_lone_match_among_twelve_partitions_fires(broker):
    topic = broker.topic(12)
    rule = 'rule r { match a where n == 1 then b where n == 2 within 1m alert "pair" }'
    with Service(broker, rule, {"s": {"topic": topic, "idle": "4s"}}) as service:
        service.logs("reading topic")
        broker.produce(topic, [{"ts": time.time(), "n": 1}, {"ts": time.time(), "n": 2}], 7)
        assert service.messages(1) == ["pair"]


def test_an_absence_fires_on_a_silent_topic(broker):
    topic, now = broker.topic(), int(time.time())
    broker.produce(topic, [{"ts": now}])
    with Service(broker, 'rule r { match beat then not again within 3s alert "silent" }', {"s": {"topic": topic}}) as service:
        assert service.messages(1) == ["silent"]
    assert service.alerts()[0]["time"] == time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(now + 3))


def test_a_timestamp_from_2099_harms_no_other_event(broker):
    topic, now = broker.topic(), time.time()
    rule = """rule r { key id match o where s == "order" then not p where s == "paid" within 2s alert "{id}" }"""
    broker.produce(topic, [
        {"ts": now - 1.5, "id": "paid", "s": "order"},
        {"ts": "2099-01-01T00:00:00Z", "id": "other"},
        {"ts": now - 0.5, "id": "paid", "s": "paid"},
        {"ts": now, "id": "unpaid", "s": "order"},
    ])  # fmt: skip
    with Service(broker, rule, {"s": {"topic": topic}}) as service:
        assert service.messages(1) == ["unpaid"]
    assert "1 from the future" in service.log()
    assert " late" not in service.log()


def test_time_passes_on_many_quiet_topics_and_a_deleted_one(broker):
    topics = [broker.topic() for _ in range(30 if broker.own else 3)]
    kafka = {"bootstrap.servers": broker.address, "fetch.wait.max.ms": 500}
    with Service(broker, "rule r { match e }", {"s": {"topic": topics}}, kafka=kafka, parallelism=1) as service:
        service.logs("reading topic", len(topics))
        broker.admin("--delete", topics[1])
        service.logs("does not exist")
        broker.produce(topics[0], [{"ts": time.time()}])
        assert service.messages(1) == ["r"]


def outage(broker, begin, end):
    """A device beats every second. Its producer keeps the beats of the outage, and sends them afterwards."""
    topic, start = broker.topic(), time.time()
    rule = 'rule r { match beat then not again within 3s alert "{n}" }'
    broker.produce(topic, [{"ts": start, "n": 0}])
    with Service(broker, rule, {"s": {"topic": topic, "idle": "6s"}}) as service:
        service.logs("reading topic")
        begin()
        time.sleep(12)
        end()
        last = int(time.time() - start)
        broker.produce(topic, [{"ts": start + n, "n": n} for n in range(1, last + 1)])
        assert service.messages(1) == [str(last)]
    assert " late" not in service.log()


def alone_test_a_broker_that_is_down_raises_no_false_absence(broker):
    outage(broker, broker.stop, broker.start)


def alone_test_a_frozen_broker_raises_no_false_absence(broker):
    outage(broker, lambda: broker.process.send_signal(signal.SIGSTOP), lambda: broker.process.send_signal(signal.SIGCONT))


def beat(broker, topic, seconds, devices, pipe=None):
    """Each device has a partition, and beats every second. Returns the time of the last beats."""
    end = time.time() + seconds
    while True:
        now = time.time()
        for device in devices:
            broker.produce(topic, [{"ts": now, "id": device}], device)
        if pipe:
            pipe.write(json.dumps({"ts": time.time()}).encode() + b"\n")
        if now > end:
            return now
        time.sleep(max(0, now + 1 - time.time()))


def test_a_pause_of_the_producer_is_an_outage_and_a_dead_device_is_an_absence(broker):
    """A second service reads a pipe, and shares the minute that it takes to be steady."""
    topic = broker.topic(4)
    piped = Service(broker, "rule r { match e then not f within 6s }", {"s": {"file": "pipe", "idle": "4s", "patience": "18s"}})
    os.mkfifo(piped.folder / "pipe")
    rule = 'rule r { key id match beat then not again within 6s alert "{id}" }'
    with (
        Service(broker, rule, {"s": {"topic": topic, "idle": "4s"}}, http=":0") as service,
        (piped.folder / "pipe").open("r+b", buffering=0) as pipe,
        piped,
    ):
        last = beat(broker, topic, 60, [0, 1, 2], pipe)
        service.messages(1)
        assert "The source `s` has an outage" in service.problems()
        service.stop()
        service.start()
        time.sleep(max(0, last + 14 - time.time()))
        assert [alert["rule"] for alert in piped.alerts()] == ["weir.outage"]
        time.sleep(max(0, last + 20 - time.time()))
        assert "The source `s` has an outage" in service.problems()
        for device in 0, 1, 2:
            kept = [{"ts": last + n, "id": device} for n in range(1, int(time.time() - last) + 1)]
            broker.produce(topic, kept, device)
            time.sleep(0.3)
        died = beat(broker, topic, 0, [0, 1, 2])
        while len(service.alerts()) < 3:
            assert beat(broker, topic, 0.5, [0, 1]) < died + 6 + 4 + 1 + 4, "the death is reported too late"
        assert "outage" not in service.problems()
    told = [(alert["rule"], alert.get("reason", "")) for alert in piped.alerts()]
    assert sorted(told) == [("r", ""), ("weir.outage", ""), ("weir.outage", "no_data")], told
    opened, resolved, absent = service.alerts()
    assert (opened["rule"], opened["kind"], opened["key"]) == ("weir.outage", "match", {"source": "s"})
    assert (resolved["incident"], resolved["kind"], resolved["reason"]) == (opened["incident"], "resolved", "condition")
    assert absent["message"] == "2" and " late" not in service.log()


def test_a_partition_with_a_slow_clock_holds_time_only_for_the_patience(broker):
    topic, start = broker.topic(2), time.time()
    with Service(broker, "rule r { match e where current }", {"s": {"topic": topic, "patience": "4s"}}) as service:
        while "than `patience` waits for" not in service.log() or not service.alerts():
            assert time.time() < start + 40, "time is still held back"
            broker.produce(topic, [{"ts": time.time() - 3600}], 0)
            broker.produce(topic, [{"ts": time.time(), "current": True}], 1)
            time.sleep(0.3)
        assert time.time() > start + 4


def test_a_first_start_may_be_at_a_time(broker):
    topic, rule = broker.topic(3), 'rule r { match e alert "{n}" }'
    for partition in 0, 1:
        broker.produce(topic, [{"ts": time.time(), "n": "before"}], partition)
    between = datetime.now().astimezone().isoformat()
    time.sleep(0.01)
    broker.produce(topic, [{"ts": time.time(), "n": "after"}])
    with Service(broker, rule, {"s": {"topic": topic, "start": "-1h"}}) as service:
        assert service.messages(3) == ["before", "before", "after"]
    with Service(broker, rule, {"s": {"topic": topic, "start": between}}) as service:
        assert service.messages(1) == ["after"]
    broker.produce(topic, [{"ts": time.time(), "n": "while stopped"}], 1)
    service.config["sources"]["s"]["start"] = "-1ms"
    with service:
        assert service.messages(2) == ["after", "while stopped"]


def test_the_hour_that_autumn_repeats_keeps_its_order_live_and_in_a_backtest(broker):
    topic, berlin = broker.topic(), ZoneInfo("Europe/Berlin")
    seconds = range(1761433200, 1761447600)
    broker.produce(topic, [{"Time": f"{datetime.fromtimestamp(n, berlin):%F %T}", "n": n} for n in seconds])
    rule = f'rule r {{ match e where time() != parse_time(n) or n == {seconds[-10]} alert "{{n}}" }}'
    with Service(broker, rule, {"s": {"topic": topic, "timezone": "Europe/Berlin"}}) as service:
        assert service.messages(1) == [str(seconds[-10])]
    span = ["--from", "2025-10-26T01:10:00Z", "--to", "2025-10-26T01:19:59Z"]
    done = subprocess.run([WEIR, "replay", "-c", "weir.yaml", *span], cwd=service.folder, capture_output=True, text=True)
    assert done.returncode == 0 and "600 events, 0 alerts" in done.stderr, done.stderr


def alone_test_a_frozen_leader_is_given_up_soon_after_its_follower_takes_over(broker):
    """Both the source and the sink have a request in flight to it. Kafka's own wait is 3 s here."""
    second, topic, alerts = Broker(joins=broker), "led-by-2", "alerts-led-by-2"
    try:
        for name in topic, alerts:
            second.requests.create_topic(name, [[2, 1]])
        with Service(broker, "rule r { match e }", {"s": {"topic": topic}}, sinks={"a": {"topic": alerts}}, parallelism=1):
            broker.produce(topic, [{"ts": time.time()}])
            wait_for("an alert", lambda: broker.read(alerts))
            broker.produce(topic, [{"ts": time.time()}])
            second.process.send_signal(signal.SIGSTOP)
            wait_for("a new leader", lambda: "leader 1" in broker.kcat("-L", "-t", topic))
            broker.produce(topic, [{"ts": time.time(), "last": True}])
            wait_for("the alerts", lambda: any("last" in str(alert) for _, alert in broker.read(alerts)), 35)
    finally:
        second.stop(signal.SIGKILL)
        wait_for("one broker", lambda: " 1 brokers" in broker.kcat("-L", "-t", topic))
