#!/usr/bin/python3
"""Metrics, the status and the log, and Prometheus with weir's alerting rules."""

import json
import re
import resource
import socket
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from receiver import Receiver  # noqa: E402
from served import Served, wait_for  # noqa: E402
from support import ROOT, WEIR, replay, report  # noqa: E402

RULES = 'rule pair { key user match a where t == "a" then b where t == "b" within 1h }'
ALERTING = ROOT / "packaging/prometheus/weir.rules.yml"
ODD = 'a "b" \\c\nd é'


def promtool(*arguments, given=None):
    done = subprocess.run(["promtool", *arguments], input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def samples(weir):
    lines = [line.rpartition(" ") for line in weir.get("/metrics").splitlines() if not line.startswith("#")]
    return {series: float(value) for series, _, value in lines}


def metrics_and_status_count_alike():
    with Served(RULES) as weir:
        before = weir.get("/v1/status")
        assert before["time"]["matched_until"] is None and before["time"]["held_by"]["watermark"] is None, before
        weir.process.stdin.write(b"not JSON\n")
        weir.send({"t": "a", "user": 1}, {"t": "a", "user": 2}, {"t": "b", "user": 1}, {"ts": weir.time_ms})
        totals = {"rules": 1, "events": 5, "alerts": 1, "late": 1, "rejected": 1, "partial_matches": 1, "shed_matches": 0}
        wait_for("the totals", lambda: weir.get("/v1/status")["totals"] == totals)
        stdin = '{source="events",topic="stdin",partition="0"}'
        wanted = {f"weir_partition_{name}_total{stdin}": totals[name] for name in ("events", "late", "rejected")} | {
            f"weir_partition_watermark_timestamp_seconds{stdin}": weir.time_ms / 1000,
            'weir_rule_alerts_total{rule="pair"}': 1,
            'weir_sink_delivered_total{sink="stdout"}': 1,
            "weir_ready": 1,
        }
        wait_for("the metrics", lambda: wanted.items() <= samples(weir).items())
        assert samples(weir)["process_resident_memory_bytes"] > 1 << 20 and samples(weir)["process_cpu_seconds_total"] > 0
        promtool("check", "metrics", given=weir.get("/metrics"))
        status, nodes = weir.get("/v1/status"), weir.get("/v1/plan")["stream_graph"]["nodes"]
        assert [each["name"] for each in status["operators"]] == [node["name"] for node in nodes]
        held_back, rejected = status["problems"]
        assert not status["healthy"] and re.fullmatch(r"Time is held back \w+ by `standard input`\.", held_back)
        assert rejected.startswith("Over 1% of the records of the source `events` were rejected, 1 in the last five minutes.")
        weir.time_ms = int(time.time() - 1) * 1000
        weir.send()
        wait_for("time to catch up", lambda: weir.get("/v1/status")["problems"] == [rejected])


def the_status_says_how_late_events_are():
    with Served(RULES) as weir:

        def send_behind(*ages_ms):
            before = weir.get("/v1/status")["sources"][0]["events"]
            weir.process.stdin.write("".join(json.dumps({"ts": weir.time_ms - age}) + "\n" for age in ages_ms).encode())
            weir.process.stdin.flush()
            wait_for("the events", lambda: weir.get("/v1/status")["sources"][0]["events"] == before + len(ages_ms))
            return weir.get("/v1/status")["sources"][0]

        assert send_behind(0, 0)["lateness_needed_seconds"] == 0
        assert send_behind(2 * 86_400_000)["lateness_needed_seconds"] is None
        source = send_behind(100, 101, 4000, *[0] * 994)
        assert source["lateness_needed_seconds"] == 5
        assert source["disorder"] == [{"up_to_seconds": bound, "events": 1} for bound in (0.1, 0.5, 5, None)]
        assert send_behind(*[0] * 1000)["lateness_needed_seconds"] == 0.5
        assert samples(weir)['weir_source_disordered_events_total{source="events",up_to_ms="5000"}'] == 1
        shown = subprocess.run([WEIR, "status", "--url", weir.url], capture_output=True, text=True).stdout
        assert re.search(r"events +2000 +4 +500ms +1 up to 100ms, 1 up to 500ms, 1 up to 5.0s, 1 over 1d", shown), shown


def is_told(weir, *parts):
    """Waits until the problems are these, in this order."""

    def agree():
        problems = weir.get("/v1/status")["problems"]
        return len(problems) == len(parts) and all(part in problem for part, problem in zip(parts, problems, strict=True))

    wait_for(str(parts), agree)


def refused_files_are_problems_across_a_restart():
    weir = Served("table t key k " + RULES, tables={"t": {"file": "t.txt"}})
    (weir.folder / "t.txt").write_text("a\n")
    with weir:
        assert weir.get("/v1/status")["healthy"]
        (weir.folder / "t.txt").write_text("# Nothing.\n")
        (weir.folder / "rules.cep").write_text("rule broken {")
        is_told(weir, "t.txt` is refused", "A rule file is refused")
        weir.stop()
        weir.start()
        is_told(weir, "t.txt` is refused", "A rule file is refused")
        (weir.folder / "t.txt").write_text("b\n")
        (weir.folder / "rules.cep").write_text("table t key k " + RULES)
        is_told(weir, "t.txt` was refused in the last five minutes", "A rule file was refused in the last five minutes")


def an_edit_of_a_file_says_what_starts_empty():
    with Served("rule r { key a window 1h when count() > 9 }") as weir:
        (weir.folder / "rules.cep").write_text("rule r { key b window 1h when count() > 9 }")
        wait_for("the warning", lambda: "starts empty: its window" in weir.log())


def a_rule_waits_for_a_table_that_the_config_has_gained():
    with Served(RULES) as weir:
        (weir.folder / "known.txt").write_text("ana\n")
        weir.config["tables"] = {"known": {"file": "known.txt"}}
        (weir.folder / "weir.yaml").write_text(json.dumps(weir.config))
        (weir.folder / "rules.cep").write_text(
            'table known key u rule r { match e where u != null and not $known[u] alert "{u}" }'
        )
        is_told(weir, "A rule file is refused")
        assert "would find `$known` empty" in weir.log()
        weir.send({"u": "ana"})
        weir.stop()
        weir.start()
        weir.send({"u": "ana"}, {"u": "bo"})
        wait_for("the alert", lambda: '"bo"' in (weir.folder / "out").read_text())
        assert '"message":"ana"' not in (weir.folder / "out").read_text()


def losses_are_problems_and_are_told_while_time_stands_still():
    rules = "rule r { match a+ combinations where n then b where never within 1h }"
    sources = {"events": {"file": "-", "lateness": "0s", "idle": "never", "late": "reject"}}
    with Receiver(lambda _: 422) as hook:
        weir = Served(rules, sources=sources, limits={"partial_matches": 20}, sinks={"hook": {"webhook": hook.url}})
        weir.time_ms = int(time.time() - 1) * 1000
        with weir:
            weir.send(*[{"n": True}] * 10, *[{}] * 200, {"ts": weir.time_ms - 5000}, after_ms=1)
            weir.process.stdin.write(b'{"a":' * 2000 + b"1" + b"}" * 2000 + b"\n")
            weir.process.stdin.flush()
            losses = "dropped 1 late event", "lost 36 started matches", "size or depth: 1."
            is_told(weir, "`hook` has parked 2 refused alerts", *losses)
            assert weir.request("/v1/sinks/hook/skip", {"parked": True}) == (200, {"skipped": 2})
            is_told(weir, *losses, "`hook` has dropped 2 alerts")
            assert sorted(body["fields"]["count"] for body in hook.bodies(2)) == [1, 36]
            assert samples(weir)['weir_recent_losses{kind="shed",name="r"}'] == 36
            promtool("check", "metrics", given=weir.get("/metrics"))


def an_alert_keeps_its_age_across_a_restart():
    with Receiver(is_open=False) as hook, Served(RULES, sinks={"hook": {"webhook": hook.url}}) as weir:
        series, before = 'weir_sink_oldest_timestamp_seconds{sink="hook"}', time.time()
        weir.send({"t": "a", "user": 1}, {"t": "b", "user": 1})
        since = wait_for("the alert", lambda: samples(weir).get(series))
        assert before <= since <= time.time()
        weir.request("/v1/updates", {"op": "disable", "rule": "pair"})
        weir.kill()
        weir.start()
        assert wait_for("the alert", lambda: samples(weir).get(series)) == since
        hook.open()
        wait_for("its delivery", lambda: series not in samples(weir))


def a_full_disk_says_what_waits():
    weir = Served("table t key k " + RULES, tables={"t": {"file": "t.txt"}}, checkpoint={"interval": "1h"})
    (weir.folder / "t.txt").write_text("a\n")
    with weir:
        unlimited = resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, (20000, unlimited[1]))
        (weir.folder / "t.txt").write_text("".join(f"{n}\n" for n in range(10000)))
        is_told(weir, "Checkpoints cannot be stored, so all matching waits.")
        resource.prlimit(weir.process.pid, resource.RLIMIT_FSIZE, unlimited)
        is_told(weir)


