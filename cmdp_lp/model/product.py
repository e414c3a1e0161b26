"""A model with stopped signals as one with plain signals: its product with the memory that they need.

A policy must remember, for each of some sets of states, whether it has been there.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numeral, Numerals, compact
from cmdp_lp.model.dynamics import Dynamics, ExactRows, Name, Stage
from cmdp_lp.model.listing import arriving_at
from cmdp_lp.model.signals import Signal, Target, exact_signal, signal_values
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse, offsets_of, owners
from cmdp_lp.problems.graphs import graph_of, leading_to, reachable

AT_START = 1 << 62  # the flag of the first step, on which a chance pays what the start itself has settled


@dataclass(frozen=True, eq=False)
class Memory:
    """A *node* is a state with some flags up. Node s is state s with the fewest that it can have."""

    raised: Ints  # (S,): the flags that each state raises, a bit for each
    state: Ints  # (nodes,)
    flags: Ints  # (nodes,)

    @property
    def is_needed(self) -> bool:
        return len(self.state) > len(self.raised)

    @cached_property
    def _by_flags(self) -> tuple[Ints, Ints, Ints]:
        """The distinct flags of the nodes after the first S, and those nodes in the order of a key."""
        size = len(self.raised)
        distinct, index = np.unique(self.flags[size:], return_inverse=True)
        keys = index * size + self.state[size:]
        order = keys.argsort()
        return distinct, keys[order], size + order

    def nodes(self, states: Ints, flags: Ints) -> Ints:
        """Flags that a state cannot have give its first node."""
        if not self.is_needed:
            return states
        distinct, keys, nodes = self._by_flags
        index = np.minimum(distinct.searchsorted(flags), len(distinct) - 1)
        place = np.minimum(keys.searchsorted(index * len(self.raised) + states), len(keys) - 1)
        found = nodes[place]
        return np.where((self.state[found] == states) & (self.flags[found] == flags), found, states)

    def node_after(self, seen: Iterable[int], state: int) -> int:
        before = self.raised[list(seen)]
        flags = np.bitwise_or.reduce(before, initial=self.raised[state])
        if len(before) == 0 and (self.flags & AT_START).any():
            flags |= AT_START
        return int(self.nodes(np.array([state]), np.array([flags]))[0])


@dataclass(frozen=True, eq=False)
class Product:
    dynamics: Dynamics  # a state for each node of the memory, and a plain signal under each stopped one's name
    start: Numerals
    pending: Bools  # (nodes,): where a target that must be reached is still ahead
    memory: Memory | None = None  # if a policy needs any


@dataclass(frozen=True, eq=False)
class _Stop:
    """The states at which a signal stops, and its flag; 0 if they cannot be left, so that none is needed."""

    name: str
    members: Bools
    flag: int

    def has_come(self, states: Ints, flags: Ints | int) -> Bools:
        has_come: Bools = self.members[states] | (flags & self.flag != 0)
        return has_come


def product_of(dynamics: Dynamics, initial: Numerals, signals: dict[str, Signal]) -> Product:
    size = len(dynamics.states)
    if not any(signal.stops for signal in signals.values()):
        return Product(dynamics, initial, np.zeros(size, bool))
    start = np.flatnonzero(initial.floats)
    graph = dynamics.graph()
    required = {target.members.tobytes(): target for signal in signals.values() for target in signal.required}
    places = [_last_places(dynamics, graph, signal) for signal in signals.values()]
    stops = _stops(graph, [*places, *required.values()])
    flagged = {stop.flag: stop for stop in stops if stop and stop.flag}
    raised = sum((stop.members * flag for flag, stop in flagged.items()), np.zeros(size, np.int64))

    settled = [np.asarray(_settled_at_start(signal, start)).any() for signal in signals.values()]
    first_flags = raised[start] | (AT_START if any(settled) else 0)
    if flagged or any(settled):
        memory = _explore(graph, stops, raised, start, first_flags)
    else:
        memory = Memory(raised, np.arange(size), raised)

    stopped = {name: (signal, stop) for (name, signal), stop in zip(signals.items(), stops)}
    over = _is_over(stops, memory.state, memory.flags)
    built = {
        stage: _ProductStage(dynamics, stage, memory, over, stopped).build() for stage in set(dynamics.stages)
    }
    stages = tuple(built[stage] for stage in dynamics.stages)
    pending = np.zeros(len(memory.state), bool)
    for stop in filter(None, stops[len(signals) :]):
        pending |= ~stop.has_come(memory.state, memory.flags)
    names = _node_names(dynamics, memory, list(flagged.values()))
    product = replace(dynamics, states=names, stages=stages)
    if not memory.is_needed:
        return Product(product, initial, pending)
    chances: list[Numeral] = [0.0] * len(names)
    for state, node in zip(start.tolist(), memory.nodes(start, first_flags).tolist()):
        chances[node] = compact(initial.at(state))
    return Product(product, Numerals.of(chances), pending, memory)


def _payoffs(dynamics: Dynamics, stage: Stage, signal: Signal) -> Floats:
    """On each pair, before the signal stops."""
    return signal_values(dynamics, stage, signal.plain) * (-1 if signal.avoids else 1)


def _settled_at_start(signal: Signal, states: Ints) -> Bools | bool:
    """Whether a chance is 1 if nothing more is entered."""
    return signal.target is not None and signal.target.members[states] != signal.avoids


def _last_places(dynamics: Dynamics, graph: Sparse, signal: Signal) -> Target | None:
    """Where a signal stops, and where it can pay nothing more before it does, so that nothing need be recalled."""
    if not signal.stops:
        return None
    goes_on = ~np.any([stop.members for stop in signal.stops], axis=0)
    pays = np.zeros(len(goes_on), bool)
    for stage in set(dynamics.stages):
        pays[stage.pair_state[_payoffs(dynamics, stage, signal) != 0]] = True
    can_pay = leading_to(graph_of(graph, np.arange(len(pays) + 1), goes_on), pays & goes_on)
    named = [stop for stop in signal.stops if stop not in signal.required] or signal.required
    return Target(",".join(dict.fromkeys(stop.name for stop in named)), ~can_pay)


def _stops(graph: Sparse, targets: Sequence[Target | None]) -> list[_Stop | None]:
    """A flag goes to each distinct set that can be left while something still matters."""
    matters = np.any([~target.members if target else np.ones(graph.shape[0], bool) for target in targets], axis=0)
    stops: dict[bytes, _Stop] = {}
    flags = 0
    for target in filter(None, targets):
        if target.members.tobytes() not in stops:
            is_left = bool((graph @ (~target.members).astype(float))[target.members & matters].any())
            stops[target.members.tobytes()] = _Stop(target.name, target.members, is_left << flags)
            flags += is_left
            limits.require_within("sets of states to remember", flags, limits.FLAGS)
    return [stops[target.members.tobytes()] if target else None for target in targets]


def _is_over(stops: Sequence[_Stop | None], states: Ints, flags: Ints | int) -> Bools:
    """Nothing matters once every stop has come. None stands for a signal that never stops."""
    if None in stops:
        return np.zeros(len(states), bool)
    return np.asarray(np.all([stop.has_come(states, flags) for stop in stops if stop], axis=0))


def _explore(graph: Sparse, stops: Sequence[_Stop | None], raised: Ints, start: Ints, first_flags: Ints) -> Memory:
    """The nodes to which `graph` leads from the states `start`, which begin with `first_flags`."""
    size = len(raised)
    entries = {int(flags): [start[first_flags == flags]] for flags in np.unique(first_flags)}
    found: dict[int, Ints] = {}
    while entries:
        flags = min(entries, key=lambda flags: flags ^ AT_START)  # all others only go up, so none comes again
        arrived = np.zeros(size, bool)
        arrived[np.concatenate(entries.pop(flags))] = True
        goes_on = ~_is_over(stops, np.arange(size), flags)
        if flags & AT_START:
            found[flags] = np.flatnonzero(arrived)
            following = np.union1d(
                graph[np.flatnonzero(arrived & goes_on)].indices, np.flatnonzero(arrived & ~goes_on)
            )
        else:
            raises_none = raised | flags == flags
            is_met = reachable(graph_of(graph, np.arange(size + 1), raises_none & goes_on), arrived)
            found[flags] = np.flatnonzero(is_met & raises_none)
            following = np.flatnonzero(is_met & ~raises_none)
        later = (flags & ~AT_START) | raised[following]
        for more in np.unique(later).tolist():
            entries.setdefault(more, []).append(following[later == more])
        limits.require_within("different memories", len(found) + len(entries), limits.MEMORIES)
        limits.require_within("states with their memories", sum(map(len, found.values())), limits.STATES)
    return _numbered(raised, found)


def _numbered(raised: Ints, found: dict[int, Ints]) -> Memory:
    size = len(raised)
    first_flags = raised.copy()
    is_met = np.zeros(size, bool)
    states = [np.arange(size)]
    flags = [first_flags]
    for up in sorted(found):
        again = found[up][is_met[found[up]]]
        first_flags[found[up][~is_met[found[up]]]] = up
        is_met[found[up]] = True
        states.append(again)
        flags.append(np.full(len(again), up))
    return Memory(raised, np.concatenate(states), np.concatenate(flags))


def _node_names(dynamics: Dynamics, memory: Memory, stops: Sequence[_Stop]) -> Sequence[Name]:
    if not memory.is_needed:
        return dynamics.states
    size = len(dynamics.states)
    names = list(dynamics.states)
    for state, flags in zip(memory.state[size:].tolist(), memory.flags[size:].tolist()):
        recalled = {stop.name: None for stop in stops if flags & stop.flag and not stop.members[state]}
        when = "at the start" if flags & AT_START else f"after {' and '.join(recalled)}"
        names.append(f"{dynamics.states[state]} {when}")
    return tuple(names)


@dataclass(frozen=True, eq=False)
class _ProductStage:
    """Makes one stage of the product, and stays with it to give its exact numbers."""

    dynamics: Dynamics
    stage: Stage
    memory: Memory
    is_over: Bools  # (nodes,): these stay at their state
    stopped: dict[str, tuple[Signal, _Stop | None]]

    @cached_property
    def _first_pair(self) -> Ints:
        return offsets_of(np.diff(self.stage.first_pair)[self.memory.state])

    @cached_property
    def _node(self) -> Ints:
        return owners(self._first_pair)

    @cached_property
    def _source(self) -> Ints:
        """The stage's own pair for each of the product's."""
        shift = self.stage.first_pair[self.memory.state] - self._first_pair[:-1]
        return np.arange(len(self._node)) + shift[self._node]

    def build(self) -> Stage:
        source = self._source
        signals = {name: self._values(name) for name in self.stopped}
        stage = self.stage
        return Stage(
            self._first_pair, stage.pair_action[source], self._kernel(), signals, stage.added[source], self
        )

    def _next_nodes(self, nodes: Ints, next_states: Ints) -> Ints:
        memory = self.memory
        if not memory.is_needed:
            return next_states
        return memory.nodes(next_states, (memory.flags[nodes] & ~AT_START) | memory.raised[next_states])

    def _kernel(self) -> Sparse:
        goes_on = ~self.is_over[self._node]
        rows = self.stage.kernel[self._source[goes_on]]
        lengths = np.ones(len(goes_on), int)
        lengths[goes_on] = np.diff(rows.indptr)
        node = np.repeat(self._node, lengths)
        moves = ~self.is_over[node]
        data = np.ones(len(node))
        data[moves] = rows.data
        next_states = self.memory.state[node]
        next_states[moves] = rows.indices
        columns = self._next_nodes(node, next_states).astype(np.int32)
        shape = len(goes_on), len(self.is_over)
        return sparse.csr_array((data, columns, offsets_of(lengths).astype(np.int32)), shape=shape)

    def _counts(self, name: str) -> tuple[Bools, Bools]:
        """The pairs on which a signal has not stopped, and those on which it pays the 1 that the start settled."""
        signal, stop = self.stopped[name]
        memory = self.memory
        counts = ~stop.has_come(memory.state, memory.flags) if stop else np.ones(len(memory.state), bool)
        settled = (memory.flags & AT_START != 0) & _settled_at_start(signal, memory.state)
        return counts[self._node], settled[self._node]

    def _values(self, name: str) -> Floats:
        signal = self.stopped[name][0]
        counts, settled = self._counts(name)
        values = np.where(counts, _payoffs(self.dynamics, self.stage, signal)[self._source], 0.0) + settled
        if signal.target and signal.plain not in self.stage.signals:  # 1 − p would lose a small rest
            members = signal.target.members
            rest = arriving_at(self.stage, members).kernel @ (~members).astype(float)
            values[counts & settled] = rest[self._source[counts & settled]]
        return values

    def signal(self, name: str) -> list[Fraction]:
        signal = self.stopped[name][0]
        payoffs = exact_signal(self.dynamics, self.stage, signal.plain)
        payoffs = [-each for each in payoffs] if signal.avoids else payoffs
        counts, settled = self._counts(name)
        nothing = Fraction(0)
        values = [payoffs[source] if goes_on else nothing for source, goes_on in zip(self._source, counts)]
        for pair in np.flatnonzero(settled):
            values[pair] += 1
        return values

    def rows(self) -> ExactRows:
        own = self.stage.exact_rows()
        rows: ExactRows = []
        for node, source in zip(self._node.tolist(), self._source.tolist()):
            row = {int(self.memory.state[node]): Fraction(1)} if self.is_over[node] else own[source]
            next_nodes = self._next_nodes(np.array([node]), np.array(list(row)))
            rows.append(dict(zip(next_nodes.tolist(), row.values())))
        return rows
