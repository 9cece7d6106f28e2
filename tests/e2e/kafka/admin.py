"""A few of Kafka's admin requests. They take milliseconds, where its own tools take seconds to start."""

import socket
import struct
import time
from collections.abc import Sequence

TOPIC_ALREADY_EXISTS, TIMEOUT_MS = 36, 30000
RESOURCES = {"topic": 2, "group": 3, "cluster": 4, "transactional id": 5}
OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Describe": 8}


def string(text: str) -> bytes:
    return struct.pack(">h", len(text.encode())) + text.encode()


def array(items: Sequence[bytes]) -> bytes:
    return struct.pack(">i", len(items)) + b"".join(items)


def number(value: int) -> bytes:
    return struct.pack(">i", value)


class Admin:
    def __init__(self, address: str) -> None:
        self.address = address

    def ask(self, api: int, version: int, body: bytes, before_code: int) -> int:
        """For one item. Returns its error code, which follows the throttle time, the count and so many more bytes."""
        host, _, port = self.address.rpartition(":")
        request = struct.pack(">hhi", api, version, 1) + string("test") + body
        with socket.create_connection((host, int(port)), timeout=60) as connection, connection.makefile("rb") as answer:
            connection.sendall(number(len(request)) + request)
            return int(struct.unpack_from(">h", answer.read(struct.unpack(">i", answer.read(4))[0]), 12 + before_code)[0])

    def create_topic(self, name: str, replicas: Sequence[Sequence[int]]) -> None:
        """`replicas` has the brokers of each partition, its leader first."""
        assigned = array([number(id) + array([number(broker) for broker in brokers]) for id, brokers in enumerate(replicas)])
        topic = string(name) + struct.pack(">ih", -1, -1) + assigned + array([])
        code = self.ask(19, 4, array([topic]) + number(TIMEOUT_MS) + b"\0", len(string(name)))
        assert code in (0, TOPIC_ALREADY_EXISTS), code

    def delete_topic(self, name: str) -> None:
        assert not self.ask(20, 3, array([string(name)]) + number(TIMEOUT_MS), len(string(name)))

    def delete_records(self, topic: str, before: int) -> None:
        """In partition 0, as retention does."""
        body = array([string(topic) + array([struct.pack(">iq", 0, before)])]) + number(TIMEOUT_MS)
        assert not self.ask(21, 1, body, len(string(topic)) + 16)

    def delete_group(self, name: str) -> None:
        assert not self.ask(42, 1, array([string(name)]), len(string(name)))

    def allow(self, user: str, operations: str, resource: str, name: str) -> None:
        """A name that ends in * is a prefix."""
        pattern = bytes([RESOURCES[resource]]) + string(name.rstrip("*")) + bytes([4 if name.endswith("*") else 3])
        for operation in operations.split():
            acl = pattern + string(f"User:{user}") + string("*") + bytes([OPERATIONS[operation], 3])
            assert not self.ask(30, 1, array([acl]), 0)
        time.sleep(0.1)
