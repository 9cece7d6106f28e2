#!/usr/bin/python3
"""The HTTP API. Every answer is also checked against docs/openapi.yaml."""

import http.client
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from described import SPEC, Described  # noqa: E402
from served import wait_for  # noqa: E402
from support import replay, report  # noqa: E402

RULES = """
param limit = 100
param watched = ["a"]
table owners key id
rule brute { key user, ip match fail{2,} where t == "fail" then ok where t == "ok" within 1h alert "{user} got in" }
rule big { match e where amount > $limit alert "{amount}" }
rule hot { key room filter t == "heat" when v > 30 resolve alert "{room} is hot" field v = v }
rule unpaid { key id match order where t == "order" then not paid where t == "paid" within 1d }
"""
TOKEN = "s3cret-t0ken"


class Checked(Described):
    def update(self, **message):
        status, reply = self.request("/v1/updates", message)
        assert (status, reply["status"]) == (200, "accepted"), reply
        return reply

    def rule(self, name):
        return next(rule for rule in self.get("/v1/rules")["rules"] if rule["name"] == name)

    def messages(self, count):
        wait_for(f"{count} alerts", lambda: self.get("/v1/alerts")["latest"] >= count)
        return [item["alert"]["message"] for item in reversed(self.get("/v1/alerts")["alerts"])]


def fail(user, **more):
    return {"t": "fail", "user": user, "ip": 1} | more


def every_path_answers():
    with Checked(RULES, sinks={"log": {"file": "alerts"}}) as weir:
        for path, operations in SPEC["paths"].items():
            if "get" in operations:
                weir.get(path.format(rule="big", sink="log"))
        assert yaml.safe_load(weir.get("/v1/openapi.yaml")) == SPEC
        refused = {"/v1/nothing": 404, "/v1/rules/none": 404, "/v1/rules/none/history": 404, "/v1/rules/none/matches": 404,
                   "/v1/updates": 405, "/v1/alerts?limit=0": 400, "/v1/rules/brute/matches?key=a": 400, "/console/..": 404}  # fmt: skip
        assert {path: weir.request(path)[0] for path in refused} == refused


def updates_answer_with_their_time():
    with Checked(RULES) as weir:
        weir.send({"amount": 50}, {"amount": 150})
        assert weir.messages(1) == ["150"]
        reply = weir.update(op="set", param="limit", value=10, id=7)
        assert reply["id"] == 7 and reply["at"] > weir.get("/v1/alerts")["alerts"][0]["alert"]["time"]
        weir.update(op="set", param="watched", value=["b", 2])
        weir.update(op="set", param="limit", value=1, at="2100-01-01T00:00:00Z")
        wanted = {"limit": 10, "watched": ["2", "b"], "owners": None}
        for _ in "before the watermark passes", "and after":
            params = {param["name"]: param.get("value") for param in weir.get("/v1/params")["params"]}
            assert params | {"watched": sorted(params["watched"])} == wanted
            weir.send({"amount": 50})
        assert weir.messages(3) == ["150", "50", "50"]
        weir.update(op="disable", rule="big")
        wait_for("the switch", lambda: not weir.rule("big")["enabled"])
        with ThreadPoolExecutor(8) as pool:
            replies = pool.map(lambda n: weir.update(op="put", source=f"rule r{n} {{ match e }}", id=n), range(24))
            assert [reply["id"] for reply in replies] == list(range(24))
        assert len(weir.get("/v1/rules")["rules"]) == 28


