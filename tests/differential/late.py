#!/usr/bin/env python3
"""Random rules over events that come late. SEEDS=FIRST-LAST tries other seeds.

The lateness is zero, so an event with no key, a *tick*, moves the watermark to its own time.
"""

import json
import random
import re
import sys
import tempfile
from collections import Counter
from copy import copy
from datetime import datetime
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
import matching  # noqa: E402
import windows  # noqa: E402
from support import replay, report, seeds  # noqa: E402

START, HOUR, DAY = 1767600000, 3600, 86400
ALL_FAST_PATHS = "compact_starts,prefetch,indexed_runs,lazy_loop,shared_loop,lazy_runs"
ON_DISK = "keys_in_memory"


def write(path, events, mode="w"):
    with path.open(mode) as file:
        file.writelines(json.dumps(event) + "\n" for event in events)


def replayed(folder, events, *arguments, off=""):
    write(folder / "e.jsonl", events)
    done = replay(folder, "r.cep", "-i", "e.jsonl", *arguments, statuses=(0, 3), variables={"WEIR_FAST_PATHS_OFF": off})
    return [json.loads(line) for line in done.stdout.splitlines()]


def restarted(folder, events, rng):
    """The service reads a growing file, and is restarted before some events that move time on."""
    (folder / "weir.yaml").write_text(json.dumps({"rules": "r.cep", "sources": {"e": {"file": "growing", "lateness": "0s"}}}))
    rising = [i for i in range(1, len(events)) if events[i]["ts"] > max(event["ts"] for event in events[:i])]
    cuts, lines = sorted(rng.sample(rising, min(4, len(rising)))), []
    for first, end in zip([0, *cuts], [*cuts, len(events)], strict=True):
        write(folder / "growing", events[first:end], "a")
        lines += replay(folder, "-p", str(rng.randint(1, 3)), command="run").stdout.splitlines()
    return [json.loads(line) for line in lines]


def same_however_run(folder, events, rng):
    alerts = replayed(folder, events, "--lateness", "0s", "-p", "1")
    assert replayed(folder, events, "--lateness", "0s", "-p", "3", off=ALL_FAST_PATHS) == alerts
    assert replayed(folder, events, "--lateness", "0s", "-p", "2", off=ON_DISK) == alerts
    assert_same(restarted(folder, events, rng), alerts, folder)
    return alerts


def assert_same(got, wanted, folder, ignored=()):
    got, wanted = (Counter(json.dumps({k: v for k, v in a.items() if k not in ignored}) for a in each) for each in (got, wanted))
    first = min((got - wanted) + (wanted - got), key=lambda alert: json.loads(alert)["time"], default=None)
    rules = (folder / "r.cep").read_text().splitlines()
    assert not first, ("unexpected" if got[first] > wanted[first] else "missing", first) + tuple(
        rule for rule in rules if f" {json.loads(first)['rule']} " in rule
    )


def seconds(alert):
    return datetime.fromisoformat(alert["time"]).timestamp()


def pattern_rules(rng, folder):
    """By name, each as its text and for the reference."""
    rules = {}
    for name in (f"p{number}" for number in range(30)):
        text, rule = matching.Author(rng).rule(name)
        (folder / "one.cep").write_text(text)
        if replay(folder, "one.cep", command="check", statuses=(0, 2)).returncode == 0:
            rules[name] = text.replace("within forever", "within 2d"), rule  # Only a replay has an end.
    return rules


def random_events(rng, key, times):
    return [
        {"ts": ts, "n": f"{key}{n}", "k": key, "t": rng.choice("aabbcd"), "v": rng.randint(1, 3), "odd": rng.random() < 0.6}
        for n, ts in enumerate(times)
    ]


