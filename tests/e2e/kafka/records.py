"""Keys and headers, topic patterns, schema registries, and the meters of partitions."""

import json
import time
from datetime import datetime
from itertools import cycle

from registry import Registry, Version, avro, framed, record
from rig import Service, wait_for
from support import replay

EACH = 'rule each { match e alert "{n}" }'
REJECTED = 3  # The exit status.
HTTP = "127.0.0.1:0"
MILLIS = {"type": "long", "logicalType": "timestamp-millis"}
PLAIN = record("Simple", ts=MILLIS, n="int")
SIMPLE = [Version("Simple", 1, PLAIN)]
CENTS = {"type": "fixed", "name": "Amount", "size": 1, "logicalType": "decimal", "precision": 2, "scale": 2}


def now_ms():
    return int(time.time() * 1000)


def events(alerts):
    return [alert["events"]["e"][0] for alert in alerts]


def backtest(service, status=0):
    done = replay(service.folder, "-c", "weir.yaml", "--from", "-1h", statuses=[status])
    return [json.loads(line) for line in done.stdout.splitlines()]


def reading(broker, registry, topics, config=None, **source):
    """A service with one task, and with dead letters."""
    source |= {"topic": topics, "registry": registry.config | (config or {}), "idle": "500ms"}
    return Service(broker, EACH, {"s": source}, parallelism=1, dead_letters={"file": "dead"})


def reasons(service):
    dead = service.folder / "dead"
    return [json.loads(line)["reason"] for line in dead.read_text().splitlines()] if dead.exists() else []


def numbered(*ids):
    """Records of the schema PLAIN, whose `n` is their id."""
    return [framed(each, avro(now_ms(), each)) for each in ids]


def asks_again_and_again(registry, schema_id):
    """Waits for more requests than it takes to give up a refused id."""
    start = len(registry.asked)
    wait_for("more tries", lambda: sum(f"/ids/{schema_id}?" in path for path in registry.asked[start:]) >= 5, 30)


def priced(context, subject, scale):
    """A schema, with the id 1, whose `n` has a scale that only the context's other subjects tell."""
    return [
        Version(context + subject, 1, record("Priced", ts=MILLIS, n="Amount"), {"money": 1}),
        Version(context + "money", 2, '"Amount"', {"amount": 1}),
        Version(context + "amount", 3, json.dumps(CENTS | {"scale": scale})),
    ]


def test_records_show_their_key_headers_topic_and_time(broker):
    topic, lines = broker.topic(), broker.topic()
    headers = ["-H", "trace-id=old", "-H", 'trace-id=a"b', "-H", b"raw=\xff\x01", "-H", "bare"]
    broker.produce_bytes(topic, [b'{"n": 1}', b"[1]", b" { } "], *headers, key=b"alice")
    broker.produce_bytes(topic, [b'{"n": 2}'], key=b"\0\0\0\7")
    broker.produce_bytes(lines, [b"hello"])
    stamps = [int(stamp) for stamp in broker.kcat("-Ceq", "-t", topic, "-f", "%T\n").split()]
    rules = 'rule r { from s, t match e alert "{kafka.key} {kafka.headers.`trace-id`} {word}" }'
    settings = {"metadata": "kafka", "time": "kafka.timestamp", "idle": "500ms"}
    sources = {"s": settings | {"topic": topic}, "t": settings | {"topic": lines, "parse": "(?<word>.+)"}}
    with Service(broker, rules, sources) as service:
        service.messages(4)
    alerts = sorted(service.alerts(), key=lambda alert: (alert["time"], events([alert])[0]["kafka"]["offset"]))
    assert alerts[0]["message"].startswith('alice a"b ') and alerts[3]["message"].endswith(" hello")
    assert round(datetime.fromisoformat(alerts[0]["time"]).timestamp() * 1000) == stamps[0]
    place = {"topic": topic, "partition": 0}
    alice = place | {"key": "alice", "headers": {"trace-id": 'a"b', "raw": "0xff01", "bare": None}}
    assert events(alerts)[:3] == [
        {"kafka": alice | {"offset": 0, "timestamp": stamps[0]}, "n": 1},
        {"kafka": alice | {"offset": 2, "timestamp": stamps[2]}},
        {"kafka": place | {"offset": 3, "timestamp": stamps[3], "key": "0x00000007", "headers": {}}, "n": 2},
    ]
    assert f"{topic}[0]@1: rejected" in service.log()
    assert backtest(service, REJECTED) == alerts


