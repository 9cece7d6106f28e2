"""Sets the results of a run beside the project's targets."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

from catalog import Result

FLINK_RATIOS = {"sequence": 14, "absence": 18, "rules100": 20, "kleene": 45, "regex": 5}
Figure = Callable[[Result], float]  # raises KeyError if the run did not measure it


@dataclass(frozen=True)
class Target:
    what: str
    figure: Figure
    at_least: float | None = None
    at_most: float | None = None


def at(*path: str) -> Figure:
    def figure(results: Result) -> float:
        for key in path[:-1]:
            results = results[key]
        return float(results[path[-1]])

    return figure


def mean_over_flink(results: Result) -> float:
    return geometric_mean([at(name, "weir_over", "flink")(results) for name in FLINK_RATIOS])


def mean_on_kafka(results: Result) -> float:
    return geometric_mean([at(f"kafka-{name}", "ratio")(results) for name in FLINK_RATIOS])


def thousand_over_hundred(results: Result) -> float:
    weir, flink = at("rules1000", "engines", "weir", "events_per_s"), at("rules100", "engines", "flink", "events_per_s")
    return weir(results) / flink(results)


TARGETS = [
    *(Target(f"{name}: throughput over Flink", at(name, "weir_over", "flink"), ratio) for name, ratio in FLINK_RATIOS.items()),
    Target("geometric mean of the five", mean_over_flink, 16),
    Target("weir with 1,000 rules over Flink with 100", thousand_over_hundred, 8),
    Target("absence: Flink's peak memory over weir's", at("memory", "ratio"), 5),
    *(
        Target(f"{name}: throughput over Esper", at(name, "weir_over", "esper"), 4)
        for name in ("sequence", "absence", "rules100")
    ),
    Target("Kafka to Kafka: events for each CPU second over Flink", mean_on_kafka, 10),
    Target("window: throughput over parsing alone", at("window", "weir_over", "parse"), 0.4),
    Target("3,000 idle rules: CPU over 300, at worst", lambda results: max(results["idle-rules"].values()), at_most=2),
    Target("Kafka to Kafka: CPU over a bare consumer's", at("kafka-cpu", "ratio"), at_most=2.5),
    *(Target(f"{name}: default skip over `past last`", at("default-skip", name, "ratio"), 1) for name in ("sequence", "kleene")),
    Target("latency: p99 less `lateness`, in ms", at("latency", "p99_less_lateness_ms"), at_most=20),
    Target("hot key: CPU for 10x the matches that wait on ==", at("hot-waiting", "ratio")),
    Target("hot key: CPU for 10x the matches that wait on >", at("hot-threshold", "ratio")),
    Target("hot key: CPU for 10x the rounds of a loop", at("hot-loop", "ratio")),
    Target("hot key: CPU for 10x the failures of a spray", at("hot-spray", "ratio")),
]


def assess(results: Result) -> list[Result]:
    """A row for each target that was measured. Those on hot keys have no sharp bound, and so no verdict."""
    rows = []
    for target in TARGETS:
        try:
            value = target.figure(results)
        except KeyError:
            continue
        if target.at_least:
            goal, met = f"at least {target.at_least}", value >= target.at_least
        elif target.at_most:
            goal, met = f"at most {target.at_most}", value <= target.at_most
        else:
            goal, met = "about 10", None
        rows.append({"what": target.what, "target": goal, "measured": value, "met": met})
    return rows


def show(rows: list[Result]) -> None:
    print("\n| what | target | measured | met |\n| --- | --- | --: | --- |")
    for row in rows:
        verdict = {True: "yes", False: "no", None: ""}[row["met"]]
        print(f"| {row['what']:<44} | {row['target']:<12} | {row['measured']:>7.2f} | {verdict:<3} |")
