"""A slow matcher that follows the manual's description of matching step by step, and shares nothing with weir."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Event = dict[str, Any]
Pairs = tuple[tuple[str, int], ...]  # (step, index of the event)
Condition = Callable[[Event, list[tuple[str, Event]]], bool]
END = (math.inf, 0)


@dataclass(eq=False)
class Element:
    link: str = "then"
    name: str = ""
    children: list["Element"] = field(default_factory=list)
    all_of: bool = False
    least: int = 1
    most: float = 1
    modifiers: tuple[str, ...] = ()
    where: Condition | None = None
    until: Condition | None = None
    gap: float = math.inf

    @property
    def negated(self) -> bool:
        return self.link.endswith("not")


@dataclass
class Rule:
    pattern: Element
    within: float
    skip: str
    timeouts: bool
    unless: Condition | None
    links: bool = False  # The last event of a match may start the next.


Place = tuple[tuple[Element, int], ...]  # from the pattern down to a step, each with its round


@dataclass(eq=False)
class Way:
    link: str  # also "silence" and "one more", for a pattern that ends in negations
    step: Element
    place: Place
    used: frozenset[str]
    passes: tuple[Element, ...]  # the greedy steps that it leaves or skips
    repeats: bool = False
    open: bool = True


@dataclass(eq=False)
class Partial:
    pairs: Pairs
    history: tuple[tuple[float, int], ...]
    ways: list[Way] = field(default_factory=list)
    guards: list[Element] = field(default_factory=list)
    completes: bool = False

    @property
    def start(self) -> int:
        return self.pairs[0][1]

    @property
    def events(self) -> set[int]:
        return {index for _, index in self.pairs}

    @property
    def alive(self) -> bool:
        return any(way.open for way in self.ways)


def greedy(element: Element) -> tuple[Element, ...]:
    return (element,) if "greedy" in element.modifiers else ()


def enter(partial: Partial, element: Element, link: str, place: Place, passes: tuple[Element, ...]) -> None:
    """Adds the ways into the element, with which `place` ends."""
    if not element.children:
        partial.ways.append(Way(link, element, place, frozenset(), passes))
    for number, child in enumerate(element.children):
        if element.all_of:
            partial.ways.append(Way(link, child, place, frozenset({child.name}), passes))
            continue
        enter(partial, child, child.link if number else link, (*place, (child, 1)), passes)
        if child.least:
            break
        passes += greedy(child)


def go_on(partial: Partial, place: Place, later: list[Element], passes: tuple[Element, ...]) -> None:
    """Adds the ways into `later`, the rest of the group with which `place` ends."""
    for element in later:
        if element.negated:
            partial.guards.append(element)
            continue
        enter(partial, element, element.link, (*place, (element, 1)), passes)
        if element.least:
            return
        passes += greedy(element)
    if len(place) > 1:
        finish_round(partial, place, passes)
        return
    closing: list[Element] = []
    for element in place[0][0].children:
        closing = [*closing, element] if element.negated else []
    if closing:
        link = "silence" if any(element.link == "then not" for element in closing) else "one more"
        partial.ways.append(Way(link, closing[-1], (), frozenset(), passes))
    partial.completes = not closing


def after(place: Place) -> list[Element]:
    siblings = place[-2][0].children
    return siblings[siblings.index(place[-1][0]) + 1 :]


def finish_round(partial: Partial, place: Place, passes: tuple[Element, ...]) -> None:
    element, rounds = place[-1]
    if rounds < element.most:
        link = "then"
        link = "next" if "consecutive" in element.modifiers else link
        link = "then any" if "combinations" in element.modifiers else link
        enter(partial, element, link, (*place[:-1], (element, rounds + 1)), passes)
        if not element.children:
            partial.ways[-1].repeats = True
            passes += greedy(element)
    if rounds >= element.least:
        go_on(partial, place[:-1], after(place), passes)
        return
    while len(place) > 2 and not after(place):
        place = place[:-1]
    for later in after(place):
        if not later.negated:
            break
        if later.link == "then not":
            partial.guards.append(later)


def extend(partial: Partial, number: int, index: int) -> Partial:
    way = partial.ways[number]
    longer = Partial((*partial.pairs, (way.step.name, index)), (*partial.history, (number, index)))
    holder = way.place[-1][0]
    for step in holder.children:
        if step.name not in way.used:
            longer.ways.append(Way("then", step, way.place, way.used | {step.name}, ()))
    if not longer.ways:
        finish_round(longer, way.place, ())
    return longer


class Matcher:
    """For one key. `alerts` holds (kind, time, pairs)."""

    def __init__(self, rule: Rule, events: list[Event]) -> None:
        self.rule, self.events = rule, events
        self.partials: list[Partial] = []
        self.queue: list[tuple[Any, float, Partial]] = []
        self.reported: set[int] = set()
        self.alerts: list[tuple[str, float, Pairs]] = []
        self.instant = 0
        for index, event in enumerate(events):
            self.pass_deadlines(event["ts"])
            self.meet_all(index)
        self.pass_deadlines(1e18)
        self.partials = []
        self.settle([], 0)

    def deadline(self, partial: Partial, way: Way) -> float:
        first, last = (self.events[partial.pairs[i][1]]["ts"] for i in (0, -1))
        return float(min(first + self.rule.within, last + way.step.gap))

    def complete(self, partial: Partial, time: float) -> None:
        self.queue.append(((partial.start, self.instant, (*partial.history, END)), time, partial))

    def pass_deadlines(self, limit: float) -> None:
        while True:
            due = [(self.deadline(p, way), p, way) for p in self.partials for way in p.ways if way.open]
            time = min((deadline for deadline, _, _ in due), default=math.inf)
            if time > limit:
                return
            waited = []
            for deadline, partial, way in due:
                if deadline == time:
                    way.open = False
                    if way.link == "silence":
                        self.complete(partial, time)
                    else:
                        waited.append(partial)
            self.settle([partial for partial in waited if not partial.alive and self.rule.timeouts], time)

    def meet(self, partial: Partial, index: int) -> list[Partial]:
        event, taken = self.events[index], [(step, self.events[i]) for step, i in partial.pairs]

        def holds(condition: Condition | None) -> bool:
            return bool(condition and condition(event, taken))

        def fits(step: Element) -> bool:
            return not step.where or holds(step.where)

        guards = [g for g in partial.guards if g.link == "then not" or partial.pairs[-1][1] == index - 1]
        dies = holds(self.rule.unless) or any(map(fits, guards))
        made, took = [], []
        for number, way in enumerate(partial.ways):
            groups = [element for element, _ in way.place if element.children]
            ended = any(holds(group.until) for group in groups) or (way.repeats and holds(way.step.until))
            way.open = way.open and not (dies or ended or any(step in took for step in way.passes))
            if not way.open or way.link == "silence":
                continue
            if way.link == "one more":
                self.complete(partial, event["ts"])
            elif fits(way.step) and not holds(way.step.until):
                made.append(extend(partial, number, index))
                took.append(way.step)
            way.open = way.link == "then any" or (way.link == "then" and not fits(way.step))
        return made

    def meet_all(self, index: int) -> None:
        empty = Partial((), ())
        go_on(empty, ((self.rule.pattern, 1),), self.rule.pattern.children, ())
        empty.guards, empty.ways = [], [way for way in empty.ways if way.place]
        made = [longer for partial in (*self.partials, empty) for longer in self.meet(partial, index)]
        for partial in made:
            if partial.completes:
                self.complete(partial, self.events[index]["ts"])
        self.partials += made
        if len(self.partials) > 1500:
            raise OverflowError
        self.settle([], 0)

    def discards(self, match: Partial, other: Partial) -> bool:
        words = self.rule.skip.split()
        if self.rule.links and len(other.pairs) == 1 and other.start == match.pairs[-1][1]:
            self.reported |= other.events
            return False
        if words[0] in ("none", "overlapping"):
            return match.pairs == other.pairs if words[0] == "none" else bool(match.events & other.events)
        if len(words) == 2:
            return other.start <= match.pairs[-1][1] if words[0] == "past" else other.start == match.start
        taken = [index for step, index in match.pairs if step == words[2]]
        return bool(taken) and other.start < taken[0 if words[1] == "first" else -1]

    def settle(self, timed_out: list[Partial], time: float) -> None:
        """What happens after each event, and after the expiries of one instant."""
        self.instant += 1
        self.partials = [partial for partial in self.partials if partial.alive]
        still_open = {partial.pairs for partial in self.partials}
        self.queue.sort(key=lambda entry: entry[0])
        while self.queue:
            _, match_time, match = self.queue[0]
            if self.rule.skip not in ("none", "overlapping") and any(p.start < match.start for p in self.partials):
                break
            self.alerts.append(("match", match_time, match.pairs))
            self.queue = [e for e in self.queue if e[2].pairs != match.pairs and not self.discards(match, e[2])]
            if self.rule.skip != "none":
                self.partials = [partial for partial in self.partials if not self.discards(match, partial)]
            if self.rule.skip == "overlapping":
                timed_out = [partial for partial in timed_out if not self.discards(match, partial)]
        if self.rule.skip != "overlapping":
            self.alerts += [("timeout", time, pairs) for pairs in {p.pairs for p in timed_out} - still_open]
            return
        for partial in sorted(timed_out, key=lambda p: (p.start, -len(p.pairs), p.history)):
            if not partial.events & self.reported and all(p.start != partial.start for p in self.partials):
                self.alerts.append(("timeout", time, partial.pairs))
                self.reported |= partial.events
