"""The rules of the online learners that plan on their counts: Efroni et al.'s three, and ConRL."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.claims.expectations import Expected
from verify.claims.findings import PremiseFailedError
from verify.claims.trace import Trace
from verify.papers.rules.episodes import online_rule, played_rows
from verify.papers.rules.extended_lp import MOST_FLOWS, Box, solves_extended_lp
from verify.papers.rules.steps import multiplicative_weights, projected_descent

_SOLVED = 12  # episodes whose extended LP is solved again, as the statements say
_PLANNED_ENTRIES = 20_000_000  # of P̂, over the episodes whose plan is made again
_PRECISION = 1e-4
_PRICE_STEP = 1e-5  # for a difference quotient

_planning_rule = partial(online_rule, ranges={"T": (1, 60)})


class _Counts:
    """What was known before each episode. A trace without episodes is judged with the true P."""

    def __init__(self, trace: Trace, bonus: float) -> None:
        model = trace.case.model
        self._exact = trace.is_foreign or trace.case.known_model
        self._bonus = bonus
        self._L = math.log(6 * math.prod(model.posed.decisions.shape) * trace.T / trace.case.delta)
        self._shape = len(trace.uniform), len(model.states)
        trace.may_rest_on("the episodes that were played")
        if self._exact:
            self._kernel = np.concatenate([stage.kernel.toarray() for stage in model.posed.steps])
        else:
            self._rows = played_rows(trace)
            assert trace.case.run.recording.episodes is not None
            self._next_states = trace.case.run.recording.episodes.states[:, 1:]

    def before(self, episodes: Iterable[int]) -> Iterator[tuple[int, Box, Floats]]:
        """For each of the rising `episodes`: itself, the box, and the visits. The arrays are used again."""
        counts = np.zeros(self._shape)
        box = Box(self._kernel if self._exact else np.zeros(self._shape), np.zeros(self._shape))
        visits = np.full(len(counts), np.inf if self._exact else 0.0)
        done = 0
        for k in episodes:
            if not self._exact:
                np.add.at(counts, (self._rows[done:k], self._next_states[done:k]), 1)
                rows = np.unique(self._rows[done:k])
                n = counts[rows].sum(axis=1, keepdims=True)
                p = counts[rows] / n
                visits[rows] = n[:, 0]
                box.kernel[rows] = p
                box.radii[rows] = self._bonus * (np.sqrt(4 * (p - p * p) * self._L / n) + 14 / 3 * self._L / n)
            done = k
            yield k, box, visits


def _spread_out(trace: Trace, count: int) -> list[int]:
    """About `count` episodes, evenly spaced on a logarithmic scale, with the first and the last; or all."""
    if count >= len(trace):
        return list(range(len(trace)))
    return sorted({round(each) - 1 for each in np.geomspace(1, len(trace), max(count, 2))})


def _first_departing(expectations: Iterable[Expected]) -> Expected:
    """Or else the last."""
    last = None
    for last in expectations:
        if last.departure:
            break
    if last is None:
        raise PremiseFailedError(f"the extended LP has at most {MOST_FLOWS:,} flows")
    return last


def _solved(trace: Trace, counts: _Counts, payoffs: Callable[[int, Floats], Floats]) -> Expected:
    """`payoffs` is a function of the episode and the visits."""
    return _first_departing(
        solves_extended_lp(trace, k, box, payoffs(k, visits), _PRECISION)
        for k, box, visits in counts.before(_spread_out(trace, _SOLVED))
        if box.flows <= MOST_FLOWS
    )


@_planning_rule("opt-cmdp")
def opt_cmdp(trace: Trace) -> Iterator[Expected]:
    r"""Each episode's policy solves the extended LP over all $P$ within $β$ of $\hat{P}$. For $n$ visits,
    $β = 2\sqrt{\hat{P}(1 - \hat{P})L/n} + \frac{14L}{3n}$ times the parameter bonus, where $L = \log(6SAHK/δ)$. Up
    to 12 episodes are solved again.
    """
    counts = _Counts(trace, trace.parameter("bonus", 1.0 if trace.has_theory_constants else 0.01))
    yield _solved(trace, counts, lambda *_: trace.problem.payoffs)


@_planning_rule("conrl")
def conrl(trace: Trace) -> Iterator[Expected]:
    r"""The policy of episode $k$ is the constrained optimum on $\hat{P}$, with $w$ added to every signal. For $n$
    visits, $w = H\sqrt{2\log(8SAH(d + 1)k^2/δ)/n}$ times the parameter bonus, but at most $2H$. Up to 12 episodes
    are solved again.
    """
    H = trace.h
    bonus = trace.parameter("bonus", 1.0 if trace.has_theory_constants else 0.015 / H)
    events = 8 * math.prod(trace.case.model.posed.decisions.shape) * (trace.d + 1) / trace.case.delta

    def payoffs(k: int, visits: Floats) -> Floats:
        w = np.full(len(visits), 2 * H)
        w[visits > 0] = bonus * H * np.sqrt(2 * math.log(events * (k + 1) ** 2) / visits[visits > 0])
        return np.asarray(trace.problem.payoffs + w.clip(0, 2 * H)[:, None])

    yield _solved(trace, _Counts(trace, 0.0), payoffs)


@_planning_rule("opt-dual")
def opt_dual(trace: Trace) -> Iterator[Expected]:
    r"""$π_k$ and $P_k$ maximise the value of $r + λ_k⋅c$ over all $P$ within $β$ of $\hat{P}$, and
    $λ_{k+1} = [λ_k - η⋅(V_c - b)]_+$ under them, from $λ = 0$. For $n$ visits,
    $β = 2\sqrt{\hat{P}(1 - \hat{P})L/n} + \frac{14L}{3n}$ times the parameter bonus, where $L = \log(6SAHK/δ)$. On
    a large model, only some episodes are planned again.
    """
    theory = trace.has_theory_constants
    counts = _Counts(trace, trace.parameter("bonus", 1.0 if theory else 0.01))
    factor = 2 / (trace.slater() * math.sqrt(max(trace.d, 1))) if theory else 20 / trace.h
    eta = trace.parameter("eta", factor / math.sqrt(trace.T))
    entries = len(trace.uniform) * len(trace.case.model.states) * (2 + 2 * trace.d)
    judged = _spread_out(trace, _PLANNED_ENTRIES // entries)
    yield trace.multipliers_are(np.zeros((1, trace.d)))
    yield _first_departing(each for k, box, _ in counts.before(judged) for each in _dual_step(trace, k, box, eta))


def _dual_step(trace: Trace, k: int, box: Box, eta: float) -> Iterator[Expected]:
    """P_k need not be unique. But V_c under it is a subgradient in λ of π_k's best value, which is convex."""
    d = trace.d
    multipliers = trace.multipliers[k]
    moved = multipliers + _PRICE_STEP * np.vstack([np.zeros((2, d)), -np.identity(d), np.identity(d)])
    priced = trace.problem.payoffs[:, 0] + moved @ trace.problem.payoffs[:, 1:].T
    values = _best_values(trace, box, priced, trace.policies[k])
    slack = trace.exact_value_error * (1 + multipliers.sum())
    yield Expected("value in the most favourable model", values[1:2], values[0], slack, first=k)
    if d and k + 1 < len(trace):
        slopes = np.array([values[1] - values[2 : 2 + d], values[2 + d :] - values[1]]) / _PRICE_STEP
        high, low = (multipliers - eta * (slopes - trace.problem.limits)).clip(0)
        room = abs(high - low) / 2 + (10 * eta + 1) * slack
        found = trace.multipliers[k + 1 : k + 2]
        yield trace.multipliers_equal("multiplier", found, (low + high) / 2, room, times=np.array([k + 1]))


