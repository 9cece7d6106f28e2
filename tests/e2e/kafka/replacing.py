"""Logs that are not the ones that were read: topics that are made anew, and partitions that lose their end."""

import os
import signal
import struct
import time
from contextlib import ExitStack, contextmanager, nullcontext

from rig import Service, wait_for

EACH = 'rule each { match e where n != null alert "{n}" }'
HTTP = "127.0.0.1:0"


def events(prefix, count):
    return [{"ts": time.time(), "n": f"{prefix}{n}"} for n in range(count)]


def names(prefix, count):
    return [f"{prefix}{n}" for n in range(count)]


def assert_matched(service, wanted):
    def matched():
        return sorted(alert["message"] for alert in service.alerts() if alert["rule"] == "each")

    wait_for(f"{len(wanted)} alerts", lambda: set(wanted) <= set(matched()), 40)
    assert matched() == sorted(wanted)


def make_anew(broker, topic, partitions=1):
    broker.requests.delete_topic(topic)
    broker.topic(partitions, topic)


@contextmanager
def suspended(service):
    """For longer than the 150 ms that weir takes for an ordinary fetch."""
    service.process.send_signal(signal.SIGSTOP)
    time.sleep(0.15)
    yield
    service.process.send_signal(signal.SIGCONT)


@contextmanager
def stopped(service):
    service.stop()
    yield
    service.start()


def own_test_a_topic_made_anew_is_read_whole_however_full_it_is(broker):
    topic, other = broker.topic(), broker.topic()
    broker.produce(topic, events("old", 50))
    wanted, cases = names("old", 50), [(nullcontext, 200), (suspended, 200), (suspended, 300), (stopped, 400), (stopped, 5)]
    with Service(broker, EACH, {"s": {"topic": [topic, other], "idle": "500ms"}}, parallelism=1) as service:
        assert_matched(service, wanted)
        for number, (manner, count) in enumerate(cases, 1):
            with manner(service):
                make_anew(broker, topic)
                broker.produce(topic, events(f"new{number}.", count))
            wanted += names(f"new{number}.", count)
            assert_matched(service, wanted)
            assert service.log().count("the topic was made anew") == number
    assert "weir.limit" in {alert["rule"] for alert in service.alerts()}


def own_test_a_topic_made_anew_is_noticed_before_any_of_the_old_one_was_read(broker):
    for has_expired in False, True:
        topic = broker.topic()
        broker.produce(topic, events("old", 100))
        if has_expired:
            broker.requests.delete_records(topic, 100)
        with Service(broker, EACH, {"s": {"topic": topic, "start": "latest"}}, http=HTTP) as service:
            wait_for("time to pass", lambda s=service: (s.meter("weir_matched_until_timestamp_seconds") or 0) > 0)
            with suspended(service):
                make_anew(broker, topic)
                broker.produce(topic, events("new", 200))
            assert_matched(service, names("new", 200))


def own_test_a_partition_that_is_gone_holds_no_time(broker):
    shrunk, other = broker.topic(3), broker.topic()
    broker.produce(shrunk, events("old", 3), 2)
    with Service(broker, EACH, {"a": {"topic": shrunk}, "b": {"topic": other}}, http=HTTP) as service:
        assert_matched(service, names("old", 3))
        make_anew(broker, shrunk)
        service.logs(f"{shrunk}[2] is gone")
        broker.produce(other, events("live", 6))
        assert_matched(service, names("old", 3) + names("live", 6))
        with stopped(service):
            broker.produce(other, events("restarted", 6))
        assert_matched(service, names("old", 3) + names("live", 6) + names("restarted", 6))
        assert service.meter("weir_partition_watermark_timestamp_seconds", topic=shrunk, partition=2) is None
        broker.admin("--alter", shrunk, "--partitions", "3")
        broker.produce(shrunk, events("back", 5), 2)
        assert_matched(service, names("old", 3) + names("live", 6) + names("restarted", 6) + names("back", 5))


def own_test_control_and_table_topics_made_anew_are_followed(broker):
    topic, control, rows = broker.topic(), broker.topic(), broker.topic(2)

    def fill(edition):
        """Each edition has more records than the one before, and none of its rules and rows."""
        rules = [f'rule r{edition}_{n} {{ match e where never alert "" }}' for n in range(edition)]
        broker.produce(control, [{"op": "put", "source": rule} for rule in rules])
        for partition in 0, 1:
            broker.produce(rows, [{"k": f"{edition}.{partition}.{n}", "v": "yes"} for n in range(5 * edition)], partition)

    def known(*keys):
        count = len(answers())
        broker.produce(topic, [{"ts": time.time() + 0.5, "k": key} for key in keys])
        return wait_for("the answers", lambda: len(answers()) >= count + len(keys) and answers()[count:])

    def answers():
        return [alert["message"] for alert in service.alerts() if alert["rule"] == "look"]

    fill(1)
    config = {"control": {"topic": control}, "tables": {"t": {"topic": rows}}, "http": HTTP}
    with Service(broker, 'table t key k rule look { match e alert "{$t[k].v}" }', {"s": {"topic": topic}}, **config) as service:
        assert known("1.0.0") == ["yes"]
        for edition, manner in (2, suspended), (3, stopped):
            with manner(service):
                make_anew(broker, control)
                make_anew(broker, rows, 2)
                fill(edition)
            service.logs("the API are at", edition - 1)
            wait_for("the first rule", lambda e=edition: f"r{e}_0" in service.get("/v1/rules"), 30)
            keys = f"{edition - 1}.0.0", f"{edition}.0.0", f"{edition}.1.0"
            wait_for("the new rows", lambda k=keys: known(*k) == ["null", "yes", "yes"], 30)
    assert "weir.limit" in {alert["rule"] for alert in service.alerts()}


