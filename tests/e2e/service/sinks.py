#!/usr/bin/python3
"""The webhook and file sinks, and routing."""

import base64
import json
import os
import resource
import ssl
import subprocess
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from receiver import Receiver, meters_reach  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import replay, report  # noqa: E402

EACH = 'rule each { match e where n != null alert "{n}" field v = v }'
SECRET = os.environ["HOOK_SECRET"] = "hunter2"


def numbered(*numbers):
    return [{"n": n} for n in numbers]


def messages(path, count=0):
    wait_for(f"{count} lines in {path.name}", lambda: path.exists() and path.read_text().count("\n") >= count)
    return [json.loads(line)["message"] for line in path.read_text().split("\n")[:-1]]


def a_webhook_gets_alerts_and_keeps_secrets():
    with Receiver(lambda post: 200 if post.body["message"] == "1" else 422) as hook:
        url = hook.url.replace("//", "//ana:${HOOK_SECRET}@") + "/${HOOK_SECRET}?t=${HOOK_SECRET}"
        sinks = {"hook": {"webhook": url, "headers": {"X-Key": "k ${HOOK_SECRET}"}}, "out": {"stdout": True}}
        with Served(EACH, sinks=sinks) as weir:
            weir.send(*numbered(1, 2))
            meters_reach(weir, "hook", delivered_total=1, parked_alerts=1, undelivered_alerts=0, limit_bytes=256 << 20)
            meters_reach(weir, "out", delivered_total=2, up=1)
            post = hook.posts[0]
            assert post.body == json.loads((weir.folder / "out").read_text().splitlines()[0])
            assert post.path == f"/{SECRET}?t={SECRET}" and post.headers["X-Key"] == f"k {SECRET}"
            assert post.headers["Authorization"] == "Basic " + base64.b64encode(f"ana:{SECRET}".encode()).decode()
            assert post.headers["Idempotency-Key"] == post.body["id"] and post.headers["Content-Type"] == "application/json"
            assert "HTTP status 422, so it is parked" in weir.log() and hook.posts[1].body["id"] in weir.log()
            shown = [weir.get(path) for path in ("/metrics", "/v1/status", "/v1/plan")]
            assert SECRET not in f"{shown}{weir.log()}{replay(weir.folder, '-c', 'weir.yaml', command='plan').stdout}"
            weir.stop()
            assert "2 alerts, 1 refused by a sink and parked" in weir.log()


def event_text_stays_text_in_a_template():
    text = '","admin":true,"x":"\\ <!channel> & {{id}} ${HOOK_SECRET}\n\0é'
    deep = json.loads("[" * 500 + "]" * 500)
    body = {
        "text": 'a "{{ message }}" b',
        "forms": ["{{message | slack}}", "{{fields.v.tag|html}}", "?q={{fields.v.tag | url}}"],
        "typed": {
            "v": "{{fields.v | json}}",
            "none": "{{fields.w | json}}",
            "reason": "{{reason | json}}",
            "whole": "{{. | json}}",
        },
        "plain": ["{{events.e.0.v.big}}", "{{key.missing}}", "${HOOK_SECRET}", "7", 7, False, None, {}, []],
    }
    value = {"big": 2**64 - 1, "tag": "<a b='c'>", "\0": deep}
    with Receiver() as hook, Served(EACH, sinks={"hook": {"webhook": hook.url, "body": body}}) as weir:
        weir.send({"n": text, "v": value})
        [got] = hook.bodies(1)
    assert got["typed"].pop("whole")["events"]["e"][0]["n"] == text
    assert got == {
        "text": f'a "{text}" b',
        "forms": [
            text.replace("&", "&amp;").replace("<!channel>", "&lt;!channel&gt;"),
            "&lt;a b=&apos;c&apos;&gt;",
            "?q=%3Ca%20b%3D%27c%27%3E",
        ],
        "typed": {"v": value, "none": None, "reason": None},
        "plain": [str(2**64 - 1), "", SECRET, "7", 7, False, None, {}, []],
    }


def a_template_has_the_words_of_yaml():
    weir = Served(EACH)
    (weir.folder / "e").write_text('{"ts": 1, "n": 1}\n')
    with Receiver() as hook:
        sink = f"{{webhook: '{hook.url}', body: [False, TRUE, ~, Null, 'False', -1.5, 007]}}"
        (weir.folder / "weir.yaml").write_text(f"rules: rules.cep\nsources: {{e: {{file: e}}}}\nsinks: {{s: {sink}}}\n")
        replay(weir.folder, command="run")
    assert hook.bodies(1) == [[False, True, None, None, "False", -1.5, "007"]]


