"""From samples to a confidence region: the models that the samples do not rule out."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.confidence import sequences
from cmdp_lp.confidence.certificate import upper_bound
from cmdp_lp.confidence.interval_mdp import IntervalMDP, IntervalRows
from cmdp_lp.confidence.noisy import NoisySignal
from cmdp_lp.confidence.planner import BestCase, all_q_values, best_case
from cmdp_lp.confidence.question import Counting
from cmdp_lp.evaluation import occupancy_of
from cmdp_lp.inputs.limits import require_unrollable
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.dynamics import Stage
from cmdp_lp.model.policy import Policy
from cmdp_lp.numbers.arrays import EPS, Floats, Ints, Sparse, offsets_of, owners
from cmdp_lp.numbers.intervals import Interval, ends


@dataclass(frozen=True, eq=False)
class Sums:
    """What is known of each signed payoff's sums, under any policy."""

    parts: list[Interval]  # over any part of an episode, and so from any state
    values: list[Interval]  # from the start
    undiscounted: bool  # the model's discount only stands in for 1


@dataclass(frozen=True, eq=False)
class Evidence:
    """Pairs are numbered stage after stage."""

    model: CMDP  # the empirical one. A pair without draws has some row, which is not believed
    draws: Floats  # (pairs,): infinite for a pair that is known
    pair_risk: float  # the probability allowed for any interval of one pair, or of the start, to be wrong
    start_draws: float = math.inf  # if it is known
    signals: dict[str, NoisySignal] = field(default_factory=dict)  # by pair. Any other signal is known
    counting: dict[str, Counting] = field(default_factory=dict)  # of the signals that stop
    sums: Sums | None = None

    def __post_init__(self) -> None:
        require_unrollable(stage.kernel.nnz for stage in self.model.posed.steps)

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self.model.posed.steps[: len(self.model.dynamics.stages)]

    @property
    def level(self) -> float:
        """A pair's risk is split evenly: its next states that were seen, those that were not, and each signal."""
        return math.log((2 + len(self.signals)) / self.pair_risk)

    def clipped(self, totals: Floats) -> Floats:
        """(1 + d,) signed values, brought within what an episode can come to."""
        return totals if self.sums is None else np.clip(totals, *ends(self.sums.values))


@dataclass(frozen=True, eq=False)
class Region:
    """Payoffs are signed, so that more is better."""

    evidence: Evidence
    mdp: IntervalMDP
    low: Floats  # (pairs, 1 + d)
    high: Floats
    least: Floats | None  # (1 + d,): of each value from any state, where the payoffs do not imply it
    most: Floats | None

    @classmethod
    def of(cls, evidence: Evidence) -> "Region":
        model = evidence.model
        stages = evidence.stages
        kernel = sparse.vstack([stage.kernel for stage in stages], "csr") if stages[1:] else stages[0].kernel
        support = np.flatnonzero(model.initial)
        start = sparse.csr_array((model.initial[support], support, [0, len(support)]), (1, len(model.states)))
        low, high = _payoff_bounds(evidence)
        is_end = np.isinf(evidence.draws) & ~low.any(axis=1)
        mdp = IntervalMDP(
            size=len(model.states),
            first_pair=offsets_of(np.concatenate([np.diff(stage.first_pair) for stage in stages])),
            moves=_rows(kernel, evidence.draws, evidence.level),
            start=_rows(start, np.array([evidence.start_draws]), evidence.level),
            discount=model.discount,
            horizon=model.horizon,
            ends=evidence.sums is not None and is_end[stages[0].first_pair[:-1]],
        )
        if evidence.sums is None:
            return cls(evidence, mdp, low, high, None, None)
        least, most = ends(evidence.sums.parts)
        return cls(
            evidence, mdp, -_with_caps(evidence, -low, -least), _with_caps(evidence, high, most), least, most
        )

    def highest(self, column: int, policy: Floats) -> BestCase:
        cap = math.inf if self.most is None else self.most[column]
        return best_case(self.mdp, self.high[:, column], policy, cap=cap)

    def highest_totals(self, policy: Floats) -> Floats:
        """(1 + d,): the most that each payoff can be worth under `policy`, proved."""
        columns = range(self.high.shape[1])
        return np.array([upper_bound(self.mdp, self.highest(column, policy)) for column in columns])

    def lowest(
        self, column: int, policy: Floats | None, near: BestCase | None = None, precision: float = 1e-10
    ) -> BestCase:
        """The best case of the payoff's negative: for `policy`, or else for any."""
        cap = math.inf if self.least is None else -self.least[column]
        return best_case(self.mdp, -self.low[:, column], policy, near, precision, cap=cap)

    @property
    def model(self) -> CMDP:
        return self.evidence.model

    @cached_property
    def row_pair(self) -> Ints:
        """The pair of each of a policy's rows."""
        return np.arange(self.mdp.first_row[-1]) % len(self.low)

    @cached_property
    def empirical_payoffs(self) -> Floats:
        """(rows, 1 + d)"""
        return np.concatenate([self.model.posed.payoffs(stage) for stage in self.evidence.stages])[self.row_pair]

    def visits(self, policy: Floats) -> Floats:
        """(rows,): the policy's occupancy in the empirical model."""
        return occupancy_of(self.model, Policy(self.model.posed.decisions, policy).as_mixture())

    def equivalent_payoffs(self, case: BestCase) -> Floats:
        """(rows,): payoffs under which the empirical model has the case's action values."""
        futures = np.concatenate(
            [stage.kernel @ ahead for stage, ahead in zip(self.model.posed.steps, case.values[1:])]
        )
        return np.asarray(np.minimum(all_q_values(self.mdp, case), case.cap) - self.mdp.discount * futures)


