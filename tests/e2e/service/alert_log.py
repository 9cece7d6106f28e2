#!/usr/bin/python3
"""The alert log, the sinks' positions in it, parking, and `weir sinks`."""

import json
import random
import shutil
import sys
import threading
import time
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from described import Described  # noqa: E402
from receiver import Receiver, meter, meters_reach  # noqa: E402
from served import wait_for  # noqa: E402
from support import ROOT, replay, report  # noqa: E402

EACH = 'rule each { key k match e where n != null alert "{n}" }'
URGENT = 'rule urgent { key u match e where u != null severity critical alert "urgent" }'
HOT = 'rule hot { key room filter v != null when v > 30 resolve alert "{room}" }'
SMALL = {"limits": {"undelivered": "16KiB"}, "checkpoint": {"interval": "100ms"}}


def numbered(numbers, keys=1):
    return [{"n": n, "k": n % keys} for n in numbers]


def sinks(weir, *words, status=0):
    done = replay(weir.folder, *words, "--url", weir.url, command="sinks", statuses=[status])
    return done.stdout + done.stderr


def lines(weir, name):
    return [json.loads(line) for line in (weir.folder / name).read_text().splitlines()]


def numbers(alerts):
    return [int(alert["message"]) for alert in alerts]


def await_checkpoint(weir):
    """One that was begun after the call."""
    stored = weir.get("/v1/status")["checkpoint"]["stored"]
    wait_for("a checkpoint", lambda: weir.get("/v1/status")["checkpoint"]["stored"] > stored + 1)


class Taker(Receiver):
    """It answers with `status`, and keeps what it has taken."""

    def __init__(self, status):
        super().__init__(self.decide)
        self.status, self.taken = status, []

    def decide(self, post):
        status = self.status(post.body) if callable(self.status) else self.status
        if status == 200:
            self.taken.append(post.body)
        return status

    def took(self, count):
        wait_for(f"{count} alerts", lambda: len(self.taken) >= count)
        return self.taken


def a_dead_sink_holds_up_nothing_and_gets_all_after_a_kill():
    with (
        Taker(503) as hook,
        Described(EACH, sinks={"hook": {"webhook": hook.url}, "log": {"file": "log.jsonl"}}, **SMALL) as weir,
    ):
        weir.send(*numbered(range(2000), keys=50), after_ms=1)
        meters_reach(weir, "log", delivered_total=2000)
        meters_reach(weir, "hook", undelivered_alerts=2000, up=0)
        assert weir.request("/v1/updates", {"op": "put", "source": URGENT})[0] == 200
        await_checkpoint(weir)
        assert weir.get("/v1/sinks")["log"] == {"first": 1, "latest": 2000}
        weir.kill()
        hook.status = 200
        weir.start()
        meters_reach(weir, "hook", delivered_total=2000, undelivered_alerts=0, undelivered_bytes=0)
    for key in range(50):
        assert numbers(alert for alert in hook.taken if alert["key"]["k"] == str(key)) == list(range(key, 2000, 50))


def incidents_are_sent_together_and_each_in_order():
    """No request is answered until the greatest number that may be is under way."""
    lock, under_way, most, is_full = threading.Lock(), set(), [0], threading.Event()

    def status(alert):
        with lock:
            assert alert["incident"] not in under_way
            under_way.add(alert["incident"])
            most[0] = max(most[0], len(under_way))
            if len(under_way) == 8:
                is_full.set()
        if len(hook.taken) >= 8:
            is_full.wait(60)
        with lock:
            under_way.remove(alert["incident"])
        return 200

    with Taker(status) as hook, Described(EACH, sinks={"hook": {"webhook": hook.url, "concurrency": 8}}) as weir:
        weir.send(*numbered(range(400), keys=20))
        meters_reach(weir, "hook", delivered_total=400, failures_total=0)
    assert most == [8]
    for key in range(20):
        assert numbers(alert for alert in hook.taken if alert["key"]["k"] == str(key)) == list(range(key, 400, 20))


