"""A policy's worst values in a confidence region, and the search for the policy whose worst values are best.

The search gives each pair of the empirical model the payoffs that reproduce the last policy's worst action
values, and solves that ordinary CMDP. A pair with few samples pays little there, so the next policy avoids it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.confidence.bounds import Allowance
from cmdp_lp.confidence.certificate import upper_bound
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.planner import BestCase
from cmdp_lp.confidence.proposals import propose
from cmdp_lp.errors import UndecidedError
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.numbers.arrays import EPS, Floats

FINE = 0.002  # the share of a bound's width that is not worth another round of a search
_ROUNDS = 12


@dataclass(frozen=True, eq=False)
class Floor:
    """The least that each signed payoff can be worth under one policy."""

    policy: Floats  # (rows,)
    cases: Sequence[BestCase]  # of each payoff's negative
    totals: Floats  # (1 + d,), proved
    shortfalls: Floats  # (d,): the most by which each limit is missed; negative if there is room
    weights: Floats | None = None  # (1, λ): what the limits cost it, if a search found that

    def excess(self, allowed: Allowance = 0.0) -> float:
        """The greatest shortfall beyond what is allowed; −∞ without constraints."""
        return float((self.shortfalls - allowed).max(initial=-np.inf))

    def equivalent_payoffs(self, region: Region) -> Floats:
        """(rows, 1 + d): those under which the empirical model has the policy's worst action values."""
        return -np.column_stack([region.equivalent_payoffs(case) for case in self.cases])


def floor_of(region: Region, policy: Floats, near: Floor | None = None) -> Floor:
    columns = range(region.low.shape[1])
    cases = [region.lowest(column, policy, near.cases[column] if near else None) for column in columns]
    totals = -np.array([upper_bound(region.mdp, case) for case in cases])
    return Floor(policy, cases, totals, shortfalls_of(region.model, totals, round_up=True))


def shortfalls_of(model: CMDP, totals: Floats, round_up: bool) -> Floats:
    limits = model.posed.signed_limits
    rounding = 2 * EPS * (np.abs(limits) + np.abs(totals[1:]))
    shortfalls: Floats = limits - totals[1:] + (rounding if round_up else -rounding)
    return shortfalls


def best_floor(region: Region, first: Floor, allowed: Allowance, precision: float = FINE) -> Floor:
    """The greatest floor on the objective with a violation of at most `allowed`; or else the least violation.

    It is sought to within the share `precision` of its distance from the policy's empirical value.
    """
    model = region.model
    wanted = model.posed.signed_limits - allowed
    best = latest = first
    weights = None
    margin = np.zeros(len(wanted))  # it grows while proposals miss the limits, or else they could cycle
    for _ in range(_ROUNDS):
        payoffs = latest.equivalent_payoffs(region)
        from_start = -np.array([model.initial @ case.values[0] for case in latest.cases])
        unexplained = from_start - latest.totals  # by the start's own interval, and by rounding
        widths = np.abs(region.visits(latest.policy) @ region.empirical_payoffs - latest.totals)
        negligible = precision * widths + 1e-9 * np.abs(latest.totals)
        try:
            proposal = propose(model, payoffs, wanted + (unexplained + negligible)[1:] + margin)
        except UndecidedError:
            break
        weights = proposal.weights if proposal.is_feasible else None
        if best.excess(allowed) <= 0 and proposal.is_feasible:
            gain = proposal.value - unexplained[0] - best.totals[0]
            if gain <= negligible[0] + 2 * proposal.weights[1:] @ negligible[1:]:
                break
        previous = latest
        latest = floor_of(region, proposal.policy, previous)
        best = max(best, latest, key=lambda floor: (-max(floor.excess(allowed), 0.0), floor.totals[0]))
        misses = np.maximum(latest.shortfalls - allowed, 0.0)
        if not proposal.is_feasible and latest.excess(allowed) >= previous.excess(allowed) - negligible[1:].max():
            break
        if not (proposal.is_feasible and misses.any()):
            margin /= 2
        elif previous is not first:
            margin += 1.5 * misses
    return replace(best, weights=weights)