def test_a_pattern_finds_topics_now_later_and_after_a_restart(broker):
    stem = broker.topic()

    def send(suffix, n):
        broker.produce(broker.topic(name=f"{stem}.{suffix}"), [{"ts": time.time(), "n": n}])

    send("m", "old")
    source = {"topic_pattern": stem + r"\.[a-z]", "start": "latest"}
    service = Service(broker, EACH, {"s": source})
    with service:
        service.logs(f"reading topic {stem}.m")
        wait_for("a checkpoint", lambda: list(service.folder.glob("state/checkpoint-*")))
        send("m", "known")
        send("too-long", "other")
        send("z", "later")
        assert sorted(service.messages(2)) == ["known", "later"]
    send("a", "meanwhile")
    send("z", "again")
    service.config["parallelism"] = 2
    with service:
        service.messages(4)
    assert sorted(service.messages(4)) == ["again", "known", "later", "meanwhile"]
    replayed = {alert["message"]: alert["id"] for alert in backtest(service)}
    assert replayed.keys() == {"old", "known", "later", "meanwhile", "again"}
    assert all(replayed[alert["message"]] == alert["id"] for alert in service.alerts()[2:])


def test_meters_tell_of_partitions_and_of_topics_to_come(broker):
    topic, now = broker.topic(), time.time()
    broker.produce(topic, [{"ts": now - 10, "n": 1}, {"ts": now - 60, "n": 2}, "not json"])
    source = {"topic": [topic, topic + "-later"], "topic_pattern": topic + "-[0-9]", "idle": "never"}
    with Service(broker, EACH, {"s": source}, http=HTTP) as service:
        own = {"source": "s", "topic": topic, "partition": 0}
        wait_for("no lag", lambda: service.meter("weir_partition_lag_records", **own) == 0)
        counts = [service.meter(f"weir_partition_{name}_total", **own) for name in ("events", "late", "rejected")]
        assert counts == [2, 1, 1] and service.meter("weir_source_up", source="s") == 1
        assert abs(service.meter("weir_partition_watermark_timestamp_seconds", **own) - (now - 11)) < 0.01
        assert service.meter("weir_partition_events_total", topic=topic + "-later", partition=-1) == 0
        service.logs(f"no topic matches /{topic}-[0-9]/")
        broker.topic(name=topic + "-later")
        broker.topic(name=topic + "-1")
        wait_for("the stand-ins to go", lambda: service.meter("weir_partition_events_total", partition=-1) is None)


