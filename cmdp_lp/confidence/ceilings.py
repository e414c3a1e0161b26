"""An upper bound on the optimum: weak duality over all policies and all models of a confidence region.

It holds at any multipliers. The best ones are those of the extended LP, which is solved by column generation.
"""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.confidence.certificate import rounded_up, upper_bound
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.floors import FINE, Floor
from cmdp_lp.confidence.optimism import optimistic_optimum
from cmdp_lp.confidence.planner import BestCase, best_case, best_kernels
from cmdp_lp.confidence.proposals import propose
from cmdp_lp.errors import UndecidedError
from cmdp_lp.numbers.arrays import EPS, Floats

_MANY_LIMITS = 4  # from which a column for each pair is quicker than one for each policy, on example:garnet
_ROUNDS = 8
_ROUGH = 0.7  # of the amount by which a ceiling is known to miss its target


@dataclass(frozen=True, eq=False)
class Ceiling:
    """No policy has weights·(V_0, V_1 − b_1, …) above `bound`. The weights are (1, λ), or else (0, y)."""

    weights: Floats
    bound: float
    policy: Floats  # (rows,): one that attains it in some model of the region
    case: BestCase

    @property
    def proves_infeasibility(self) -> bool:
        return not self.weights[0] and self.bound < 0


def ceiling_at(region: Region, weights: Floats, near: BestCase | None = None) -> Ceiling:
    rounding = EPS * (len(weights) + 2)
    payoffs = region.high @ weights + rounding * (np.abs(region.high) @ weights)
    cap = np.inf if region.most is None else float(region.most @ weights) * (1 + rounding)
    case = best_case(region.mdp, payoffs, near=near, cap=cap)
    prices = weights[1:] * region.model.posed.signed_limits
    bound = upper_bound(region.mdp, case) - prices.sum() + rounding * np.abs(prices).sum()
    return Ceiling(weights, rounded_up(bound), case.policy, case)


def lowest_ceiling(region: Region, guess: Floats, floor: Floor, target: float = np.inf) -> Ceiling:
    """From a `guess` at the weights, to within a small share of its distance from some policy's `floor`.

    If the caller only asks whether it is below a `target`, it is sought roughly once it is known not to be.
    """
    first = ceiling_at(region, guess if guess[0] else np.eye(len(guess))[0])
    limits = region.model.posed.signed_limits
    if not len(limits):
        return first
    if len(limits) >= _MANY_LIMITS and region.most is None:
        return _by_pairs(region, first, floor, target)
    size = np.abs(first.case.values).max() + 1e-300
    relative = float(np.clip(FINE * _width(first, floor) / size, 1e-10, 1e-4))
    found = optimistic_optimum(region.mdp, region.high, limits, precision=relative, caps=region.most)
    return _better(first, replace(ceiling_at(region, found.weights, found.case), policy=found.policy))


def _by_pairs(region: Region, first: Ceiling, floor: Floor, target: float) -> Ceiling:
    """Give each pair its best distribution at the latest weights as one more choice, and solve that ordinary CMDP.

    Its optimum is below every ceiling. The two meet in a few rounds, where mixing whole policies would take
    several rounds for each limit.
    """
    best = latest = first
    kernels = []
    for _ in range(_ROUNDS):
        kernels.append(best_kernels(region.mdp, latest.case))
        try:
            proposal = propose(
                region.model, region.high[region.row_pair], region.model.posed.signed_limits, kernels
            )
        except UndecidedError:
            break
        latest = ceiling_at(region, proposal.weights, latest.case)
        best = replace(_better(best, latest), policy=proposal.policy)
        negligible = FINE * _width(best, floor) + 1e-8 * abs(best.bound)
        if proposal.value > target:
            negligible += _ROUGH * (proposal.value - target)
        if best.proves_infeasibility or best.bound - proposal.value <= negligible:
            break
    return best


def _width(ceiling: Ceiling, floor: Floor) -> float:
    """The gap between them, with each limit that the floor misses at its price."""
    return float(abs(ceiling.bound - floor.totals[0] + ceiling.weights[1:] @ np.maximum(floor.shortfalls, 0.0)))


def _better(old: Ceiling, new: Ceiling) -> Ceiling:
    """Weights (0, y) say nothing of the optimum, unless they prove that there is none."""
    return new if new.proves_infeasibility or (new.weights[0] and new.bound < old.bound) else old