def mistakes_are_explained():
    with Checked(RULES) as weir:
        for body, part in [
            ({"op": "put", "source": "rule a {\n match e where x = 1 }"}, "source:2:18: error"),
            ({"op": "set", "param": "limt", "value": 1}, "did you mean `limit`"),
            ({"op": "load", "table": "owners", "file": "weir.yaml"}, "only in a --control file"),
            (b"\xff{", "not valid JSON"),
            (b"", "not valid JSON"),
        ]:
            status, reply = weir.request("/v1/updates", body)
            assert status == 422 and part in reply["error"], reply
        good = weir.request("/v1/check", {"source": "param fresh = 1 rule a { match e where novel > $limit + $fresh }"})[1]
        assert good["errors"] == 0 and good["rules"][0]["automaton"]["steps"][0]["where"] == "novel > $limit + $fresh"
        for source, part in ("rule a { match e where x > $fresh }", "fresh"), ("rule a { from rule none match e }", "no rule"):
            bad = weir.request("/v1/check", {"source": source})[1]
            assert bad["errors"] == 1 and part in bad["diagnostics"] and not bad["rules"], bad
        assert weir.request("/v1/check", b"[]")[0] == 400
        assert [rule["name"] for rule in weir.get("/v1/rules")["rules"]] == ["big", "brute", "hot", "unpaid"]


def history_outlives_a_crash():
    with Checked(RULES) as weir:
        first = weir.get("/v1/rules/unpaid")
        weir.send({"t": "order", "id": 1})
        wait_for("the match to start", lambda: weir.rule("unpaid")["partial_matches"])
        weir.update(op="put", source=first["source"].replace("1d", "2d"))
        assert weir.rule("unpaid")["finishing"] == [first["version"]]
        weir.update(op="disable", rule="unpaid")
        weir.update(op="delete", rule="unpaid")
        history = weir.get("/v1/rules/unpaid/history")["history"]
        assert [change["op"] for change in history] == ["delete", "disable", "put", "put"]
        assert history[3]["source"] == first["source"] and history[2]["version"] != first["version"]
        weir.kill()
        weir.start()
        assert weir.get("/v1/rules/unpaid/history")["history"] == history
        for n in range(25):
            weir.update(op="put", source=f"rule big {{ match e where amount > {n} }}")
        assert len(weir.get("/v1/rules/big/history")["history"]) == 20


def keys_show_their_matches():
    with Checked(RULES) as weir:
        odd = 'a "b" & <c>'
        weir.send(fail(odd, n=2**64 - 1), fail(odd), fail(odd), fail("other"), {"t": "order", "id": 5})
        wait_for("the counts", lambda: weir.rule("brute")["partial_matches"] == 4 and weir.rule("unpaid")["keys"])
        assert [list(step.values()) for step in weir.get("/v1/rules/brute")["steps"]] == [["fail", 4, 4], ["ok", 0, 0]]
        held = weir.get("/v1/rules/brute/matches?key=a%20%22b%22+%26+%3Cc%3E&key=1")
        assert [(m["length"], m["waiting_for"]) for m in held["matches"]] == [
            (3, ["fail", "ok"]), (2, ["fail", "ok"]), (1, ["fail"])
        ]  # fmt: skip
        assert held["matches"][0]["events"][0]["event"]["n"] == 2**64 - 1
        assert weir.get("/v1/rules/unpaid/matches?key=5")["matches"][0]["waiting_for"] == ["not paid"]
        weir.send(fail(odd, t="ok"))
        assert weir.messages(1) == [f"{odd} got in"]
        assert len(weir.get("/v1/alerts?rule=brute")["alerts"][0]["times"]) == 4
        assert not weir.get("/v1/alerts?after=1")["alerts"] and not weir.get("/v1/alerts?rule=big")["alerts"]
        counts = {"events": 5, "keys": 1, "partial_matches": 1, "alerts": 1}
        wait_for("the counts", lambda: counts.items() <= weir.rule("brute").items())