def a_template_gets_retractions_only_if_it_can_show_them():
    rule = 'rule unpaid { key n match order where s == "order" then not paid where s == "paid" within 10s alert "{n}" }'
    keys = {
        "plain": {},
        "blind": {"body": ["{{message}}"]},
        "kind": {"body": ["{{kind}}", "{{late}}", "{{retracts}}"]},
        "asked": {"body": ["{{message}}"], "retractions": True},
        "declined": {"retractions": False},
    }
    with Receiver() as hook:
        with Served(rule, sinks={name: {"webhook": f"{hook.url}/{name}"} | more for name, more in keys.items()}) as weir:
            weir.send({"n": 1, "s": "order"})
            payment = {"ts": weir.time_ms + 1000, "n": 1, "s": "paid"}
            weir.send({}, after_ms=20000)
            weir.send_late(payment)
            hook.bodies(8)
    got = {name: [post.body for post in hook.posts if post.path == f"/{name}"] for name in keys}
    alert, retraction = got["plain"]
    assert got["kind"] == [["match", "", ""], ["retracted", "true", alert["id"]]] and retraction["retracts"] == alert["id"]
    assert (got["blind"], got["asked"], got["declined"]) == ([["1"]], [["1"], ["1"]], [alert])


def failures_are_retried_in_order():
    answers = [(429, {"Retry-After": "1"}), 503, 200, 401, 200, (307, {"Location": "/moved"}), 200]
    with Receiver(lambda _: answers.pop(0)) as hook, Served(EACH, sinks={"hook": {"webhook": hook.url}}) as weir:
        weir.send(*numbered(1, 2, 3))
        assert [body["message"] for body in hook.bodies(7)] == list("1112233")
        assert hook.posts[1].at - hook.posts[0].at >= 1 and {post.path for post in hook.posts} == {"/"}
        assert len({post.headers["Idempotency-Key"] for post in hook.posts}) == 3
        meters_reach(weir, "hook", delivered_total=3, failures_total=4, parked_alerts=0, up=1)


def only_a_fault_of_the_alert_parks_it():
    wants_tls = "Client sent an HTTP request to an HTTPS server."
    kept = {f"s{status}": (status, {}) for status in (301, 401, 403, 404, 405, 407, 409, 410, 415)}
    kept |= {"strict": (400, {"drop": []}), "large": (413, {"drop": []}), "tls": (400, {})}
    parked = {"s400": (400, {}), "s413": (413, {}), "s422": (422, {}), "listed": (409, {"drop": 409})}
    cases = {f"{kind}_{name}": (kind, *case) for kind in ("webhook", "alertmanager") for name, case in (kept | parked).items()}

    def refuse(post):
        name = post.path.split("/")[1]
        return wants_tls if name.endswith("tls") else cases[name][1]

    with Receiver(refuse) as hook:
        sinks = {name: {kind: f"{hook.url}/{name}"} | keys for name, (kind, _, keys) in cases.items()}
        with Served(EACH, sinks=sinks) as weir:
            weir.send({"n": 1})
            waiting = [name for name in cases if name.partition("_")[2] in kept]
            for name in cases:
                is_kept = name in waiting
                meters_reach(weir, name, up=not is_kept, undelivered_alerts=is_kept, parked_alerts=not is_kept)
            assert len(weir.get("/v1/status")["problems"]) >= len(waiting)
            assert "401; check the credentials" in weir.log() and "start the URL with https://" in weir.log()
            hook.answer = lambda _: 200
            for name in waiting:
                meters_reach(weir, name, up=1, delivered_total=1)
            weir.stop()
            assert "1 alert, 8 refused by a sink and parked" in weir.log()


def a_silent_webhook_times_out():
    with Receiver(lambda _: None) as hook, Served(EACH, sinks={"hook": {"webhook": hook.url, "timeout": "300ms"}}) as weir:
        weir.send({"n": 1})
        wait_for("the time-out", lambda: "Timeout was reached" in weir.log())
        hook.answer = lambda _: 200
        meters_reach(weir, "hook", delivered_total=1, up=1)


