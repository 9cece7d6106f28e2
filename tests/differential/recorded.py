#!/usr/bin/env python3
"""Compares what weir prints for the examples, the scenarios and the benchmark's workloads with recorded.txt.

That file has a digest of each case's output: its alerts with their ids, `explain` for a key of each rule, and `plan`.
A change that means to alter none of them must leave it as it is.

    recorded.py --show CASE    prints the output, to be compared with that of another build, which WEIR names
    recorded.py --record       writes the file anew
"""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path[:0] = [str(Path(__file__).resolve().parent.parent / folder) for folder in ("", "scenarios", "bench")]
from cache import events_file  # noqa: E402
from catalog import WORKLOADS  # noqa: E402
from run import prepare  # noqa: E402
from support import ROOT, WEIR, report  # noqa: E402

RECORD = Path(__file__).with_suffix(".txt")
WORKLOAD_EVENTS = 40_000
EXPLAINED_RULES = 3


def run(folder, *arguments):
    done = subprocess.run([WEIR, *arguments], cwd=folder, capture_output=True, timeout=300)
    return done.stdout.decode(errors="replace") + f"exit status {done.returncode}\n"


def keys_to_explain(alerts, rules, first_event):
    """For each rule, the key of its first alert, or if it has none and its key is one field, the first event's."""
    keys = {}
    for alert in (json.loads(line) for line in alerts.split("\n") if line.startswith("{")):
        keys.setdefault(alert["rule"], list(alert["key"].values()))
    for rule, field in re.findall(r"rule (\w+) \{[^}]*?\bkey (\w+)\s", rules):
        if field in first_event:
            keys.setdefault(rule, [first_event[field]])
    return list(keys.items())[:EXPLAINED_RULES]


def plans(folder, *rule_files):
    return "".join(run(folder, "plan", *rule_files, "-p", "2", "--format", form) for form in ("text", "json", "dot"))


def everything(folder, rule_files, inputs, first_event):
    alerts = run(folder, "replay", *rule_files, *inputs, "-p", "2")
    rules = "".join((folder / name).read_text() for name in rule_files)
    output = [alerts, plans(folder, *rule_files)]
    for rule, key in keys_to_explain(alerts, rules, first_event):
        flags = [f"--key={part if isinstance(part, str) else json.dumps(part)}" for part in key]
        output.append(run(folder, "explain", rule, *rule_files, *inputs, *flags))
    return "".join(output)


def scenario(case):
    with tempfile.TemporaryDirectory() as folder:
        arguments = prepare(case, Path(folder))[0]
        if "command" in case:
            return run(folder, *arguments)
        return everything(Path(folder), arguments[1:2], arguments[2:-2], (case.get("events") or [{}])[0])


def workload(each):
    events = events_file(each.kind, 1, WORKLOAD_EVENTS)
    with tempfile.TemporaryDirectory() as folder, events.open() as lines:
        (Path(folder) / "rules.cep").symlink_to(each.rules)
        (Path(folder) / "events.jsonl").symlink_to(events)
        inputs = ["-i", "events.jsonl", "--lateness", "2s", "--drain"]
        return everything(Path(folder), ["rules.cep"], inputs, json.loads(next(lines)))


def cases():
    examples = ROOT / "examples"
    inputs = ["-i", "auth.jsonl", "-i", "payments.jsonl", "--control", "control.jsonl"]
    yield "examples/replay", partial(everything, examples, ["rules/brute_force.cep", "rules/takeover.cep"], inputs, {})
    yield "examples/rules", partial(plans, examples, "rules")
    yield "examples/test", partial(run, examples, "test", "rules", "cookbook")
    for path in sorted(examples.glob("cookbook/*.cep")):
        yield f"examples/{path.stem}", partial(plans, path.parent, path.name)
    for path in sorted(ROOT.glob("tests/scenarios/*.toml")):
        for name, case in tomllib.loads(path.read_text()).items():
            yield f"{path.stem}/{name}", partial(scenario, case)
    for name, each in WORKLOADS.items():
        yield f"workloads/{name}", partial(workload, each)


def digest(output):
    return hashlib.sha256(output().encode()).hexdigest()[:16]


def compare(group):
    recorded = dict(line.split() for line in RECORD.read_text().splitlines() if line.startswith(f"{group}/"))
    found = {name: digest(output) for name, output in CASES.items() if name.startswith(f"{group}/")}
    differing = sorted(name for name in recorded | found if recorded.get(name) != found.get(name))
    assert not differing, f"not as recorded: {' '.join(differing)}"


CASES = dict(cases())
match sys.argv[1:]:
    case ["--show", name]:
        print(CASES[name](), end="")
    case ["--record"]:
        RECORD.write_text("".join(f"{name} {digest(output)}\n" for name, output in CASES.items()))
    case _:
        groups = dict.fromkeys(name.partition("/")[0] for name in CASES)
        report([(f"{group} as recorded", partial(compare, group)) for group in groups], 2)