def delayed_keys_give_the_sorted_alerts(rng, folder):
    """Keys come all at once, faster than they happened, or just as fast. Later each has an event on time again."""
    rules = [text + "\n" for text, _ in pattern_rules(rng, folder).values()]
    rules += [windows.Rule(rng, f"w{number}", number % 4 > 0).text for number in range(16)]
    (folder / "r.cep").write_text("".join(rules))
    arrivals = []
    for key, delay, pace in ("w", 0, 1), ("x", 2 * HOUR, 0), ("y", 3 * HOUR, 0.5), ("z", 3 * HOUR, 1):
        for event in random_events(rng, key, sorted(START + rng.randrange(30) for _ in range(14))):
            at = START + delay + int((event["ts"] - START) * pace)
            arrivals += [(at, {"ts": at}), (at, event)]
        back = START + delay + 30 * pace + 1
        arrivals += [(back, event) for event in random_events(rng, key, [back] * rng.randrange(2))]
    events = [event for _, event in sorted(arrivals, key=lambda arrival: arrival[0])] + [{"ts": START + 3 * DAY}]
    alerts = same_however_run(folder, events, rng)
    assert_same(alerts, replayed(folder, sorted(events, key=lambda event: event["ts"])), folder, ("id", "late"))
    assert any(alert.get("late") for alert in alerts) and not any(a.get("late") for a in alerts if a["key"]["k"] == "w")


def shuffled(rng, count):
    """No two events of a key have one time. Some are a little late, and some very."""
    events = [event for key in "xy" for event in random_events(rng, key, sorted(rng.sample(range(START, START + 40), count)))]
    events += [{"ts": START + second} for second in range(0, 80, 3)]
    return sorted(events, key=lambda e: e["ts"] + ("k" in e) * rng.choice([0, 0, 2, 5, 30]) * rng.random()) + [
        {"ts": START + 3 * DAY}
    ]


def no_alert_contradicts_its_events(rng, folder):
    """The reference must find each match again in just its own events, in the order of their times.

    That leaves out `next not` and `greedy`, whose matches depend on other events too.
    """
    rules = {name: rule for name, rule in pattern_rules(rng, folder).items() if not re.search("next not|greedy", rule[0])}
    (folder / "r.cep").write_text("".join(text + "\n" for text, _ in rules.values()))
    matches = [alert for alert in same_however_run(folder, shuffled(rng, 16), rng) if alert["kind"] == "match"]
    matches = [alert for alert in matches if sum(map(len, alert["events"].values())) < 8]  # The reference is slow.
    for alert in rng.sample(matches, min(150, len(matches))):
        text, rule = rules[alert["rule"]]
        rule = copy(rule)
        rule.skip, rule.links = "none", False
        pairs = [(step, event) for step, taken in alert["events"].items() for event in taken]
        found = matching.expected(rule, sorted((event for _, event in pairs), key=lambda event: event["ts"]))
        assert ("match", seconds(alert), tuple(sorted((step, event["n"]) for step, event in pairs))) in found, (text, alert)
    assert any(alert.get("late") for alert in matches)


def an_absence_stands_unless_an_event_disproves_it(rng, folder):
    """Only an event that comes after the match's last can count, since the rule keeps none that is on time before a match starts."""
    spans = {
        'a where t == "a" then not b where t == "b" within 6s': lambda a, e: e["t"] == "b",
        'a where t == "a" then not b where t != "a" and v == $a.v within 9s': lambda a, e: e["t"] != "a" and e["v"] == a["v"],
        'a where t == "a" then not b where t == "b" within 4s unless t == "c"': lambda a, e: e["t"] in "bc",
    }
    (folder / "r.cep").write_text("".join(f"rule r{i} {{ key k match {text} skip none }}\n" for i, text in enumerate(spans)))
    events = shuffled(rng, 30)
    alerts = same_however_run(folder, events, rng)
    retractions = {alert["retracts"]: alert for alert in alerts if alert["kind"] == "retracted"}
    for alert in (alert for alert in alerts if alert["kind"] == "match"):
        [start], forbids = alert["events"]["a"], list(spans.values())[int(alert["rule"][1:])]
        inside = [e for e in events if e.get("k") == start["k"] and start["ts"] < e["ts"] < seconds(alert) and forbids(start, e)]
        retraction = retractions.pop(alert["id"], None)
        if retraction:
            assert retraction["events"]["retracted"][0] in inside and retraction["time"] == alert["time"], retraction
        else:
            assert not [event for event in inside if events.index(event) > events.index(start)], alert
    assert not retractions


