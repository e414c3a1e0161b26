"""A problem with each end component merged into one state, and the way back for its deterministic policies.

Within a component a policy can get anywhere for nothing. So the merged state has all the pairs that leave it,
and may have one more, which *stays* in the component for good.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars, Sparse, offsets_of, owners
from cmdp_lp.problems.graphs import Routes, any_per_row
from cmdp_lp.problems.looping import TYPICAL_DURATION, AverageProblem, LoopingProblem, TotalProblem
from cmdp_lp.problems.problem import Exits, Problem
from cmdp_lp.reductions.end_components import EndComponents
from cmdp_lp.reductions.reduction import STAY, Origins


@dataclass(frozen=True, eq=False, kw_only=True)
class Quotient(Origins):
    problem: LoopingProblem
    original: Problem
    components: EndComponents

    def project(self, policy: Scalars) -> Scalars:
        """For a quotient by the recurrent classes of `policy` itself, which leaves no choice but to stay."""
        return np.where(self.pairs == STAY, policy.max() * 0 + 1, policy[self.pairs])

    def lift(self, choice: Ints) -> Ints:
        """In a component, every state heads for the exit that the merged state takes, or else keeps inside."""
        original = self.original
        chosen = self.pairs[choice]
        chosen = chosen[chosen != STAY]
        inside = self.components.inside
        lifted = original.first_pair[:-1].copy()
        for pairs in (np.flatnonzero(inside), chosen):
            lifted[original.pair_state[pairs]] = pairs
        exits = chosen[~inside[chosen] & self.components.members[original.pair_state[chosen]]]
        heading = Routes(original.kernel, original.first_pair, inside).towards(exits)
        return np.where(heading >= 0, heading, lifted)

    def lift_policy(self, policy: Scalars) -> Scalars:
        """Of one that `is_stationary`. Its mixing within a component counts only if it stays there."""
        choice = self.problem.greedy(policy)
        lifted = self.original.playing(self.lift(choice))
        mixed = np.flatnonzero((policy > 0) & (policy < 1) & (self.pairs != STAY))
        rows = self.pairs[mixed]
        stays = self.pairs[choice[self.image[self.original.pair_state[rows]]]] == STAY
        counts = stays | ~self.components.inside[rows]
        lifted[rows[counts]] = policy[mixed[counts]]
        return lifted


def total_quotient(
    problem: Problem, usable: Bools, components: EndComponents, may_stay: Bools, on_loop: Bools
) -> Quotient:
    """States without `usable` pairs end the episode. So does staying, in the components that `may_stay` marks."""
    image, first_pair, pairs = _merged(problem, usable, components, may_stay)
    size = len(first_pair) - 1
    kernel, ends = _rows(problem.kernel, pairs, image, size)
    if exits := problem.exits_without(image < 0, pairs):
        exits.chances[pairs == STAY] = 1.0
    merged = TotalProblem(
        first_pair=first_pair,
        kernel=kernel,
        discount=1.0,
        paid=problem.payoffs[pairs] * (pairs != STAY)[:, None],
        limits=problem.limits,
        start=_start(problem, image, size),
        duration=TYPICAL_DURATION,
        exits=exits,
        ends=ends | (pairs == STAY),
        on_loop=on_loop[pairs] & (pairs != STAY),
        merged=np.unique(image[components.members & (image >= 0)]),
    )
    return Quotient(problem=merged, pairs=pairs, image=image, original=problem, components=components)


def average_quotient(problem: Problem, usable: Bools, components: EndComponents, is_total: Bools) -> Quotient:
    """Staying leads to a second copy of the component. Only the signals that `is_total` marks pay before that."""
    image, first_pair, passing = _merged(problem, usable, components, components.members)
    first_settled = len(first_pair) - 1
    members = np.flatnonzero(components.members)
    size = first_settled + len(members)
    copy = np.where(components.members, first_settled + np.cumsum(components.members) - 1, -1)
    anchor = copy[components.representatives()]
    settled = np.flatnonzero(components.inside)
    pairs = np.concatenate([passing, settled])

    stays = np.flatnonzero(passing == STAY)
    anchor_of_merged = np.zeros(first_settled, int)
    anchor_of_merged[image[members]] = anchor[members]
    rows = np.concatenate([stays, len(passing) + np.arange(len(settled))])
    columns = np.concatenate([anchor_of_merged[owners(first_pair)[stays]], anchor[problem.pair_state[settled]]])
    signs = np.concatenate([np.ones(len(stays)), -np.ones(len(settled))])
    resets = sparse.csr_array((signs, (rows, columns)), shape=(len(pairs), size))
    blocks = [_rows(problem.kernel, passing, image, size)[0], _rows(problem.kernel, settled, copy, size)[0]]
    moves = sparse.vstack(blocks, format="csr")

    paid = np.concatenate([(passing != STAY)[:, None] & is_total, np.tile(~is_total, (len(settled), 1))])
    counts = np.bincount(problem.pair_state[settled], minlength=problem.size)[members]
    merged = AverageProblem(
        first_pair=offsets_of(np.concatenate([np.diff(first_pair), counts])),
        kernel=_side_by_side(moves, resets),
        discount=1.0,
        paid=problem.payoffs[pairs] * paid,
        limits=problem.limits,
        start=_start(problem, image, size),
        duration=TYPICAL_DURATION,
        exits=Exits((pairs == STAY).astype(float), int(np.diff(problem.kernel.indptr).max())),
        moves=moves,
        resets=resets,
        anchor=anchor[members],
        merged=np.unique(image[components.members & (image >= 0)]),
    )
    return Quotient(
        problem=merged, pairs=pairs, image=image, settled_image=copy, original=problem, components=components
    )


def _merged(
    problem: Problem, usable: Bools, components: EndComponents, may_stay: Bools
) -> tuple[Ints, Ints, Ints]:
    """The image of each state, the first pair of each merged state, and the original of each pair."""
    representative = components.representatives()
    is_kept = problem.any_per_state(usable)
    leads = is_kept & (representative == np.arange(problem.size))
    image = np.where(is_kept, (np.cumsum(leads) - 1)[representative], -1)
    leaving = np.flatnonzero(usable & ~components.inside)
    staying = np.flatnonzero(leads & components.members & may_stay)
    owner = np.concatenate([image[problem.pair_state[leaving]], image[staying]])
    pairs = np.concatenate([leaving, np.full(len(staying), STAY)])
    return image, offsets_of(np.bincount(owner, minlength=leads.sum())), pairs[np.argsort(owner, kind="stable")]


def _rows(kernel: Sparse, pairs: Ints, image: Ints, size: int) -> tuple[Sparse, Bools]:
    """The rows of `pairs` with their next states renamed, and whether each has lost one.

    Entries that now share a column are not added up, so that the certificate counts the rounding of each.
    """
    is_real = pairs != STAY
    rows = kernel[pairs[is_real]]
    lengths = np.zeros(len(pairs), int)
    lengths[is_real] = np.diff(rows.indptr)
    columns = image.astype(np.int32)[rows.indices]
    is_lost = columns < 0
    parts = np.where(is_lost, 0.0, rows.data), np.maximum(columns, 0), offsets_of(lengths).astype(np.int32)
    renamed = sparse.csr_array(parts, shape=(len(pairs), size))
    ends = any_per_row(renamed, is_lost)
    renamed.eliminate_zeros()
    return renamed, ends


def _side_by_side(moves: Sparse, resets: Sparse) -> Sparse:
    """Their sum, with no two entries added up."""
    both = sparse.hstack([moves, resets], format="csr")
    return sparse.csr_array((both.data, both.indices % moves.shape[1], both.indptr), shape=moves.shape)


def _start(problem: Problem, image: Ints, size: int) -> Floats:
    starts = np.flatnonzero((problem.start > 0) & (image >= 0))
    start = np.zeros(size, np.longdouble)  # many starts may merge, and their sum must keep its last digits
    np.add.at(start, image[starts], problem.start[starts])
    return start.astype(float)