def test_a_registry_gives_avro_and_json_and_bad_records_their_cause(broker):
    topic, at = broker.topic(), now_ms()
    money = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
    versions = [
        Version("Pay", 1, record("Pay", ts=MILLIS, n=["null", "int"], sum=money, card="shop.Card"), {"shop/card": 3}),
        Version("shop/card", 7, record("shop.Card", brand="string"), version=3),
        Version("json", 2, "{}", type="JSON"),
        Version("string", 3, '"string"'),
        Version("M", 4, "message M {}", type="PROTOBUF"),
        Version("Bad", 5, record("Bad", a="Nowhere")),
        Version("X", 6, '"X"', {"shop/card": 4}),
        Version("large", 8, '"int"' + " " * (8 << 20)),
    ]
    payment = framed(1, avro(at, 1, 1, b"\x30\x39", "visa"))
    bad = {
        b'{"n": 0}': "it does not start with a zero byte",
        payment[:-1]: "it does not fit its Avro schema, number 1: the bytes end too soon",
        framed(2, b"{"): "it is not valid JSON",
        framed(4, b""): "its schema, number 4, is neither Avro nor JSON",
        framed(5, b""): "its schema, number 5, is not valid Avro",
        framed(6, b""): "refers to one that is not in the registry",
        framed(8, b""): "its schema, number 8, is larger than 8 MiB",
        framed(9, b""): "its schema, number 9, is not in the registry",
    }
    broker.produce_bytes(topic, [payment, *bad, framed(2, b'{"ts": %d, "n": 2}' % at), payment], key=framed(3, avro("k")))
    broker.produce_bytes(topic, [payment], key=framed(2, b'1, "topic": "other"'))
    with Registry(versions) as registry:
        source = {"topic": topic, "registry": registry.config | {"keys": True}, "metadata": "kafka", "idle": "500ms"}
        with Service(broker, EACH, {"s": source}, dead_letters={"file": "dead"}) as service:
            assert service.messages(3) == ["1", "2", "1"]
        assert len(registry.asked) == len(set(registry.asked)), registry.asked
        assert backtest(service, REJECTED) == service.alerts()
    event = events(service.alerts())[0]
    assert event.pop("kafka")["key"] == "k" and event == {"ts": at, "n": 1, "sum": 123.45, "card": {"brand": "visa"}}
    for cause, reason in zip([*bad.values(), "its key: it is not valid JSON"], reasons(service), strict=True):
        assert cause in reason, reason
    service.config["sources"]["s"] = {"topic": topic}
    (service.folder / "weir.yaml").write_text(json.dumps(service.config))
    assert "give the source a `registry`" in replay(service.folder, "-c", "weir.yaml", statuses=[REJECTED]).stderr


def test_a_registry_outage_holds_time_loses_nothing_and_lets_weir_stop(broker):
    topic, at = broker.topic(), now_ms() - 60000
    broker.produce_bytes(topic, [framed(1, avro(at + n, n)) for n in range(3000)])
    with Registry(SIMPLE) as registry:
        service = Service(broker, EACH, {"s": {"topic": topic, "registry": registry.config, "idle": "100ms"}}, http=HTTP)
        registry.trouble = "hang"
        with service:
            wait_for("a request", lambda: registry.asked)
        registry.trouble = 503
        with service:
            service.logs("waits for schema 1 from its registry: HTTP status 503")
            registry.trouble = 404
            asked = len(registry.asked)
            wait_for("more tries than `idle` is long", lambda: len(registry.asked) >= asked + 3)
            wait_for("the lag", lambda: service.meter("weir_partition_lag_records") == 3000)
            assert service.meter("weir_partition_watermark_timestamp_seconds") is None
            assert service.meter("weir_source_tasks_awaiting_schema") == 1
            registry.trouble = None
            assert service.messages(3000) == [str(n) for n in range(3000)]
            assert service.meter("weir_source_tasks_awaiting_schema") == 0
    assert "answers again" in service.log() and "rejected:" not in service.log() and "late:" not in service.log()


def test_a_registry_id_means_the_schema_of_the_topics_own_context(broker):
    local, linked, unlisted = topics = [broker.topic() for _ in range(3)]
    versions = [
        Version(f"{local}-value", 1, record("Local", ts=MILLIS, fee="int", n="int")),
        Version(f":.eu:{linked}-value", 1, record("Linked", ts=MILLIS, n="int", fee="int")),
        Version(f":.keys:{linked}-key", 1, record("Key", a="int", b="int", c="int")),
    ]
    for topic in topics:
        broker.produce_bytes(topic, [framed(1, avro(now_ms(), 1000, 1))], key=framed(1, avro(1, 2, 3)))
    with Registry(versions) as registry, reading(broker, registry, topics, {"keys": True}, metadata="kafka") as service:
        service.messages(3)
    seen = {event["kafka"]["topic"]: event for event in events(service.alerts())}
    assert [seen[topic]["n"] for topic in (local, linked, unlisted)] == [1, 1000, 1]
    assert seen[linked]["kafka"]["key"] == {"a": 1, "b": 2, "c": 3}