GUARDED = [
    'a where t == "a" then not b where t == "b" within 6s',
    'a where t == "a" then not b where t == "b" and v == $a.v within 9s',
    'a where t == "a" then not b where t == "b" and v == $a.v and odd within 3h',
    'a where t == "a" then not b where t == "b" then c where t == "c" within 8s on timeout alert "no c"',
    'a{2} where t == "a" then c where t == "c" within 12s unless t == "d" and odd',
]


def check_guards_that_come_first(rng, folder, arrange):
    (folder / "r.cep").write_text("".join(f"rule r{i} {{ key k match {text} skip none }}\n" for i, text in enumerate(GUARDED)))
    backlog = [event for key in "xy" for event in random_events(rng, key, sorted(rng.sample(range(START, START + 200), 80)))]
    backlog.sort(key=lambda event: event["ts"])
    events = arrange(*([event for event in backlog if event["t"] in kinds] for kinds in ("bd", "ac")))
    events += [{"ts": START + 2 * HOUR}, {"ts": START + 2 * HOUR + 1}, {"ts": START + DAY}]
    wanted = replayed(folder, sorted(events, key=lambda event: event["ts"]))
    assert_same(same_however_run(folder, events, rng), wanted, folder, ("id", "late"))
    assert wanted


def late_guards_that_come_first_still_forbid(rng, folder):
    """As when a backlog is split over two partitions, and that with the guards has the earlier watermark."""
    check_guards_that_come_first(
        rng, folder, lambda guards, steps: [{"ts": START + HOUR}, *guards, {"ts": START + HOUR + 1}, *steps]
    )


def guards_that_are_on_time_forbid_a_late_match(rng, folder):
    """As when the payments flow, and the producer of the orders is cut off for some minutes."""
    check_guards_that_come_first(rng, folder, lambda guards, steps: [*guards, {"ts": START + 290}, *steps])


def a_window_counts_what_its_span_holds(rng, folder):
    """Each event that is on time brings the values that the window should have with it, and a rule alerts on each that is right."""
    span, held, events = rng.choice([5, 12]), [], []
    functions = {"count": len, "sum": sum, "min": min, "max": max, "distinct": lambda values: len(set(values))}
    functions |= {"first": lambda values: values[0], "last": lambda values: values[-1]}
    for now in range(START, START + 60):
        held.append((now, rng.randrange(20)))
        values = [v for ts, v in sorted(held, key=lambda pair: pair[0]) if ts > now - span]
        events += [{"ts": now, "k": 1, "v": held[-1][1]} | {f"the_{name}": f(values) for name, f in functions.items()}]
        for _ in range(rng.randrange(3)):
            held.append((now - rng.randint(1, 15), rng.randrange(20)))
            events += [{"ts": now + 0.5}, {"ts": held[-1][0], "k": 1, "v": held[-1][1]}]
    rules = (f"rule r_{name} {{ key k window {span}s match e where {name}(v) == the_{name} }}\n" for name in functions)
    (folder / "r.cep").write_text("".join(rules))
    assert Counter(alert["rule"] for alert in same_however_run(folder, events, rng)) == {f"r_{name}": 60 for name in functions}


def run(test, seed):
    with tempfile.TemporaryDirectory() as name:
        test(random.Random(seed), Path(name))


TESTS = (
    delayed_keys_give_the_sorted_alerts,
    no_alert_contradicts_its_events,
    an_absence_stands_unless_an_event_disproves_it,
    late_guards_that_come_first_still_forbid,
    guards_that_are_on_time_forbid_a_late_match,
    a_window_counts_what_its_span_holds,
)
report([(f"{test.__name__.replace('_', ' ')}, seed {seed}", partial(run, test, seed)) for seed in seeds(5) for test in TESTS])
