"""A real broker, and weir as a service in front of it."""

import atexit
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self, TypeVar

from admin import Admin
from support import WEIR

SCRIPT = str(Path(__file__).with_name("broker"))
Json = dict[str, Any]
T = TypeVar("T")


def wait_for(what: str, probe: Callable[[], T], seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return found


def free_ports() -> int:
    """The first of four in a row, below those that the kernel hands out.

    A broker takes seconds to bind them, and lets go when it restarts. So the port after them is held until this
    program ends, which keeps other runs away.
    """
    for port in range(19092, 30000, 10):
        try:
            with ExitStack() as claim, ExitStack() as trial:
                claim.enter_context(socket.create_server(("127.0.0.1", port + 4)))
                for offset in range(4):
                    trial.enter_context(socket.create_server(("127.0.0.1", port + offset)))
                atexit.register(claim.pop_all().close)
        except OSError:
            continue
        return port
    raise OSError("no free ports")


class Broker:
    """The one that KAFKA names, or else a node of our own, which may be of another version than the usual."""

    def __init__(self, version: str = "", joins: "Broker | None" = None) -> None:
        self.variables = ({"KAFKA_VERSION": version} if version else {}) | ({"KAFKA_JOIN": str(joins.port)} if joins else {})
        self.own = not os.environ.get("KAFKA")
        self.port: int = free_ports()
        self.address = os.environ.get("KAFKA") or f"{os.environ.get('KAFKA_HOST', '127.0.0.1')}:{self.port}"
        self.requests = Admin(self.address)
        self.folder = Path(tempfile.mkdtemp(prefix="weir-kafka-"))
        atexit.register(shutil.rmtree, self.folder)
        if self.own:
            self.start()
            atexit.register(self.stop, signal.SIGKILL)

    def start(self) -> None:
        with (self.folder / "log").open("a") as log:
            variables = os.environ | self.variables
            self.process = subprocess.Popen([SCRIPT, str(self.port), str(self.folder)], stdout=log, stderr=log, env=variables)

        def answers() -> bool:
            assert self.process.poll() is None, (self.folder / "log").read_text()[-3000:]
            return (
                f" at {self.address}".encode() in subprocess.run(["kcat", "-Lm1", "-b", self.address], capture_output=True).stdout
            )

        wait_for("the broker", answers, 400)

    def stop(self, how: int = signal.SIGTERM) -> None:
        self.process.send_signal(how)
        self.process.wait()

    def kcat(self, *arguments: str, text: str = "") -> str:
        done = subprocess.run(["kcat", "-b", self.address, *arguments], input=text, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def admin(self, verb: str, topic: str, *arguments: str) -> str:
        command = [SCRIPT, "--tool", "TopicCommand", "--bootstrap-server", self.address, verb, "--topic", topic]
        return subprocess.run([*command, *arguments], check=True, capture_output=True, text=True, timeout=200).stdout

    def topic(self, partitions: int = 1, name: str = "") -> str:
        name = name or f"weir-test-{uuid.uuid4().hex[:12]}"
        if not self.own:
            self.admin("--create", name, "--partitions", str(partitions))
        else:
            self.requests.create_topic(name, [[1]] * partitions)
        wait_for(name, lambda: "leader 1" in self.kcat("-L", "-t", name) or not self.own)
        return name

    def produce(self, topic: str, events: Iterable[Json | str], partition: int = 0) -> None:
        lines = "".join((event if isinstance(event, str) else json.dumps(event)) + "\n" for event in events)
        self.kcat("-PE", "-t", topic, "-p", str(partition), "-X", "enable.idempotence=true", text=lines)

    def produce_bytes(self, topic: str, values: Iterable[bytes], *options: str | bytes, key: bytes | None = None) -> None:
        keyed = ["-K", "<key>"] if key else []
        data = b"".join((key + b"<key>" if key else b"") + value + b"<end>" for value in values)
        command = ["kcat", "-b", self.address, "-PE", "-t", topic, "-p", "0", "-D", "<end>", *keyed]
        subprocess.run([*command, *options], input=data, check=True, timeout=200)

    def read(self, topic: str) -> list[tuple[str, Json]]:
        """Keys and values."""
        lines = self.kcat("-Ceq", "-t", topic, "-X", "fetch.wait.max.ms=10", "-f", "%k %s\n").splitlines()
        return [(key, json.loads(value)) for key, value in (line.split(" ", 1) for line in lines)]


class Service:
    """`weir run`, with alerts on standard output unless the config has sinks."""

    def __init__(self, broker: Broker, rules: str, sources: Json, /, **config: Any) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="weir-run-", dir=broker.folder))
        (self.folder / "rules.cep").write_text(rules)
        self.config = {"rules": "rules.cep", "parallelism": 3, "kafka": {"bootstrap.servers": broker.address}} | config
        self.variables: dict[str, str] = {}
        self.config["sources"] = {
            name: {"start": "earliest", "lateness": "1s", "idle": "2s"} | source for name, source in sources.items()
        }

    def start(self) -> None:
        (self.folder / "weir.yaml").write_text(json.dumps(self.config))
        with (self.folder / "out").open("a") as out, (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [WEIR, "run", "-c", "weir.yaml"], cwd=self.folder, env=os.environ | self.variables, stdout=out, stderr=log
            )

    def kill(self) -> None:
        assert self.process.poll() is None, self.log()[-3000:]
        self.process.kill()
        self.process.wait()

    def peak_mb(self) -> float:
        return float(Path(f"/proc/{self.process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def stop(self) -> None:
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if error:
            self.process.kill()
            self.process.wait()
            error.add_note(f"weir's log:\n{self.log()[-4000:]}")
        else:
            self.stop()

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def logs(self, part: str, count: int = 1) -> None:
        wait_for(f"{part!r} in the log", lambda: self.log().count(part) >= count)

    def get(self, path: str) -> str:
        """The API's answer, whatever its status. The config must have `http`."""
        self.logs("the API are at ")
        address = self.log().rpartition("the API are at http://")[2].partition("/")[0]
        with closing(HTTPConnection(address, timeout=60)) as connection:
            connection.request("GET", path)
            return connection.getresponse().read().decode()

    def meter(self, name: str, **labels: object) -> float | None:
        """The sum of the series that have these labels."""
        lines = [line for line in self.get("/metrics").splitlines() if line.startswith(name + "{")]
        values = [float(line.split()[-1]) for line in lines if all(f'{key}="{value}"' in line for key, value in labels.items())]
        return sum(values) if values else None

    def problems(self) -> str:
        return "\n".join(json.loads(self.get("/v1/status"))["problems"])

    def alerts(self) -> list[Json]:
        return [json.loads(line) for line in (self.folder / "out").read_text().split("\n")[:-1]]

    def messages(self, count: int) -> list[str]:
        """Waits until there are so many."""
        wait_for(f"{count} alerts", lambda: len(self.alerts()) >= count)
        return [alert["message"] for alert in self.alerts()]