def higher_severities_go_first():
    with Taker(503) as hook, Described(EACH + URGENT, sinks={"hook": {"webhook": hook.url, "concurrency": 1}}, **SMALL) as weir:
        weir.send(*numbered(range(300), keys=300), *({"u": n} for n in range(100)))
        meters_reach(weir, "hook", undelivered_alerts=400)
        await_checkpoint(weir)
        weir.kill()
        hook.status = 200
        weir.start()
        assert [alert["rule"] for alert in hook.took(400)] == ["urgent"] * 100 + ["each"] * 300


def an_alert_that_always_fails_holds_up_only_its_incident():
    with Taker(lambda alert: 500 if alert["rule"] == "urgent" else 200) as hook:
        with Described(EACH + URGENT, sinks={"hook": {"webhook": hook.url, "concurrency": 1}}) as weir:
            weir.send({"u": 1}, *numbered(range(20), keys=5))
            meters_reach(weir, "hook", delivered_total=20, undelivered_alerts=1)
            hook.status = 200
            meters_reach(weir, "hook", delivered_total=21)


def refused_alerts_are_parked_and_sent_again():
    with Taker(400) as hook, Described(EACH, sinks={"a/b": {"webhook": hook.url}}, **SMALL) as weir:
        weir.send(*numbered(range(300)), {"n": 2**64 - 1, "k": 0})
        meters_reach(weir, "a/b", parked_alerts=301, undelivered_alerts=0)
        await_checkpoint(weir)
        weir.kill()
        weir.start()
        assert "has parked 301 refused alerts" in "".join(weir.get("/v1/status")["problems"])
        assert "these are 100 of 301" in (said := sinks(weir, "parked", "a/b")) and "HTTP status 400" in said
        assert str(2**64 - 1) in sinks(weir, "parked", "a/b", "--from", "301")
        hook.status = lambda alert: 422 if alert["message"] in ("7", str(2**64 - 1)) else 200
        assert "301 parked alerts" in sinks(weir, "resend", "a/b", "--parked")
        meters_reach(weir, "a/b", delivered_total=299, parked_alerts=2, undelivered_alerts=0)
        assert numbers(hook.taken) == [n for n in range(300) if n != 7]
        assert [each["refusal"] for each in weir.get("/v1/sinks/a%2Fb/parked")["parked"]] == ["HTTP status 422"] * 2
        assert "skipped 2 parked" in sinks(weir, "skip", "a/b", "--parked")
        meters_reach(weir, "a/b", parked_alerts=0, dropped_total=2)
        weir.send({"n": 7, "k": 0})
        meters_reach(weir, "a/b", parked_alerts=1)
        weir.stop()
        weir.start()
        assert weir.get("/v1/sinks/a%2Fb/parked")["total"] == 1


def a_resent_alert_does_not_reopen_its_incident():
    with Taker(lambda alert: 400 if alert["kind"] == "match" else 200) as hook:
        with Described(HOT, sinks={"hook": {"webhook": hook.url}}) as weir:
            weir.send({"room": "a", "v": 40}, {"room": "a", "v": 20})
            meters_reach(weir, "hook", parked_alerts=1, delivered_total=1)
            hook.status = 200
            sinks(weir, "resend", "hook", "--parked")
            assert [alert["kind"] for alert in hook.took(3)] == ["resolved", "match", "resolved"]


def alertmanager_gets_a_parked_alert_again():
    with Taker(400) as server, Described(EACH, sinks={"am": {"alertmanager": server.url}}) as weir:
        weir.send(*numbered([5]))
        meters_reach(weir, "am", parked_alerts=1)
        server.status = 200
        sinks(weir, "resend", "am", "--parked")
        meters_reach(weir, "am", parked_alerts=0, delivered_total=1)
        assert [alert["annotations"]["summary"] for batch in server.taken for alert in batch][0] == "5"


