"""The judge of the interval planner. Its bound holds whatever values and thresholds it is handed.

For any number θ, and any distribution p that a row allows, p·v = θ + p·(v − θ). So, with no sorting,

    p·v ≤ θ + Σ_j [high_j (v_j − θ)₊ − low_j (θ − v_j)₊] + elsewhere · (max v − θ)₊.

If a backup that is bounded in this way exceeds v by at most e at each step, the true value exceeds v by at most
Σ_t γ^t e. A value at the cap needs no backup. Every sum carries an allowance for its rounding, and for that of its
data.
"""

import math

import numpy as np

from cmdp_lp.confidence.backups import best_mean
from cmdp_lp.confidence.interval_mdp import IntervalMDP, IntervalRows
from cmdp_lp.confidence.planner import BestCase
from cmdp_lp.errors import UndecidedError
from cmdp_lp.linalg.compiled import compiled
from cmdp_lp.numbers.arrays import EPS, Floats, Ints


def upper_bound(mdp: IntervalMDP, case: BestCase) -> float:
    """On the case's value in every model within `mdp`: that of its policy or, if it is greedy, of any policy."""
    values, _, error = _backed_up(mdp, case)
    _, threshold, _ = best_mean(mdp.start, values[0])
    (mean,) = _mean_bounds(mdp.start, np.array([0, 1]), values[:1], np.array([threshold]))
    bound = min(rounded_up(mean + error), case.cap)
    return min(bound, 0.0) if case.payoffs.max() <= 0 else bound  # so that a cost's floor is 0, and not −1e-14


def upper_action_values(mdp: IntervalMDP, case: BestCase) -> Floats:
    """(rows,): likewise, on the value of each row that the case's policy plays."""
    _, q_values, error = _backed_up(mdp, case)
    bounds: Floats = np.minimum(q_values + error * (1 + 4 * EPS), case.cap)
    return bounds


def _backed_up(mdp: IntervalMDP, case: BestCase) -> tuple[Floats, Floats, float]:
    """Values for each step, a bound on each row's backup, and the most by which a true value exceeds its own."""
    values = case.values.copy()
    if mdp.horizon is None:
        values[0] = values[1]
        duration = 1 / (1 - mdp.discount - EPS) if mdp.discount + EPS < 1 else math.nan
    else:
        values[-1] = 0.0
        duration = 1.0
    first_of_step = mdp.first_row[:: mdp.size].copy()
    futures = mdp.discount * _mean_bounds(mdp.moves, first_of_step, values[1:], case.thresholds)
    payoffs = np.resize(case.payoffs, len(futures))
    here = values[:-1].ravel()[mdp.point]
    terms = 2 * np.diff(mdp.first_row)[mdp.point] + 4
    q_values = payoffs + futures + EPS * terms * (np.abs(payoffs) + np.abs(futures) + np.abs(here))
    gains = q_values - here
    starts = mdp.first_row[:-1]
    by_point = np.maximum.reduceat(gains, starts) if case.greedy else np.add.reduceat(case.policy * gains, starts)
    excess = np.where(values[:-1] >= case.cap, 0.0, by_point.reshape(mdp.steps, -1))
    error = duration * float(excess.max(axis=1, initial=0.0).sum()) * (1 + EPS * (2 * mdp.steps + 4))
    if not (math.isfinite(error) and np.isfinite(values).all() and np.isfinite(case.thresholds).all()):
        raise UndecidedError("Planning over the intervals gave no finite bound.")
    return values, q_values, error


def rounded_up(result: float) -> float:
    """Above the exact result of the last operation or two. A sum that comes to 0 is exact."""
    return float(result + 2 * EPS * abs(result))


@compiled
def _mean_bounds(rows: IntervalRows, first_row: Ints, values: Floats, thresholds: Floats) -> Floats:
    """The bound on p·v for each row. Those from `first_row[t]` on have the values `values[t]`."""
    bounds = np.empty(first_row[-1])
    for step in range(len(values)):
        ahead = values[step]
        greatest = ahead.max()
        for row in range(first_row[step], first_row[step + 1]):
            pair = row % len(rows.elsewhere)
            threshold = thresholds[row]
            gain = rows.elsewhere[pair] * max(greatest - threshold, 0.0)
            loss = 0.0
            for entry in range(rows.first_entry[pair], rows.first_entry[pair + 1]):
                difference = ahead[rows.target[entry]] - threshold
                gain += rows.high[entry] * max(difference, 0.0)
                loss += rows.low[entry] * max(-difference, 0.0)
            terms = rows.first_entry[pair + 1] - rows.first_entry[pair] + 6
            bounds[row] = threshold + gain - loss + EPS * terms * (abs(threshold) + gain + loss)
    return bounds
