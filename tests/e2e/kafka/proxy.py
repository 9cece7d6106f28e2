"""A proxy in front of a broker of our own."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from admin import number
from rig import Broker

LIST_OFFSETS = b"\0\2"


def frames(connection: socket.socket) -> Iterator[bytes]:
    with connection.makefile("rb") as stream:
        while size := stream.read(4):
            yield size + stream.read(int.from_bytes(size))


@contextmanager
def slow_offsets(broker: Broker, seconds: float) -> Iterator[str]:
    """Yields an address at which no question about offsets reaches the broker for the first seconds."""
    host, until = broker.address.rpartition(":")[0], time.monotonic() + seconds

    class Relay(BaseRequestHandler):
        def handle(self) -> None:
            with suppress(OSError), socket.create_connection((host, broker.port)) as upstream:
                threading.Thread(target=self.answer, args=[upstream], daemon=True).start()
                for request in frames(self.request):
                    if request[4:6] == LIST_OFFSETS:
                        time.sleep(max(0, until - time.monotonic()))
                    upstream.sendall(request)
                upstream.shutdown(socket.SHUT_RDWR)

        def answer(self, upstream: socket.socket) -> None:
            """The broker's address becomes the proxy's, or clients would go around it."""
            with suppress(OSError):
                for answer in frames(upstream):
                    self.request.sendall(answer.replace(host.encode() + number(broker.port), host.encode() + number(port)))

    class Server(ThreadingTCPServer):
        request_queue_size = 64

    with Server((host, 0), Relay) as server:
        port = server.server_address[1]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"{host}:{port}"
        finally:
            server.shutdown()
