#!/usr/bin/env python3
"""Patterns with loops give the same alerts from a search of the key's log as from all their runs, and do not explode."""

import json
import random
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from on_and_off import compare_paths, compare_restarts, write_case  # noqa: E402
from support import replay, report, seeds  # noqa: E402

START, EVENTS, RULES = 1767600000, 900, 60
READS = [
    "distinct({s}.v) >= 5",
    "3 < distinct({s}.u)",
    "distinct({s}.v) >= $limit",
    "distinct({s}.u) == 2",
    "count({s}) >= 6",
    "count({s}.w) > v",
    "count({s}) < 4",
    "count({s}) == 3",
    "sum({s}.v) > 30",
    "sum({s}.w) >= 6",
    "sum({s}.v) > v * 6",
    "max({s}.v) >= 9",
    "min({s}.w) < 0",
    "avg({s}.v) > 6",
    "v == {s}.v",
    "w == {s}.w",
    "v == first({s}.v)",
    "v in values({s}.v) and u == 1",
    "w in values({s}.w)",
    "v > {s}.v + $limit",
    "v > prev(v) + 3",
    "time() - time({s}) > 4s",
    "count({s}) > 3 and u == {s}.u",
]


def pattern(rng, has_gaps):
    """Steps before the first loop read nothing of the match, and few others do."""
    parts, names, loop_at, last = [], [], rng.choice([0, 0, 0, 1]), rng.choice([0, 1, 1, 2, 2, 3])

    def gap():
        return f" gap {rng.choice([2, 3, 6])}s" if has_gaps and rng.random() < 0.6 else ""

    for place in range(max(last, loop_at) + 1):
        is_last, name = place == max(last, loop_at), f"s{place}"
        is_loop = place == loop_at or rng.random() < 0.12
        rounds = rng.choice(["+", "{3,}", "{3,}", "{2,7}", "{2}", *([] if is_last else ["*"])]) if is_loop else ""
        modifier = rng.choice(["", "", "", "", " greedy", " consecutive"]) if is_loop else ""
        rounds = "?" if not is_loop and not is_last and rng.random() < 0.15 else rounds
        letters = rng.choice(["a", "a", "ab"] if place == loop_at else ["b", "c", "d", "ac"])
        where = f"t in {json.dumps(list(letters))}" + rng.choice(["", "", "", " and v != $limit"])
        if not is_loop and place > loop_at and rng.random() < 0.6:
            where += " and " + rng.choice(READS).format(s="$" + rng.choice([f"s{loop_at}", *names]))
        until = ' until t == "e"' if is_loop and rng.random() < 0.15 else ""
        link = rng.choice(["then"] * 7 + ["next"]) if place else ""
        parts.append(f"{link} {name}{rounds}{modifier} where {where}{until}{gap()}")
        names.append(name)
        if rounds not in ("?", "*") and rng.random() < (0.3 + 0.6 * is_loop if is_last else 0.15):
            read = rng.choice(["", "", f" and u == ${name}.u"]) if place >= loop_at else ""
            parts.append(f'then not g{place} where t == "e"{read}{gap() if is_last else ""}')
    return " ".join(parts)


def rule(rng, number):
    clause = rng.choice(["", "", "", "", "skip past last", "skip past last", 'on timeout alert ""'])
    has_gaps = not clause and rng.random() < 0.5
    unless = rng.choice(["", "", "", 'unless t == "e" and u == 0'])
    return f"rule r{number} {{ key k match {pattern(rng, has_gaps)} within {rng.choice([8, 20, 40])}s {clause} {unless} }}"