def _rows(frequencies: Sparse, draws: Floats, level: float) -> IntervalRows:
    first_entry = frequencies.indptr.astype(np.int64)
    known = np.isinf(draws)
    finite = np.where(known, 1.0, draws)
    row = owners(first_entry)
    centre = frequencies.data.copy()
    low, high = sequences.probability_bounds(centre, finite[row], level)
    exact = known[row]
    slip = 2 * EPS * np.diff(first_entry)[row[exact]]  # a stored row may miss 1 by EPS an entry
    low[exact] = centre[exact] * (1 - slip)
    high[exact] = centre[exact] * (1 + slip)
    elsewhere = np.where(known, 0.0, sequences.unseen_mass(np.diff(first_entry), finite, level))
    return IntervalRows(first_entry, frequencies.indices.astype(np.int64), low, high, elsewhere)


def _payoff_bounds(evidence: Evidence) -> tuple[Floats, Floats]:
    model = evidence.model
    low = np.concatenate([model.posed.payoffs(stage) for stage in evidence.stages])
    high = low.copy()
    noisy = np.isfinite(evidence.draws)
    for column, (name, sign) in enumerate(zip(model.posed.used_signals, model.posed.signs)):
        if name in evidence.signals:
            means = evidence.signals[name].bounds(np.where(noisy, evidence.draws, 0.0), evidence.level)
            if counting := evidence.counting.get(name):
                means = counting.settled + counting.factor * means
            low[noisy, column], high[noisy, column] = np.sort(sign * means[:, noisy], axis=0)
    return low, high


def _with_caps(evidence: Evidence, payoffs: Floats, caps: Floats) -> Floats:
    """Upper bounds on the payoffs, under which a pair with no draws is worth the caps.

    A total V = r + PV is at most its cap, so V ≤ γr + (1 − γ)·cap + γPV for any γ. That is a discounted problem.
    """
    assert evidence.sums is not None
    model = evidence.model
    share = 1.0 if model.horizon else float(1 - model.exact_discount)
    bounds = model.discount * payoffs + share * caps if evidence.sums.undiscounted else payoffs.copy()
    bounds[evidence.draws == 0] = share * caps
    bounds += 4 * EPS * (np.abs(payoffs) + share * caps)
    return np.where(np.isinf(evidence.draws)[:, None], payoffs, bounds)