def names_are_removed_for_good_and_rows_freed():
    with Served("param kept = 1 param p = 1 table t key k " + RULES) as weir:
        for k in range(3):
            weir.request("/v1/updates", {"op": "upsert", "table": "t", "row": {"k": k, "v": "x" * 100000}})
        for message in {"op": "remove", "table": "t"}, {"op": "put", "source": "param p = [1]"}:
            assert weir.request("/v1/updates", message)[0] == 200
        weir.send({})
        wait_for(
            "the rows to go",
            lambda: (
                weir.request("/v1/updates", {"op": "enable", "rule": "pair"})
                and weir.get("/v1/status")["checkpoint"]["bytes"] < 100000
            ),
        )
        weir.stop()
        weir.start()
        assert [(each["name"], each["value"]) for each in weir.get("/v1/params")["params"]] == [("kept", 1), ("p", ["1"])]
        weir.request("/v1/updates", {"op": "put", "source": "table t key id rule r { match e where $t[k] == null }"})
        assert "the rule r reads the new table $t, which starts empty" in weir.log()


def an_absent_broker_is_a_problem():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        kafka = {"bootstrap.servers": f"127.0.0.1:{deaf.getsockname()[1]}"}
        weir = Served(RULES, kafka=kafka, sources={"logins": {"topic": "auth"}}, log="json", checkpoint=False)
        with weir:
            wait_for("the topic", lambda: weir.get("/v1/status")["partitions"])
            status = weir.get("/v1/status")
            assert status["problems"] == ["The source `logins` gets no answer from its brokers."], status
            assert status["time"]["held_by"]["name"] == "auth" and status["checkpoint"] is None
            wait_for("librdkafka's complaint", lambda: "refused" in weir.log())
            assert all(json.loads(line)["message"] for line in weir.log().splitlines())