def events_for(rng):
    time = START
    for n in range(EVENTS):
        time += rng.choice([0, 1, 1, 2])
        k = "xy"[n // 150 % 2] if rng.random() < 0.9 else "z"
        t = rng.choice("aaaaaaaaaaaaaaabbcdex" if k == "x" else "aaabbccddex")
        w = rng.choice([None, 0, 1, "1", 2.0, rng.choice([3] * 8 + [-4, [1, 5]])])
        yield {"ts": time, "n": n, "k": k, "t": t, "v": rng.randrange(10), "u": rng.randrange(4), "w": w}


def check(seed):
    rng = random.Random(seed)
    events, rules = list(events_for(rng)), "\n".join(rule(rng, number) for number in range(RULES))
    updates = [{"op": "set", "param": "limit", "value": rng.randrange(2, 7), "at": START + at} for at in range(50, 800, 50)]
    updates.insert(9, {"op": "put", "at": START + 470, "source": "\n".join(rule(rng, n) for n in range(RULES // 4))})
    with tempfile.TemporaryDirectory() as name:
        write_case(Path(name), f"param limit = 4\n{rules}", events, updates)
        compare_paths(["lazy_runs"], Path(name), "--drain", least_alerts=200)
        compare_restarts(["lazy_runs"], Path(name), events[: EVENTS // 3], 7)


def check_late_events(seed):
    rng = random.Random(seed)
    events, rules = list(events_for(rng)), "\n".join(rule(rng, number) for number in range(RULES))
    events.sort(key=lambda event: event["ts"] + (12 if event["k"] == "z" else rng.choice([0] * 20 + [2, 9])))
    with tempfile.TemporaryDirectory() as name:
        write_case(Path(name), f"param limit = 4\n{rules}", events, [])
        arguments = "all.cep", "-i", "events.jsonl", "--lateness", "0s", "--drain"
        on, off = (
            replay(Path(name), *arguments, statuses=(0, 3), variables={"WEIR_FAST_PATHS_OFF": off}).stdout.splitlines()
            for off in ("", "lazy_runs")
        )
    assert on and on == off, sorted(set(on) ^ set(off))[:3]


FAILURES = 20000
FAIL, OK, SUDO = (f'where t == "{name}"' for name in ("fail", "ok", "sudo"))
# Each is a pattern, and how many of the failures its only alert has.
BURSTS = [
    (f"fail{{5,}} {FAIL} then ok {OK} and distinct($fail.user) >= 5", FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} and distinct($fail.user) >= $limit skip past last", FAILURES),
    (f'fail{{5,}} {FAIL} then ok {OK} and distinct($fail.user) >= 5 on timeout alert ""', FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} and user in values($fail.user)", FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} and user == $fail.user and distinct($fail.user) > 3", FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} and sum($fail.cost) >= {FAILURES}", FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} then sudo {SUDO}", FAILURES),
    (f"fail{{5,}} {FAIL} then ok {OK} and user == $fail.user then sudo {SUDO} and user == $ok.user", FAILURES),
    (f'fail{{5,}} {FAIL} then not reset where t == "reset"', FAILURES),
    (f"first {FAIL} then fail+ {FAIL} then ok {OK} and count($fail) > {FAILURES - 5}", FAILURES - 1),
    (f'fail{{5,}} consecutive where t != "sudo" next sudo {SUDO}', FAILURES + FAILURES // 10),
    (f"fail{{5,}} {FAIL} gap 1m then ok {OK} and distinct($fail.user) >= 5 gap 1m", FAILURES),
    (f'fail{{5,}} greedy {FAIL} then not reset where t == "reset" gap 1m', FAILURES),
    (f"fail{{{FAILURES}}} {FAIL}", FAILURES),
]


def test_a_burst_of_one_key_is_one_alert_with_all_its_events():
    """One user's failures come with others' logins. The spray begins only at the end. The budget is small."""
    events = []
    for n in range(FAILURES):
        events.append({"t": "fail", "user": "stale" if n < FAILURES - 5 else f"u{FAILURES - n}", "cost": 1})
        if n % 10 == 9:
            events.append({"t": "ok", "user": "other" if n < FAILURES - 1 else "u1"})
    events.append({"t": "sudo", "user": "u1"})
    rules = "param limit = 5\n" + "\n".join(f"rule r{n} {{ within 1h match {text} }}" for n, (text, _) in enumerate(BURSTS))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_case(folder, rules, [{"ts": START} | event for event in events] + [{"ts": START + 4000, "t": "sudo"}], [])
        config = {"rules": "all.cep", "sources": {"events": {"file": "events.jsonl"}}, "limits": {"work": 200}}
        (folder / "weir.yaml").write_text(json.dumps(config))
        alerts = list(map(json.loads, replay(folder, command="run").stdout.splitlines()))
    found = sorted((int(alert["rule"][1:]), len(alert["events"]["fail"])) for alert in alerts)
    assert found == [(n, count) for n, (_, count) in enumerate(BURSTS)], found


report(
    [(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(6)]
    + [(f"late events, seed {seed}", lambda seed=seed: check_late_events(seed)) for seed in seeds(6)]
    + [("a burst of one key is one alert with all its events", test_a_burst_of_one_key_is_one_alert_with_all_its_events)]
)
