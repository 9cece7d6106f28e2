#!/usr/bin/env python3
"""Random events, updates and dependent rules, under random delays, give what the sequential reference gives."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import datetime
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from live_reference import Action, Rule, World  # noqa: E402
from support import WEIR, report, run_in_pieces, seeds  # noqa: E402

RULES, SECONDS = 6, 60
DELAYS = {"LD_PRELOAD": str(Path(WEIR).with_name("delays.so")), "ASAN_OPTIONS": "verify_asan_link_order=0"}


def random_actions(rng, number):
    """Only rules above i read p<i> and s<i>, so an action needs a delay only if it points back."""
    actions = {}
    for _ in range(rng.choice([0, 0, 1, 2])):
        verb, i = rng.choice(["set", "set", "add", "remove", "enable", "disable"]), rng.randrange(RULES - 2)
        target = f"p{i}" if verb == "set" else f"s{i}" if verb in ("add", "remove") else f"r{i + 1}"
        actions[target] = Action(verb, target, rng.choice([0, 1, 3, 6]), rng.choice([1, 4] if number > i else [0, 0, 2]))
    return tuple(actions.values())


def random_rule(rng, number, actions):
    i = rng.randrange(number or 1)
    tests = [("any", ""), ("owned", "owners")] + [("above", f"p{i}"), ("above", f"p{i}"), ("in", f"s{i}")] * bool(number)
    source = f"r{rng.randrange(number)}" if number and actions is not None and rng.random() < 0.3 else ""
    shape = rng.choice(["single", "pair", "absence"])
    return Rule(f"r{number}", shape, source, rng.choice(tests), rng.choice([2, 5]), actions or (), rng.random() < 0.1, "w")


def text_of(rule):
    k, v, t = (f"fields.{name}" if rule.source else name for name in "kvt")
    kind, name = rule.test
    test = {"any": "true", "above": f"{v} > ${name}", "in": f"{k} in ${name}", "owned": f"{v} > ${name}[{k}].v"}[kind]
    rest = {"single": "", "pair": f'then b where {t} == "x"', "absence": f'then not b where {t} == "x"'}[rule.shape]
    text = f"rule {rule.name} {{ key {k} match a where {test} {rest} within {rule.within}s skip none"
    text += f' alert "{rule.wording} {{{k}}}" field k = {k} field v = 3 field t = "x"'
    for action in rule.actions:
        effects = {
            "set": f"${action.target} = seconds(time) % 5",
            "add": f"{k} to ${action.target}",
            "remove": f"{k} from ${action.target}",
        }
        delay = f" + {rule.within}" if rule.shape == "absence" else ""
        effect = effects.get(action.verb, action.target).replace("seconds(time)", f"(seconds(time()){delay})")
        text += f" on match {action.verb} {effect} after {action.after}s" + f" for {action.duration}s" * bool(action.duration)
    return text + f" from rule {rule.source}" * bool(rule.source) + " disabled" * rule.disabled + " }\n"


def random_updates(rng, rules, is_independent):
    latest, last_exists = list(rules), True
    for at in sorted(rng.randrange(SECONDS) for _ in range(25)):
        number, i, key = rng.randrange(RULES), rng.randrange(RULES), rng.choice("abcd")
        rule = latest[number]
        if rng.random() < 0.45 or (number == RULES - 1 and not last_exists):
            fresh = random_rule(rng, number, None if is_independent and rng.random() < 0.8 else rule.actions)
            rule = latest[number] = rng.choice([fresh, replace(rule, wording=f"w{at}")])
            last_exists = last_exists or number == RULES - 1
            yield {"at": at, "op": "put", "source": text_of(rule), "model": rule} | rng.choice([{}, {}, {}, {"state": "drop"}])
            continue
        update = rng.choice([
            {"op": "enable", "rule": rule.name},
            {"op": "disable" if number < RULES - 1 else "delete", "rule": rule.name},
            {"op": "set", "param": f"p{i}", "value": rng.randrange(5)},
            {"op": "set", "param": f"s{i}", "value": rng.sample("abcd", 2)},
            {"op": "upsert", "table": "owners", "row": {"k": key, "v": rng.randrange(3)}},
            {"op": "delete", "table": "owners", "key": key},
        ])  # fmt: skip
        last_exists = last_exists and (update["op"] != "delete" or "table" in update)
        yield update | {"at": at}


def run(folder, events, parallelism, rng):
    """The events trickle in through a pipe, so that watermarks fall in random places."""
    command = [WEIR, "replay", "r.cep", "-i", "-", "--control", "c.jsonl", "--lateness", "3s", "--drain", "-p", str(parallelism)]
    with (folder / "out").open("w") as out:
        weir = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=out, stderr=subprocess.PIPE, env=os.environ | DELAYS
        )
        for event in events:
            os.write(weir.stdin.fileno(), json.dumps(event).encode() + b"\n")
            if rng.random() < 0.08:
                time.sleep(0.004)
        said = weir.communicate(timeout=120)[1].decode()
    assert weir.returncode == 0 and said.count("\n") == 1, said
    return (folder / "out").read_text()


def check(seed):
    rng, is_independent = random.Random(seed), seed % 4 == 0
    rules = [random_rule(rng, n, None if is_independent else random_actions(rng, n)) for n in range(RULES)]
    updates = list(random_updates(rng, rules, is_independent))
    events = [
        {"ts": rng.randrange(SECONDS), "k": rng.choice("abcd"), "v": rng.randrange(6), "t": rng.choice("xy")} for _ in range(150)
    ]
    events.sort(key=lambda event: event["ts"] + rng.random() * 3)
    world = World(rules, {(f"p{i}", ""): 2 for i in range(RULES)} | {(f"s{i}", "a"): True for i in range(RULES)})
    for now in range(SECONDS + 60):
        world.second(now, [e for e in events if e["ts"] == now], [u for u in updates if u["at"] == now])

    declarations = "table owners key k\n" + "".join(f'param p{i} = 2 param s{i} = ["a"]\n' for i in range(RULES))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "r.cep").write_text(declarations + "".join(map(text_of, rules)))
        (folder / "c.jsonl").write_text("".join(json.dumps({k: v for k, v in u.items() if k != "model"}) + "\n" for u in updates))
        outputs = [run(folder, events, parallelism, rng) for parallelism in (1, 2, 3, 4)]
        if seed % 2:
            assert run_in_pieces(folder, "r.cep", events, 6) == run_in_pieces(folder, "r.cep", events, 1), "restarts show"
    alerts = map(json.loads, outputs[0].splitlines())
    got = Counter((a["rule"], int(datetime.fromisoformat(a["time"]).timestamp()), a["message"]) for a in alerts)
    assert got and got == world.alerts, f"missing {world.alerts - got}\nunexpected {got - world.alerts}"
    assert len(set(outputs)) == 1, "the output depends on the parallelism"


if __name__ == "__main__":
    report([(f"seed {seed}", lambda seed=seed: check(seed)) for seed in seeds(32)], 4)
