"""A rule waits only for its own streams."""

import json
import random
import sys
import time
from dataclasses import replace

from disk import GIB, Disk
from rig import Service, wait_for
from support import ROOT, replay, seeds

sys.path.append(str(ROOT / "tests/differential"))
import live  # noqa: E402

STREAMS = "a", "b", "c"


def test_a_rule_does_not_wait_for_a_source_that_it_does_not_read(broker):
    fast, slow, control = broker.topic(2), broker.topic(), broker.topic()
    rules = """rule own { from fast match e where n > 0 alert "own {n}" }
               rule both { from fast, slow match e where n > 0 alert "both {n}" }"""
    sources = {"fast": {"topic": fast}, "slow": {"topic": slow, "idle": "never"}}
    broker.produce(slow, [{"ts": time.time() - 3600}])
    with Service(broker, rules, sources, control={"topic": control}, http="127.0.0.1:0") as service:
        broker.produce(fast, [{"ts": time.time(), "n": 1}])
        assert service.messages(1) == ["own 1"]
        wait_for("the meters", lambda: service.meter("weir_rule_matched_until_timestamp_seconds", rule="own"))
        wait_for("the meters", lambda: service.meter("weir_rule_matched_until_timestamp_seconds", rule="both"))
        status = json.loads(service.get("/v1/status"))
        assert status["time"]["rules_held"] == ["both"], status
        assert f"by `{slow}[0]`" in service.problems() and "Only the rule `both` waits" in service.problems()
        own, both = (json.loads(service.get(f"/v1/rules/{name}"))["time"] for name in ("own", "both"))
        assert own["waits_for"] == ["fast"] and own["held_by"]["source"] == "fast" and own["behind_seconds"] < 60, own
        assert both["waits_for"] == ["fast", "slow"] and both["held_by"]["source"] == "slow" and both["behind_seconds"] > 3500

        broker.produce(control, [{"op": "put", "source": 'rule own { from fast match e where n > 1 alert "new {n}" }'}])
        service.logs("update: put", 2)
        broker.produce(control, [{"op": "put", "source": "rule added { from fast, slow match e where never }"}])
        wait_for("the meters", lambda: service.meter("weir_rule_waits_for", rule="added") == 2)
        assert json.loads(service.get("/v1/rules/added"))["time"]["held_by"]["source"] == "slow"
        service.stop()
        service.start()
        broker.produce(fast, [{"ts": time.time(), "n": 2}])
        assert service.messages(2) == ["own 1", "new 2"]
        broker.produce(slow, [{"ts": time.time() + 0.9}])
        time.sleep(0.5)
        broker.produce(slow, [{"ts": time.time() + 0.9}])
        assert service.messages(4)[2:] == ["both 1", "both 2"]


def test_a_backlog_is_read_past_a_stream_that_stands_still(broker):
    """More than a partition may otherwise be ahead of the slowest."""
    fast, slow, start = broker.topic(), broker.topic(), time.time() - 86400
    broker.produce(fast, ({"ts": start + n / 2, "n": n, "padding": "x" * 300} for n in range(100_000)))
    rules = 'rule own { from fast match e where n == 99999 alert "{n}" } rule other { from slow match e }'
    with Service(broker, rules, {"fast": {"topic": fast}, "slow": {"topic": slow, "idle": "never"}}) as service:
        assert service.messages(1) == ["99999"]


def with_streams(rng, text):
    chosen = rng.sample(STREAMS, rng.choice([0, 1, 1, 1, 2]))
    return text if "from rule" in text or not chosen else text.rstrip()[:-1] + f"from {', '.join(chosen)} }}\n"


def random_rules(rng):
    """Those of a first few feed and change each other. Returns their text, and updates that have no time."""
    linked = rng.choice([0, 2, 3])
    rules = [live.random_rule(rng, n, live.random_actions(rng, n) if n < linked else None) for n in range(live.RULES)]
    text = "table owners key k\n" + "".join(f'param p{i} = 2 param s{i} = ["a"]\n' for i in range(live.RULES))
    updates = []
    for update in live.random_updates(rng, rules, False):
        if "model" in update:
            update["source"] = with_streams(
                rng, live.text_of(replace(update["model"], actions=update["model"].actions[: rng.randrange(3)]))
            )
        updates.append({name: value for name, value in update.items() if name not in ("at", "model")})
    return text + "".join(with_streams(rng, live.text_of(rule)) for rule in rules), updates


