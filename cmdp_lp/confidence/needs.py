"""Which pairs hold the bounds open, and where more samples would narrow them most.

A bound differs from the empirical value by Σ visits · (what the pair's intervals add to one backup), exactly. So
each pair has a share of the width. Nothing here affects whether a bound is valid.
"""

import numpy as np

from cmdp_lp.confidence.assessment import Assessment
from cmdp_lp.confidence.ceilings import Ceiling
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.floors import Floor
from cmdp_lp.numbers.arrays import Floats

_RIVAL = 0.5  # an action is a rival if it trails the best by less than this share of the best one's width
_LEAST_SHARE = 0.03  # of the mean number of draws, which every pair gets, lest it become the next rival


def widths(found: Assessment) -> Floats:
    """(pairs,): what each adds to the gap's bound, with each limit's width at its price."""
    region = found.region
    ceiling = found.ceiling
    added = np.maximum(region.equivalent_payoffs(ceiling.case) - region.empirical_payoffs @ ceiling.weights, 0.0)
    taken = _taken(region, found.floor)
    optimistic = region.visits(_with_rivals(region, ceiling, added))
    visits = (region.visits(found.floor.policy) + optimistic) / 2  # the cautious policy avoids what is unknown
    below = visits[:, None] * taken
    prices = ceiling.weights if found.floor.weights is None else found.floor.weights
    by_row = optimistic * added + below @ prices
    missed = found.floor.shortfalls > found.goal.violation
    unproved = below[:, 1:] @ missed
    if unproved.any():  # a limit may have no price, and yet be what is still open
        by_row += unproved * max(by_row.sum() / unproved.sum(), 1.0)
    return _by_pair(region, by_row)


def policy_widths(region: Region, floor: Floor, weights: Floats) -> Floats:
    """(pairs,): what each takes from one policy's floors, at these weights."""
    return _by_pair(region, region.visits(floor.policy) * (_taken(region, floor) @ weights))


def start_width(found: Assessment) -> float:
    """What an estimated start adds to the gap's bound."""
    initial = found.region.model.initial
    above, *below = (case.total - initial @ case.values[0] for case in (found.ceiling.case, *found.floor.cases))
    return float(above + found.ceiling.weights @ below) if np.isfinite(found.region.evidence.start_draws) else 0.0


def _taken(region: Region, floor: Floor) -> Floats:
    """(rows, 1 + d): by how much the intervals lower one backup of each payoff."""
    return np.maximum(region.empirical_payoffs - floor.equivalent_payoffs(region), 0.0)


def _by_pair(region: Region, by_row: Floats) -> Floats:
    return np.where(np.isinf(region.evidence.draws), 0.0, np.bincount(region.row_pair, by_row))


def _with_rivals(region: Region, ceiling: Ceiling, added: Floats) -> Floats:
    """The optimistic policy, mixed with the actions that would take its place once it is better known."""
    first_row = region.mdp.first_row[:-1]
    point = region.mdp.point
    case = ceiling.case
    behind = case.values[:-1].ravel()[point] - case.q_values
    rivals = behind <= _RIVAL * np.add.reduceat(case.policy * added, first_row)[point]
    policy: Floats = (ceiling.policy + rivals / np.add.reduceat(rivals, first_row, dtype=float)[point]) / 2
    return policy


def shortage(found: Assessment, by_pair: Floats) -> float:
    """About how many times as many draws the goal needs, if `widths` fall as 1/√n. Infinite if that is unclear."""
    width = float(by_pair.sum()) + start_width(found)
    lasting = width - (found.gap - found.goal.gap)
    if found.floor.excess(found.goal.violation) > 0 or not lasting > 0:
        return np.inf
    return (width / lasting) ** 2


def next_draws(draws: Floats, width: Floats, growth: float) -> Floats:
    """Whole numbers of further draws, which multiply their total by about `growth` and narrow the width most."""
    unknown = np.isfinite(draws)
    made = draws[unknown]
    weights = np.maximum(width[unknown] * np.sqrt(made), 1e-100) ** (2 / 3)
    order = np.argsort(made / weights)
    levels = ((growth - 1) * made.sum() + made[order].cumsum()) / weights[order].cumsum()
    wanted = np.maximum(levels.min() * weights, _LEAST_SHARE * growth * made.mean())
    more = np.zeros(len(draws))
    more[unknown] = np.ceil(np.maximum(wanted - made, 0.0))
    return more
