"""A private network of machines, each a network namespace on one bridge. Nothing of it is seen outside."""

import itertools
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import SCRIPT

HUB = "10.77.0.1"
numbers = itertools.count(2)


def run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


def enter() -> None:
    """Runs this program again in namespaces of its own, where the broker listens on the bridge. It needs no root."""
    if os.environ.get("KAFKA_HOST") != HUB:
        subprocess.run([SCRIPT, "--fetch"], check=True)
        variables = os.environ | {"KAFKA_HOST": HUB, "KAFKA": "", "PATH": os.environ["PATH"] + ":/usr/sbin", "no_proxy": "*"}
        unshare = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
        os.execvpe("unshare", [*unshare, sys.executable, *sys.argv], variables)
    run("mount -t tmpfs tmpfs /run", "ip link set lo up")
    run("ip link add hub type bridge", f"ip address add {HUB}/24 dev hub", "ip link set hub up")


class Machine:
    def __init__(self) -> None:
        number = next(numbers)
        self.name, self.address = f"machine{number}", f"10.77.0.{number}"
        self.prefix = ["ip", "netns", "exec", self.name]
        run(f"ip netns add {self.name}", f"ip link add {self.name} up master hub type veth peer eth0 netns {self.name}")
        self.run(f"ip address add {self.address}/24 dev eth0", "ip link set eth0 up", "ip link set lo up")

    def run(self, *commands: str) -> None:
        run(*(" ".join([*self.prefix, command]) for command in commands))

    def filter(self, table: str, incoming: str, outgoing: str) -> None:
        chains = (
            f"chain {hook} {{ type filter hook {hook} priority 0; {rule}; }}"
            for hook, rule in (("input", incoming), ("output", outgoing))
        )
        subprocess.run(
            [*self.prefix, "nft", "-f", "-"], input=f"table ip {table} {{ {'; '.join(chains)}; }}", text=True, check=True
        )

    @contextmanager
    def cut_from(self, *addresses: str) -> Iterator[None]:
        """Packets vanish in both directions."""
        others = "{ " + ", ".join(addresses) + " }"
        self.filter("cut", f"ip saddr {others} drop", f"ip daddr {others} drop")
        yield
        self.run("nft delete table ip cut")

    def count_bytes(self) -> None:
        self.filter("counted", "accept", f"ip daddr != {HUB} counter")

    def bytes_sent(self) -> int:
        """To other machines since count_bytes(), with the headers of IP, TCP and TLS."""
        listing = subprocess.check_output([*self.prefix, "nft", "list", "table", "ip", "counted"], text=True)
        return int(listing.split(" bytes ")[1].split()[0])


def certify(folder: Path, name: str, host: str, authority: str = "ca") -> dict[str, str]:
    """Makes a node's certificate, and the authority too if it is new. Returns the `tls` setting."""
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30"
    as_node = f"-CA {authority}.pem -CAkey {authority}.key -addext subjectAltName=DNS:{host},IP:{host}"
    for subject, signing in (authority, ""), (name, as_node):
        if not (folder / f"{subject}.pem").exists():
            command = f"{new} -subj /CN={subject} -keyout {subject}.key -out {subject}.pem {signing}"
            subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return {"ca": str(folder / "ca.pem"), "certificate": str(folder / f"{name}.pem"), "key": str(folder / f"{name}.key")}
