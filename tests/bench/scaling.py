"""Compares weir with itself: by skip mode, on a hot key, by tasks, and by the size of the input."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path

from cache import events_file, generate, scratch, settle
from catalog import WORKLOADS, Options, Result, Workload
from engines import replay
from processes import Cost, Failed, typical

START_MS = 1_767_607_200_000
COMPARED = [workload for workload in WORKLOADS.values() if workload.flink]
HOT_KEY_RUNS = 7  # at least, since they are short
HOT_KEY_TIMEOUT_S = 60


def in_turn(options: Options, folder: Path, *cases: tuple[Path, Path, int]) -> list[Cost]:
    """The median cost of each case of rules, input and tasks. Case n leaves its alerts in the file `folder/n`."""
    rounds = [
        [replay(options, rules, data, folder / str(n), tasks) for n, (rules, data, tasks) in enumerate(cases)]
        for _ in range(options.runs)
    ]
    return [typical(costs) for costs in zip(*rounds, strict=True)]


def count_lines(path: Path) -> int:
    with path.open("rb") as lines:
        return sum(1 for _ in lines)


def default_skip(options: Options) -> Result:
    result = {}
    for workload in WORKLOADS["sequence"], WORKLOADS["kleene"]:
        data = options.input_of(workload)
        with scratch() as folder:
            (folder / "default.cep").write_text(workload.rules.read_text().replace("skip past last", ""))
            past_last, default = in_turn(options, folder, (workload.rules, data, 2), (folder / "default.cep", data, 2))
            alerts = [count_lines(folder / name) for name in "01"]
        ratio = past_last.wall_s / default.wall_s
        result[workload.name] = {"past_last": asdict(past_last), "default": asdict(default), "ratio": ratio}
        print(f"  {workload.name}: {ratio:.2f} of the throughput of `skip past last`; {alerts[1]:,} alerts against {alerts[0]:,}")
    return result


def tasks(options: Options) -> Result:
    result = {}
    for workload in COMPARED:
        data = options.input_of(workload)
        with scratch() as folder:
            one, two = in_turn(options, folder, (workload.rules, data, 1), (workload.rules, data, 2))
        result[workload.name] = {"one": asdict(one), "two": asdict(two), "ratio": one.wall_s / two.wall_s}
        print(f"  {workload.name}: two tasks have {one.wall_s / two.wall_s:.2f} times the throughput of one", end="")
        print(f", which keeps {one.cpu_s / one.wall_s:.1f} cores busy")
    return result


def tenfold_of(workload: Workload, options: Options) -> Result:
    with scratch() as folder:  # too large to keep
        generate(folder / "large", workload.kind, options.seed, 10 * options.size_of(workload))
        inputs = options.input_of(workload), settle(folder / "large")
        small, large = in_turn(options, folder, *((workload.rules, data, 2) for data in inputs))
    time, memory = large.wall_s / small.wall_s, large.rss_mb / small.rss_mb
    print(f"  {workload.name}: {time:.1f} times the time, and {memory:.2f} times the memory ({large.rss_mb:,.0f} MB)")
    return {"small": asdict(small), "large": asdict(large), "time_ratio": time, "memory_ratio": memory}


def tenfold(options: Options) -> Result:
    return {name: tenfold_of(WORKLOADS[name], options) for name in ("sequence", "kleene", "absence")}


IDLE_PATTERNS = {
    "a common later step": 'a where action == "rare{n}" then b where bytes >= 0',
    "a field of its own": 'a where own{n} == "x" then b where own{n} == "y"',
    "lower()": 'a where lower(user) == "guest{n}" then b where lower(path) contains "/vault{n}/"',
}


def idle_rules(options: Options) -> Result:
    """No event starts a match. Loading the rules is subtracted."""
    events, result = options.events or 200_000, {}
    inputs = [events_file("audit", options.seed, count) for count in (events, 0)]
    for name, pattern in IDLE_PATTERNS.items():
        with scratch() as folder:
            for count in 300, 3000:
                rules = (f"rule r{n} {{ key user match {pattern.format(n=n)} within 1m }}\n" for n in range(count))
                (folder / f"{count}.cep").write_text("".join(rules))
            cases = [(folder / f"{count}.cep", data, 2) for count in (300, 3000) for data in inputs]
            costs = in_turn(options, folder, *cases)
        few, many = (full.less(empty).cpu_s / events * 1e9 for full, empty in (costs[:2], costs[2:]))
        print(f"  {name}: {many:,.0f} ns of CPU for each event with 3,000 rules, and {few:,.0f} with 300: {many / few:.2f}x")
        result[name] = many / few
    return result


def write_hot_key(path: Path, bodies: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(f'{{"id":{n},"ts":{START_MS + n},"user":"hot",{body}}}\n' for n, body in enumerate(bodies))
    return settle(path)


def count_first_steps(alerts: Path) -> int:
    with alerts.open("rb") as lines:
        return sum(len(next(iter(json.loads(line)["events"].values()))) for line in lines)


def hot_key(options: Options, pattern: str, bodies: Callable[[int], Iterable[str]], size: int) -> Result:
    """Times one key at a size and at a tenth of it. Start-up would hide the growth, so it is subtracted.

    The size is the number of events that fit the first step, and the alerts must have them all."""
    with scratch() as folder:
        (folder / "hot.cep").write_text(f"rule hot {{ key user match {pattern} within 1d }}")
        inputs = {0: write_hot_key(folder / "0", [])} | {n: write_hot_key(folder / str(n), bodies(n)) for n in (size // 10, size)}
        costs: dict[int, list[Cost]] = {n: [] for n in inputs}
        for _ in range(max(options.runs, HOT_KEY_RUNS)):
            for n, data in inputs.items():
                costs[n].append(replay(options, folder / "hot.cep", data, folder / "alerts", timeout_s=HOT_KEY_TIMEOUT_S))
                if (found := count_first_steps(folder / "alerts")) != n:
                    raise Failed(f"the alerts have {found:,} events of the first step, and not {n:,}")
    small, large = (typical(costs[n]).less(typical(costs[0])) for n in (size // 10, size))
    ratio = large.cpu_s / small.cpu_s
    print(f"  {size:,} take {large.cpu_s * 1000:,.0f} ms of CPU and {large.rss_mb:,.0f} MB: {ratio:.1f} times that of a tenth")
    return {"size": size, "small": asdict(small), "large": asdict(large), "ratio": ratio}


def hot_waiting(options: Options) -> Result:
    """Every match starts before the first one ends, and they end in a random order."""

    def bodies(size: int) -> Iterator[str]:
        yield from (f'"type":"a","v":{v}' for v in range(size))
        yield from (f'"type":"b","v":{v}' for v in random.Random(options.seed).sample(range(size), size))

    pattern = 'a where type == "a" then b where type == "b" and v == $a.v'
    return hot_key(options, pattern, bodies, max(options.events or 200_000, 100))


def hot_threshold(options: Options) -> Result:
    """Each of the later events exceeds the value of just one match that is still open."""

    def bodies(size: int) -> Iterator[str]:
        yield from (f'"type":"a","v":{v}' for v in random.Random(options.seed).sample(range(size), size))
        yield from (f'"type":"b","v":{v + 1}' for v in range(size))

    pattern = 'a where type == "a" then b where type == "b" and v > $a.v'
    return hot_key(options, pattern, bodies, max(options.events or 200_000, 100))


def hot_loop(options: Options) -> Result:
    def bodies(size: int) -> list[str]:
        return ['"outcome":"failure"'] * size + ['"outcome":"success"']

    pattern = 'fail{5,} where outcome == "failure" then ok where outcome == "success"'
    return hot_key(options, pattern, bodies, max(options.events or 100_000, 100))


def hot_spray(options: Options) -> Result:
    def bodies(size: int) -> list[str]:
        return [f'"outcome":"failure","name":"n{n}"' for n in range(size)] + ['"outcome":"success"']

    pattern = 'fail{5,} where outcome == "failure" then ok where outcome == "success" and distinct($fail.name) >= 5'
    return hot_key(options, pattern, bodies, max(options.events or 100_000, 100))