def test_registry_references_stay_in_their_context(broker):
    local, linked = topics = [broker.topic(), broker.topic()]
    for topic in topics:
        broker.produce_bytes(topic, [framed(1, avro(now_ms()) + bytes([25]))])
    versions = priced("", f"{local}-value", 0) + priced(":.eu:", f"{linked}-value", 2)
    for rights in (None, ["*"], ["*-value", "*money", "*amount"]):
        with Registry(versions, rights=rights) as registry, reading(broker, registry, topics, metadata="kafka") as service:
            service.messages(2)
        assert {event["kafka"]["topic"]: event["n"] for event in events(service.alerts())} == {local: 25, linked: 0.25}, rights
    with Registry(versions) as registry:
        with reading(broker, registry, topics, {"url": registry.config["url"] + "contexts/.eu"}) as service:
            assert service.messages(2) == ["0.25", "0.25"]


def test_a_registry_that_refuses_stray_ids_costs_only_their_records(broker):
    topic, strays = broker.topic(), range(100, 160)
    broker.produce_bytes(topic, numbered(*strays[:30], 100, 1, *strays[30:], 2, 1))
    for subject, rights in [
        (f"{topic}-value", [f"{topic}-value"]),
        (f":.eu:{topic}-value", [":.eu:*"]),
        (f"{topic}-Simple", [f"{topic}-Simple"]),
        ("Simple", ["Simple", f"{topic}*"]),
    ]:
        versions = [Version(subject, 1, PLAIN), Version("private-value", 2, PLAIN)]
        with Registry(versions, rights=rights) as registry, reading(broker, registry, topic) as service:
            assert service.messages(2) == ["1", "1"]
        assert len(reasons(service)) == len(strays) + 2 and "waits for" not in service.log(), subject
        cause = "its schema, number 100, is unknown to the registry or refused by it, which gives other schemas: HTTP status 403"
        assert cause in reasons(service)[0]


def test_a_registry_right_that_is_missing_or_revoked_loses_nothing(broker):
    topic = broker.topic()
    own, others = f"{topic}-value", ["other-value"]
    versions = [
        Version(own, 1, '"Simple"', {"Simple": 1}),
        Version(own, 2, PLAIN, version=2),
        Version("other-value", 3, PLAIN),
        Version("Simple", 4, PLAIN),
    ]
    broker.produce_bytes(topic, numbered(1))
    with Registry(versions[:1] + versions[2:], rights=[]) as registry, reading(broker, registry, topic) as service:
        for registry.rights in ([], others, [*others, own]):
            asked = len(registry.asked)
            wait_for("two checks", lambda asked=asked: registry.asked[asked:].count(f"/subjects/{own}/versions?deleted=true") > 1)
        service.logs(f"403; check `user` and `password`, and the right to read subject {own}")
        registry.rights = ["*"]
        service.messages(1)
        registry.versions, registry.rights = versions, [*others, "Simple"]
        broker.produce_bytes(topic, numbered(2))
        asks_again_and_again(registry, 2)
        registry.rights = ["*"]
        assert service.messages(2) == ["1", "2"]
    assert not reasons(service)


def test_a_registry_that_may_lack_the_topics_subject_costs_one_record_of_an_id(broker):
    topic = broker.topic()
    broker.produce_bytes(topic, numbered(9, 8, 2, 2, 1))
    versions = [*SIMPLE, Version(f"{topic}-value", 2, PLAIN)]
    with Registry(versions, rights=["Simple"]) as registry, reading(broker, registry, topic) as service:
        service.logs("waits for schema 2")
        registry.rights = ["*"]
        assert service.messages(2) == ["2", "1"]
    assert [reason.split(", ")[1] for reason in reasons(service)] == ["number 9", "number 8", "number 2"]


