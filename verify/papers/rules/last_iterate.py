"""The rules of RPG-PD and OPG-PD (Ding, Wei, Zhang and Ribeiro 2023), as in the authors' notebooks."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.numbers.arrays import Floats
from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.chance import bias_p_value, plausible
from verify.papers.rules.rollouts import rollout_rule
from verify.papers.rules.steps import after_first, multiplicative_weights


class _Scaled:
    """A trace in the authors' scale: r spans at most 1, and each g = c − b/h lies in [−1, 1]."""

    def __init__(self, trace: Trace) -> None:
        problem = trace.problem
        spans = trace.scale.spans
        g = problem.payoffs[:, 1:] - problem.limits / trace.h
        sizes = np.append(np.ptp(problem.payoffs[:, 0]), np.abs(g).max(axis=0))
        weights = spans / np.maximum(sizes * spans, 1.0) if trace.rescaled else spans
        self._trace = trace
        self._weights = weights
        self._price = weights[1:] / weights[0]  # of a multiplier, in the trace's scale
        self.multipliers = trace.multipliers / self._price
        self.margins = (trace.values[:, 1:] - problem.limits) * weights[1:]
        self.margin_error = trace.value_error * weights[1:]
        self.lagrangian = trace.lagrangian * weights[0]
        self.lagrangian_error = trace.lagrangian_error * weights[0]

    @property
    def coupling(self) -> float:
        trace = self._trace
        q_values = (trace.q_values[0] * self._weights)[:, 1:].T
        squares = trace.uniform * (q_values - trace.state_sums(trace.uniform * q_values)) ** 2
        variances = trace.problem.per_state(squares.sum(axis=0))
        return math.sqrt(max(0.01, variances.max(), trace.h * variances.mean()))

    def multipliers_are(self, later: Floats, slack: Floats) -> Expected:
        """0 at first, and then the (T − 1, d) `later` ones."""
        return self._trace.multipliers_are(*(after_first(0.0, each) * self._price for each in (later, slack)))


@rollout_rule("rpg-pd", output="last")
def rpg_pd(trace: Trace) -> Iterator[Expected]:
    r"""From the uniform policy and $λ_0 = 0$: $π_{t+1} ∝ π_t⋅\exp(η⋅\hat{Q})$, for the signal
    $r + λ_t⋅g - τ⋅\log π_t$, and $λ_{t+1} = \mathrm{clip}((1 - ητ)⋅λ_t - η⋅\hat{V}_g, 0, U)$. The output is the
    last iterate. Unless set, $U = 1000h$, $η = \frac{2.5}{L\sqrt{T}}$ and $τ = \frac{2.5L}{\sqrt{T}}$, but at most
    $1/η$. $L^2$ is the greatest of $0.01$, $\max σ^2$ and $h$ times the mean of $σ^2$, where $σ^2$ is a state's
    variance of $\hat{Q}_g$ under the uniform policy.
    """
    scaled = _Scaled(trace)
    eta = trace.parameter("eta", 2.5 / (scaled.coupling * math.sqrt(trace.T)))
    tau = trace.parameter("tau", min(2.5 * scaled.coupling / math.sqrt(trace.T), 1 / eta))
    cap = trace.parameter("U", 1000 * trace.h)
    recorded = trace.case.run.recording.extra_estimates
    exact = _entropy_ahead(trace)
    gains = eta * scaled.lagrangian
    logits = np.log(trace.uniform)
    for t in range(len(trace)):  # the recorded probabilities may have underflowed, so their logarithms are rebuilt
        exact[t] -= logits
        gains[t] += eta * tau * (exact if recorded is None else recorded)[t]
        logits = logits + gains[t]
        logits -= trace.state_maxima(logits)
        logits -= np.log(trace.state_sums(np.exp(logits)))
    errors = 3 * eta * (scaled.lagrangian_error + 20 * tau * trace.exact_value_error)
    before = scaled.multipliers[:-1]
    after = ((1 - eta * tau) * before - eta * scaled.margins[:-1]).clip(0, cap)
    multipliers = scaled.multipliers_are(after, eta * scaled.margin_error + trace.precision * np.abs(before))
    policies = multiplicative_weights(trace, gains, errors)
    if not (tau and _is_sampled_elsewhere(trace)):
        yield policies
    elif not multipliers.departure:  # their steps need no entropy, so a fault in them stands
        trace.may_rest_on("the sampled action values of −log π")
        yield policies
    yield multipliers
    if recorded is not None:
        yield from _entropy_estimates(trace, recorded, exact, 2 * errors.cumsum(axis=0))