def check_against_replay(broker, seed):
    rng = random.Random(seed)
    rules, updates = random_rules(rng)
    topics, control = {name: broker.topic(2) for name in STREAMS}, broker.topic()
    sources = {name: {"topic": topic, "lateness": "0s", "idle": "never"} for name, topic in topics.items()}
    reached, start = dict.fromkeys(STREAMS, 0), int(time.time()) - 86400

    def deliver(name, seconds, count):
        for partition in range(2):
            times = sorted(reached[name] + rng.randrange(seconds) for _ in range(count))
            events = [{"ts": start + t, "k": rng.choice("abcd"), "v": rng.randrange(6), "t": rng.choice("xy")} for t in times]
            broker.produce(topics[name], [*events, {"ts": start + reached[name] + seconds}], partition)
        reached[name] += seconds

    with Service(broker, rules, sources, control={"topic": control}, checkpoint={"interval": "300ms"}) as service:
        for step, update in enumerate(updates):
            deliver(rng.choice("aaabbc"), rng.choice([3, 10]), 6)
            broker.produce(control, [update])
            if step % 6 == 5:
                service.logs("reading topic", len(STREAMS) * (step // 6 + 1))
                rng.choice([service.kill, service.stop])()
                service.config["parallelism"] = rng.randint(1, 4)
                service.start()
        broker.produce(control, [{"op": "put", "source": 'rule last { match e where last alert "last" }'}])
        wait_for("the last update", lambda: "rule last" in (service.folder / "state/history.jsonl").read_text())
        for name, topic in topics.items():
            deliver(name, max(reached.values()) - reached[name] + 20, 40)
            for partition in range(2):
                broker.produce(topic, [{"ts": start + 5000, "last": True}, {"ts": start + 5001}], partition)
        wait_for("the end", lambda: any(alert["rule"] == "last" for alert in service.alerts()))
    (service.folder / "none.cep").write_text("")
    service.config |= {"rules": "none.cep"}
    (service.folder / "weir.yaml").write_text(json.dumps(service.config))
    arguments = "-c", "weir.yaml", "--from", str(start - 1), "--control", "state/history.jsonl"
    wanted = {a["id"]: a for a in map(json.loads, replay(service.folder, *arguments).stdout.splitlines()) if a["rule"] != "last"}
    got = {alert["id"]: alert for alert in service.alerts() if alert["rule"] != "last"}
    differing = sorted(
        ((got | wanted)[id] | {"is_wanted": id in wanted} for id in got.keys() ^ wanted.keys()), key=lambda a: a["time"]
    )
    assert wanted and got == wanted, (seed, len(differing), differing[:2], str(service.folder))


def test_streams_at_different_times_give_the_alerts_of_a_replay(broker):
    """Random rules, some of them linked, under updates and restarts. SEEDS=FIRST-LAST tries other seeds."""
    for seed in seeds(3):
        check_against_replay(broker, seed)


def test_time_stands_still_while_reading_waits_for_the_disk(broker):
    topic, control = broker.topic(2), broker.topic()
    rules = """rule seen { match e where start alert "seen {k}" }
               rule lost { key k match a where start then not b where end within 5s alert "lost {k}" }"""
    service = Service(broker, rules, {"s": {"topic": topic}}, control={"topic": control}, http="127.0.0.1:0")
    disk = Disk(service.folder / "state")
    service.variables = disk.variables
    with service:
        service.logs("reading topic")
        start = time.time()
        broker.produce(topic, [{"ts": start, "k": k, "start": True} for k in "ab"], 0)
        wait_for("the starts", lambda: service.meter("weir_partition_events_total") == 2)
        with disk.having(free=GIB // 2):
            wait_for("the problem", lambda: "Reading waits" in service.problems())
            broker.produce(control, [{"op": "put", "source": "rule added { match e where never }"}])
            service.logs("update: put", 2)
            broker.produce(topic, [{"ts": start + 4.9, "k": "a", "end": True}], 1)
            wait_for("the clock to pass the deadline", lambda: time.time() > start + 11)
            assert not any(alert["rule"] == "lost" for alert in service.alerts())
        assert sorted(service.messages(3)) == ["lost b", "seen a", "seen b"]