def test_a_registry_that_keeps_failing_on_some_ids_costs_only_their_records(broker):
    topic, strays = broker.topic(), range(100, 130)
    broker.produce_bytes(topic, numbered(2, *strays, 1, 3, 1))
    troubles = {f"/schemas/ids/{each}": 500 for each in (2, *strays)} | {"/schemas/ids/3": 422}
    with Registry([Version(f"{topic}-value", each, PLAIN, version=each) for each in (1, 2)]) as registry:
        registry.trouble = troubles.get
        with reading(broker, registry, topic) as service:
            assert service.messages(2) == ["1", "1"]
    assert len(reasons(service)) == len(strays) + 2 and reasons(service)[-1].endswith("HTTP status 422")
    assert reasons(service)[0].endswith("number 2, is not given by the registry, which gives other schemas: HTTP status 500")


def test_a_registry_that_half_works_loses_nothing(broker):
    topic, turns = broker.topic(), cycle([500, None, None])
    with Registry([Version(f"{topic}-value", each, PLAIN, version=each) for each in range(1, 6)]) as registry:

        def outlast(schema_id, trouble, seconds):
            registry.trouble, start = trouble, time.monotonic()
            broker.produce_bytes(topic, numbered(schema_id))
            while time.monotonic() < start + seconds:
                count = len(registry.asked)
                wait_for("another try", lambda count=count: len(registry.asked) > count, 10)
            registry.trouble = None
            service.messages(schema_id)

        with reading(broker, registry, topic) as service:
            outlast(1, None, 0)
            outlast(2, lambda path: 500 if path == "/schemas/ids/2" else None, 2)
            outlast(3, lambda path: None if path == "/schemas/ids/2" else 503, 14)  # A cache, with nothing behind it.
            outlast(4, lambda path: 429 if path == "/schemas/ids/4" else None, 14)
            registry.trouble = lambda path: next(turns)
            broker.produce_bytes(topic, numbered(5))
            assert service.messages(5) == ["1", "2", "3", "4", "5"]
    assert not reasons(service)


def test_a_registry_guid_in_a_header_names_the_schema(broker):
    topic, at = broker.topic(), now_ms()
    key = Version(f"{topic}-key", 4, '"bytes"')
    versions = [*priced("", "other-value", 0), *priced(":.eu:", f"{topic}-value", 2), key]
    guid, payment = b"\1" + versions[0].guid.bytes, avro(at) + bytes([25])
    named = ["-H", b"__value_schema_id=old", "-H", b"__value_schema_id=" + guid]
    broker.produce_bytes(topic, [payment], *named, "-H", b"__key_schema_id=\1" + key.guid.bytes, key=b"alice")
    broker.produce_bytes(topic, [payment], "-H", b"__value_schema_id=\1" + b"\xab" * 16)
    broker.produce_bytes(topic, [payment], "-H", b"__value_schema_id=7")
    broker.produce_bytes(topic, [framed(1, payment)], "-H", "__value_schema_id", key=framed(4, b"bob"))
    with Registry(versions) as registry, reading(broker, registry, topic, {"keys": True}, metadata="kafka") as service:
        assert service.messages(2) == ["0.25", "0.25"]
    assert [event["kafka"]["key"] for event in events(service.alerts())] == ["alice", "bob"]
    assert reasons(service) == [
        "its schema, GUID abababab-abab-abab-abab-abababababab, is not in the registry",
        "its header `__value_schema_id` holds neither a schema's id nor a GUID",
    ]
    with Registry(versions) as registry:
        registry.trouble = lambda path: 403 if "/guids/" in path else None
        with reading(broker, registry, topic) as service:
            assert service.messages(1) == ["0.25"]
    assert [reason.endswith("HTTP status 403") for reason in reasons(service)] == [True, True, False]