def _best_values(trace: Trace, box: Box, payoffs: Floats, policy: Floats) -> Floats:
    """For each of (n, rows) payoffs, the greatest value in the box: of any policy for the first, else of `policy`.

    A row's best mean of v is the least, over thresholds θ among the v, of θ + high·[v − θ]₊ − low·[θ − v]₊.
    """
    model = trace.case.model
    S = len(model.states)
    low = box.low
    high = box.high + box.unseen[:, None]
    values = np.zeros((len(payoffs), S))
    for step in reversed(range(len(model.posed.steps))):
        first = model.posed.decisions.first_row[step * S : (step + 1) * S + 1]
        rows = slice(first[0], first[-1])
        above = values[:, :, None] - values[:, None, :]
        means = values[:, None] + high[rows] @ np.maximum(above, 0.0) + low[rows] @ np.minimum(above, 0.0)
        q_values = payoffs[:, rows] + means.min(axis=2)
        values = np.add.reduceat(policy[rows] * q_values, first[:-1] - first[0], axis=1)
        values[0] = np.maximum.reduceat(q_values[0], first[:-1] - first[0])
    return np.asarray(values @ model.initial)


@_planning_rule("opt-primal-dual")
def opt_primal_dual(trace: Trace) -> Iterator[Expected]:
    r"""$\hat{Q}$ is the value of $π_k$ on $\hat{P}$, with the bonus $H⋅∑β$, and at most the steps that remain.
    From the uniform policy and $λ = 0$: $π_{k+1} ∝ π_k⋅\exp(α⋅(\hat{Q}_r + λ_k⋅\hat{Q}_c))$ and
    $λ_{k+1} = \mathrm{clip}(λ_k - η⋅(\hat{V}_c - b), 0, ϱ)$. For $n$ visits,
    $β = 2\sqrt{\hat{P}(1 - \hat{P})L/n} + \frac{14L}{3n}$ times the parameter bonus, where $L = \log(6SAHK/δ)$.
    """
    H = trace.h
    root = math.sqrt(trace.T)
    entropy = trace.log_actions
    rho = trace.multiplier_cap("rho")
    if trace.has_theory_constants:
        formulas = 1.0, math.sqrt(2 * entropy) / (H + H * trace.d * rho), rho / (H * math.sqrt(max(trace.d, 1)))
    else:
        formulas = 0.01 / (H * len(trace.case.model.states)), 10 * math.sqrt(entropy), 30 / H
    counts = _Counts(trace, trace.parameter("bonus", formulas[0]))
    alpha = trace.parameter("alpha", formulas[1] / root)
    eta = trace.parameter("eta", formulas[2] / root)
    gains = np.empty(trace.policies.shape)
    margins = np.empty((len(trace), trace.d))
    for k, box, _ in counts.before(range(len(trace))):
        q_values, values = _optimistic_values(trace, box, trace.policies[k])
        gains[k] = q_values[:, 0] + q_values[:, 1:] @ trace.multipliers[k]
        margins[k] = values[1:] - trace.problem.limits
    error = trace.exact_value_error
    gain_errors = error * (1 + trace.multipliers.sum(axis=1, keepdims=True))
    yield multiplicative_weights(trace, alpha * gains, alpha * gain_errors)
    yield projected_descent(trace, margins, error, eta, rho)


def _optimistic_values(trace: Trace, box: Box, policy: Floats) -> tuple[Floats, Floats]:
    """Q̂ (rows, 1 + d), and V̂ from the start."""
    model = trace.case.model
    S = len(model.states)
    q_values = trace.problem.payoffs + trace.h * (box.radii.sum(axis=1) + box.unseen)[:, None]
    values = np.zeros((S, 1 + trace.d))
    for step in reversed(range(len(model.posed.steps))):
        first = model.posed.decisions.first_row[step * S : (step + 1) * S + 1]
        rows = slice(first[0], first[-1])
        q_values[rows] = np.minimum(q_values[rows] + box.kernel[rows] @ values, trace.h - step)
        values = np.add.reduceat(policy[rows, None] * q_values[rows], first[:-1] - first[0])
    return q_values, model.initial @ values
