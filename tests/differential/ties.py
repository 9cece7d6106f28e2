#!/usr/bin/env python3
"""Events reach each rule in the order that the manual gives, whether they are on time or a backlog."""

import json
import random
import sys
import tempfile
from collections import Counter
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from served import Served, wait_for  # noqa: E402
from support import replay, report, seeds  # noqa: E402

START, AHEAD, END = 1767600000, 1767609000, 1767700000
STREAMS, PARTITIONS, KEYS = ["s0", "s1", "s2", "s3"], 2, ["k0", "k1", "k2", "k3", "k4", "k5"]
NUMBERS = [-(2**63), -10, -9, -0.5, -0.0, 0, 0.1, 1, 1.0, 9, 10, 2**53, 2**53 + 1, 2**64 - 2, 2**64 - 1, 1e300]
SPELLED = ["9", "010", "1e1", "0.100000000000000001", "0.100000000000000002", "4" * 55 + "1", "4" * 55 + "2"]
TEXTS = ["", "B", "a", "a\0", "a\0b", "a10", "a9", "abcdefg", "abcdefgh", "abcdefghi", "é"]
UNUSABLE = [None, None, True, [1], {"a": 1}]


def value_rank(value):
    """None for what cannot be a tiebreak."""
    if type(value) not in (int, float, str):
        return None
    try:
        return 0, Decimal(str(value))
    except InvalidOperation:
        return 1, value.encode()


def in_order(events, listed, with_tiebreak):
    """The events that a rule reads, if it takes the streams as listed."""

    def rank(event):
        place = listed.index(event["stream"])
        value = value_rank(event["seq"]) if event["stream"] in with_tiebreak else None
        group = place if value is None else min(listed.index(stream) for stream in with_tiebreak if stream in listed)
        return event["ts"], group, value or (), place, event["partition"], event["id"]

    return sorted((event for event in events if event["stream"] in listed), key=rank)


def rule_text(name, listed, key, rest='match a next b within 10m skip none alert "{$a.id} {$b.id}"'):
    return f"rule {name} {{ {'from ' + ', '.join(listed) if listed else ''} filter id >= 0 key {key} {rest} }}\n"


class Case:
    """Each rule reports every pair of neighbours of a key, which shows the whole order."""

    def __init__(self, folder, seed):
        self.folder, self.is_backlog = folder, seed % 2
        self.rng = rng = random.Random(seed)
        self.with_tiebreak = rng.sample(STREAMS, seed // 2 % 5)
        self.rules = {f"r{i}": (rng.sample(STREAMS, rng.randrange(5)), rng.choice(KEYS)) for i in range(rng.choice([2, 40]))}
        values = rng.choice([NUMBERS + SPELLED + TEXTS + UNUSABLE, [1, 2, None]])
        self.events = [
            {"ts": START + rng.randrange(1, 5), "id": i, "seq": rng.choice(values)}
            | {"stream": rng.choice(STREAMS), "partition": rng.randrange(PARTITIONS)}
            | {key: rng.randrange(3) for key in KEYS}
            for i in range(300)
        ]
        (folder / "rules.cep").write_text("".join(rule_text(name, *rule) for name, rule in self.rules.items()))

    def append(self, events, times):
        for stream in STREAMS:
            for partition in range(PARTITIONS):
                own = [event for event in events if (event["stream"], event["partition"]) == (stream, partition)]
                with (self.folder / f"{stream}.{partition}").open("a") as file:
                    file.writelines(json.dumps(e) + "\n" for e in own + [{"ts": time} for time in times])

    def sources(self):
        """In a new order each time."""
        return {
            stream: {"file": [f"{stream}.{i}" for i in range(PARTITIONS)], "lateness": "1m", "idle": "never"}
            | ({"tiebreak": "seq"} if stream in self.with_tiebreak else {})
            for stream in self.rng.sample(STREAMS, len(STREAMS))
        }

    def judge(self, output, order):
        wanted = Counter()
        for name, (listed, key) in self.rules.items():
            events = in_order(self.events, listed or order, self.with_tiebreak)
            for value in range(3):
                wanted.update((name, f"{a['id']} {b['id']}") for a, b in pairwise(e for e in events if e[key] == value))
        got = Counter((alert["rule"], alert["message"]) for alert in map(json.loads, output.splitlines()))
        assert got == wanted, f"missing {list(wanted - got)[:9]}\nunexpected {list(got - wanted)[:9]}"


def read_and_hold(service, case, times, count):
    """Standard input stays open at the files' watermark, so their events wait in the checkpoint."""
    hold = {"file": "-", "lateness": "1m", "idle": "never"}
    service.config |= {"sources": case.sources() | {"hold": hold}, "parallelism": case.rng.randint(1, 4)}
    service.start()
    try:
        service.process.stdin.write("".join(json.dumps({"ts": time}) + "\n" for time in times).encode())
        service.process.stdin.flush()
        wait_for("the files' ends", lambda: service.get("/v1/status")["totals"]["events"] == count)
    finally:
        service.stop()
    assert not (service.folder / "out").read_text()


def check(seed):
    service = Served("", state="state")
    with service.scratch:
        case = Case(service.folder, seed)
        times = [START, AHEAD if case.is_backlog else START + 10]
        case.append([], times)
        case.append(case.events[:100], [])
        read_and_hold(service, case, times, 100 + len(times) * (len(STREAMS) * PARTITIONS + 1))
        case.append(case.events[100:200], [])
        read_and_hold(service, case, [], 100)
        case.append(case.events[200:], [END])
        order = list(sources := case.sources())
        (case.folder / "weir.yaml").write_text(json.dumps(service.config | {"sources": sources}))
        case.judge(replay(case.folder, "-p", str(case.rng.randint(1, 4)), command="run").stdout, order)

        flags = [f"--input={stream}.{i}" for stream in order for i in range(PARTITIONS)]
        flags += [f"--tiebreak={stream}=seq" for stream in case.with_tiebreak] + ["--lateness=1m"]
        outputs = {replay(case.folder, "rules.cep", *flags, "-p", p, statuses=[3 * case.is_backlog]).stdout for p in "134"}
        assert len(outputs) == 1, "the output depends on the parallelism"
        case.judge(outputs.pop(), order)


def run(rules, files, *flags, **options):
    """A file is a text, or a list of events."""
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "r.cep").write_text(rules)
        for file, rows in files.items():
            (Path(name) / file).write_text(rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows))
        return replay(Path(name), "r.cep", *(f"--input={file}" for file in files), *flags, **options)