def waiting_alerts_are_skipped():
    with Taker(503) as hook:
        kinds = {"hook": {"webhook": hook.url}, "am": {"alertmanager": hook.url}, "file": {"file": "later/alerts"}}
        with Described(EACH, sinks=kinds, **SMALL) as weir:
            weir.send(*numbered(range(500), keys=500))
            for name in kinds:
                meters_reach(weir, name, undelivered_alerts=500)
                assert "skipped 500 alerts" in sinks(weir, "skip", name)
                meters_reach(weir, name, undelivered_alerts=0, dropped_total=500)
            await_checkpoint(weir)
            weir.kill()
            hook.status = 200
            (weir.folder / "later").mkdir()
            weir.start()
            weir.send(*numbered([500]))
            for name in kinds:
                meters_reach(weir, name, delivered_total=1, undelivered_alerts=0)
            assert numbers(lines(weir, "later/alerts")) == [500]


def the_log_is_sent_again_from_a_sequence_or_a_time():
    with Described(EACH + URGENT, sinks={"log": {"file": "log.jsonl", "rules": "each"}}, **SMALL) as weir:
        weir.send(*numbered(range(1000)), after_ms=1)
        meters_reach(weir, "log", delivered_total=1000)
        await_checkpoint(weir)
        weir.send({"u": 1})
        wait_for("the urgent alert", lambda: weir.get("/v1/alerts")["latest"] == 1001)
        since = weir.get("/v1/alerts?limit=1")["alerts"][0]["logged_at"]
        weir.send(*numbered(range(1000, 1010)))
        meters_reach(weir, "log", delivered_total=1010)
        assert "from the sequence 1001 on" in sinks(weir, "resend", "log", "--since", since)
        meters_reach(weir, "log", delivered_total=1020)
        sinks(weir, "resend", "log", "--from", "11")
        meters_reach(weir, "log", delivered_total=2020, undelivered_alerts=0)
        assert numbers(lines(weir, "log.jsonl")) == [*range(1010), *range(1000, 1010), *range(10, 1010)]


def sinks_are_removed_renamed_and_added():
    with Taker((503, {"Retry-After": "600"})) as hook:
        dead, log = {"webhook": hook.url}, {"file": "log.jsonl"}
        with Described(EACH, sinks={"old": dead, "back": dead, "done": log}, **SMALL) as weir:

            def restart(**named):
                weir.stop()
                weir.config["sinks"] = named
                weir.start()

            weir.send(*numbered(range(300)))
            for name in "old", "back":
                meters_reach(weir, name, undelivered_alerts=300, up=0)
            restart(new={"file": "new"})
            weir.send(*numbered([300]))
            meters_reach(weir, "new", delivered_total=1)
            restart(new={"file": "new"})
            removed = {each["name"]: (each["undelivered"], each["first"]) for each in weir.get("/v1/sinks")["removed"]}
            assert removed == {"old": (300, 1), "back": (300, 1)} and "REMOVED SINK" in sinks(weir)
            assert "`old` has left the config with 300 alerts" in "".join(weir.get("/v1/status")["problems"])
            assert "put it back" in sinks(weir, "resend", "old", "--parked", status=1)
            sinks(weir, "resend", "new", "--from", "1")
            assert "skipped 300" in sinks(weir, "skip", "old") and meter(weir, "old", "removed_alerts") == -1
            meters_reach(weir, "new", delivered_total=301)
            restart(back={"file": "back"}, done=log)
            meters_reach(weir, "back", delivered_total=301)
            assert numbers(lines(weir, "new")) == [300, *range(301)] and numbers(lines(weir, "back")) == list(range(301))
            assert not weir.get("/v1/sinks")["removed"] and len(lines(weir, "log.jsonl")) == 300