def own_test_a_sparse_table_made_anew_loses_its_old_rows(broker):
    for old_partition, partitions, new_partition in (2, 1, 0), (0, 3, 2):
        topic, rows = broker.topic(), broker.topic(3)
        broker.produce(rows, [{"k": "old", "v": "yes"}], old_partition)
        rules = 'table t key k rule look { match e alert "{$t[a].v} {$t[b].v}" }'
        with Service(broker, rules, {"s": {"topic": topic}}, tables={"t": {"topic": rows}}) as service:

            def sees(answer, s=service, t=topic):
                broker.produce(t, [{"ts": time.time(), "a": "old", "b": "new"}])
                time.sleep(0.3)
                return answer in [alert["message"] for alert in s.alerts()]

            wait_for("the old row", lambda: sees("yes null"))
            make_anew(broker, rows, partitions)
            broker.produce(rows, [{"k": "new", "v": "yes"}], new_partition)
            wait_for("the new row alone", lambda: sees("null yes"), 30)
        assert "weir.limit" in {alert["rule"] for alert in service.alerts()}


def own_test_retention_that_overtakes_is_reported_and_one_that_does_not_is_not(broker):
    topic = broker.topic()
    broker.produce(topic, events("a", 10))
    with Service(broker, EACH, {"s": {"topic": topic, "idle": "500ms"}}) as service:
        assert_matched(service, names("a", 10))
        with stopped(service):
            broker.produce(topic, events("b", 10))
            broker.requests.delete_records(topic, 10)
        assert_matched(service, names("a", 10) + names("b", 10))
        assert "cannot go on" not in service.log()
        with stopped(service):
            broker.produce(topic, events("lost", 3) + events("c", 10))
            broker.requests.delete_records(topic, 23)
        assert_matched(service, names("a", 10) + names("b", 10) + names("c", 10))
        assert service.log().count("cannot go on at offset 20: retention has overtaken it") == 1


def cut_last_batch(broker, topic):
    """What an unclean election does to a log, here while its broker is down."""
    [path] = (broker.folder / "data" / f"{topic}-0").glob("*.log")
    data, start = path.read_bytes(), 0
    while (end := start + 12 + struct.unpack_from(">i", data, start + 8)[0]) < len(data):
        start = end
    os.truncate(path, start)


def alone_test_a_log_cut_short_is_not_read_again_and_a_lower_epoch_is_no_obstacle(broker):
    """The restart raises the leader epochs, and a topic that is made after it starts with a lower one."""
    cases = [(manner, lost, added) for manner in (nullcontext, suspended, stopped) for lost, added in ((1, 3), (30, 10))]
    services = {}
    for case in cases:
        topic = broker.topic()
        broker.produce(topic, events("old", 200))
        broker.kcat(
            "-P",
            "-t",
            topic,
            "-X",
            "linger.ms=200",
            text="".join(f'{{"ts":{time.time()},"n":"lost{n}"}}\n' for n in range(case[1])),
        )
        services[case] = topic, Service(broker, EACH, {"s": {"topic": topic}}, parallelism=1)
    with ExitStack() as running:
        for _, service in services.values():
            running.enter_context(service)
        for (_, lost, _), (_, service) in services.items():
            assert_matched(service, names("old", 200) + names("lost", lost))
        with ExitStack() as away:
            for (manner, _, _), (_, service) in services.items():
                away.enter_context(manner(service))
            broker.stop(signal.SIGKILL)
            for topic, _ in services.values():
                cut_last_batch(broker, topic)
            broker.start()
            for (_, _, added), (topic, _) in services.items():
                broker.produce(topic, events("new", added))
        for (_, lost, added), (_, service) in services.items():
            assert_matched(service, names("old", 200) + names("lost", lost) + names("new", added))
            assert service.log().count("cannot go on") == service.log().count("the log was cut short") == 1
        with ExitStack() as away:
            for (manner, _, _), (topic, service) in services.items():
                away.enter_context((nullcontext if manner is nullcontext else suspended)(service))
                make_anew(broker, topic)
                broker.produce(topic, events("anew", 300))
        for (_, lost, added), (_, service) in services.items():
            assert_matched(service, names("old", 200) + names("lost", lost) + names("new", added) + names("anew", 300))
