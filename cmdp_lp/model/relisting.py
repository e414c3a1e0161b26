"""A stage and a start as a source would list them, with their exact numbers."""

import math
from fractions import Fraction

import numpy as np

from cmdp_lp.inputs.numerals import Numerals
from cmdp_lp.model.dynamics import Stage
from cmdp_lp.model.listing import Entries, Grouped, Listing, amended, nonzero_rows
from cmdp_lp.numbers.arrays import EPS, Ints, offsets_of, owners


def exact_listing(stage: Stage) -> Listing:
    """The stage as a source would list it, by pair and next state. Its rows need no renormalising.

    Moves that end an episode are as the source has them, whatever the target.
    """
    pair, target, landing, chances = _outcomes(stage)
    order = np.lexsort((landing, target, pair))
    order = order[~stage.added[pair[order]] & (chances.floats[order] > 0)]
    outcomes = np.stack([pair[order], target[order], landing[order]])
    is_new = np.diff(outcomes, prepend=-1).any(axis=0)
    pair, target, landing = outcomes[:, is_new]
    chances = _merged(chances.compacted().picked(order), np.cumsum(is_new) - 1)
    if stage.typed is not None:
        chances = _summing_to_one(chances, pair)
    signals = {name: _entries(stage, name) for name in stage.signals}
    return Listing(stage.pair_state[pair], stage.pair_action[pair], target, chances, {}, signals, landing)


def exact_start(start: Numerals) -> Numerals:
    """The start, such that it needs no renormalising."""
    return _summing_to_one(start.compacted(), np.zeros(len(start.floats), int))


def _outcomes(stage: Stage) -> tuple[Ints, Ints, Ints, Numerals]:
    """For each one its pair, its next state, the state on which it lands, and its probability."""
    typed = stage.typed
    if isinstance(typed, Grouped):
        listing = typed.listing
        landing = listing.target if listing.landing is None else listing.landing
        return typed.pair, listing.target, landing, listing.probability
    if typed is None:
        kernel = stage.kernel
        return owners(kernel.indptr), kernel.indices, kernel.indices, Numerals(kernel.data)
    rows = typed.rows()
    pair = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    target = np.array([target for row in rows for target in row])
    return pair, target, target, Numerals.of([chance for row in rows for chance in row.values()])


def _entries(stage: Stage, name: str) -> Entries:
    """For the pairs that pay."""
    if isinstance(stage.typed, Grouped):
        values = stage.typed.exact_values(name)
    else:
        fractions = stage.typed.signal(name) if stage.typed else None
        values = Numerals.of(fractions).compacted() if fractions else None
    values = values or Numerals(stage.signals[name])
    pairs = nonzero_rows(values)
    pairs = pairs[~stage.added[pairs]]
    return Entries(stage.pair_state[pairs], stage.pair_action[pairs], values.picked(pairs))


def _merged(terms: Numerals, group: Ints) -> Numerals:
    """The sum of each group, where the groups are consecutive."""
    sizes = np.bincount(group)
    repeats = np.flatnonzero(sizes[group] > 1)
    sums: dict[int, Fraction] = {}
    for index, term in zip(group[repeats].tolist(), terms.fractions(repeats)):
        sums[index] = sums[index] + term if index in sums else term
    return amended(terms.picked(offsets_of(sizes)[:-1]), sums)


def _summing_to_one(chances: Numerals, group: Ints) -> Numerals:
    """A sum may stay off by half of what a reader leaves alone, so that its own summing cannot take it past."""
    first = offsets_of(np.bincount(group))
    divided: dict[int, Fraction] = {}
    for index in np.flatnonzero(np.bincount(group, chances.floats) != 1):
        rows = first[index] + chances.floats[first[index] : first[index + 1]].nonzero()[0]
        if abs(math.fsum(chances.floats[rows]) - 1) > EPS * len(rows) / 2:
            terms = chances.fractions(rows)
            total = sum(terms)
            divided.update(zip(rows.tolist(), (term / total for term in terms)))
    return amended(chances, divided)