def a_large_alert_goes_without_its_events():
    with Receiver(lambda post: 413 if "events" in post.body or post.body["message"] == "2" else 200) as hook:
        with Served(EACH, sinks={"hook": {"webhook": hook.url}}) as weir:
            weir.send({"n": 1, "pad": "x" * 3000000}, *numbered(2, 3))
            meters_reach(weir, "hook", delivered_total=2, parked_alerts=1)
    assert [body.get("truncated") for body in hook.bodies(6)] == [None, True] * 3


def a_dead_webhook_loses_nothing_and_holds_up_nobody():
    with Receiver(lambda _: (503, {"Retry-After": "600"}), is_open=False) as hook:
        sinks = {"hook": {"webhook": hook.url}, "log": {"file": "alerts"}}
        with Served(EACH, sinks=sinks, checkpoint={"interval": "50ms"}) as weir:
            weir.send(*numbered(*range(100)))
            assert len(messages(weir.folder / "alerts", 100)) == 100
            meters_reach(weir, "hook", up=0, undelivered_alerts=100)
            wait_for(
                "a checkpoint", lambda: "sink hook: 100 " in replay(weir.folder, "state", command="state", statuses=[0, 1]).stdout
            )
            weir.kill()
            hook.open()
            weir.start()
            hook.bodies(1)
            weir.stop()
            assert "100 records that sink hook has not taken; the next start sends them" in weir.log()
            hook.answer, hook.posts = lambda _: 200, []
            weir.start()
            assert [body["message"] for body in hook.bodies(100)] == [str(n) for n in range(100)]


def a_certificate_is_verified():
    weir = Served(EACH)
    make = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out ca -subj /CN=hook -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(make.split(), cwd=weir.folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(weir.folder / "ca", weir.folder / "key")
    with Receiver(tls=tls) as hook:
        weir.config["sinks"] = {"trusting": {"webhook": hook.url, "ca": "ca"}, "wary": {"webhook": hook.url}}
        weir.start()
        weir.send({"n": 1})
        try:
            meters_reach(weir, "trusting", delivered_total=1)
            meters_reach(weir, "wary", up=0, undelivered_alerts=1)
            assert "certificate" in weir.log() and len(hook.posts) == 1
        finally:
            weir.kill()


def a_file_survives_rotation():
    with Served(EACH, sinks={"log": {"file": "logs/alerts"}}) as weir:
        path = weir.folder / "logs" / "alerts"
        wait_for("a warning", lambda: "logs/alerts: No such file or directory" in weir.log())
        weir.send({"n": 1})
        path.parent.mkdir()
        assert messages(path, 1) == ["1"]
        rotated = path.rename(path.with_suffix(".1"))
        weir.send({"n": 2})
        assert messages(path, 1) == ["2"] and messages(rotated) == ["1"]
        os.truncate(path, 0)
        weir.send({"n": 3})
        assert messages(path, 1) == ["3"]
        rotated.write_text('{"message":"with no line end"}')
        rotated.rename(path)
        weir.send({"n": 4})
        assert messages(path, 2) == ["with no line end", "4"]


def a_full_file_tears_no_line():
    with Served(EACH, sinks={"log": {"file": "alerts"}}, checkpoint=False) as weir:
        limits = resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, (5000, limits[1]))
        weir.send(*numbered(*range(50)))
        meters_reach(weir, "log", up=0)
        resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, limits)
        assert messages(weir.folder / "alerts", 50) == [str(n) for n in range(50)]


def alerts_are_routed():
    levels = {"auth_a": "info", "auth_b": "high", "pay_a": "medium", "pay_b": "critical"}
    rules = "".join(f"rule {name} {{ match e where n == 1 severity {level} }}\n" for name, level in levels.items())
    hot = 'rule hot { filter v != null when v > 30 resolve severity high alert "hot" }'
    routes = {
        "least": ({"min_severity": "high"}, "auth_b hot hot pay_b"),
        "exact": ({"severity": ["info", "medium"]}, "auth_a pay_a"),
        "named": ({"rules": ["auth_*", "pay_[b-z]"], "except": "*_a"}, "auth_b pay_b"),
        "both": ({"rules": "pay_?", "min_severity": "high"}, "pay_b"),
    }
    sinks = {name: {"file": name} | route for name, (route, _) in routes.items()} | {"out": {"stdout": True, "severity": "info"}}
    with Served(rules + hot, sinks=sinks) as weir:
        weir.send({"n": 1, "v": 40})
        messages(weir.folder / "least", 3)
        assert weir.request("/v1/updates", {"op": "put", "source": hot.replace("high", "info")})[0] == 200
        weir.send({"v": 1})
        messages(weir.folder / "least", 4)
        weir.stop()
        for name, (_, expected) in routes.items():
            assert sorted(messages(weir.folder / name)) == expected.split(), name
        assert messages(weir.folder / "out") == ["auth_a"]


