"""What the name of a signal means, and its value on each pair. It is a column of the source, or one of these.

action[A]     1 for playing one of the actions A; state[T] and enter[T] likewise
reach[T]      the chance of ever being in T: it is paid on entering T, and stops there
avoid[T]      1 less that chance
x before[U]   the signal x, up to the first state in U
x until[U]    the same, where every policy must reach U with probability 1
"""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from cmdp_lp.errors import InputError, argument, shown, unknown, within
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Dynamics, Stage
from cmdp_lp.model.listing import arriving_at
from cmdp_lp.model.names import composed
from cmdp_lp.numbers.arrays import Bools, Floats
from cmdp_lp.problems.graphs import reachable, state_graph

_INDICATOR = re.compile(r"(action|state|enter)\s*\[(.*)\]", re.DOTALL)
_CHANCE = re.compile(r"(reach|avoid)\s*\[(.*)\]", re.DOTALL)
_STOPPED = re.compile(r"(.+?)\s+(before|until)\s*\[(.*)\]", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Target:
    name: str  # as the user listed it
    members: Bools

    @classmethod
    def of(cls, dynamics: Dynamics, listed: str) -> "Target":
        """From a comma-separated list of states and labels."""
        members = np.zeros(len(dynamics.states), bool)
        for name in _split(listed, dynamics, dynamics.state_numbers):
            members[dynamics.find_states(name)] = True
        return cls(listed.strip(), members)

    @classmethod
    def of_question(cls, dynamics: Dynamics, until: str) -> "Target":
        with within(f"The target ({argument('until')})"):
            return cls.of(dynamics, until)


@dataclass(frozen=True, eq=False)
class Signal:
    plain: str  # the signal that it sums until it stops
    target: Target | None = None  # of a chance
    avoids: bool = False
    stops: tuple[Target, ...] = ()
    required: tuple[Target, ...] = ()

    @property
    def is_chance(self) -> bool:
        return self.target is not None

    def stopped_at(self, target: Target, required: bool) -> "Signal":
        targets = (*self.required, target) if required else self.required
        return replace(self, stops=(*self.stops, target), required=targets)


def parse_signal(dynamics: Dynamics, name: str) -> Signal:
    if name in dynamics.stages[0].signals:
        return Signal(name)
    with within(f"Signal {shown(name)}"):
        if match := _STOPPED.fullmatch(name):
            target = Target.of(dynamics, match[3])
        elif chance := _CHANCE.fullmatch(name):
            target = Target.of(dynamics, chance[2])
            return Signal(f"enter[{target.name}]", target, chance[1] == "avoid", (target,))
        else:
            return Signal(name)
    return parse_signal(dynamics, match[1]).stopped_at(target, required=match[2] == "until")


def identity(dynamics: Dynamics, name: str) -> Hashable:
    """Equal for two spellings of one signal, such as `reach[a,b]` and `reach[b, a]`."""
    try:
        signal = parse_signal(dynamics, name)
        paid: Hashable = as_named(dynamics, signal.plain)
        if paid not in dynamics.stages[0].signals:
            kind, members = indicator(dynamics, signal.plain)
            paid = kind, members.tobytes()
    except InputError:  # which is raised again if the signal is used
        return name
    stops = frozenset((target.members.tobytes(), target in signal.required) for target in signal.stops)
    return paid, signal.is_chance, signal.avoids, stops


def indicator(dynamics: Dynamics, name: str) -> tuple[str, Bools]:
    match = _INDICATOR.fullmatch(name)
    if match is None:
        causes = [cause for column, cause in dynamics.ignored.items() if column.casefold() == name.casefold()]
        raise InputError(" ".join([str(unknown("signal", name, dynamics.stages[0].signals)), *causes]))
    kind = match[1]
    listed = match[2].strip()
    with within(f"Signal {shown(name)}"):
        if kind != "action":
            return kind, Target.of(dynamics, listed).members
        members = np.zeros(len(dynamics.actions), bool)
        for action in _split(listed, dynamics, dynamics.action_numbers):
            members[dynamics.find_actions(action)] = True
    return kind, members


def _split(listed: str, dynamics: Dynamics, known: Mapping[str, int]) -> list[str]:
    """The names in a comma-separated list, where a name such as (1,2) may hold commas itself."""
    pieces = listed.split(",")
    longest = min(dynamics.most_commas + 1, 20) if len(pieces) > 1 else 1
    names = []
    while pieces:
        spans = range(min(len(pieces), longest), 1, -1)
        span = next((size for size in spans if ",".join(pieces[:size]).strip() in known), 1)
        names.append(",".join(pieces[:span]).strip())
        del pieces[:span]
    return names


def as_named(dynamics: Dynamics, name: str) -> str:
    """The model's own spelling of a signal, where `name` differs from just one, and only in letter case."""
    signals = dynamics.stages[0].signals
    folded = composed(str(name)).casefold()
    alike = [signal for signal in signals if signal.casefold() == folded]
    return alike[0] if len(alike) == 1 else name


def signal_values(dynamics: Dynamics, stage: Stage, name: str) -> Floats:
    if name in stage.signals:
        return stage.signals[name]
    kind, members = indicator(dynamics, name)
    if kind == "state":
        return members[stage.pair_state].astype(float)
    if kind == "action":
        return (members[stage.pair_action] & ~stage.added).astype(float)
    return chance_of_entering(stage, members)


def chance_of_entering(stage: Stage, members: Bools) -> Floats:
    """A move that ends an episode enters both the state on which it lands and the sink."""
    return np.where(stage.added, 0.0, arriving_at(stage, members).kernel @ members.astype(float))


def exact_signal(dynamics: Dynamics, stage: Stage, name: str) -> list[Fraction]:
    if (closing := stage.closing) and name in closing.dynamics.terminal:
        payments = closing.dynamics.terminal[name].fractions()
        means = (
            Fraction(sum(row[to] * payments[to] for to in row), sum(row.values())) for row in stage.exact_rows()
        )
        own = exact_signal(dynamics, closing.stage, name)
        return [value + closing.discount * mean for value, mean in zip(own, means)]
    if name in stage.signals:
        typed = stage.typed.signal(name) if stage.typed else None
        return typed or Numerals(stage.signals[name]).fractions()
    kind, members = indicator(dynamics, name)
    if kind != "enter":
        return Numerals(signal_values(dynamics, stage, name)).fractions()
    values = []
    for row, added in zip(arriving_at(stage, members).exact_rows(), stage.added):
        entering = 0 if added else sum(row[target] for target in row if members[target])
        values.append(Fraction(entering, sum(row.values())))
    return values


def entered_states(dynamics: Dynamics, name: str) -> Bools | None:
    """The states of `enter[…]`. None for any other signal, and for one that the source gives as a column."""
    if name in dynamics.stages[0].signals:
        return None
    kind, members = indicator(dynamics, name)
    return members if kind == "enter" else None


def recounted(dynamics: Dynamics, name: str, start: Bools) -> str | None:
    """The list in `enter[…]`, if one path from the start can enter those states twice."""
    match = _INDICATOR.fullmatch(name)
    if match is None or (members := entered_states(dynamics, name)) is None:
        return None
    stage = dynamics.stages[0]
    graph = state_graph(stage.kernel, stage.first_pair)
    entering = (chance_of_entering(stage, members) > 0) & reachable(graph, start)[stage.pair_state]
    entered = np.zeros(len(members), bool)
    entered[stage.kernel[np.flatnonzero(entering)].indices] = True
    again = reachable(graph, entered & members)[stage.pair_state] & entering
    return match[2].strip() if again.any() else None


def is_entered(dynamics: Dynamics, target: Target) -> bool:
    """Whether some move leads into the target from a state outside it."""
    return any(
        signal_values(dynamics, stage, f"enter[{target.name}]")[~target.members[stage.pair_state]].any()
        for stage in dynamics.stages
    )
