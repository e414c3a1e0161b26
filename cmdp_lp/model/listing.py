"""From a list of transitions, as files have them, to a stage that is merged, checked and still exact."""

import copy
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.errors import InputError, shown, within
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Dynamics, ExactRows, Stage, packed, pair_name, scattered
from cmdp_lp.model.names import Name
from cmdp_lp.model.probabilities import normalise, require_distributions, require_finite, require_probabilities
from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Sparse, offsets_of

CANCELLATION = 1e-2  # a sum this much smaller than its terms is taken again, exactly
_MOST_NOTES = 16


@dataclass(frozen=True, eq=False)
class Entries:
    """A signal given by state and action. Repeated entries add."""

    state: Ints
    action: Ints
    values: Numerals


@dataclass(frozen=True, eq=False)
class Listing:
    """One step as its source lists it, with a row per outcome."""

    state: Ints
    action: Ints
    target: Ints
    probability: Numerals
    by_outcome: Mapping[str, Numerals] = field(default_factory=dict)
    by_pair: Mapping[str, Entries] = field(default_factory=dict)
    landing: Ints | None = None  # the source's own next states, if the moves that end an episode go to a sink

    @property
    def sink(self) -> int | None:
        """The state to which the moves that end an episode go, if any of them lands elsewhere."""
        diverted = [] if self.landing is None else self.target[self.target != self.landing]
        return int(diverted[0]) if len(diverted) else None


def build_dynamics(
    states: Sequence[Name],
    actions: Sequence[Name],
    listings: Sequence[Listing],
    labels: Mapping[str, Ints] | None = None,
    notes: Sequence[str] = (),
    suspicions: Sequence[str] = (),
    tolerance: float = 0.0,
) -> Dynamics:
    """`suspicions` are notes that would also explain a row whose probabilities do not sum to 1."""
    limits.require_within("states", len(states), limits.STATES)
    limits.require_within("states over all steps", len(states) * len(listings), limits.STATES)
    if not all(len(listing.state) for listing in listings):
        raise InputError("There are no transitions.")
    signals = list(dict.fromkeys(name for step in listings for name in (*step.by_outcome, *step.by_pair)))
    limits.require_within("signals", len(signals), limits.COLUMNS)
    stages = []
    found = [*notes, *suspicions]
    pairs = 0
    for step, listing in enumerate(listings):
        grouped = Grouped(listing, states, actions)
        pairs += grouped.pairs
        limits.require_within("values of signals", len(signals) * pairs, limits.DENSE_ENTRIES)
        prefix = f"Step {step}: " if len(listings) > 1 else ""
        with within(prefix.removesuffix(": ")):
            stage, inferred = grouped.stage(signals, " ".join(suspicions), tolerance)
        stages.append(stage)
        found += [prefix + note for note in inferred]
    if len(found) > _MOST_NOTES:
        found[_MOST_NOTES:] = [f"There are {len(found) - _MOST_NOTES:,} more notes like these."]
    return Dynamics(tuple(states), tuple(actions), tuple(stages), labels or {}, tuple(found))