def incidents_open_and_close():
    with Checked(RULES) as weir:
        weir.send(*({"t": "heat", "room": room, "v": 31 + room} for room in range(5)))
        weir.messages(5)
        alert = weir.get("/v1/alerts")["alerts"][0]["alert"]
        weir.stop()
        weir.start()
        wanted = {name: alert[name] for name in ("incident", "rule", "severity", "key", "message", "fields")}
        assert wanted | {"opened_at": alert["time"]} in weir.get("/v1/incidents")["incidents"]
        weir.send({"t": "heat", "room": 0, "v": 20})
        weir.messages(1)
        few = weir.get("/v1/incidents?limit=3")
        assert (few["total"], len(few["incidents"]), weir.get("/v1/incidents?rule=big")["total"]) == (4, 3, 0)


def other_sites_change_nothing():
    with Checked(RULES) as weir:
        message, own = {"op": "delete", "rule": "big"}, weir.url.removeprefix("http://")
        for headers in [
            {"Origin": "http://other.example"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "http://other.example", "Host": "other.example"},
            {"Host": "127.0.0.1.other.example"},
        ]:
            assert weir.request("/v1/updates", message, **headers)[0] == weir.request("/v1/rules", **headers)[0] == 403, headers
        assert weir.rule("big") and weir.request("/v1/rules", Host="localhost:1234")[0] == 200
        assert weir.request("/v1/updates", message, Origin=f"http://{own}")[0] == 200


def bodies_are_limited():
    with Checked(RULES) as weir:
        declared = http.client.HTTPConnection(weir.url.removeprefix("http://"))
        declared.request("POST", "/v1/updates", headers={"Content-Length": str(1 << 40)})
        assert declared.getresponse().status == 413
        assert weir.request("/v1/updates", iter([b" " * (1 << 20)] * 17))[0] == 413
        assert weir.request("/v1/updates", iter([b'{"op":"disable",', b'"rule":"big"}']))[0] == 200


def a_token_and_tls():
    weir = Checked(RULES)
    weir.secure(TOKEN)
    with weir:
        weir.headers = {}
        assert weir.url.startswith("https://") and weir.get("/healthz") == "ok\n"
        for given in {}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}:
            paths = [path.format(rule="big", sink="log") for path in SPEC["paths"] if not path.endswith("z")]
            assert {weir.request(path, **given)[0] for path in paths} == {401}
            assert weir.request("/v1/updates", {"op": "delete", "rule": "big"}, **given)[0] == 401
        weir.headers = {"Authorization": f"bearer {TOKEN}"}
        assert weir.rule("big") and weir.request("/v1/rules", Host="weir.example")[0] == 200
        assert weir.request("/v1/rules", Origin="https://other.example")[0] == 403
        assert TOKEN not in weir.log()


def the_config_is_checked():
    with Checked(RULES) as weir:
        for http_setting, command, status, part in [
            ("0.0.0.0:9480", "check", 2, "needs a token"),
            ({"listen": "[::]:9480"}, "check", 2, "needs a token"),
            ({"listen": "weir.example", "token": TOKEN}, "check", 0, ""),
            ({"token": f"{TOKEN} x"}, "check", 2, "printable ASCII"),
            ({"token": TOKEN, "listn": 1}, "check", 2, "did you mean `listen`"),
            ("127.0.0.1:99999", "check", 2, "not an address"),
            (9480, "check", 0, ""),
            ({"tls": {"key": "a"}}, "check", 2, "two PEM files"),
            ({"listen": ":0", "tls": {"key": "rules.cep", "certificate": "rules.cep"}}, "run", 1, "not a certificate"),
            (weir.url.removeprefix("http://"), "run", 1, "Address already in use"),
        ]:
            (weir.folder / "other.yaml").write_text(json.dumps(weir.config | {"http": http_setting, "state": "other"}))
            said = replay(weir.folder, "-c", "other.yaml", command=command, statuses=[status]).stderr
            assert part in said and TOKEN not in said, said


TESTS = [every_path_answers, updates_answer_with_their_time, mistakes_are_explained, history_outlives_a_crash,
         keys_show_their_matches, incidents_open_and_close, other_sites_change_nothing, bodies_are_limited,
         a_token_and_tls, the_config_is_checked]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS])
