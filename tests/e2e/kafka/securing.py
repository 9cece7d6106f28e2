"""Brokers and registries that want a password, which must show nowhere."""

import base64
import json
import os
import re
import signal
import time

from records import EACH, HTTP, SIMPLE, now_ms
from registry import PASSWORD, USER, Registry, avro, framed
from rig import Broker, Service, wait_for
from support import ROOT, replay

ROUTES = re.findall(r"^  (/\S*):$", (ROOT / "docs" / "openapi.yaml").read_text(), re.M)


def scram(broker):
    return {"bootstrap.servers": f"127.0.0.1:{broker.port + 3}", "security.protocol": "sasl_ssl",
            "ssl.ca.location": str(broker.folder / "certificate.pem"),
            "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "weir", "sasl.password": "weir-secret"}  # fmt: skip


def assert_discreet(service):
    """Every password here ends in -secret."""
    assert {"/v1/plan", "/v1/status", "/metrics"} <= set(ROUTES)
    paths = [route.replace("{rule}", "each") for route in ROUTES] + [f"/v1/plan?format={name}" for name in ("text", "dot")]
    shown = {path: service.get(path) for path in paths}
    files = [*service.folder.glob("state/*"), service.folder / "log", service.folder / "out"]
    shown |= {file.name: file.read_text(errors="replace") for file in files if file.is_file()}
    done = replay(service.folder, "-c", "weir.yaml", command="check")
    for place, text in (shown | {"check": done.stdout + done.stderr}).items():
        assert "-secret" not in text and base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode() not in text, place


def own_test_scram_over_tls_works_and_keeps_its_secrets(_):
    """On Kafka 3, since Debian 12's librdkafka cannot do SCRAM with Kafka 4."""
    broker = Broker("3.9.1")
    try:
        carry_events_updates_and_alerts(broker)
        fail_with_a_wrong_password(broker)
    finally:
        broker.stop(signal.SIGKILL)


def own_test_scram_with_kafka_4_works_or_says_why_not(broker):
    if os.environ.get("NEW_LIBRDKAFKA"):
        carry_events_updates_and_alerts(broker)
        fail_with_a_wrong_password(broker)
    with Service(broker, EACH, {"s": {"topic": broker.topic()}}, kafka=scram(broker), parallelism=1) as service:
        wait_for("an outcome", lambda: re.search("reading topic|needs librdkafka 2.6.1", service.log()))


def carry_events_updates_and_alerts(broker):
    topic, alerts, control = broker.topic(), broker.topic(), broker.topic()
    broker.produce_bytes(topic, [framed(1, avro(now_ms(), 1))])
    broker.produce(control, [{"op": "put", "source": 'rule added { match e alert "added" }'}])
    with Registry(SIMPLE, broker.folder / "keystore.pem") as registry:
        source = {"topic": topic, "registry": registry.config | {"ca": str(broker.folder / "certificate.pem")}, "idle": "500ms"}
        config = {"sinks": {"a": {"topic": alerts, "kafka": scram(broker)}}, "control": {"topic": control}, "http": HTTP}
        with Service(broker, EACH, {"s": source}, kafka=scram(broker) | {"debug": "security,conf"}, **config) as service:
            wait_for("the alerts", lambda: len(broker.read(alerts)) == 2)
            assert {alert["message"] for _, alert in broker.read(alerts)} == {"1", "added"}
            assert "SCRAM-SHA-512" in service.log() and service.meter("weir_source_up") == 1
            assert_discreet(service)


def fail_with_a_wrong_password(broker):
    kafka = scram(broker) | {"sasl.password": "wrong-secret"}
    with Service(broker, EACH, {"s": {"topic": broker.topic()}}, kafka=kafka, http=HTTP, log="json") as service:
        service.logs("Authentication failed")
        wait_for("the meter", lambda: service.meter("weir_source_up") == 0)
        assert_discreet(service)
    assert all(json.loads(line) for line in service.log().splitlines())


def own_test_a_registry_with_a_wrong_password_or_certificate_is_waited_for(broker):
    topic = broker.topic()
    broker.produce_bytes(topic, [framed(1, avro(now_ms(), 1))])
    with Registry(SIMPLE, broker.folder / "keystore.pem") as registry:
        url, ca = registry.config["url"].replace("//", f"//{USER}:wrong-secret@"), str(broker.folder / "certificate.pem")
        for config, cause in [({"url": url, "ca": ca}, "401; check `user`"), (registry.config, "certificate")]:
            with Service(broker, EACH, {"s": {"topic": topic, "registry": config}}, http=HTTP) as service:
                service.logs("waits for schema 1")
                assert cause in service.log() and "rejected" not in service.log()
                assert_discreet(service)


def own_test_sasl_plain_works(broker):
    topic = broker.topic()
    broker.produce(topic, [{"ts": time.time(), "n": 1}])
    plain = {
        "bootstrap.servers": f"127.0.0.1:{broker.port + 2}",
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "PLAIN",
    }
    with Service(broker, EACH, {"s": {"topic": topic}}, kafka=scram(broker) | plain, http=HTTP) as service:
        assert service.messages(1) == ["1"]
        assert_discreet(service)