def mistakes_are_explained():
    hook = f"webhook: 'https://hooks.invalid/{SECRET}'"
    weir = Served(EACH)
    os.environ["TWO_LINES"] = f"{SECRET}\r\nX-Other: 1"
    for sink, part in [
        ("{}", "exactly one of"),
        (f"{{{hook}, file: x}}", "exactly one of"),
        (f"{{{hook.replace('webhook', 'webhok')}}}", "did you mean `webhook`?"),
        (f"https://hooks.invalid/{SECRET}", "takes keys with values"),
        (f"{{{hook}, header: {{X-Key: {SECRET}}}}}", "did you mean `headers`?"),
        ("{file: x, timeout: 1s}", "unknown key"),
        ("{file: '-'}", "stdout: true"),
        (f"{{webhook: 'ftp://{SECRET}.invalid/'}}", "not an HTTP URL"),
        (f"{{{hook}, headers: {{X-Key: '${{TWO_LINES}}'}}}}", "one line of text"),
        (f"{{{hook}, headers: {{A: '}}', X Key: {SECRET}}}}}", "header's name"),
        (f"\n    {hook}\n    headers:\n      A: b\n\n      Idempotency-Key: {SECRET}", "manages this header"),
        (f"{{{hook}, concurrency: 0}}", "from 1 to 1000"),
        (f"{{{hook}, timeout: 0}}", "from 1ms"),
        (f"{{{hook}, drop: [500]}}", "from 400 to 499"),
        (f"{{{hook}, ca: missing.pem}}", "no such file"),
        (f"{{{hook}, body: '{{{{message}}}}'}}", "a mapping or a list"),
        (f"{{{hook}, body: [{{{{message}}}}]}}", "put quotes around"),
        (f"{{{hook}, body: ['{{{{mesage}}}}']}}", "= did you mean `message`?"),
        (f"{{{hook}, body: ['{{{{events.e[0].n}}}}']}}", "index after a dot"),
        ("{file: ./e}", "a source reads this file"),
        (f"{{{hook}, body: ['{{{{message']}}", "not closed"),
        (f"{{{hook}, body: ['{{{{id | raw}}}}']}}", "no such form"),
        (f"{{{hook}, body: ['a {{{{id | json}}}}']}}", "whole string"),
        ("{alertmanager: 'http://am.invalid', labels: {a-b: c}}", "label's name"),
        ("{alertmanager: 'http://am.invalid', labels: {severity: c}}", "sets this label"),
        ("{alertmanager: []}", "list is empty"),
        (f"{{alertmanager: ['http://am.invalid/{SECRET}', 'user:{SECRET}@b']}}", "member 2 of the sink `s` is not"),
        (f"\n    alertmanager:\n      - ftp://{SECRET}.invalid", "not an HTTP URL"),
        (f"{{alertmanager: ['http://a.invalid', 'http://user:{SECRET}@b.invalid'], expire: 0}}", "from 1s"),
        ("{alertmanager: ['http://am.invalid', ~]}", "not an HTTP URL"),
        ("{file: x, severity: hihg}", "did you mean `high`?"),
        ("{file: x, rules: []}", "list is empty"),
        ("{file: x, rules: '^auth.+'}", "cannot match"),
    ]:
        (weir.folder / "weir.yaml").write_text(f"rules: rules.cep\nsources: {{e: {{file: e}}}}\nsinks:\n  s: {sink}\n")
        said = replay(weir.folder, "-c", "weir.yaml", command="check", statuses=[2]).stderr
        assert part in said and SECRET not in said, (sink, said)


TESTS = [a_webhook_gets_alerts_and_keeps_secrets, event_text_stays_text_in_a_template, failures_are_retried_in_order,
         a_silent_webhook_times_out, a_large_alert_goes_without_its_events, a_dead_webhook_loses_nothing_and_holds_up_nobody,
         a_certificate_is_verified, a_file_survives_rotation, a_full_file_tears_no_line,
         only_a_fault_of_the_alert_parks_it, a_template_has_the_words_of_yaml, alerts_are_routed,
         a_template_gets_retractions_only_if_it_can_show_them, mistakes_are_explained]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS], workers=3)