def shown(done, member="message"):
    return [json.loads(line)[member] for line in done.stdout.splitlines()]


def a_backlog_on_disk():
    count, padding = 60000, "x" * 1500
    numbers = random.Random(1).sample(range(count), count)
    events = [{"ts": AHEAD}, *({"ts": (START * 1000) + n // 4, "id": n, "padding": padding} for n in numbers)]
    rule = rule_text("r", [], "id % 7", 'match a next b where id != $a.id + 7 or id < 10 within 1m skip none alert "{$b.id}"')
    flags = ["--lateness=1s", "--tiebreak=id", "-p", "2"]
    assert sorted(shown(run(rule, {"events": events}, *flags, statuses=[3]))) == ["7", "8", "9"]
    failed = run(rule, {"events": events}, *flags, statuses=[1], variables={"TMPDIR": "no-such-folder"})
    assert "temporary file" in failed.stderr, "it has not used the disk"


def alerts_of_a_backlog_are_read_in_order():
    rules = "rule odd { quiet match a where n % 2 == 1 field n = n }\nrule pairs { from events, rule odd "
    rules += 'match a next b within 1m skip none alert "{$a.n} {$a.fields.n} {$b.n} {$b.fields.n}" }'
    events = [{"ts": START + n, "n": n} for n in random.Random(1).sample(range(40), 40)]
    wanted = shown(run(rules, {"events": events}))
    assert len(wanted) == 59
    for parallelism in "13":
        late = run(rules, {"events": [{"ts": AHEAD}, *events]}, "--lateness=1s", "-p", parallelism, statuses=[3])
        assert Counter(shown(late)) == Counter(wanted)


def an_incident_is_printed_in_order():
    rule = 'rule r { from b, a match e where s == "down" resolve when s == "up" }'
    down, up = ({"ts": START, "s": state} for state in ("down", "up"))
    flapping = [(up if n % 2 else down) | {"seq": n} for n in (3, 2, 1, 0)]
    for ahead in [], [{"ts": AHEAD}]:
        flags, options = ["--lateness=1s"], {"statuses": [3 * len(ahead)]}
        done = run(rule, {"a": [*ahead, up], "b": [*ahead, {"ts": START}, down]}, *flags, **options)
        assert shown(done, "kind") == ["match", "resolved"]
        done = run(rule, {"a": ahead + flapping, "b": ""}, "--tiebreak=seq", *flags, **options)
        assert shown(done, "kind") == ["match", "resolved"] * 2


PAIRS = 'rule r { from b, a key k match x next y within 1m skip none alert "{$x.n} {$y.n}" }'


def cells_are_numbers():
    rows = "TS,K,Seq,n\n" + "".join(f"{START},1,{n},{n}\n" for n in (10, 9, 100))
    assert sorted(shown(run(PAIRS, {"a.csv": rows, "b": ""}, "--tiebreak=seq"))) == ["10 100", "9 10"]


def explain_follows_the_order():
    files = {
        "a": [{"ts": START, "k": 1, "n": "third", "m": {"seq": 2}}, {"ts": START, "k": 1, "n": "first", "m": {"seq": 1}}],
        "b": [{"ts": START, "k": 1, "n": "second", "m": {"seq": 2}}],
    }
    told = run(PAIRS, files, "--tiebreak=m.seq", "--key=1", command="explain").stdout
    places = [told.index(text) for text in ("first", "second", ": first second", "third", ": second third")]
    assert places == sorted(places), told


def mistakes_are_named():
    files = {"a": [{"ts": START, "k": 1, "seq": n} for n in (1, 2)], "b": ""}
    assert run(PAIRS, files, "--tiebreak=sqe").stderr.count("of a has no number or text in its tiebreak field `sqe`") == 1
    assert "--tiebreak c=seq names no stream" in run(PAIRS, files, "--tiebreak=c=seq", statuses=[2]).stderr
    assert "tiebreak field of a is nested too deep" in run(PAIRS, files, "--tiebreak=" + "a." * 40 + "a", statuses=[2]).stderr


EXAMPLES = [
    a_backlog_on_disk,
    alerts_of_a_backlog_are_read_in_order,
    an_incident_is_printed_in_order,
    cells_are_numbers,
    explain_follows_the_order,
    mistakes_are_named,
]
report(
    [(test.__name__.replace("_", " "), test) for test in EXAMPLES]
    + [(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(20)],
    2,
)