def a_dead_sink_is_named_and_holds_up_nothing():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        sinks = {"pager": {"webhook": f"http://127.0.0.1:{deaf.getsockname()[1]}/s3cret"}}
        weir = Served("rule all_of_them { match e where n != null }", sinks=sinks, limits={"undelivered": "4KiB"})
        with weir.scratch:
            weir.start()
            try:
                weir.send(*({"n": n} for n in range(20000)), after_ms=10)
                down = "The sink `pager` is down, with 20000 alerts waiting"
                wait_for("the problem", lambda: re.match(down, "".join(weir.get("/v1/status")["problems"])))
                assert samples(weir)['weir_sink_up{sink="pager"}'] == 0
                assert "s3cret" not in weir.get("/metrics") + json.dumps(weir.get("/v1/status"))
            finally:
                weir.kill()


def the_log_is_json_from_first_to_last():
    weir = Served(RULES, log="json")
    weir.start()
    weir.process.stdin.write(b'{"ts":"\\u001b[2J\\n\\"' + b'"}\n\xff\n')
    weir.send()
    weir.request("/v1/updates", {"op": "delete", "rule": ODD})
    wait_for("the rejections", lambda: weir.get("/v1/status")["totals"]["rejected"] == 2)
    locked = replay(weir.folder, command="run", statuses=[1]).stderr
    weir.stop()
    (weir.folder / "rules.cep").write_text("rule a {\n match e where x = 1 }")
    (weir.folder / "other.yaml").write_text(json.dumps(weir.config | {"state": "other"}))
    mistaken = replay(weir.folder, "-c", "other.yaml", command="run", statuses=[2]).stderr
    lines = [json.loads(line) for line in (weir.log() + locked + mistaken).splitlines()]
    assert all(list(line)[:3] == ["time", "level", "message"] for line in lines) and "\x1b" not in weir.log()
    assert [line["level"] for line in lines[-2:]] == ["error", "error"], lines
    assert "rules.cep:2:18: error" in lines[-1]["message"] and "x = 1" in lines[-1]["message"].splitlines()[1]
    assert sum("rejected: " in line["message"] and "stdin:" in line["message"] for line in lines) == 2, lines