class Grouped:
    """A listing, with the pair of each row. It stays with the stage, to give the exact numbers when asked."""

    def __init__(self, listing: Listing, states: Sequence[object], actions: Sequence[object]) -> None:
        """`states` and `actions` are for messages."""
        self.listing = listing
        self.target = listing.target  # under the present question, which may stop where a move lands
        self._states = states
        self._actions = actions
        self._rowless = np.flatnonzero(np.bincount(listing.state, minlength=len(states)) == 0)
        listed = listing.state.astype(np.int64) * len(actions) + listing.action
        keys = np.concatenate([listed, self._rowless * len(actions)])
        order = slice(None) if (keys[1:] >= keys[:-1]).all() else keys.argsort(stable=True)
        keys = keys[order]
        is_new = np.append(True, keys[1:] != keys[:-1])
        self._keys = keys[is_new]  # state · A + action, for each pair
        self.pairs = len(self._keys)
        pair = np.empty(len(keys), np.int64)
        pair[order] = np.cumsum(is_new) - 1
        self.pair, self._loops = np.split(pair, [len(listed)])

    def _place(self, pair: int) -> str:
        state, action = divmod(int(self._keys[pair]), len(self._actions))
        return pair_name(self._states[state], self._actions[action])

    def _per_pair(self, pair: Ints, terms: Floats | Bools) -> Floats:
        return np.bincount(pair, terms, self.pairs).astype(float, copy=False)

    def stage(self, signals: Iterable[str], advice: str, tolerance: float) -> tuple[Stage, list[str]]:
        """With notes on what was inferred."""
        listing = self.listing
        chances = listing.probability.floats
        require_probabilities(chances, lambda row: self._place(self.pair[row]))
        require_finite(chances, "a probability", lambda row: self._place(self.pair[row]))
        require_distributions(chances, self.pair, self._totals, self._place, tolerance, advice)
        kernel, notes = self.kernel()
        absorbing = self._rowless[self._rowless != listing.sink]
        if len(absorbing):
            names = ", ".join(shown(self._states[state]) for state in absorbing[:5])
            notes.append(
                f"Made {len(absorbing):,} state(s) without rows absorbing, with every signal 0: "
                f"{names}{', ...' if len(absorbing) > 5 else '.'}"
            )
        state, action = np.divmod(self._keys, len(self._actions))
        added = np.zeros(self.pairs, bool)
        added[self._loops] = True
        values = packed((name, self._floats(name)) for name in signals)
        return Stage(offsets_of(np.bincount(state)), action, kernel, values, added, self), notes

    def kernel(self) -> tuple[Sparse, list[str]]:
        data = np.concatenate([self.listing.probability.floats, np.ones(len(self._loops))])
        data[self.listing.probability.underflowed()] = math.ulp(0.0)  # in the long run, such a move is made
        rows = np.concatenate([self.pair, self._loops], dtype=np.int32)
        columns = np.concatenate([self.target, self._rowless], dtype=np.int32)
        kernel = sparse.csr_array((data, (rows, columns)), shape=(self.pairs, len(self._states)))
        notes = []
        if kernel.nnz < len(data) and self.listing.sink is None:  # endings merge in the sink
            notes.append(f"Merged {len(data) - kernel.nnz:,} repeated transition(s): their probabilities add.")
        kernel.eliminate_zeros()
        return kernel, notes + normalise(kernel, self._place, "", math.inf)  # the sums have passed already

    @cached_property
    def _totals(self) -> Floats:
        totals = self._per_pair(self.pair, self.listing.probability.floats)
        totals[self._loops] = 1.0
        return totals

    @cached_property
    def _lengths(self) -> Ints:
        return np.bincount(self.pair, minlength=self.pairs)

    def _terms(self, name: str) -> tuple[Ints, Numerals]:
        """The pair of each term of a signal, and the terms. Probabilities weigh those that are by outcome."""
        if name in self.listing.by_outcome:
            return self.pair, self.listing.by_outcome[name]
        if name not in self.listing.by_pair:
            return np.zeros(0, int), Numerals.of([])
        entries = self.listing.by_pair[name]
        keys = entries.state.astype(np.int64) * len(self._actions) + entries.action
        pair = np.minimum(np.searchsorted(self._keys, keys), self.pairs - 1)
        missing = (self._keys[pair] != keys) | (self._lengths[pair] == 0)
        if missing.any():
            row = int(np.argmax(missing))
            place = pair_name(self._states[entries.state[row]], self._actions[entries.action[row]])
            raise InputError(f"{place}: signal {shown(name)} has an entry, but this pair has no transition.")
        return pair, entries.values

    def _is_constant(self, pair: Ints, terms: Floats) -> Bools:
        """The pairs for which every outcome is among `terms`, with one value."""
        some = scattered(terms, pair, self.pairs)
        return np.equal(self._per_pair(pair, terms == some[pair]), self._lengths)

    def _floats(self, name: str) -> Floats:
        every_pair, values = self._terms(name)
        rows = np.flatnonzero(values.floats != 0)
        pair, terms = every_pair[rows], values.floats[rows]
        require_finite(terms, f"signal {shown(name)}", lambda row: self._place(pair[row]))
        sums = np.zeros(self.pairs)
        if name in self.listing.by_outcome:
            varies = ~self._is_constant(pair, terms)[pair]
            sums[pair[~varies]] = terms[~varies]  # these keep their value to the last bit
            rows, pair, terms = rows[varies], pair[varies], terms[varies]
            terms = terms * (self.listing.probability.floats[rows] / self._totals[pair])
        np.add.at(sums, pair, terms)
        if terms.min(initial=0) < 0 < terms.max(initial=0):
            exact = self._exact_sums(name, np.abs(sums) < CANCELLATION * self._per_pair(pair, np.abs(terms)))
            sums[list(exact)] = list(map(float, exact.values()))
        return sums

    def _exact_sums(self, name: str, wanted: Bools) -> dict[int, Fraction]:
        """For the `wanted` pairs. Whole numbers are far quicker to add than fractions."""
        pair, values = self._terms(name)
        rows = np.flatnonzero(wanted[pair])
        is_mean = name in self.listing.by_outcome
        weights = self.listing.probability.ratios(rows) if is_mean else [(1, 1)] * len(rows)
        sums: dict[int, tuple[int, int, int]] = {}  # Σ weight·value and Σ weight, over one denominator
        for index, (mass, scale), (top, bottom) in zip(pair[rows].tolist(), weights, values.ratios(rows)):
            total, masses, common = sums.get(index, (0, 0, 1))
            wider = math.lcm(common, scale * bottom)
            old = wider // common
            new = mass * (wider // scale)
            sums[index] = total * old + new // bottom * top, masses * old + new, wider
        return {
            index: Fraction(total, mass if is_mean else common) for index, (total, mass, common) in sums.items()
        }

    def exact_values(self, name: str) -> Numerals | None:
        """A signal on each pair, if the listing has it. One term, or equal outcomes, need no arithmetic."""
        if name not in self.listing.by_outcome and name not in self.listing.by_pair:
            return None
        every_pair, values = self._terms(name)
        rows = nonzero_rows(values)
        pair, terms = every_pair[rows], values.picked(rows)
        some_row = np.full(self.pairs, -1)
        some_row[pair] = np.arange(len(pair))
        if name in self.listing.by_outcome:
            is_plain = self._is_constant(pair, terms.floats)
            alike = np.flatnonzero(is_plain[pair] & (self._lengths[pair] > 1))
            is_plain[pair[alike[list(terms.picked(alike).compacted().typed)]]] = False  # later digits may differ
        else:
            is_plain = np.bincount(pair, minlength=self.pairs) == 1
        sums = self._exact_sums(name, ~is_plain & (some_row >= 0))
        return amended(terms.picked(np.where(is_plain, some_row, -1)).compacted(), sums)

    def signal(self, name: str) -> list[Fraction] | None:
        values = self.exact_values(name)
        return None if values is None else values.fractions()

    def rows(self) -> ExactRows:
        rows: ExactRows = [{} for _ in range(self.pairs)]
        chances = self.listing.probability.fractions()
        for pair, target, chance in zip(self.pair.tolist(), self.target.tolist(), chances):
            if chance:
                rows[pair][target] = rows[pair][target] + chance if target in rows[pair] else chance
        for pair, state in zip(self._loops.tolist(), self._rowless.tolist()):
            rows[pair][state] = Fraction(1)
        return rows


def arriving_at(stage: Stage, members: Bools) -> Stage:
    """The stage in which each move that lands on one of `members` goes there, and not to a sink."""
    grouped = stage.typed
    if not isinstance(grouped, Grouped) or (landing := grouped.listing.landing) is None:
        return stage
    moved = copy.copy(grouped)
    moved.target = np.where(members[landing], landing, grouped.listing.target)
    if np.array_equal(moved.target, grouped.target):
        return stage
    return replace(stage, kernel=moved.kernel()[0], typed=moved)


def nonzero_rows(numbers: Numerals) -> Ints:
    """With those that may be too small for a float."""
    is_nonzero = numbers.floats != 0
    is_nonzero[list(numbers.typed)] = True
    return np.flatnonzero(is_nonzero)


def amended(numbers: Numerals, changes: dict[int, Fraction]) -> Numerals:
    floats = numbers.floats.copy()
    floats[list(changes)] = list(map(float, changes.values()))
    return Numerals(floats, {**numbers.typed, **changes}).compacted()
