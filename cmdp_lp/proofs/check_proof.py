"""Check a proof (cmdp-proof/1) about a constrained Markov decision process.

    python -I -S check_proof.py model.json proof.json        exit status 0 only if the proof holds

It uses integers and fractions alone, and solves nothing. Nothing in proof.json is trusted. What stays trusted is
this file, Python, and that model.json is the model that you mean.

The model has an objective x_0 and limits on x_1, ..., x_d. Below, each signal and its limit b_i are signed so that
more is better. V_i is the expected sum of x_i, discounted or over a horizon or neither, or its long-run average.
A policy may toss coins and remember its whole past. Its margins are V_i - b_i.

    V* = the greatest V_0 of any policy whose margins are all 0 or more
    Z* = the greatest least margin of any policy (the Slater constant)

One lemma, `upper_bound`, bounds a weighted sum of the V_i over all policies. Weak duality turns that into upper
bounds on V* and Z*. With only one policy's actions left in the model, the same lemma bounds that policy's values
from both sides, and so V* and Z* from below.
"""

import gc
import hashlib
import json
import math
import re
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import compress
from operator import mul
from typing import Any, NamedTuple

MOST_BYTES = 300_000_000  # of each file
MOST_DIGITS = 50_000  # of a number, or of the common denominator of a row
MOST_LIMITS = 1_000
MOST_TRANSITIONS = 5_000_000  # over all steps and memories
WORDS = {"optimum": "the optimum V*", "slater": "the Slater constant"}

Ratio = tuple[int, int]  # a numerator and a positive denominator; far quicker than a Fraction
Node = tuple[int, int, int]  # the step, a bit for each of `Model.sets` that has been visited, and the state
Pairs = dict[str, "Pair"]  # by action
Graph = dict[Node, Pairs]
Values = dict[Node, int]  # over a denominator that goes with them
Derived = dict[str, Sequence[Fraction]]  # two numbers between which each quantity lies; V* in the model's sense
Bounds = Sequence[list[Fraction]]  # on V_0, ..., V_d: from below, and then from above if the proof needs that


def expect(holds: object, cause: str, *details: object) -> None:
    """Refuse what cannot be read, or is too large."""
    if not holds:
        raise ValueError(cause.format(*details))


def require(check: str, holds: bool, cause: str, *details: object) -> None:
    """Each condition on which the argument rests passes through here, under a name of its own."""
    if not holds:
        raise ValueError(f"{cause.format(*details)} [{check}]")


# 1. Reading. Every number is taken exactly as it is written, so 0.1 is 1/10.
NUMBER = re.compile(r"(-?[0-9]+)/([1-9][0-9]*)|-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-3]?[0-9]{1,2})?")


@lru_cache(maxsize=4096)
def parse_number(text: str) -> Ratio:
    if len(text) > MOST_DIGITS or not (match := NUMBER.fullmatch(text)):
        raise ValueError(f"{text!r:.60} is no finite number, or is too long, or has an exponent beyond 399")
    return (int(Decimal(match[1])), int(Decimal(match[2]))) if match[1] else Decimal(text).as_integer_ratio()


def ratio(value: Any) -> Ratio:
    if type(value) is tuple:  # a JSON decimal, which `parse` has read already
        return value
    return (value, 1) if type(value) is int else parse_number(typed(value, str, "a number"))


def number(value: Any) -> Fraction:
    return Fraction(*ratio(value))


def typed(value: Any, kind: type, what: str) -> Any:
    expect(type(value) is kind, "expected {}, and found {!r:.60}", what, value)
    return value


def fields(value: Any, what: str, needed: str, optional: str = "") -> Any:
    """An object with just those keys. One that is not understood could change the meaning, so it is refused."""
    expect(typed(value, dict, what).keys() >= set(needed.split()), "{} needs the keys: {}", what, needed)
    unknown = value.keys() - {*needed.split(), *optional.split()}
    require("known keys", not unknown, "{} has the unknown key {!r:.60}", what, min(unknown, default=""))
    return value


