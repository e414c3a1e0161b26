"""Triple-Q's rule, replayed from its episodes one step at a time."""

import math
from collections.abc import Iterator

import numpy as np

from primal_dual.learners.triple_q import TripleQConstants
from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.episodes import online_rule, played_rows


@online_rule("triple-q")
def triple_q(trace: Trace) -> Iterator[Expected]:
    r"""Each episode is greedy for $Q + (Z/η)⋅C$. At a pair's $t$-th visit in a frame, $Q$ and $C$ move at the rate
    $α = \frac{χ + 1}{χ + t}$ to the signal, plus their value at the next pair played, plus a bonus times
    $\sqrt{α}$. After a frame, $Z$ grows by $b$ and the tightening, less the mean of $C$ at the first pairs, and
    stays 0 or more; $Q$ gets the frame's bonus; and where a table has reached $H$, all return to $H$, at which
    they start.
    """
    chi, eta, frame, bonus, frame_bonus, tightening = _constants(trace)
    H = trace.h
    payoffs = trace.problem.payoffs
    tables = np.full(payoffs.shape, H)
    visits = np.zeros(len(payoffs))
    queues = np.zeros(trace.d)
    firsts = []
    multipliers = np.empty((len(trace), trace.d))
    losses = np.empty(len(trace))
    for k, rows in enumerate(played_rows(trace).tolist()):
        multipliers[k] = queues / eta
        scores = tables[:, 0] + tables[:, 1:] @ multipliers[k]
        losses[k] = (trace.policies[k] * (trace.state_maxima(scores) - scores)).max()
        firsts.append(tables[rows[0], 1:].copy())
        for row, following in zip(rows, [*rows[1:], None]):
            visits[row] += 1
            rate = (chi + 1) / (chi + visits[row])
            ahead = 0.0 if following is None else tables[following]
            tables[row] += rate * (payoffs[row] + ahead + bonus * math.sqrt(rate) - tables[row])
        if len(firsts) == frame:
            queues = (queues + trace.problem.limits + tightening - np.mean(firsts, axis=0)).clip(0)
            firsts = []
            visits[:] = 0
            tables[:, 0] += frame_bonus
            tables[tables.max(axis=1) >= H - 1e-9] = H
    rounding = trace.precision * H * (1 + bonus)
    yield trace.multipliers_are(multipliers, rounding / eta)
    yield Expected("loss against the greedy action", losses, 0.0, rounding * (1 + multipliers.sum(axis=1)))


def _constants(trace: Trace) -> TripleQConstants:
    """Those of the theory are recalled."""
    K = trace.T
    H = trace.h
    _, S, A = trace.case.model.posed.decisions.shape
    root = math.sqrt(128 * math.log(K * math.sqrt(2 * S * A * H)))
    if trace.has_theory_constants:
        tightening = 8 * math.sqrt(S * A) * (H * root) ** 3 / K**0.2
        formulas = TripleQConstants(
            K**0.2, K**0.2, math.ceil(K**0.6), H * root / 4, 2 * H**3 * root / K**0.2, tightening
        )
    else:
        formulas = TripleQConstants(1.4, 0.9 * K**0.2, math.ceil(K**0.6 / 3), 0.004, 0.7 / K**0.2, 0.0)
    return TripleQConstants._make(map(trace.parameter, TripleQConstants._fields, formulas))
