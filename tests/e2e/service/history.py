#!/usr/bin/env python3
"""A history that has been compacted stays within its limit, and still repeats the run."""

import json
import random
import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.append(str(Path(__file__).resolve().parents[2]))
from served import Served, wait_for  # noqa: E402
from support import replay, report, seeds  # noqa: E402

LIMIT = 8192
KEYS = ["007", "7", "a", "b", "1.10", "TRUE"]
RULES = """table t key k
table zones ranges net
param p = 0
rule read { match e where k != null alert "{$t[k].v} {$zones[ip].v} {$p}" }
"""


def random_update(rng, step, now_ms):
    rule, net = f"r{rng.randrange(3)}", f"10.{rng.randrange(3)}.0.{rng.randrange(2)}/16"
    change = rng.choice(
        [
            {"op": "upsert", "table": "t", "row": {"k": rng.choice(KEYS[2:]), "v": step}},
            {"op": "delete", "table": "t", "key": rng.choice([7, "a", "b"])},
            {"op": "upsert", "table": "zones", "row": {"net": net, "v": step}},
            {"op": "delete", "table": "zones", "key": net},
            {"op": "set", "param": "p", "value": step},
            {"op": "set", "param": "$q", "value": rng.choice([step, [step]])},
            {"op": rng.choice(["enable", "disable"]), "rule": rule},
        ]
    )
    if rng.random() < 0.6:
        return change | ({"at": now_ms + rng.randrange(400_000)} if rng.random() < 0.1 else {})
    switch = rng.choice(["", "disabled"])
    return rng.choice(
        [
            {"op": "put", "source": f'rule {rule} {{ {switch} match e where k != null alert "{step}" }}'},
            {"op": "put", "source": f"param p = {rng.randrange(2)}"},
            {"op": "put", "source": 'param q = 0 rule q { match e where k != null alert "{$q}" }'},
            {"op": "put", "source": 'param q = [] rule q { match e where k != null alert "{1 in $q}" }'},
            {"op": "put", "source": "", "delete": ["q"], "remove": ["q"]},
            {"op": "delete", "rule": rule},
        ]
    )


def told_after(lines, time):
    alerts = {alert["id"]: alert for alert in map(json.loads, lines)}
    return sorted((alert["time"], alert["rule"], alert["message"]) for alert in alerts.values() if alert["time"] > time)


def check_replay(weir, events):
    """Returns how many alerts it has compared."""
    history = [json.loads(line) for line in (weir.folder / "state/history.jsonl").read_text().splitlines()]
    ids = [update["id"] for update in history if "at" in update and "id" in update]
    assert ids == sorted(set(ids)), ids
    (weir.folder / "events").write_text("".join(json.dumps(event) + "\n" for event in events))
    again = replay(weir.folder, "-i", "events", "--control", "state/history.jsonl", statuses=[0, 3])
    assert all("there is no rule" in line for line in again.stderr.splitlines() if "rejected:" in line), again.stderr
    since = min(update["at"] for update in history if "at" in update)
    wanted = told_after((weir.folder / "out").read_text().splitlines(), since)
    assert told_after(again.stdout.splitlines(), since) == wanted
    return len(wanted)


def compacted_history_repeats_the_run(seed):
    rng, events, compared = random.Random(seed), [], 0
    weir = Served(RULES, control={"history": f"{LIMIT // 1024}KiB"}, tables={"t": {"file": "t.csv"}})
    (weir.folder / "t.csv").write_text("k,v\n" + "".join(f"{key},{key}0\n" for key in KEYS))
    history = weir.folder / "state/history.jsonl"
    with weir:
        for step in range(1, 601):
            status, answer = weir.request("/v1/updates", random_update(rng, step, weir.time_ms) | {"id": step})
            assert status in (200, 422), answer
            events.append({"ts": weir.time_ms + 1000, "k": rng.choice(KEYS), "ip": f"10.{rng.randrange(3)}.1.1"})
            weir.send(events[-1])
            if step % 150:
                continue
            wait_for("the alerts", lambda: (weir.folder / "out").read_text().count('"rule":"read"') >= len(events))
            assert weir.request("/v1/updates", {"op": "set", "param": "p", "value": 1})[0] == 200
            wait_for("the history to be compacted", lambda: history.stat().st_size < LIMIT)
            weir.kill()
            weir.start()
            compared += check_replay(weir, events)
        assert compared > 200 and len(list(weir.folder.glob("state/history-*"))) == 2


report(
    [
        (f"a compacted history repeats the run, seed {seed}", lambda seed=seed: compacted_history_repeats_the_run(seed))
        for seed in seeds(2)
    ],
    2,
)