def a_renamed_sink_gets_what_has_outlived_its_retention():
    with Taker(lambda alert: (503, {"Retry-After": "600"}) if int(alert["message"]) else 400) as hook:
        with Described(EACH, sinks={"old": {"webhook": hook.url}}, alerts={"retention": "1ms"}, **SMALL) as weir:
            weir.send(*numbered([0]))
            meters_reach(weir, "old", parked_alerts=1)
            await_checkpoint(weir)
            weir.send(*numbered([1, 2]))
            meters_reach(weir, "old", undelivered_alerts=2, up=0)
            wait_for("the trimming", lambda: weir.get("/v1/sinks")["log"]["first"] > 1)
            weir.stop()
            weir.config["sinks"] = {"new": {"file": "new"}}
            weir.start()
            sinks(weir, "resend", "new", "--from", str(weir.get("/v1/sinks")["removed"][0]["first"]))
            meters_reach(weir, "new", delivered_total=2)
            assert "skipped 2" in sinks(weir, "skip", "old") and meter(weir, "old", "removed_alerts") == 1
            assert "skipped 1" in sinks(weir, "skip", "old", "--parked") and not weir.get("/v1/sinks")["removed"]
            assert numbers(lines(weir, "new")) == [1, 2]


def narrower_routing_spares_what_waits():
    with Described(EACH + URGENT, sinks={"log": {"file": "later/alerts", "rules": "each"}}, **SMALL) as weir:
        weir.send(*numbered(range(300)), {"u": 1}, *numbered(range(300, 600)))
        meters_reach(weir, "log", undelivered_alerts=600)
        await_checkpoint(weir)
        weir.kill()
        weir.config["sinks"] = {"log": {"file": "alerts", "rules": "urgent"}}
        weir.start()
        weir.send(*numbered([600]), {"u": 2})
        meters_reach(weir, "log", delivered_total=601, undelivered_alerts=0)
        *waited, last = lines(weir, "alerts")
        assert numbers(waited) == list(range(600)) and last["key"] == {"u": "2"}


def a_parked_alert_that_a_rewind_delivers_is_parked_no_more():
    with Taker(400) as hook, Described(EACH, sinks={"hook": {"webhook": hook.url}}) as weir:
        weir.send(*numbered(range(3), keys=3))
        meters_reach(weir, "hook", parked_alerts=3)
        hook.status = 200
        sinks(weir, "resend", "hook", "--from", "2")
        meters_reach(weir, "hook", parked_alerts=1, delivered_total=2)
        sinks(weir, "resend", "hook", "--parked")
        meters_reach(weir, "hook", parked_alerts=0, undelivered_alerts=0)
        assert sorted(numbers(hook.taken)) == [0, 1, 2]


def alertmanager_hears_of_an_end_that_was_skipped():
    with Taker(200) as server, Described(HOT, sinks={"am": {"alertmanager": server.url, "expire": "5s"}}) as weir:
        weir.send({"room": 1, "v": 40})
        server.took(1)
        server.status = 503
        weir.send({"room": 1, "v": 20})
        meters_reach(weir, "am", undelivered_alerts=1)
        sinks(weir, "skip", "am")
        server.taken.clear()
        server.status = 200
        assert datetime.fromisoformat(server.took(1)[0][0]["endsAt"]).timestamp() <= time.time()


def the_log_keeps_what_is_undelivered_and_then_frees_the_disk():
    noise = random.Random(1)
    kinds = {"late": {"file": "later/alerts"}, "none": {"file": "none", "min_severity": "critical"}}
    with Described(EACH, sinks=kinds, alerts={"retention": "1ms"}, **SMALL) as weir:

        def stored_bytes():
            try:
                return sum({(status := path.stat()).st_ino: status.st_size for path in weir.folder.glob("state/**/*")}.values())
            except FileNotFoundError:
                return stored_bytes()

        weir.send(*({"n": n, "k": 0, "pad": noise.randbytes(10000).hex()} for n in range(300)), after_ms=1)
        meters_reach(weir, "late", undelivered_alerts=300)
        await_checkpoint(weir)
        assert weir.get("/v1/alerts")["first"] == 1 and stored_bytes() > 3000000
        (weir.folder / "later").mkdir()
        meters_reach(weir, "late", delivered_total=300)
        assert numbers(lines(weir, "later/alerts")) == list(range(300))
        wait_for("an empty log", lambda: "the log is empty" in sinks(weir))
        wait_for("room on the disk", lambda: stored_bytes() < 1000000)