def rows_of(rows: Any, length: int) -> Any:
    is_table = type(rows) is list and all(type(row) is list and len(row) == length for row in rows)
    expect(is_table, "expected rows of {} entries, and found {!r:.60}", length, rows)
    return rows


def unique(items: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
    found = dict(items)
    repeated = Counter(key for key, _ in items).most_common(1)[0][0] if len(found) < len(items) else None
    require("no repeats", len(found) == len(items), "{!r:.60} is given twice", repeated)
    return found


def name(value: Any) -> str:
    """3 and "3" are one name. So are two encodings of one accent, and only the usual one is let through."""
    is_name = type(value) is int or (type(value) is str and unicodedata.is_normalized("NFC", value))
    expect(is_name, "{!r:.60} is no name: neither a whole number, nor text in Unicode's form NFC", value)
    return str(value)


def parse(data: bytes) -> Any:
    expect(len(data) <= MOST_BYTES, "a file has more than {:,} bytes", MOST_BYTES)
    return json.loads(data, parse_float=parse_number, parse_constant=parse_number, object_pairs_hook=unique)


def over_one_denominator(ratios: Sequence[Ratio]) -> tuple[list[int], int]:
    common = 1
    for _, denominator in ratios:
        if common % denominator:
            common = math.lcm(common, denominator)
            expect(common.bit_length() <= 4 * MOST_DIGITS, "a common denominator has too many digits")
    return [numerator * (common // denominator) for numerator, denominator in ratios], common


def distribution(chances: Sequence[Ratio], place: object) -> tuple[list[int], int]:
    """Whole weights and their sum, by which they are divided. Only the rounding of doubles may keep it from 1."""
    weights, one = over_one_denominator(chances)
    total = sum(weights)
    require("no negative chance", min(weights, default=0) >= 0, "{}: a probability is negative", place)
    require("sum of 1", abs(total - one) << 51 <= len(weights) * one, "{}: probabilities do not sum to 1", place)
    return weights, total


# 2. The model, as a graph of the nodes at which a policy decides.
class Goal(NamedTuple):
    """The objective or a limit. Its signal pays until one of some sets of states has been visited."""

    signal: str
    sign: int
    limit: Fraction  # signed; 0 for the objective
    column: str  # the table of what it pays
    stops: int  # a bit for each of those sets
    target: set[int] | None  # T, of the chance reach[T] or avoid[T]
    avoids: bool


class Pair(NamedTuple):
    """An action at a node. Divided by `scale`, `weights` are probabilities, and `pays` are x_0, ..., x_d."""

    targets: list[Any]  # the next nodes, or in `Model.tables` the next states
    weights: list[int]  # all positive
    pays: list[int]
    scale: int


def pair_of(targets: list[Any], weights: list[int], total: int, pays: list[Ratio]) -> Pair:
    """Over one denominator, and without the moves that have probability 0."""
    (unit, *paid), scale = over_one_denominator([(1, total), *pays])
    return Pair(list(compress(targets, weights)), [weight * unit for weight in weights if weight], paid, scale)


def explored(start: Iterable[Node], pairs_at: Callable[[Node], Pairs]) -> Graph:
    """The nodes to which those pairs can lead."""
    graph: Graph = {}
    queue = list(start)
    for node in queue:  # which grows as it is read
        if node not in graph:
            graph[node] = pairs_at(node)
            queue += [target for pair in graph[node].values() for target in pair.targets]
            expect(len(queue) <= MOST_TRANSITIONS, "there are more than {:,} transitions", MOST_TRANSITIONS)
    return graph


class Model:
    def __init__(self, document: Any) -> None:
        needed = "format discount objective constraints initial state_order action_order"
        optional = "name horizon until average labels terminal steps transitions signals"
        given = fields(document, "the model", needed, optional)
        expect(given["format"] in ("cmdp/1", "cmdp/2", "cmdp/3"), "the model's format is not known")
        self.title = name(given.get("name", ""))
        self.states = [name(state) for state in typed(given["state_order"], list, "a list of states")]
        self.numbers: dict[str, int] = unique([(state, index) for index, state in enumerate(self.states)])
        self.actions = {name(action) for action in typed(given["action_order"], list, "a list of actions")}
        labels = typed(given.get("labels", {}), dict, "labels")
        self.labels = {name(key): set(map(self.state, typed(labels[key], list, "states"))) for key in labels}
        terminal = typed(given.get("terminal", {}), dict, "terminal payments")
        self.terminal = {name(signal): self.by_state(paid) for signal, paid in terminal.items()}
        self.discount = number(given["discount"])
        self.horizon: int | None = typed(given["horizon"], int, "a whole horizon") if "horizon" in given else None
        self.average: bool = typed(given.get("average", False), bool, "true or false")
        self.is_total = self.discount == 1 and self.horizon is None and not self.average
        self.until = name(given["until"]) if "until" in given else None
        steps = self.read_steps(given)
        self.columns = {name(key) for step in steps for key in typed(step["signals"], dict, "signals")}
        self.sets: list[set[int]] = []  # those of which it matters whether they have been visited
        self.required = 0  # a bit for each of them that a policy must reach with probability 1
        bounds = typed(given["constraints"], list, "a list of limits")
        expect(len(bounds) <= MOST_LIMITS, "there are more than {:,} limits", MOST_LIMITS)
        self.goals = [self.read_objective(given["objective"]), *map(self.read_limit, bounds)]
        self.limits = [goal.limit for goal in self.goals[1:]]
        self.has_chance = any(goal.target is not None for goal in self.goals)
        require("a criterion", self.is_a_criterion(), "the discount, horizon, targets and signals do not fit")
        self.tables = [self.read_table(step) for step in steps]  # one for all time, or one for each step
        self.raised = [sum((at in x) << bit for bit, x in enumerate(self.sets)) for at in range(len(self.states))]
        initial = self.by_state(given["initial"])
        weights, self.start_total = distribution(list(initial.values()), "the start")
        self.start = {(0, self.raised[state], state): weight for state, weight in zip(initial, weights) if weight}
        self.graph = explored(self.start, self.pairs_at)

    def margins(self, values: Sequence[Fraction]) -> list[Fraction]:
        return [value - limit for value, limit in zip(values[1:], self.limits)]

    def state(self, value: Any) -> int:
        expect(name(value) in self.numbers, "the state {!r:.60} is not in state_order", value)
        return self.numbers[name(value)]

    def by_state(self, given: Any) -> dict[int, Ratio]:
        return {self.state(state): ratio(value) for state, value in typed(given, dict, "numbers by state").items()}

    def read_steps(self, given: dict[str, Any]) -> list[dict[str, Any]]:
        own = {key: given[key] for key in ("transitions", "signals") if key in given}
        listed = typed(given.get("steps", [own]), list, "a list of steps")
        steps = [fields(step, "a step", "transitions signals") for step in listed]
        require("steps", "steps" not in given or (not own and len(steps) == self.horizon), "steps do not fit")
        rows = sum(len(rows_of(step["transitions"], 4)) for step in steps) * (self.horizon or 1)
        expect(rows <= MOST_TRANSITIONS * len(steps), "there are more than {:,} transitions", MOST_TRANSITIONS)
        return steps

    def read_objective(self, given: Any) -> Goal:
        sense, sign = ("maximize", 1) if "maximize" in typed(given, dict, "an objective") else ("minimize", -1)
        return self.goal(name(fields(given, "the objective", sense)[sense]), sign, Fraction(0))

    def read_limit(self, given: Any) -> Goal:
        side, sign = ("at_least", 1) if "at_least" in typed(given, dict, "a limit") else ("at_most", -1)
        return self.goal(name(fields(given, "a limit", f"signal {side}")["signal"]), sign, number(given[side]))

    def goal(self, signal: str, sign: int, limit: Fraction) -> Goal:
        """Its signal is a column, reach[T] or avoid[T], then perhaps before[U], or until[U] if U is required."""
        column, stops, target, avoids = signal, 0, None, False
        if column not in self.columns and (match := re.fullmatch(r"(?s)(.+?)\s+(before|until)\s*\[(.*)]", column)):
            column = match[1]
            stops |= self.stop_at(self.members(match[3]), is_required=match[2] == "until")
        if column not in self.columns:
            if not (match := re.fullmatch(r"(reach|avoid)\[([^][]*)\]", column)):
                raise ValueError(f"there is no signal {signal!r:.60}")
            column, target, avoids = f"enter[{match[2].strip()}]", self.members(match[2]), match[1] == "avoid"
            stops |= self.stop_at(target, is_required=False)
        if self.until is not None:
            stops |= self.stop_at(self.members(self.until), is_required=True)
        return Goal(signal, sign, sign * limit, column, stops, target, avoids)

    def members(self, listed: str) -> set[int]:
        """Of a list of states and labels. One that could be read in two ways is refused."""
        require("commas", "," not in listed or "," not in "".join(self.states), "{!r:.60} is ambiguous", listed)
        found: set[int] = set()
        for part in map(str.strip, listed.split(",")):
            is_label = part in self.labels and part.isidentifier() and not {part, f"{part}.0"} & {*self.states}
            found |= self.labels[part] if is_label else {self.state(part)}
        return found

    def stop_at(self, members: set[int], is_required: bool) -> int:
        if members not in self.sets:
            self.sets.append(members)
        bit = 1 << self.sets.index(members)
        self.required |= bit if is_required else 0
        return bit

    def is_a_criterion(self) -> bool:
        stopping = [goal for goal in self.goals if goal.stops]
        return (
            0 <= self.discount <= 1
            and (self.discount == 1 or not self.has_chance)
            and (not self.terminal if self.horizon is None else self.horizon >= 1)
            and self.terminal.keys() <= self.columns - {goal.column for goal in stopping}
            and (self.is_total or not self.required)
            and (not self.average or (self.discount == 1 and self.horizon is None))
            and (not self.average or all(goal.target is not None for goal in stopping))
        )

    def read_table(self, step: dict[str, Any]) -> list[Pairs]:
        outcomes: dict[tuple[int, str], tuple[list[int], list[Ratio]]] = defaultdict(lambda: ([], []))
        number_of = lru_cache(None, typed=True)(self.state)
        for state, action, target, chance in step["transitions"]:
            targets, chances = outcomes[number_of(state), name(action)]
            targets.append(number_of(target))
            chances.append(ratio(chance))
        expect({action for _, action in outcomes} <= self.actions, "an action is not in action_order")
        paid: dict[str, dict[tuple[int, str], Ratio]] = defaultdict(dict)
        for signal, rows in step["signals"].items():
            paid[signal] = unique([((number_of(at), name(act)), ratio(x)) for at, act, x in rows_of(rows, 3)])
            expect(paid[signal].keys() <= outcomes.keys(), "{!r:.60} pays on a pair with no transitions", signal)
        table: list[Pairs] = [{} for _ in self.states]
        for (state, action), (targets, chances) in outcomes.items():
            weights, total = distribution(chances, (self.states[state], action))
            pays = []
            for goal in self.goals:
                top, bottom = paid[goal.column].get((state, action), (0, 1))
                if goal.target and goal.column not in self.columns:  # the chance of entering T on this move
                    top, bottom = sum(w for at, w in zip(targets, weights) if at in goal.target), total
                pays.append((top * (-goal.sign if goal.avoids else goal.sign), bottom))
            table[state][action] = pair_of(targets, weights, total, pays)
        for state, pairs in zip(self.states, table):
            require("every state", bool(pairs), "the state {!r:.60} has no transitions", state)
        return table

    def pairs_at(self, node: Node) -> Pairs:
        """A node holds all of the past that can change what is paid."""
        step, seen, state = node
        later = step + 1 if self.horizon else int(self.has_chance)  # a chance tells the first step from the rest
        pairs = {}
        for action, pair in self.tables[min(step, len(self.tables) - 1)][state].items():
            nodes = [(later, seen | self.raised[target], target) for target in pair.targets]
            pays = self.paid_at(node, pair) if self.sets else pair.pays
            is_last = later == self.horizon
            pairs[action] = self.last(pair, pays) if is_last else Pair(nodes, pair.weights, pays, pair.scale)
        return pairs

    def paid_at(self, node: Node, pair: Pair) -> list[int]:
        """reach[T] is 1 if the start is in T, plus 1 on the first entry. avoid[T] is 1 less that."""
        step, seen, state = node
        paid = []
        for goal, pay in zip(self.goals, pair.pays):
            begins_at_one = step == 0 and goal.target is not None and (state in goal.target) != goal.avoids
            paid.append((0 if seen & goal.stops else pay) + (goal.sign * pair.scale if begins_at_one else 0))
        return paid

    def last(self, pair: Pair, pays: list[int]) -> Pair:
        """The last step leads nowhere, and adds the discounted terminal payment of the state that it ends in."""
        totals = []
        for goal, pay in zip(self.goals, pays):
            terminal = self.terminal.get(goal.column, {})
            ahead = sum(w * Fraction(*terminal[at]) for at, w in zip(pair.targets, pair.weights) if at in terminal)
            totals.append(((pay + goal.sign * self.discount * ahead) / pair.scale).as_integer_ratio())
        return pair_of([], [], 1, totals)


# 3. Totals with no discount and no horizon. There a policy *counts* only if, with probability 1, it reaches every
# required set and is paid at only finitely many steps. Under any other criterion, every policy counts.
def sources_of(graph: Graph) -> dict[Node, list[tuple[Node, str]]]:
    sources = defaultdict(list)
    for node, pairs in graph.items():
        for action, pair in pairs.items():
            for target in pair.targets:
                sources[target].append((node, action))
    return sources


def closed_part(graph: Graph) -> Graph:
    """The nodes and pairs with which a policy can keep inside `graph` for ever."""
    sources = sources_of(graph)
    kept = {node: dict(pairs) for node, pairs in graph.items()}
    dead_ends = [node for node in sources if not kept.get(node)]
    for dead_end in dead_ends:
        for node, action in sources[dead_end]:
            if kept[node].pop(action, None) and not kept[node]:
                dead_ends.append(node)
    return {node: pairs for node, pairs in kept.items() if pairs}


def leading_to(graph: Graph, ends: set[Node]) -> set[Node]:
    sources = sources_of(graph)
    found, latest = set(ends), ends
    while latest := {node for target in latest for node, _ in sources[target]} - found:
        found |= latest
    return found


def counting_part(model: Model, graph: Graph) -> tuple[Graph, set[Node]]:
    """The pairs that a policy which counts may play, and the nodes at which it may *idle*.

    With probability 1, the pairs that a path plays infinitely often are closed under their moves. If the policy
    counts, they pay nothing and lie past every required set. So the path ends up among the idle nodes, and never
    visits a node from which it cannot get there, nor plays a pair that may lead to one.

    In what is left, every node leads to an idle one. If each node has just one pair, that is a finite Markov
    chain whose idle nodes are closed, so it gets there with probability 1: that policy counts.
    """
    arrived = [node for node in graph if node[1] & model.required == model.required]
    free = {node: {action: pair for action, pair in graph[node].items() if not any(pair.pays)} for node in arrived}
    idle = set(closed_part(free))
    while len(hopeful := leading_to(graph, idle)) < len(graph):
        graph = closed_part({node: graph[node] for node in hopeful})
    require("finite totals", model.start.keys() <= graph.keys(), "a total may go on for ever, or miss a target")
    return explored(model.start, lambda node: graph.get(node, {})), idle


# 4. The lemma.
class Process:
    """The whole model, or the Markov chain that one policy makes of it."""

    def __init__(self, model: Model, graph: Graph) -> None:
        self.model = model
        self.graph, self.idle = counting_part(model, graph) if model.is_total else (graph, set())
        self.nodes = sorted(self.graph)

    def read_values(self, given: Any) -> tuple[Values, int]:
        """A value for each node, in order, as whole numbers over one denominator."""
        values, unit = over_one_denominator(list(map(ratio, typed(given, list, "a list of values"))))
        expect(len(values) == len(self.nodes), "{:,} values stand for {:,} nodes", len(values), len(self.nodes))
        return dict(zip(self.nodes, values)), unit

    def excess(self, weights: list[Fraction], values: Values, less: Values, unit: int) -> Fraction:
        """The greatest of 0 and of Σ weights[i]·x_i + γ·P·values/unit − less/unit over all pairs."""
        prices, common = over_one_denominator([weight.as_integer_ratio() for weight in weights])
        above, below = self.model.discount.as_integer_ratio()
        of_pays, of_next, of_here = unit * below, common * above, common * below  # all times unit·below·common
        worst, its_scale = 0, 1
        for node, pairs in self.graph.items():
            here = of_here * less[node]
            for targets, chances, pays, scale in pairs.values():
                paid = of_pays * sum(map(mul, prices, pays))
                ahead = of_next * sum(map(mul, chances, map(values.__getitem__, targets)))
                if (gain := paid + ahead - here * scale) > 0 and gain * its_scale > worst * scale:
                    worst, its_scale = gain, scale
        return Fraction(worst, its_scale * unit * below * common)

    def upper_bound(self, weights: list[Fraction], witness: Any) -> Fraction:
        """On Σ weights[i]·V_i, for every policy that counts.

        If x + γ·Pv − v ≤ e on every pair, then summing along a path and taking expectations gives, for any policy,

            E Σ_{t<T} γ^t x_t  ≤  E v(start) − γ^T E v(node_T) + e·Σ_{t<T} γ^t.                    (*)
        """
        model = self.model
        fields(witness, "a witness", "values bias" if model.average else "values")
        values, unit = self.read_values(witness["values"])
        at_start = Fraction(sum(w * values[node] for node, w in model.start.items()), model.start_total * unit)
        summed = [0 * w if model.average and goal.target is None else w for w, goal in zip(weights, model.goals)]
        excess = self.excess(summed, values, values, unit)
        if model.horizon is not None:  # the last step leads nowhere, so (*) has no middle term
            return at_start + excess * model.horizon
        if model.discount < 1:  # the middle term vanishes as T grows
            return at_start + excess / (1 - model.discount)
        require("no excess", excess == 0, "some action gains on the values")
        if not model.average:  # the path ends up idle, so the middle term ends up at 0 or less
            require("idling", all(values.get(node, 0) >= 0 for node in self.idle), "an idle node has a value < 0")
            return at_start
        # Only chances were summed above. Let y be the other signals, with y + Ph − h − v ≤ e for a bias h. Then
        # y_t averages at most e more than v(node_t), and (*) says that E v(node_t) plus the chances paid before
        # t is at most E v(start). So the average of y, plus the chances, is at most E v(start) + e.
        bias, bias_unit = self.read_values(witness["bias"])
        averaged = [weight - part for weight, part in zip(weights, summed)]
        less = {node: bias[node] * unit + values[node] * bias_unit for node in bias}
        bias = {node: value * unit for node, value in bias.items()}
        return at_start + self.excess(averaged, bias, less, unit * bias_unit)

    def signal_bounds(self, side: int, witnesses: list[Any]) -> list[Fraction]:
        """On V_0, V_1, ... in turn: from above if `side` is 1, and from below if it is −1."""
        alone = ([Fraction(side * (goal is each)) for goal in self.model.goals] for each in self.model.goals)
        return [side * self.upper_bound(weights, witness) for weights, witness in zip(alone, witnesses)]


# 5. Policies.
def chain_of(model: Model, rows: Any) -> Process:
    """Rows are [step, memory, state, action, probability]. Each node that they reach gets their mean pair."""
    played: dict[Node, list[tuple[Pair, Ratio]]] = defaultdict(list)
    for step, seen, state, action, chance in rows_of(rows, 5):
        node = typed(step, int, "a step"), typed(seen, int, "a memory"), model.state(state)
        expect(name(action) in model.graph.get(node, {}), "there is no action {!r:.60} at {!r:.60}", action, state)
        played[node].append((model.graph[node][name(action)], ratio(chance)))

    def mean_pair(node: Node) -> Pairs:
        place = f"a policy at state {model.states[node[2]]!r:.60} (step {node[0]}, memory {node[1]})"
        expect(played[node], "{} has no action", place)
        pairs, chances = zip(*played[node])
        shares, total = distribution(chances, place)
        factors, scale = over_one_denominator([(share, total * pair.scale) for share, pair in zip(shares, pairs)])
        parts = [(factor, pair) for factor, pair in zip(factors, pairs) if factor]
        targets = [target for _, pair in parts for target in pair.targets]
        weights = [factor * weight for factor, pair in parts for weight in pair.weights]
        pays = [sum(map(mul, factors, paid)) for paid in zip(*(pair.pays for pair in pairs))]
        is_paid = any(any(pair.pays) for _, pair in parts)  # kept for `counting_part`, since a mean can be 0
        return {"": Pair(targets, weights, [*pays, int(is_paid)], scale)}

    return Process(model, explored(model.start, mean_pair))


def policy_bounds(model: Model, given: Any) -> Bounds:
    fields(given, "a policy", "rows low high")
    chain = chain_of(model, given["rows"])
    low, high = (typed(given[key], list, "a list of witnesses") for key in ("low", "high"))
    require("every signal", len(low) == len(model.goals) and len(high) in (0, len(low)), "a witness is missing")
    return chain.signal_bounds(-1, low), chain.signal_bounds(1, high)


def mixture_bounds(policies: Sequence[Bounds], given: Any) -> Bounds:
    """Rows are [policy's number, weight]. One is drawn at the start and kept, so the values are the means."""
    rows = rows_of(given, 2)
    expect(rows and all(type(k) is int and 0 <= k < len(policies) for k, _ in rows), "a mixture lacks a policy")
    weights, total = distribution([ratio(weight) for _, weight in rows], "a mixture")
    sides = zip(*(policies[index] for index, _ in rows))
    return [[Fraction(sum(map(mul, weights, column)), total) for column in zip(*side)] for side in sides]


# 6. The conclusions.
def dual_bound(whole: Process, of_objective: int, given: dict[str, Any]) -> tuple[Fraction, Fraction]:
    """On of_objective·V_0 + Σ λ_i·margin_i for every policy, where λ ≥ 0 are the multipliers; and their sum."""
    multipliers = list(map(number, typed(given["multipliers"], list, "a list of multipliers")))
    require("every limit", len(multipliers) == len(whole.model.limits), "each limit needs one multiplier")
    require("no negative multiplier", min(multipliers, default=0) >= 0, "a multiplier is negative")
    bound = whole.upper_bound([Fraction(of_objective), *multipliers], given["witness"])
    return bound - sum(map(mul, multipliers, whole.model.limits)), Fraction(sum(multipliers))


def optimum_bounds(whole: Process, policies: Sequence[Bounds], given: Any) -> tuple[Fraction, Fraction]:
    """A policy that meets every limit is worth at most V*. And it has λ·margins ≥ 0, so V_0 ≤ the dual bound."""
    fields(given, "the optimum", "mixture multipliers witness")
    low, _ = mixture_bounds(policies, given["mixture"])
    require("feasible", min(whole.model.margins(low), default=0) >= 0, "the policy may miss a limit")
    return low[0], dual_bound(whole, 1, given)[0]


def slater_bounds(whole: Process, policies: Sequence[Bounds], given: Any) -> tuple[Fraction, Fraction]:
    """Z* is at least one policy's least margin. And any policy's least margin is at most its weighted mean."""
    fields(given, "the Slater constant", "mixture multipliers witness")
    bound, total = dual_bound(whole, 0, given)
    expect(total, "the Slater constant's multipliers are all 0")
    return min(whole.model.margins(mixture_bounds(policies, given["mixture"])[0])), bound / total


def derived(whole: Process, proof: Any) -> Derived:
    fields(proof, "the proof", "format status lower upper claims policies", "optimum slater given")
    expect(proof["format"] == "cmdp-proof/1", "the proof's format is not cmdp-proof/1")
    require("status", proof["status"] == ("optimal" if "optimum" in proof else "infeasible"), "a wrong status")
    model = whole.model
    policies = [policy_bounds(model, each) for each in typed(proof["policies"], list, "a list of policies")]
    found: Derived = {}
    if "slater" in proof:
        found["slater"] = slater_bounds(whole, policies, proof["slater"])
    if "optimum" in proof:
        best = optimum_bounds(whole, policies, proof["optimum"])
        found["optimum"] = [model.goals[0].sign * end for end in best]
    else:
        require("infeasible", "slater" in found and found["slater"][1] < 0, "some policy may meet every limit")
    if "given" in proof:  # a policy's gap is V* − V_0, and its violation is minus its least margin
        low, high = mixture_bounds(policies, proof["given"])
        expect(high, "the given policy needs bounds from both sides")
        found["value"] = [model.goals[0].sign * end for end in (low[0], high[0])]
        if "optimum" in proof:
            found["gap"] = [best[0] - high[0], best[1] - low[0]]
        if model.limits:
            found["violation"] = [-min(model.margins(values)) for values in (low, high)]
    return found


def claimed(key: str, given: Any, ends: Sequence[Fraction]) -> str:
    """The proof's own bounds, in words. They may be no tighter than those that were derived."""
    lower, upper = map(number, rows_of([given], 2)[0])
    down, up = Context(17, ROUND_FLOOR).divide, Context(17, ROUND_CEILING).divide
    shown = down(*min(ends).as_integer_ratio()), up(*max(ends).as_integer_ratio())
    require("lower claim", lower <= min(ends), "{} is only shown to lie in [{}, {}]", key, *shown)
    require("upper claim", max(ends) <= upper, "{} is only shown to lie in [{}, {}]", key, *shown)
    what = WORDS.get(key, f"the given policy's {key}")
    return f"{what} lies in [{down(*lower.as_integer_ratio())}, {up(*upper.as_integer_ratio())}]"


def statement(model: Model, proof: Any, found: Derived) -> str:
    """In words: which model, and what is proved of it. Raises ValueError unless every claim was derived."""
    claims = fields(proof["claims"], "the claims", " ".join(key for key in found if key != "optimum"))
    if "optimum" in found:
        proved = [claimed("optimum", [proof["lower"], proof["upper"]], found["optimum"])]
        proved += ["so does the value of a policy in the proof, which meets every limit"]
    else:
        expect(proof["lower"] is None and proof["upper"] is None, "an infeasible model has no optimum to bound")
        proved = [f"the model is infeasible: no {'such policy' if model.is_total else 'policy'} meets every limit"]
    proved += [claimed(key, claims[key], found[key]) for key in claims]
    objective, *bounds = model.goals
    time = "long-run averages" if model.average else f"sums at discount {model.discount}"
    time += f" over {model.horizon} steps" if model.horizon else f" until {model.until!r}" if model.until else ""
    lines = [f"Model {model.title!r}, of {len(model.states):,} states and {len(model.actions):,} actions; {time}:"]
    lines += [f"  {'maximize' if objective.sign > 0 else 'minimize'} {objective.signal!r}"]
    lines += [f"  subject to {x.signal!r} {'>=' if x.sign > 0 else '<='} {x.sign * x.limit}" for x in bounds]
    lines += ["  among the policies that reach any required target, with finite totals"] if model.is_total else []
    return "\n".join([*lines, "Proved:", *(f"  {line}" for line in proved)])


def main(paths: Sequence[str]) -> int:
    try:
        expect(len(paths) == 2, "the usage is: python -I -S check_proof.py model.json proof.json")
        with open(paths[0], "rb") as first, open(paths[1], "rb") as second:
            data, proof = first.read(MOST_BYTES + 1), parse(second.read(MOST_BYTES + 1))
        model = Model(parse(data))
        text = statement(model, proof, derived(Process(model, model.graph), proof))
    except (OSError, ValueError, TypeError, RecursionError) as error:
        sys.stderr.write(f"Refused: {ascii(str(error))[1:-1]}\n")
        return 1
    text += f"\nTrusted: that the model file, of SHA-256 {hashlib.sha256(data).hexdigest()}, is your model.\n"
    sys.stdout.write(text.encode("ascii", "backslashreplace").decode())
    return 0


if __name__ == "__main__":
    gc.disable()  # nothing here refers to itself, and collecting would double the time
    sys.exit(main(sys.argv[1:]))
