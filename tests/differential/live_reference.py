"""Rules that change one another, run second by second in one loop, with no levels, rounds or tasks."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]
Target = tuple[str, str]  # ("p1", ""), ("s1", member), ("r1", "") or ("owners", key)


@dataclass(frozen=True)
class Action:
    verb: str
    target: str
    duration: int
    after: int


@dataclass(frozen=True)
class Rule:
    name: str
    shape: str  # "single", "pair" or "absence"
    source: str  # "" or a rule's name
    test: tuple[str, str]  # ("above", param), ("in", set), ("owned", table) or ("any", "")
    within: int
    actions: tuple[Action, ...]
    disabled: bool
    wording: str

    def matches_as(self, other: "Rule") -> bool:
        return (self.shape, self.source, self.test, self.within) == (other.shape, other.source, other.test, other.within)


@dataclass
class Version:
    rule: Rule
    retiring: bool = False
    started: list[tuple[str, int]] = field(default_factory=list)  # key and time


class World:
    def __init__(self, rules: list[Rule], values: dict[Target, Any]) -> None:
        self.versions: list[Version] = []
        self.lasting = dict(values)
        self.timed: dict[Target, tuple[Any, int]] = {}
        self.actions: list[tuple[int, str, Target, Any, int]] = []
        self.derived: list[tuple[str, Json]] = []
        self.alerts: Counter[tuple[str, int, str]] = Counter()
        for rule in rules:
            self.put(rule, False)

    def read(self, name: str, member: str = "") -> Any:
        return self.timed[name, member][0] if (name, member) in self.timed else self.lasting.get((name, member))

    def write(self, target: Target, value: Any, until: int = 0) -> None:
        self.timed.pop(target, None)
        if until:
            self.timed[target] = value, until
        else:
            self.lasting[target] = value
        self.drop_what_is_off()

    def drop_what_is_off(self) -> None:
        for version in self.versions:
            if not self.read(version.rule.name):
                version.started = []

    def put(self, rule: Rule, drop: bool) -> None:
        current = next((v for v in self.versions if v.rule.name == rule.name and not v.retiring), None)
        if not current or current.rule.disabled != rule.disabled:
            self.write((rule.name, ""), not rule.disabled)
        if drop:
            self.versions = [version for version in self.versions if version.rule.name != rule.name]
        elif current and current.rule.matches_as(rule):
            current.rule = rule
            return
        elif current:
            current.retiring = True
        self.versions.append(Version(rule))

    def update(self, update: Json) -> None:
        op = update["op"]
        if op == "put":
            self.put(update["model"], "state" in update)
        elif op in ("enable", "disable"):
            self.write((update["rule"], ""), op == "enable")
        elif op == "set" and isinstance(update["value"], list):
            for key in "abcd":
                self.write((update["param"], key), key in update["value"])
        elif op == "set":
            self.write((update["param"], ""), update["value"])
        elif op == "upsert":
            self.write((update["table"], update["row"]["k"]), update["row"]["v"])
        elif "table" in update:
            self.write((update["table"], update["key"]), None)
        else:
            self.versions = [version for version in self.versions if version.rule.name != update["rule"]]

    def alert(self, rule: Rule, key: str, now: int) -> None:
        self.alerts[rule.name, now, f"{rule.wording} {key}"] += 1
        self.derived.append((rule.name, {"k": key, "v": 3, "t": "x"}))
        for action in rule.actions:
            target = action.target, key if action.verb in ("add", "remove") else ""
            value = now % 5 if action.verb == "set" else action.verb in ("add", "enable")
            self.actions.append((now + action.after, rule.name, target, value, action.duration))

    def meet(self, version: Version, event: Json, now: int) -> None:
        rule, key = version.rule, event["k"]
        if not self.read(rule.name):
            return
        if event["t"] == "x":
            for _ in [started for started in version.started if started[0] == key and rule.shape == "pair"]:
                self.alert(rule, key, now)
            version.started = [started for started in version.started if started[0] != key]
        kind, name = rule.test
        bar = self.read(name, "" if kind == "above" else key)
        if version.retiring or not (kind == "any" or (bar if kind == "in" else bar is not None and event["v"] > bar)):
            return
        if rule.shape == "single":
            self.alert(rule, key, now)
        else:
            version.started.append((key, now))

    def second(self, now: int, events: list[Json], updates: list[Json]) -> None:
        for version in self.versions:
            for key, start in version.started:
                if start + version.rule.within == now and version.rule.shape == "absence":
                    self.alert(version.rule, key, now)
            version.started = [started for started in version.started if started[1] + version.rule.within > now]
        self.derived = [("", event) for event in events] + self.derived
        while self.derived:
            source, event = self.derived.pop(0)
            for version in self.versions:
                if version.rule.source == source:
                    self.meet(version, event, now)
        self.timed = {target: timed for target, timed in self.timed.items() if timed[1] > now}
        self.drop_what_is_off()
        for _, _, target, value, duration in sorted((a for a in self.actions if a[0] == now), key=lambda a: a[1]):
            self.write(target, value, duration and now + duration)
        self.actions = [action for action in self.actions if action[0] > now]
        for update in updates:
            self.update(update)