def the_api_searches_the_log_after_a_restart():
    with Described(EACH + URGENT, parallelism=1) as weir:
        weir.send({"u": 1}, *numbered(range(2500)), after_ms=1)
        wait_for("the alerts", lambda: weir.get("/v1/alerts?limit=1")["latest"] == 2501)
        weir.stop()
        weir.start()
        found, page = [], {"next_before": 9999}
        while "next_before" in page:
            page = weir.get(f"/v1/alerts?limit=700&before={page['next_before']}")
            found += page["alerts"]
        assert [each["sequence"] for each in found] == list(range(2501, 0, -1))
        assert all(each["times"] == [each["alert"]["time"]] for each in found)
        assert [each["sequence"] for each in weir.get("/v1/alerts?rule=urgent")["alerts"]] == [1]
        assert numbers(each["alert"] for each in weir.get("/v1/alerts?contains=message%22:%22123%22")["alerts"]) == [123]
        assert len(weir.get("/v1/alerts?after=2490")["alerts"]) == 11


def alerts_of_format_2_wait_for_their_sink():
    fixture = ROOT / "tests/fixtures/format-2-alertmanager"
    weir = Described((fixture / "rules.cep").read_text())
    shutil.copytree(fixture / "state", weir.folder / "state")
    with Taker(200) as hook, weir:
        assert [(each["name"], each["undelivered"]) for each in weir.get("/v1/sinks")["removed"]] == [("am", 4)]
        weir.stop()
        weir.config["sinks"] = {"am": {"webhook": hook.url}}
        weir.start()
        assert [alert["kind"] for alert in hook.took(4) if "brief" in alert["message"]] == ["match", "resolved"]


def mistakes_are_explained():
    with Described(EACH, sinks={"log": {"file": "log.jsonl"}, "out": {"stdout": True}}) as weir:
        for words, status, part in [
            ("skip none", 2, "there is no sink `none`"),
            ("skip out", 2, "no sink `out` that keeps alerts"),
            ("skip", 2, "takes a sink's name"),
            ("skip log --from 1", 2, "does not take --from"),
            ("resend log", 2, "one of --parked, --since and --from"),
            ("resend log --parked --from 1", 2, "one of --parked"),
            ("resend log --from 0", 2, "a whole number"),
            ("resend log --from 9", 1, "latest sequence is 0"),
            ("resend log --since soon", 2, "takes a time"),
            ("resend log --since -2h", 0, "from the sequence 1 on"),
            ("resnd log", 2, "did you mean `resend`"),
        ]:
            assert part in (said := sinks(weir, *words.split(), status=status)), said
        for action, body in [
            ("skip", b""),
            ("skip", {"parkd": True}),
            ("resend", {}),
            ("resend", {"from": -1}),
            ("resend", b"["),
        ]:
            assert weir.request(f"/v1/sinks/log/{action}", body)[0] == 400


TESTS = [a_dead_sink_holds_up_nothing_and_gets_all_after_a_kill, incidents_are_sent_together_and_each_in_order,
         higher_severities_go_first, an_alert_that_always_fails_holds_up_only_its_incident,
         refused_alerts_are_parked_and_sent_again, a_resent_alert_does_not_reopen_its_incident,
         alertmanager_gets_a_parked_alert_again, waiting_alerts_are_skipped, the_log_is_sent_again_from_a_sequence_or_a_time,
         sinks_are_removed_renamed_and_added, the_log_keeps_what_is_undelivered_and_then_frees_the_disk,
         a_renamed_sink_gets_what_has_outlived_its_retention, narrower_routing_spares_what_waits,
         a_parked_alert_that_a_rewind_delivers_is_parked_no_more, alertmanager_hears_of_an_end_that_was_skipped,
         the_api_searches_the_log_after_a_restart, alerts_of_format_2_wait_for_their_sink, mistakes_are_explained]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS], workers=3)
