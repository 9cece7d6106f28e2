"""Nodes of weir, each on a machine of its own, with one state folder."""

import json
import os
import re
import signal
import subprocess
import tempfile
import uuid
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, Self

from network import Machine, certify
from rig import Broker, Json, wait_for
from support import WEIR

TOKEN = "token-of-the-tests"


class Node:
    def __init__(self, cluster: "Cluster", slots: int) -> None:
        self.cluster, self.machine = cluster, Machine()
        self.address = f"{self.machine.address}:9481"
        self.folder = cluster.folder / self.machine.name
        self.folder.mkdir()
        self.binary, self.is_alone = WEIR, False
        self.variables: dict[str, str] = {}
        self.process: subprocess.Popen[bytes] | None = None
        self.own: Json = {"parallelism": slots, "http": {"listen": f"{self.machine.address}:9480", "token": TOKEN}}
        self.cluster_settings: Json = {
            "listen": self.address,
            "tls": certify(cluster.folder, self.machine.name, self.machine.address),
        }

    def config(self) -> Json:
        config = self.cluster.config | self.own | {"cluster": self.cluster.config["cluster"] | self.cluster_settings}
        return {name: value for name, value in config.items() if name != "cluster" or not self.is_alone}

    def start(self) -> Self:
        (self.folder / "weir.yaml").write_text(json.dumps(self.config()))
        with (self.folder / "out").open("a") as out, (self.folder / "log").open("a") as log:
            command = [*self.machine.prefix, self.binary, "run"]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=log, env=os.environ | self.variables)
        return self

    def is_up(self) -> bool:
        return bool(self.process and self.process.poll() is None)

    def signal(self, number: int) -> None:
        assert self.process and self.is_up(), f"{self.address} has ended"
        self.process.send_signal(number)

    def end(self, how: int = 0) -> int:
        """Waits for its end, after a signal if one is given."""
        assert self.process
        if how:
            self.signal(how)
        status, self.process = self.process.wait(90), None
        return status

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def logs(self, part: str, count: int = 1) -> None:
        wait_for(f"{part!r} in the log of {self.address}", lambda: self.log().count(part) >= count)

    def request(self, path: str, body: Json | None = None, seconds: float = 40) -> tuple[int, str]:
        with closing(HTTPConnection(self.machine.address, 9480, timeout=seconds)) as connection:
            headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
            connection.request("POST" if body else "GET", path, json.dumps(body) if body else None, headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def ask(self, path: str, body: Json | None = None) -> Any:
        status, text = self.request(path, body)
        assert status == 200, f"{path}: {status} {text}"
        return json.loads(text)

    def layout(self) -> list[str]:
        """The addresses of the nodes that run the job with it, the leader's first. Empty unless the job is ready."""
        try:
            status = json.loads(self.request("/v1/status", seconds=2)[1])
        except OSError:
            return []
        return [node["address"] for node in status["cluster"]["nodes"]] if status.get("ready") else []

    def cpu_seconds(self) -> float:
        assert self.process
        times = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, times)) / os.sysconf("SC_CLK_TCK")

    def heap_mb(self) -> float:
        assert self.process
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split("RssAnon:")[1].split()[0]) / 1024


class Cluster:
    def __init__(self, broker: Broker, rules: str, sources: Json, cluster: Json | None = None, /, **config: Any) -> None:
        self.broker = broker
        self.nodes: list[Node] = []
        self.folder = Path(tempfile.mkdtemp(prefix="weir-cluster-", dir=broker.folder))
        (self.folder / "rules.cep").write_text(rules)
        self.name = uuid.uuid4().hex[:12]
        self.topic = f"weir-cluster-{self.name}"
        self.config: Json = {
            "rules": str(self.folder / "rules.cep"),
            "state": str(self.folder / "state"),
            "kafka": {"bootstrap.servers": broker.address},
            "sources": {
                name: {"start": "earliest", "lateness": "1s", "idle": "never"} | source for name, source in sources.items()
            },
            "checkpoint": {"interval": "500ms"},
            "cluster": {"name": self.name, "timeout": "4s"} | (cluster or {}),
        } | config

    def add(self, slots: int = 1) -> Node:
        self.nodes.append(Node(self, slots))
        return self.nodes[-1]

    def settle(self, *nodes: Node, seconds: float = 90) -> Node:
        """Waits until the job runs on just these, or else on all that are up. Returns the leader."""
        wanted = {node.address: node for node in nodes or self.nodes if node.process}

        def leader() -> Node | None:
            assert all(node.is_up() for node in wanted.values()), "a node has ended"
            layout = next(iter(wanted.values())).layout()
            return wanted[layout[0]] if set(layout) == set(wanted) else None

        found = wait_for(f"the job to run on {list(wanted)}", leader, seconds)
        assert found
        return found

    def launch(self, *slots: int) -> Node:
        for count in slots:
            self.add(count).start()
        return self.settle()

    def stop(self) -> None:
        running = [node for node in self.nodes if node.process]
        for node in running:
            node.signal(signal.SIGTERM)
        assert [node.end() for node in running] == [0] * len(running)

    def records(self, key: str) -> list[Json]:
        return [value for name, value in self.broker.read(self.topic) if name == key]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if not error:
                self.stop()
                for node in self.nodes:
                    assert not re.search("Sanitizer|runtime error", node.log())
        except Exception as late:
            error = late
            raise
        finally:
            for node in self.nodes:
                if node.is_up():
                    node.end(signal.SIGKILL)
                if error and (node.folder / "log").exists():
                    error.add_note(f"the log of {node.address}:\n{node.log()[-int(os.environ.get('LOG_BYTES', 3000)) :]}")