def the_alerting_rules_fire():
    promtool("check", "rules", ALERTING)
    promtool("test", "rules", Path(__file__).with_name("weir.rules.test.yml"))


def prometheus_scrapes_it():
    sources = {"events": {"file": ["-", ODD], "lateness": "0s", "idle": "never"}}
    weir = Served(RULES, sources=sources, http={"listen": ":0", "token": "t0ken"})
    weir.headers = {"Authorization": "Bearer t0ken"}
    (weir.folder / ODD).write_text(json.dumps({"ts": weir.time_ms, "t": "a", "user": 1}) + "\n")
    with weir, (weir.folder / "prometheus.log").open("w") as log:
        weir.send({"t": "b", "user": 1})
        targets = [{"targets": [weir.url.removeprefix("http://")]}]
        job = {"job_name": "weir", "authorization": {"credentials": "t0ken"}, "static_configs": targets}
        config = {"global": {"scrape_interval": "1s"}, "rule_files": [str(ALERTING)], "scrape_configs": [job]}
        (weir.folder / "prometheus.yml").write_text(json.dumps(config))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address=127.0.0.1:0"]
        with subprocess.Popen(["prometheus", *flags], cwd=weir.folder, stderr=log) as prometheus:
            try:
                said = Path(log.name).read_text
                address = wait_for("Prometheus", lambda: re.search(r'"Listening on" address=(\S+)', said()))[1]
                wait_for("its readiness", lambda: "Server is ready" in said())

                def query(text):
                    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                    with opener.open(f"http://{address}/api/v1/query?query={urllib.parse.quote(text)}") as answer:
                        return [each["metric"] for each in json.load(answer)["data"]["result"]]

                assert wait_for("a scrape", lambda: query("weir_rule_alerts_total == 1"))[0]["rule"] == "pair"
                assert [each["topic"] for each in query("weir_partition_watermark_timestamp_seconds == +Inf")] == [ODD]
                names = {each["__name__"] for each in query('{job="weir"}')}
            finally:
                prometheus.kill()
        only_at_times = {
            "weir_source_tasks_awaiting_schema",
            "weir_source_outage_timestamp_seconds",
            "weir_recent_losses",
            "weir_table_topic_missing",
            "weir_sink_member_up",
            "weir_sink_removed_alerts",
            "weir_control_up",
            "weir_control_topic_refused",
        }
        assert set(re.findall(r"\b(?:weir|process)_\w+", ALERTING.read_text())) <= names | only_at_times
        manual = (ROOT / "docs/monitoring.md").read_text()
        assert not [name for name in names if name.startswith(("weir_", "process_")) and f"`{name}`" not in manual]


TESTS = [prometheus_scrapes_it, metrics_and_status_count_alike, the_status_says_how_late_events_are,
         an_absent_broker_is_a_problem,
         a_dead_sink_is_named_and_holds_up_nothing, the_log_is_json_from_first_to_last, the_alerting_rules_fire,
         refused_files_are_problems_across_a_restart, losses_are_problems_and_are_told_while_time_stands_still,
         an_alert_keeps_its_age_across_a_restart, a_full_disk_says_what_waits, names_are_removed_for_good_and_rows_freed,
         a_rule_waits_for_a_table_that_the_config_has_gained,
         an_edit_of_a_file_says_what_starts_empty]  # fmt: skip
report([(test.__name__.replace("_", " "), test) for test in TESTS], workers=2)