def _is_sampled_elsewhere(trace: Trace) -> bool:
    return trace.is_foreign and bool(trace.estimates_are(trace.exact_q_values, trace.exact_value_error).departure)


def _entropy_ahead(trace: Trace) -> Floats:
    """(T, rows): Q^π of the signal −log π, less that of the first step."""
    problem = trace.problem
    entropies = trace.state_sums(-trace.policies * np.log(np.maximum(trace.policies, 1e-300)))
    values = [
        Evaluator(replace(problem, paid=entropy[:, None])).q_values(policy)[:, 0]
        for policy, entropy in zip(trace.policies, entropies)
    ]
    return np.asarray(np.array(values) - entropies)


def _entropy_estimates(trace: Trace, found: Floats, exact: Floats, rounding: Floats) -> Iterator[Expected]:
    """They are exact with a known model, and otherwise their mean misses only what the rollouts cut off."""
    fit = trace.case.run.recording.fit
    if fit is None or fit.design.features is not None:
        return
    slack = rounding + 20 * trace.exact_value_error + trace.precision * np.abs(exact)
    if fit.rollouts is None:
        yield Expected("action value of −log π", found, exact, slack, place=trace.row_name)
        return
    cut_off = trace.problem.discount**fit.rollouts.length * trace.h * math.log(trace.actions)
    excess = max(abs((found - exact).sum()) - (cut_off + slack).sum(), 0.0)
    largest = trace.h * (1 + exact.max(axis=1))  # of a rollout's sum, since −log π ≤ its Q
    count = fit.rollouts.count
    variance = count * found.shape[1] * (largest**2).sum() / 4
    yield plausible("values of −log π so biased", bias_p_value(np.array(count * excess), variance, largest.max()))


@rollout_rule("opg-pd", output="last")
def opg_pd(trace: Trace) -> Iterator[Expected]:
    r"""With $Π$ the projection on each state's simplex, and $\hat{Q}$ for the signal $r + λ_t⋅g$:
    $\hat{π}_{t+1} = Π(\hat{π}_t + η⋅\hat{Q})$ and $π_{t+1} = Π(\hat{π}_{t+1} + η⋅\hat{Q})$, from the uniform
    policy. The multipliers take the same two steps against $\hat{V}_g$, from 0 and within $[0, U]$. The output is
    the last iterate. Unless set, $U = 1000h$ and $η = \frac{1}{(2 + 0.6h)L}$. $L^2$ is the greatest of $0.01$,
    $\max σ^2$ and $h$ times the mean of $σ^2$, where $σ^2$ is a state's variance of $\hat{Q}_g$ under the uniform
    policy.
    """
    scaled = _Scaled(trace)
    eta = trace.parameter("eta", 1 / (scaled.coupling * (2 + 0.6 * trace.h)))
    cap = trace.parameter("U", 1000 * trace.h)
    gains = eta * scaled.lagrangian[:-1]
    falls = eta * scaled.margins[:-1]
    policies = np.empty_like(gains)
    multipliers = np.empty_like(falls)
    policy = trace.uniform
    prices = np.zeros(trace.d)
    for t in range(len(gains)):
        policy = policies[t] = _projected(trace, policy + gains[t])
        prices = multipliers[t] = (prices - falls[t]).clip(0, cap)

    # A trace does not record π̂ and λ̂. A projection magnifies no error, so theirs only add up.
    drift = 2 * eta * math.sqrt(trace.actions) * scaled.lagrangian_error[:-1].cumsum(axis=0)
    later = _projected(trace, policies + gains)
    yield trace.policies_are(after_first(trace.uniform, later), after_first(0.0, drift))
    steps = np.arange(2, len(trace) + 1)[:, None]
    yield scaled.multipliers_are((multipliers - falls).clip(0, cap), steps * eta * scaled.margin_error)


def _projected(trace: Trace, points: Floats) -> Floats:
    """Michelot's method: shift the rows that are left until they sum to 1, and drop those that fall below 0."""
    points = points - trace.state_maxima(points)
    left = np.ones_like(points)
    while True:
        shifted = left * (points - (trace.state_sums(left * points) - 1) / trace.state_sums(left))
        if not (shifted < 0).any():
            return np.asarray(shifted)
        left = left * (shifted >= 0)
