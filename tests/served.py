"""`weir run` with an API and no broker: its events come through standard input."""

import json
import os
import ssl
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

from support import WEIR

T = TypeVar("T")


def wait_for(what: str, probe: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.05)
    return found


class Served:
    """Alerts go to standard output unless the config has sinks. It can be stopped and started again."""

    def __init__(self, rules: str, /, **config: Any) -> None:
        self.scratch = tempfile.TemporaryDirectory(prefix="weir-served-")
        self.folder = Path(self.scratch.name)
        (self.folder / "rules.cep").write_text(rules)
        source = {"file": "-", "lateness": "0s", "idle": "never"}
        self.config = {"rules": "rules.cep", "parallelism": 2, "http": "127.0.0.1:0", "sources": {"events": source}} | config
        self.time_ms = int(time.time() - 3600) * 1000
        self.variables: dict[str, str] = {}
        self.headers: dict[str, str] = {}
        self.tls: ssl.SSLContext | None = None

    def secure(self, token: str) -> dict[str, Any]:
        """Before the start: it gets the token and a new certificate. Returns the config's `http`."""
        make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=weir"
        subprocess.run(
            [*make.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=self.folder, check=True, capture_output=True
        )
        self.tls = ssl.create_default_context(cafile=self.folder / "cert.pem")
        self.headers = {"Authorization": f"Bearer {token}"}
        access = {"listen": "127.0.0.1:0", "token": token, "tls": {"certificate": "cert.pem", "key": "key.pem"}}
        self.config["http"] = access
        return access

    def start(self) -> None:
        (self.folder / "weir.yaml").write_text(json.dumps(self.config))
        with (self.folder / "out").open("a") as out, (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [WEIR, "run"], cwd=self.folder, env=os.environ | self.variables, stdin=subprocess.PIPE, stdout=out, stderr=log
            )

        def listens() -> str:
            assert self.process.poll() is None, self.log()
            return self.log().partition("the API are at ")[2].partition("\n")[0].rpartition("/")[0]

        self.url = wait_for("the API", listens)
        wait_for("readiness", lambda: self.request("/readyz")[0] == 200)

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self.scratch:
            if error:
                self.kill()
                error.add_note(f"weir's log:\n{self.log()[-4000:]}")
            else:
                self.stop()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def send(self, *events: dict[str, Any], after_ms: int = 1000) -> None:
        """Each is that long after the one before. An empty event follows, which lets the watermark pass them."""
        assert self.process.stdin
        for event, gap_ms in [*((event, after_ms) for event in events), ({}, 1)]:
            self.time_ms += gap_ms
            self.process.stdin.write(json.dumps({"ts": self.time_ms} | event).encode() + b"\n")
        self.process.stdin.flush()

    def send_late(self, *events: dict[str, Any]) -> None:
        """Each has its own `ts`, which time has passed."""
        self.send(*events, after_ms=0)

    def request(self, path: str, body: Any = None, **headers: str) -> tuple[int, Any]:
        """The status, and the JSON or the text. With a body it is a POST."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self.tls))
        try:
            response = opener.open(urllib.request.Request(self.url + path, data, self.headers | headers), timeout=60)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            text = response.read().decode()
            return response.status, json.loads(text) if response.headers.get_content_type() == "application/json" else text

    def get(self, path: str) -> Any:
        status, answer = self.request(path)
        assert status == 200, (path, status, answer)
        return answer
