"""The rules of the learners that take a natural policy gradient step, and differ in how they meet the limits.

NPG-PD has the constants of Theorem 10 of Ding et al., JMLR 26(256), 2025. PID-Lagrangian has the controller of the
OmniSafe library. CRPO (Xu, Liang and Lan 2021) is as public implementations have it.
"""

import math
from collections.abc import Iterator

import numpy as np

from cmdp_lp.numbers.arrays import Bools, Floats
from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.chance import drift_p_value, plausible
from verify.papers.rules.rollouts import rollout_rule
from verify.papers.rules.steps import multiplicative_weights, next_policies, projected_descent


@rollout_rule("npg-pd")
def npg_pd(trace: Trace) -> Iterator[Expected]:
    r"""From the uniform policy and $λ_0 = 0$: $π_{t+1} ∝ π_t⋅\exp(η_1⋅h⋅(\hat{Q}_r + λ_t⋅\hat{Q}_c))$, and
    $λ_{t+1} = \mathrm{clip}(λ_t - η_2⋅(\hat{V}_c - b), 0, U)$. Unless set, $η_1 = 2\log A$,
    $η_2 = \frac{2}{h\sqrt{T}}$ and $U = \frac{2h}{ζ}$.
    """
    h = trace.h
    eta1 = trace.parameter("eta1", 2 * trace.log_actions)
    eta2 = trace.parameter("eta2", 2 / (h * math.sqrt(trace.T)))
    cap = trace.multiplier_cap("U")
    yield multiplicative_weights(trace, eta1 * h * trace.lagrangian, eta1 * h * trace.lagrangian_error)
    yield projected_descent(trace, trace.margins, trace.value_error, eta2, cap)


@rollout_rule("pid-lagrangian")
def pid_lagrangian(trace: Trace) -> Iterator[Expected]:
    r"""With $e_t = b - \hat{V}_c$ and $m_t$ its moving average: $I_t = [I_{t-1} + K_I⋅e_t]_+$,
    $λ_t = [K_P⋅m_t + I_t + K_D⋅[m_t - m_{t-n}]_+]_+$ and $π_{t+1} ∝ π_t⋅\exp\left(α⋅\frac{\hat{Q}_r +
    λ_t⋅\hat{Q}_c}{1 + ‖λ_t‖_1}\right)$, from the uniform policy. Unless set, $α = K_P = 1$, $K_I = K_D = 0.1$,
    $n = 10$, and the average keeps 0.95.
    """
    step = trace.parameter("step", 1.0)
    kp = trace.parameter("kp", 1.0)
    ki = trace.parameter("ki", 0.1)
    kd = trace.parameter("kd", 0.1)
    keep = trace.parameter("smoothing", 0.95)
    delay = trace.parameter("delay", 10)
    errors = trace.problem.limits - trace.values[:, 1:]
    averages = np.zeros((len(trace) + 1, trace.d))
    for t, error in enumerate(errors):
        averages[t + 1] = averages[t] + (1 - keep) * (error - averages[t])
    times = np.arange(1, len(trace) + 1)
    rises = averages[times] - averages[np.maximum(times - min(delay, len(trace)), 0)]
    sums = ki * errors.cumsum(axis=0)
    integrals = sums - np.minimum.accumulate(np.minimum(sums, 0.0))  # Lindley's recursion, solved
    expected = (kp * averages[1:] + integrals + kd * rises.clip(0)).clip(0)
    error = trace.value_error + trace.precision * np.abs(trace.problem.limits)
    yield trace.multipliers_are(expected, (kp + 2 * kd + ki * times[:, None]) * error)
    steps = step / (1 + trace.multipliers.sum(axis=1, keepdims=True))
    yield multiplicative_weights(trace, steps * trace.lagrangian, 2 * steps * trace.lagrangian_error)


@rollout_rule("crpo", output=None)
def crpo(trace: Trace) -> Iterator[Expected]:
    r"""From the uniform policy: $π_{t+1} ∝ π_t⋅\exp(α⋅\hat{Q})$, for the reward if every $\hat{V}_c ≥ b - τ$, and
    otherwise for a constraint that fails that test. The output mixes the iterates that passed it. Unless set, the
    step is $α = \frac{5}{\sqrt{T}}$ and the tolerance is $τ = 0$.
    """
    step = trace.parameter("step", 5 / math.sqrt(trace.T))
    room = trace.values[:, 1:] - np.maximum(trace.problem.limits, 0.0) + trace.parameter("tolerance", 0.0)
    fitting = _improved(trace, step, room)
    least = np.where(fitting[:, None], trace.q_values, np.inf).min(axis=2)
    most = np.where(fitting[:, None], trace.q_values, -np.inf).max(axis=2)
    yield multiplicative_weights(trace, step * (least + most) / 2, step * ((most - least) / 2 + trace.value_error))
    if not trace.is_foreign:
        yield from _output(trace, room.min(axis=1, initial=np.inf))
        if trace.d > 1:
            yield _chosen_at_random(trace, room, fitting)


def _improved(trace: Trace, step: float, room: Floats) -> Bools:
    """(T, 1 + d): the signals that each step may have improved, as read off the next policy."""
    error = trace.value_error
    allowed = np.column_stack([(room >= -error).all(axis=1), room < error])
    misfits = np.zeros(allowed.shape)
    errors = np.full((len(trace), 1), step * error)
    for signal in range(1 + trace.d):
        low, high = next_policies(trace, step * trace.q_values[..., signal], errors)
        misfits[:-1, signal] = np.maximum(low - trace.policies[1:], trace.policies[1:] - high).max(axis=1)
    misfits = np.where(allowed, misfits, np.inf)
    return np.asarray(misfits <= np.maximum(misfits.min(axis=1, keepdims=True), 4 * trace.precision))


def _chosen_at_random(trace: Trace, room: Floats, fitting: Bools) -> Expected:
    """No constraint is favoured, nor the worst violation. A step counts for one only if nothing else fits it."""
    violated = room < -trace.value_error
    chances = violated / np.maximum(violated.sum(axis=1, keepdims=True), 1)
    chosen = violated & fitting[:, 1:] & (fitting.sum(axis=1, keepdims=True) == 1)
    worst = room.argmin(axis=1)[:, None]
    terms = np.array([chosen - chances, chances * (1 - chances)])
    of_worst = np.take_along_axis(terms, worst[None], axis=2)
    excess, variances = np.concatenate([terms, of_worst], axis=2).sum(axis=1)
    return plausible("so uneven a choice among violated constraints", drift_p_value(excess, variances, 1.0))


def _output(trace: Trace, room: Floats) -> Iterator[Expected]:
    """If no iterate passed, the one that came nearest. Where rounding could decide, the run's choice stands."""
    error = trace.value_error
    returned = {policy.tobytes() for policy in trace.case.run.policy.by_row}
    kept = np.array([policy.tobytes() in returned for policy in trace.policies])
    passed = np.flatnonzero((room >= error) | ((room >= -error) & kept))
    if room.max() < error and len(trace.case.run.policy) == 1:
        nearest = np.flatnonzero((room >= room.max() - error) & kept)
        passed = nearest[:1]
    yield trace.output_is(passed if len(passed) else np.array([room.argmax()]))
