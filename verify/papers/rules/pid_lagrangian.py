"""PID-Lagrangian's rule: the controller of the OmniSafe library, around a natural gradient step."""

from collections.abc import Iterator

import numpy as np

from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.rollouts import rollout_rule
from verify.papers.rules.steps import multiplicative_weights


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
