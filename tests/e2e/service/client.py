#!/usr/bin/python3
"""`weir status` and `weir rules`."""

import http.server
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from served import Served, wait_for  # noqa: E402
from support import WEIR, report  # noqa: E402

BIG = "rule big { match e where amount > $limit }"
RULES = f'param limit = 100\nparam mode = "a"\nparam watched = ["a"]\n{BIG}\nrule größe {{ match e where n == 1 }}'
TOKEN = "s3cret-t0ken"


def ask(weir, *arguments, status=0, given="", **variables):
    """Standard output and then standard error."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WEIR_")}
    environment |= {"WEIR_URL": weir.url} | variables
    done = subprocess.run([WEIR, *arguments], cwd=weir.folder, env=environment, input=given, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert done.returncode == status and TOKEN not in said, (arguments, done.returncode, said)
    return said


def status_names_what_holds_time_back():
    with Served(RULES) as weir:
        weir.send({"amount": 500})
        wait_for("the alert", lambda: weir.get("/v1/status")["totals"]["alerts"])
        said = ask(weir, "status", status=3)
        assert "has 1 problem:\n  - Time is held back" in said and "held by     standard input" in said, said
        assert re.search(r"^standard input +events +\S+Z +- +2 +0 +0$", said, re.M), said
        assert json.loads(ask(weir, "status", "--json", status=3))["totals"]["events"] == 2
        weir.time_ms = int(time.time() - 1) * 1000
        weir.send()
        wait_for("health", lambda: weir.get("/v1/status")["healthy"])
        assert f"at {weir.url} is healthy" in ask(weir, "status", "-u", weir.url + "/", WEIR_URL="?")


def a_field_that_no_event_has_is_named_until_one_has_it():
    with Served(RULES) as weir:

        def unseen():
            return [(each["field"], each["nearest"], each["rules"]) for each in weir.get("/v1/status")["unseen_fields"]]

        weir.send({"amount": 1, "n": 0, "user": {"name": "ann"}})
        ask(weir, "rules", "put", "-", given='rule typo { match e where user.nmae == "x" or rare == 1 }')
        weir.send({"user": {"name": "bob"}})
        wait_for("the fields", lambda: unseen() == [("rare", None, ["typo"]), ("user.nmae", "user.name", ["typo"])])
        assert "no event has had `user.nmae`; did you mean `user.name`?" in ask(weir, "rules", "show", "typo")
        assert "no event has had" not in ask(weir, "rules", "show", "big")
        assert "no event has had `rare`, which is read by the rule typo" in ask(weir, "status", status=3)
        weir.send({"rare": 0})
        wait_for("the rare field", lambda: len(unseen()) == 1)
        ask(weir, "rules", "put", "-", given='rule typo { match e where user.name == "x" or rare == 1 }')
        weir.send({"user": {"name": "eve"}})
        wait_for("the correction", lambda: not unseen())


def a_param_that_no_rule_names_is_unset():
    with Served(RULES) as weir:
        assert "big" in ask(weir, "rules", "unset", "limit", status=2)
        assert "mode is removed" in ask(weir, "rules", "unset", "mode")
        assert [param["name"] for param in weir.get("/v1/params")["params"]] == ["limit", "watched"]


def rules_are_put_switched_and_rolled_back():
    with Served(RULES) as weir:

        def shown():
            return json.loads(ask(weir, "rules", "show", "big", "--json"))

        first = shown()["version"]
        assert re.search(rf"^big +{first} +yes +medium +0 +0 +0 +0s$", ask(weir, "rules", "ls"), re.M)
        assert "rule größe { match" in ask(weir, "rules", "show", "größe")
        assert "no earlier text" in ask(weir, "rules", "rollback", "big", status=2)
        second, third = BIG.replace("$limit", "2"), BIG.replace("$limit", "3")
        (weir.folder / "new.cep").write_text(second)
        assert "nothing was changed" in ask(weir, "rules", "put", "new.cep", "--check") and shown()["source"] == BIG
        assert "new.cep is put" in ask(weir, "rules", "put", "new.cep")
        ask(weir, "rules", "put", "-", "--drop", given=third)
        for version, source in ([], second), ([], third), ([first[:6]], BIG):
            ask(weir, "rules", "rollback", "big", *version)
            assert shown()["source"] == source
        for action, enabled in ("disable", False), ("enable", True):
            assert f"big is {action}d" in ask(weir, "rules", action, "big")
            wait_for("the switch", lambda enabled=enabled: shown()["enabled"] == enabled)
        assert "after 2100-01-01T" in ask(weir, "rules", "disable", "big", "--at", "2100-01-01T00:00:00Z")
        assert json.loads(ask(weir, "rules", "rm", "big", "--json"))["status"] == "accepted"
        assert "big" not in ask(weir, "rules", "ls") and "big is deleted" in ask(weir, "rules", "show", "big")
        ask(weir, "rules", "rollback", "big")
        assert shown()["source"] == BIG


def params_are_set():
    with Served(RULES) as weir:
        for name, text in ("limit", "-5"), ("mode", "two words"), ("watched", '["b"]'):
            ask(weir, "rules", "set", name, "--", text)
        assert [param["value"] for param in weir.get("/v1/params")["params"]] == [-5, "two words", ["b"]]
        assert re.search(r"^mode +param +two words$", ask(weir, "rules", "params"), re.M)


def mistakes_are_explained():
    with Served(RULES) as weir, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        (weir.folder / "bad.cep").write_text("rule a {\n match e where x = 1 }")
        (weir.folder / "binary.cep").write_bytes(b"\xff")
        (weir.folder / "mute.yaml").write_text("rules: rules.cep")
        for words, status, part in [
            ("rules put bad.cep", 2, "bad.cep:2:18: error"),
            ("rules put bad.cep --check", 2, "bad.cep:2:18: error"),
            ("rules put binary.cep", 2, "not UTF-8"),
            ("rules put none.cep", 2, "No such file"),
            ("rules rm bgi", 2, "weir: there is no rule `bgi`"),
            ("rules show none", 2, "there is no rule `none`"),
            ("rules set limit plenty", 2, "must be a number"),
            ("rules set limit", 2, "takes a param's name and its value"),
            ("rules disable big --at soon", 2, "not a time"),
            ("rules rm big --check", 2, "does not take --check"),
            ("rules enabel big", 2, "did you mean `enable`"),
            ("rules", 2, "name an action"),
            ("status -c mute.yaml", 2, "serves no API"),
            ("status -c weir.yaml", 2, "leaves the port to chance"),
            (f"status --url http://a:{TOKEN}@127.0.0.1:{deaf.getsockname()[1]}", 2, "no user, password"),
            (f"status --url 127.0.0.1:{deaf.getsockname()[1]}", 1, "is weir running"),
        ]:
            assert part in (said := ask(weir, *words.split(), status=status)), said
        assert len(weir.get("/v1/rules")["rules"]) == 2


def a_token_and_a_certificate_are_found():
    weir = Served(RULES)
    access = weir.secure(TOKEN)
    with weir:
        (weir.folder / "token").write_text(TOKEN + "\n")
        access |= {"listen": weir.url.removeprefix("https://")}
        (weir.folder / "client.yaml").write_text(json.dumps({"http": access, "kafka": {"sasl.password": "${UNSET}"}}))
        for words, variables, status, part in [
            ("", {"WEIR_TOKEN": TOKEN}, 1, "see --ca"),
            ("--ca cert.pem", {}, 1, "needs a token"),
            ("--ca cert.pem", {"WEIR_TOKEN": "wrong"}, 1, "refused the token"),
            ("--ca cert.pem", {"WEIR_TOKEN": f"{TOKEN}\r\nX: y"}, 2, "the token alone"),
            ("", {"WEIR_TOKEN": TOKEN, "WEIR_CA": "cert.pem"}, 0, "big"),
            ("--ca cert.pem --token-file token", {"WEIR_TOKEN": "wrong"}, 0, "big"),
            ("-c client.yaml", {"WEIR_URL": "?"}, 0, "big"),
        ]:
            assert part in (said := ask(weir, "rules", "ls", *words.split(), status=status, **variables)), said


def answers_do_not_drive_the_terminal():
    text = "\x1b]0;title\x07\x9b2J\r"
    row = dict.fromkeys(["name", "source", "version", "origin", "value", "watermark"], text)
    odd = row | dict.fromkeys(["rules", "params", "history", "steps", "partitions", "sinks"], [row, 7])
    answers = [
        (200, odd | {"healthy": False, "problems": [text, 7], "time": {"held_by": row}}, ["status"], 3),
        *((200, odd, ["rules", *words.split()], 0) for words in ["ls", "ls --json", "params", "show a"]),
        (200, {"status": "accepted", "at": text, "warnings": text}, ["rules", "rm", "a"], 0),
        (422, {"status": "rejected", "error": text}, ["rules", "rm", "a"], 2),
        (202, {"status": "pending", "warnings": text}, ["rules", "rm", "a"], 3),
        (503, {"error": text}, ["status"], 1),
    ]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(code)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, *_):
            pass

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        server.url, server.folder = f"http://127.0.0.1:{server.server_port}", "/"
        for each in answers:
            code, answer, words, status = each
            said = ask(server, *words, status=status)
            assert "\\u001b]0;title" in said.lower() and said.replace("\n", "").isprintable(), said
        server.shutdown()


TESTS = [status_names_what_holds_time_back, rules_are_put_switched_and_rolled_back, params_are_set, mistakes_are_explained,
         a_field_that_no_event_has_is_named_until_one_has_it, a_param_that_no_rule_names_is_unset,
         a_token_and_a_certificate_are_found, answers_do_not_drive_the_terminal]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS])
