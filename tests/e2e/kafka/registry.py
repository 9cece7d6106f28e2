"""A stand-in for the routes of a schema registry that a consumer uses, and its framing.

It finds ids in contexts as Confluent's and Redpanda's do, and refuses as Redpanda's does when it has ACLs.
"""

import base64
import json
import ssl
import threading
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, unquote

USER, PASSWORD = "reader", "registry-secret"


def framed(schema_id: int, body: bytes) -> bytes:
    return b"\0" + schema_id.to_bytes(4) + body


def avro(*values: int | str | bytes) -> bytes:
    """Longs, which are also ints and the indexes of unions, and strings or bytes."""
    out = b""
    for value in values:
        data = value.encode() if isinstance(value, str) else value
        number = data if isinstance(data, int) else len(data)
        bits = number << 1 ^ number >> 63
        while bits > 127:
            out, bits = out + bytes([bits & 127 | 128]), bits >> 7
        out += bytes([bits]) + (b"" if isinstance(data, int) else data)
    return out


def record(name: str, **fields: Any) -> str:
    return json.dumps({"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]})


def context_of(subject: str) -> str:
    return subject[: subject.index(":", 1) + 1] if subject.startswith(":.") else ""


@dataclass
class Version:
    subject: str
    id: int
    schema: str
    references: dict[str, int] = field(default_factory=dict)  # Versions by subject.
    version: int = 1
    type: str = "AVRO"

    @property
    def guid(self) -> uuid.UUID:
        """It depends on the content alone, so contexts can share one."""
        return uuid.uuid3(uuid.NAMESPACE_OID, self.schema + str(self.references))


class Failure(Exception):
    """Its argument is an `error_code`, which starts with the HTTP status."""


class Registry(ThreadingHTTPServer):
    """`trouble` is None, a status to answer with, "hang", or a function from a request's path to one of these.

    With `rights`, which are patterns of the subjects that the user may read, it acts as Redpanda.
    """

    def __init__(self, versions: list[Version], keystore: Path | None = None, rights: list[str] | None = None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.versions, self.rights = versions, rights
        self.asked: list[str] = []
        self.trouble: int | str | Callable[[str], int | str | None] | None = None
        self.closing = threading.Event()
        if keystore:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(keystore)
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        url = f"{'https' if keystore else 'http'}://127.0.0.1:{self.server_port}/"
        self.config = {"url": url, "user": USER, "password": PASSWORD}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def may_read(self, subject: str) -> bool:
        return self.rights is None or any(fnmatchcase(subject, pattern) for pattern in self.rights)

    def with_id(self, schema_id: int, subject: str) -> list[Version]:
        having, context = [each for each in self.versions if each.id == schema_id], context_of(subject)
        in_context = [each for each in having if context_of(each.subject) == context]
        exact = [each for each in having if each.subject == subject]
        if subject == context:
            return in_context
        if exact or context:
            return exact
        return [each for each in having if each.subject == context_of(each.subject) + subject][:1] or in_context

    def with_guid(self, guid: str) -> list[Version]:
        found = [each for each in self.versions if str(each.guid) == guid]
        if not found:
            raise Failure(40403)
        return sorted(found, key=lambda each: context_of(each.subject))

    def of_subject(self, subject: str) -> list[Version]:
        if not self.may_read(subject):
            raise Failure(403)
        if not (found := [each for each in self.versions if each.subject == subject]):
            raise Failure(40401)
        return found

    def document(self, found: Version, **more: Any) -> dict[str, Any]:
        references = [{"name": name, "subject": name, "version": version} for name, version in found.references.items()]
        optional = {"references": references, "schemaType": found.type != "AVRO" and found.type}
        optional["guid"] = self.rights is None and str(found.guid)
        return {"schema": found.schema} | {key: value for key, value in (optional | more).items() if value}

    def answer(self, route: list[str], subject: str, context: str = "") -> Any:
        is_confluent = self.rights is None
        match route:
            case ["contexts", name, *rest]:
                return self.answer(rest, subject if context_of(subject) else f":{name}:{subject}", f":{name}:")
            case ["schemas", "ids", number, *rest]:
                found = self.with_id(int(number), subject)
                if not is_confluent and not any(self.may_read(each.subject) for each in found):
                    raise Failure(403)
                if not found:
                    raise Failure(40403)
                if not rest:
                    return self.document(found[0], subject=is_confluent and subject and found[0].subject)
                if not self.may_read("the registry as a whole"):
                    raise Failure(403)
                return [each.subject for each in self.with_id(int(number), context_of(found[0].subject))]
            case ["schemas", "guids", guid] if is_confluent:
                return self.document(self.with_guid(guid)[0])
            case ["schemas", "guids", guid, "ids"] if is_confluent:
                return [{"context": context_of(each.subject).strip(":") or ".", "id": each.id} for each in self.with_guid(guid)]
            case ["subjects"]:
                return sorted({each.subject for each in self.versions if self.may_read(each.subject)})
            case ["subjects", name, "versions", *rest]:
                found = self.of_subject(name if context_of(name) else context + name)
                if not rest:
                    return [each.version for each in found]
                for each in found:
                    if each.version == int(rest[0]):
                        return self.document(each, subject=each.subject, id=each.id, version=each.version)
                raise Failure(40402)
        raise Failure(404)


class Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        trouble = self.server.trouble
        trouble = trouble(path) if callable(trouble) else trouble
        self.server.asked.append(self.path)
        if isinstance(trouble, str):
            self.server.closing.wait()
        elif trouble:
            self.send_error(trouble)
        elif self.headers["Authorization"] != "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode():
            self.send_error(401)
        else:
            route = [unquote(part) for part in path.split("/")[1:]]
            try:
                self.reply(200, self.server.answer(route, parse_qs(query).get("subject", [""])[0]))
            except Failure as failure:
                self.reply(int(str(failure)[:3]), {"error_code": failure.args[0]})

    def reply(self, status: int, document: Any) -> None:
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):  # The client hangs up on an answer that is too large.
            self.wfile.write(body)

    def log_message(self, *details: Any) -> None:
        pass
