"""Tokens, the least rights that weir needs, and the rules of managed brokers."""

import base64
import json
import os
import socket
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig import Service, wait_for
from support import replay

EACH = 'rule each { match e alert "{n}" }'
HTTP = "127.0.0.1:0"


def token(user, seconds=600):
    parts = {"alg": "none"}, {"sub": user, "iat": int(time.time()) - 5, "exp": int(time.time()) + seconds}
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def oauth(broker, **source):
    kafka = {"bootstrap.servers": f"127.0.0.1:{broker.port + 2}", "security.protocol": "sasl_plaintext"}
    return kafka | {"sasl.mechanism": "OAUTHBEARER"} | {f"sasl.oauthbearer.{k.replace('_', '.')}": v for k, v in source.items()}


def one_event(broker):
    topic = broker.topic()
    broker.produce(topic, [{"ts": time.time(), "n": 1}])
    return {"s": {"topic": topic}}


def own_test_a_token_file_is_waited_for_and_read_again(broker):
    service = Service(
        broker, EACH, one_event(broker), kafka=oauth(broker, token_file="token", extensions="a=1, b=x=y"), parallelism=1
    )
    (service.folder / "token").write_text(stale := token("weir", -100))
    with service:
        service.logs("sasl.oauthbearer.token.file: its token expired")
        (service.folder / "token").write_text("\ufeff" + (fresh := token("weir")) + "\r\n")
        assert service.messages(1) == ["1"]
    assert stale.split(".")[1] not in service.log() and fresh.split(".")[1] not in service.log()


def own_test_a_token_command_serves_every_client_and_runs_again_before_expiry(broker):
    alerts, control = broker.topic(), broker.topic()
    kafka = oauth(broker, token_command="echo >>runs; cat answer # command-secret")
    config = {"sinks": {"a": {"topic": alerts, "delivery": "exactly-once"}}, "control": {"topic": control}}
    service = Service(broker, EACH, one_event(broker), kafka=kafka, parallelism=1, checkpoint={"interval": "1s"}, **config)
    (service.folder / "answer").write_text(json.dumps({"access_token": token("weir", 20)}))
    with service:
        wait_for("the alert", lambda: broker.read(alerts))
        (service.folder / "answer").unlink()
        service.logs("sasl.oauthbearer.token.command: it ended with status 1")
    assert "command-secret" not in service.log()


class TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        is_known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"weir:client-secret").decode()
        body = json.dumps({"access_token": token("weir")} if is_known else {"error": "invalid_client"}).encode()
        self.send_response(200 if is_known else 401)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def own_test_oidc_works_or_check_says_that_the_library_lacks_it(broker):
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenEndpoint) as server:
        url = f"http://127.0.0.1:{server.server_port}/token"
        kafka = oauth(broker, method="oidc", client_id="weir", client_secret="client-secret", token_endpoint_url=url)
        service = Service(broker, EACH, one_event(broker), kafka=kafka, parallelism=1)
        (service.folder / "weir.yaml").write_text(json.dumps(service.config))
        checked = replay(service.folder, "-c", "weir.yaml", command="check", statuses=(0, 2))
        if checked.returncode:
            assert not os.environ.get("NEW_LIBRDKAFKA"), checked.stderr
            assert "use a librdkafka that has it, or `sasl.oauthbearer.token.command`" in checked.stderr
            return
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with service:
            assert service.messages(1) == ["1"]
        kafka["sasl.oauthbearer.client.secret"] = "wrong-secret"
        with service:
            service.logs("Failed to acquire SASL OAUTHBEARER token")
        server.shutdown()
    assert "-secret" not in service.log()


def as_new_user(broker, sources, **config):
    user = f"user-{uuid.uuid4().hex[:8]}"
    service = Service(broker, EACH, sources, kafka=oauth(broker, token_file="token"), parallelism=1, **config)
    (service.folder / "token").write_text(token(user))
    broker.requests.allow(user, "Read", "topic", sources["s"]["topic"])
    return user, service


def own_test_exactly_once_says_what_rights_it_lacks_and_needs_no_others(broker):
    alerts = broker.topic()
    sinks = {"a": {"topic": alerts, "delivery": "exactly-once"}}
    user, service = as_new_user(broker, one_event(broker), sinks=sinks, checkpoint={"interval": "1s"})
    broker.requests.allow(user, "Write", "topic", alerts)
    broker.requests.allow(user, "Write", "transactional id", "weir-*")
    broker.requests.allow(user, "Read", "group", "weir-*")
    with service:
        service.logs("needs Write and Read on its topic", 2)
        assert not broker.kcat("-Ceq", "-t", alerts, "-X", "isolation.level=read_uncommitted")
        broker.requests.allow(user, "Read", "topic", alerts)
        assert [alert["message"] for _, alert in wait_for("the alert", lambda: broker.read(alerts))] == ["1"]


def own_test_a_cluster_starts_with_the_least_rights_on_managed_brokers(broker):
    for kind, setting in ("dedicated", "segment.bytes=52428800"), ("serverless", "cleanup.policy=compact"):
        name = f"{kind}-{uuid.uuid4().hex[:8]}"
        with socket.create_server(("127.0.0.1", 0)) as free:
            cluster = {"name": name, "listen": f"127.0.0.1:{free.getsockname()[1]}"}
        user, service = as_new_user(broker, one_event(broker), cluster=cluster, state="state")
        broker.requests.allow(user, "Create Read Write", "topic", f"weir-cluster-{name}")
        broker.requests.allow(user, "Write", "transactional id", f"weir-cluster-{name}")
        broker.requests.allow(user, "Read", "group", f"weir-cluster-{name}")
        with service:
            assert service.messages(1) == ["1"]
        assert setting in broker.admin("--describe", f"weir-cluster-{name}")


def own_test_a_first_start_names_the_brokers_or_the_topic_that_it_waits_for(broker):
    control = broker.topic()
    user, service = as_new_user(broker, one_event(broker), control={"topic": control}, http=HTTP)
    with service:
        wait_for("the problem", lambda: f"`{control}` cannot be read" in service.problems())
        broker.requests.allow(user, "Describe", "topic", control)
        service.logs(f"reading {control}[0]: ")
        wait_for("the problem", lambda: f"`{control}` cannot be read" in service.problems())
        broker.requests.allow(user, "Read", "topic", control)
        assert service.messages(1) == ["1"]
        wait_for("health", lambda: not service.problems())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nowhere = f"127.0.0.1:{deaf.getsockname()[1]}"
        for config in {"control": {"topic": control}}, {"tables": {"t": {"topic": control}}}:
            service = Service(
                broker, "table t key k " + EACH, {"s": {"topic": "x"}}, kafka={"bootstrap.servers": nowhere}, http=HTTP, **config
            )
            service.start()
            try:
                wait_for("the problem", lambda s=service: f"`{nowhere}`" in s.problems(), 20)
            finally:
                service.kill()
