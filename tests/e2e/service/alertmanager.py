#!/usr/bin/python3
"""The Alertmanager sink, against the real one."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from receiver import Receiver, meter, meters_reach  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import ROOT, report  # noqa: E402

HOT = 'rule hot { key site.room, severity filter v != null when v > 30 resolve severity high alert "{site.room} is hot" field v = v }'
ONCE = 'rule once { match e where n != null alert "{n}" }'
EACH = 'rule each { key n match e where n != null alert "{n}" }'
UNPAID = """rule unpaid { key who match order where s == "order" then not paid where s == "paid" and n == $order.n
  within 10s alert "{$order.n}" }"""
SECRET = "s3cr3t"


def heat(room, degrees):
    return {"site": {"room": room}, "severity": "own", "v": degrees}


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


class Alertmanager:
    """It tells `notified` of each change, and keeps its address and its storage over a restart."""

    def __init__(self, notified, flags=("--cluster.listen-address=",), **route):
        self.scratch = tempfile.TemporaryDirectory()
        self.folder, self.flags, self.address = Path(self.scratch.name), flags, "127.0.0.1:0"
        route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s", "group_interval": "200ms"} | route
        receiver = {"name": "hook", "webhook_configs": [{"url": notified.url}]}
        (self.folder / "config.yml").write_text(json.dumps({"route": route, "receivers": [receiver]}))

    def start(self):
        log = self.folder / "log"
        flags = ["--config.file=config.yml", "--storage.path=.", f"--web.listen-address={self.address}", *self.flags]
        with log.open("w") as file:
            self.process = subprocess.Popen(["prometheus-alertmanager", *flags], cwd=self.folder, stderr=file)

        def address():
            assert self.process.poll() is None, log.read_text()
            return re.search(r'"Listening on" address=(127\.0\.0\.1:[1-9]\d*)\s', log.read_text())

        self.address = wait_for("Alertmanager", address)[1]
        self.url = f"http://{self.address}"

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        with self.scratch:
            self.stop()

    def get(self, path):
        with urllib.request.urlopen(self.url + path, timeout=60) as answer:
            return answer.read().decode()

    def firing(self):
        return {alert["annotations"]["summary"]: alert for alert in json.loads(self.get("/api/v2/alerts"))}

    def received(self, status):
        return int(re.search(rf'alerts_received_total{{status="{status}",version="v2"}} (\d+)', self.get("/metrics"))[1])

    def await_repeats(self, status, count=2):
        wanted = self.received(status) + count
        wait_for(f"{count} more {status} alerts", lambda: self.received(status) >= wanted)


def pages(notified):
    return [(alert["status"], alert["annotations"]["summary"]) for post in notified.posts for alert in post.body["alerts"]]


def seconds(text):
    return datetime.fromisoformat(text).timestamp()


def send_now(weir, *events):
    """Alertmanager skips `group_wait` for an alert that started before it."""
    weir.time_ms = int(time.time() * 1000) - 10
    weir.send(*events, after_ms=1)


def problems(weir):
    return [problem for problem in weir.get("/v1/status")["problems"] if "sink" in problem]


def an_incident_opens_and_closes():
    room = '<b>"é\\'
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(
            HOT, sinks={"am": {"alertmanager": server.url + "/", "labels": {"team": "ops"}, "min_severity": "high"}}
        ) as weir:
            weir.send(heat(room, 40))
            [opened] = notified.bodies(1)[0]["alerts"]
            [incident] = weir.get("/v1/incidents")["incidents"]
            assert opened["status"] == "firing" and opened["annotations"]["summary"] == f"{room} is hot"
            assert opened["annotations"]["v"] == "40" and opened["startsAt"][:19] == incident["opened_at"][:19]
            assert opened["labels"] == {
                "alertname": "hot",
                "severity": "high",
                "incident": incident["incident"],
                "team": "ops",
                "site_room": room,
                "key_severity": "own",
            }

            sent_at = server.firing()[f"{room} is hot"]["updatedAt"]
            weir.stop()
            weir.start()
            wait_for("a renewal", lambda: server.firing()[f"{room} is hot"]["updatedAt"] > sent_at)

            assert weir.request("/v1/updates", {"op": "put", "source": HOT.replace("high", "low")})[0] == 200
            weir.send(heat(room, 20))
            [closed] = notified.bodies(2)[1]["alerts"]
            assert closed["status"] == "resolved" and closed["labels"] == opened["labels"] and not server.firing()


def only_open_incidents_are_kept_alive():
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(HOT + ONCE, sinks={"am": {"alertmanager": server.url, "expire": "2s"}}) as weir:
            weir.send(*(heat(room, 40) for room in range(150)), {"n": "passing"})
            meters_reach(weir, "am", delivered_total=151)
            wait_for("an expiry", lambda: set(server.firing()) == {f"{room} is hot" for room in range(150)})
            assert weir.request("/v1/updates", {"op": "delete", "rule": "hot"})[0] == 200
            weir.send({})
            meters_reach(weir, "am", delivered_total=301, parked_alerts=0)
            assert not server.firing()


def incidents_on_disk_go_on_firing():
    with Receiver() as notified, Alertmanager(notified) as server:
        sinks = {"am": {"alertmanager": server.url, "rules": "hot"}, "out": {"stdout": True}}
        with Served(HOT, sinks=sinks, limits={"state": "1MiB"}, parallelism=1) as weir:
            weir.send(*(heat(room, 40) | {"pad": "x" * 50000} for room in range(40)))
            meters_reach(weir, "am", delivered_total=40)
            wait_for("keys on disk", lambda: re.search(r"^weir_state_keys_on_disk\S* [1-9]", weir.get("/metrics"), re.M))
            still_open = {incident["message"] for incident in weir.get("/v1/incidents")["incidents"]}
            assert len(still_open) == 40 and set(server.firing()) == still_open
            assert 'weir_rule_open_incidents{rule="hot"} 40\n' in weir.get("/metrics")


def one_refused_alert_costs_no_other():
    taken = []

    def answer(post):
        summaries = [alert["annotations"]["summary"] for alert in post.body]
        taken.extend([] if "2" in summaries else summaries)
        return 400 if "2" in summaries else 200

    with Receiver(answer, is_open=False) as server, Served(ONCE, sinks={"am": {"alertmanager": server.url + "/under"}}) as weir:
        weir.send(*({"n": n} for n in range(5)))
        meters_reach(weir, "am", up=0, undelivered_alerts=5)
        server.open()
        meters_reach(weir, "am", delivered_total=4, parked_alerts=1)
    assert taken == list("0134") and server.posts[0].path == "/under/api/v2/alerts"


def a_restart_inside_group_wait_loses_no_page():
    with Receiver() as notified, Alertmanager(notified, group_wait="2s") as server:
        with Served(EACH, sinks={"am": {"alertmanager": server.url, "expire": "15s"}}) as weir:
            send_now(weir, {"n": 1})
            first = wait_for("the alert", server.firing)["1"]
            server.stop()
            server.start()
            wait_for("the page", lambda: ("firing", "1") in pages(notified))
            assert server.firing()["1"]["endsAt"] == first["endsAt"]
            meters_reach(weir, "am", delivered_total=1)


def an_outage_longer_than_expire_loses_no_page():
    with Receiver() as notified, Alertmanager(notified, group_wait="1s") as server:
        with Served(EACH, sinks={"am": {"alertmanager": server.url, "expire": "4s"}}) as weir:
            send_now(weir, {"n": 1})
            meters_reach(weir, "am", delivered_total=1)
            end = seconds(server.firing()["1"]["endsAt"])
            server.stop()
            wait_for("the alert's end", lambda: time.time() > end)
            weir.stop()
            server.start()
            weir.start()
            wait_for("the page", lambda: ("firing", "1") in pages(notified))


def by_default_an_alert_outlasts_two_default_group_intervals():
    with (
        Receiver() as notified,
        Alertmanager(notified) as server,
        Served(EACH, sinks={"am": {"alertmanager": server.url}}) as weir,
    ):
        weir.send({"n": 1})
        alert = wait_for("the alert", server.firing)["1"]
        assert seconds(alert["endsAt"]) - seconds(alert["updatedAt"]) > 2 * 300 + 30


def an_end_is_fixed_at_delivery_and_outlives_restarts():
    with Receiver() as notified, Alertmanager(notified) as server:
        server.stop()
        with Served(EACH, sinks={"am": {"alertmanager": server.url}}) as weir:
            weir.send({"n": 1})
            meters_reach(weir, "am", up=0, undelivered_alerts=1)
            back_at = time.time()
            server.start()
            meters_reach(weir, "am", delivered_total=1)
            end = server.firing()["1"]["endsAt"]
            assert seconds(end) > back_at + 899.9
            weir.stop()
            server.stop()
            server.start()
            weir.start()
            assert wait_for("a renewal at once", server.firing, seconds=20)["1"]["endsAt"] == end


def ends_are_repeated_over_restarts():
    """Alertmanager stops with both ends still waiting for `group_interval`."""
    with Receiver() as notified, Alertmanager(notified, group_interval="1h") as server:
        with Served(HOT + EACH, sinks={"am": {"alertmanager": server.url, "expire": "2s"}}) as weir:
            weir.send(heat("a", 40), {"n": 1})
            opened = {body["alerts"][0]["labels"]["alertname"]: body["alerts"][0] for body in notified.bodies(2)}
            weir.send(heat("a", 20))
            meters_reach(weir, "am", delivered_total=3)
            wait_for("the expiry", lambda: not server.firing())
            weir.stop()
            server.stop(signal.SIGTERM)
            server.start()
            weir.start()
            for body in notified.bodies(4)[2:]:
                [alert] = body["alerts"]
                assert alert["status"] == "resolved" and alert["startsAt"] == opened.pop(alert["labels"]["alertname"])["startsAt"]


def a_repeated_end_spares_a_newer_incident():
    with Receiver() as notified, Alertmanager(notified) as server:
        sinks = {"am": {"alertmanager": server.url, "expire": "5s"}}
        with Served(HOT, sinks=sinks, checkpoint={"interval": "1h"}) as weir:
            weir.send(heat("a", 40), heat("b", 40), heat("a", 20))
            meters_reach(weir, "am", delivered_total=3)
            server.await_repeats("resolved", 1)
            weir.stop()

            # The crash goes back to a checkpoint in which the incident of `a` has ended.
            weir.start()
            checkpoint_ms = weir.time_ms
            weir.send(heat("a", 40))
            wait_for("the second incident", lambda: "a is hot" in server.firing())
            ends = server.received("resolved")
            server.await_repeats("firing")
            weir.kill()
            weir.start()
            server.await_repeats("firing")
            weir.time_ms = checkpoint_ms
            weir.send(heat("a", 40))
            server.await_repeats("firing", 3)
            assert server.received("resolved") == ends and set(server.firing()) == {"a is hot", "b is hot"}

            weir.send(heat("b", 20))
            server.await_repeats("resolved")


def ends_are_repeated_once_a_crash_is_made_up_for():
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(HOT, sinks={"am": {"alertmanager": server.url}}, checkpoint={"interval": "1h"}) as weir:
            weir.send(heat("a", 40), heat("a", 20))
            meters_reach(weir, "am", delivered_total=2)
            weir.stop()
            weir.start()
            checkpoint_ms = weir.time_ms
            weir.send(heat("b", 40))
            wait_for("the incident", server.firing)
            weir.kill()
            server.stop()
            server.start()
            weir.start()
            weir.time_ms = checkpoint_ms
            weir.send(heat("b", 40), {})
            wait_for("the end", lambda: server.received("resolved"), seconds=20)


def a_member_that_comes_back_pages_nobody_twice():
    gossip = [free_address(), free_address()]
    common = ["--cluster.peer-timeout=1s", "--cluster.gossip-interval=50ms", *(f"--cluster.peer={peer}" for peer in gossip)]
    one, two = ([f"--cluster.listen-address={address}", *common] for address in gossip)
    with Receiver() as notified, Alertmanager(notified, one) as first, Alertmanager(notified, two) as second:
        urls = [first.url, second.url.replace("//", f"//user:{SECRET}@")]
        with Served(HOT + EACH, sinks={"am": {"alertmanager": urls, "expire": "3s"}}) as weir:
            second.stop(signal.SIGTERM)
            weir.send({"n": 1}, heat("a", 40))
            wait_for("the end of the alert", lambda: ("resolved", "1") in pages(notified))
            meters_reach(weir, "am", up=1, delivered_total=2, undelivered_alerts=0)
            assert problems(weir) == ["Member 2 of the sink `am` is down, so alerts go only to the rest of its cluster."]
            assert 'weir_sink_member_up{sink="am",member="2"} 0\n' in weir.get("/metrics")

            second.start()
            wait_for("the member", lambda: not problems(weir))
            second.await_repeats("resolved", 4)
            assert set(second.firing()) == {"a is hot"}
            assert Counter(pages(notified)) == {("firing", "1"): 1, ("resolved", "1"): 1, ("firing", "a is hot"): 1}
            told = weir.log() + weir.get("/metrics") + json.dumps([weir.get("/v1/status"), weir.get("/v1/plan")])
            assert "member 2 of sink am works again" in told and SECRET not in told and second.address not in told


def a_hanging_member_holds_up_nothing_and_catches_up():
    with Receiver() as notified, Alertmanager(notified, group_by=[]) as first, Alertmanager(notified, group_by=[]) as second:
        sinks = {"am": {"alertmanager": [first.url, second.url], "timeout": "10m"}}
        with Served(HOT + EACH, sinks=sinks) as weir:
            weir.send(heat("a", 40))
            wait_for("both members", lambda: first.firing() and second.firing())
            first.process.send_signal(signal.SIGSTOP)
            weir.send(*({"n": n} for n in range(300)), heat("a", 20))
            meters_reach(weir, "am", delivered_total=302, undelivered_alerts=0)
            ends = {name: alert["endsAt"] for name, alert in second.firing().items()}
            assert set(ends) == {str(n) for n in range(300)}
            first.process.send_signal(signal.SIGCONT)
            wait_for(
                "the same alerts", lambda: {name: each["endsAt"] for name, each in first.firing().items()} == ends, seconds=20
            )


def a_stop_waits_for_a_slower_member():
    with Receiver() as quick, Receiver(lambda _: time.sleep(0.1) or 200) as slow:
        with Served(EACH, sinks={"am": {"alertmanager": [quick.url, slow.url]}}) as weir:
            weir.send(*({"n": n} for n in range(200)))
            meters_reach(weir, "am", delivered_total=200)
    assert len({alert["labels"]["n"] for post in slow.posts for alert in post.body}) == 200


def an_alert_is_dropped_only_if_no_member_takes_it():
    taken = set()

    def answer(post):
        time.sleep(0.05)
        summaries = {alert["annotations"]["summary"] for alert in post.body}
        taken.update(() if "2" in summaries else summaries)
        return 400 if "2" in summaries else 200

    with Receiver(lambda _: 400) as wrong, Receiver(answer) as slow, Receiver(is_open=False) as dead:
        with Served(EACH, sinks={"am": {"alertmanager": [wrong.url, slow.url, dead.url]}}) as weir:
            weir.send(*({"n": n} for n in range(5)))
            meters_reach(weir, "am", delivered_total=4, parked_alerts=1)
    assert taken == set("0134")


def a_server_that_comes_back_hears_first_of_what_fires():
    with Receiver() as server, Served(HOT, sinks={"am": {"alertmanager": server.url}}) as weir:
        weir.send(heat("a", 40), heat("a", 20), *(heat(room, 40) for room in range(100)))
        meters_reach(weir, "am", delivered_total=102)
        server.answer = lambda _: 503
        weir.send(heat("b", 40))
        meters_reach(weir, "am", up=0)
        taken = []
        server.answer = lambda post: taken.extend(alert["labels"]["site_room"] for alert in post.body) or 200
        wait_for("all alerts at once", lambda: len(taken) == 102, seconds=20)
        assert taken[-1] == "a"


def repeats_are_bounded():
    with Receiver() as server:
        sinks = {"am": {"alertmanager": server.url}}
        with Served(HOT + EACH, sinks=sinks, limits={"undelivered": "256KiB"}, parallelism=1) as weir:
            weir.send(heat("a", 40), *({"n": n} for n in range(2000)))
            meters_reach(weir, "am", delivered_total=2001)
            forgotten = int(wait_for("the count", lambda: meter(weir, "am", "forgotten_total")))
            assert 1000 < forgotten < 1900 and "stops repeating its oldest alerts" in weir.log()
            weir.stop()
            before = len(server.posts)
            weir.start()

            def repeated():
                return [alert["annotations"]["summary"] for post in server.posts[before:] for alert in post.body]

            wait_for("a round", lambda: "1999" in repeated())
            assert "a is hot" in repeated() and "0" not in repeated() and len(repeated()) < 1000
    assert max(len(post.body) for post in server.posts) <= 128


def a_checkpoint_of_format_2_is_sent_and_renewed():
    fixture = ROOT / "tests/fixtures/format-2-alertmanager"
    with Receiver() as notified, Alertmanager(notified) as server:
        weir = Served((fixture / "rules.cep").read_text(), sinks={"am": {"alertmanager": server.url, "expire": "10s"}})
        shutil.copytree(fixture / "state", weir.folder / "state")
        with weir:
            meters_reach(weir, "am", delivered_total=4)
            server.stop()
            server.start()
            wait_for("a renewal", lambda: set(server.firing()) == {"open is hot", "1"} and server.received("resolved"))
            weir.send({"room": "open", "v": 20})
            wait_for("the incident's end", lambda: "open is hot" not in server.firing())


def leave_unpaid(weir, n, who="ann"):
    """Returns the payment that would have been in time."""
    weir.send({"who": who, "s": "order", "n": n})
    payment = {"ts": weir.time_ms + 1000, "who": who, "s": "paid", "n": n}
    weir.send({}, after_ms=20000)
    return payment


def a_retraction_ends_only_its_own_alert():
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(UNPAID, sinks={"am": {"alertmanager": server.url}}) as weir:
            payments = {n: leave_unpaid(weir, n) for n in range(1, 5)}
            meters_reach(weir, "am", delivered_total=4)
            weir.send_late(payments[2])
            leave_unpaid(weir, 5, "bob")
            meters_reach(weir, "am", delivered_total=5)
            assert set(server.firing()) == {"4", "5"}
            weir.stop()
            weir.start()
            weir.send({})
            for delivered, (paid, firing) in enumerate([(4, {"3", "5"}), (3, {"1", "5"}), (1, {"5"})], 1):
                weir.send_late(payments[paid])
                meters_reach(weir, "am", delivered_total=delivered, parked_alerts=0)
                assert set(server.firing()) == firing
            wait_for("the end", lambda: ("resolved", "1") in pages(notified))


def a_retraction_closes_only_its_own_incident():
    rule = UNPAID.replace("within 10s", 'within 10s resolve when s == "closed"')
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(rule, sinks={"am": {"alertmanager": server.url}}) as weir:
            first = leave_unpaid(weir, 1)
            weir.send({"who": "ann", "s": "closed"})
            second = leave_unpaid(weir, 2)
            weir.send_late(first)
            wait_for("the retraction", lambda: weir.get("/v1/status")["totals"]["alerts"] == 4)
            weir.stop()
            assert set(server.firing()) == {"2"}
            weir.start()
            weir.send({})
            weir.send_late(second)
            wait_for("the end", lambda: ("resolved", "2") in pages(notified))
            assert not server.firing()


def a_late_alert_pages_and_spares_a_later_one():
    rule = 'rule each { key who match e where n != null alert "{n}" }'
    with Receiver() as notified, Alertmanager(notified) as server:
        with Served(rule + HOT, sinks={"am": {"alertmanager": server.url}}) as weir:
            weir.send({"who": "ann", "n": 1}, heat("a", 40), heat("a", 20))
            then = weir.time_ms // 1000 - 7200
            weir.send_late({"ts": then, "who": "ann", "n": 2}, {"ts": then, "who": "bob", "n": 3}, heat("b", 40) | {"ts": then})
            meters_reach(weir, "am", delivered_total=6, parked_alerts=0)
            wait_for("the pages", lambda: {("firing", "3"), ("firing", "b is hot")} <= set(pages(notified)))
            firing = server.firing()
            assert set(firing) == {"1", "3", "b is hot"}
            assert seconds(firing["3"]["startsAt"]) == then and seconds(firing["3"]["endsAt"]) > time.time() + 800
            weir.send_late(heat("b", 20) | {"ts": then + 60})
            wait_for("the end", lambda: ("resolved", "b is hot") in pages(notified))


TESTS = [a_member_that_comes_back_pages_nobody_twice, a_repeated_end_spares_a_newer_incident,
         an_outage_longer_than_expire_loses_no_page, a_restart_inside_group_wait_loses_no_page, ends_are_repeated_over_restarts,
         a_checkpoint_of_format_2_is_sent_and_renewed, only_open_incidents_are_kept_alive, an_incident_opens_and_closes,
         incidents_on_disk_go_on_firing, one_refused_alert_costs_no_other, by_default_an_alert_outlasts_two_default_group_intervals,
         an_end_is_fixed_at_delivery_and_outlives_restarts, ends_are_repeated_once_a_crash_is_made_up_for,
         a_hanging_member_holds_up_nothing_and_catches_up, a_stop_waits_for_a_slower_member,
         an_alert_is_dropped_only_if_no_member_takes_it, a_server_that_comes_back_hears_first_of_what_fires,
         repeats_are_bounded, a_retraction_ends_only_its_own_alert, a_retraction_closes_only_its_own_incident,
         a_late_alert_pages_and_spares_a_later_one]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS], workers=6)
