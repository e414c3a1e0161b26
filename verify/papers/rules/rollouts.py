"""The action values that the simulator gives a learner: eq. (3.10) of Liu's thesis, and the rollouts behind it."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from cmdp_lp.forms.evaluator import one_step_on, policy_means
from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.features.design import Design
from primal_dual.simulators.estimation import Fit
from verify.claims.expectations import Expected
from verify.claims.rules import update_rule
from verify.claims.trace import IncompleteTraceError, Trace
from verify.papers.rules.chance import bias_p_value, drift_p_value, least_of, plausible

_WORK = 3e7  # multiplications for the rollouts' moments; where all iterates would take more, fewer are tested
_MOST_STEPS = 20_000  # of a rollout that still count; beyond, only the fit and the queries are checked
_LARGEST_SQUARE = 10.0  # a squared error counts as at most this many variances


def simulator_estimates(trace: Trace) -> Iterator[Expected]:
    """For a discounted model, and a learner that asks once for the action values of each iterate."""
    if trace.is_foreign:
        if {"m", "H"} & set(trace.given) and not trace.has_estimates:
            trace.may_rest_on("the estimates")
        return
    run = trace.case.run
    if run.recording.fit is None or run.iterates is None or run.iterates.queries is None:
        raise IncompleteTraceError("action values")
    design = run.recording.fit.design
    if trace.case.known_model:
        fitted, gain = _least_squares(design, trace.exact_q_values[:, design.coreset])
        yield trace.estimates_are(fitted.clip(0, trace.h), gain * trace.exact_value_error)
        yield Expected("queries", run.queries, 0)
        return
    count, length = _rollouts(trace, run.recording.fit)
    spent = np.diff(run.iterates.queries, prepend=0).astype(float)
    each = len(design.coreset) * count * length
    spent[0] = min(spent[0], each)  # the first may include those of other preparations
    yield Expected("queries", spent, each)
    means = trace.q_values if run.recording.fit.targets is None else run.recording.fit.targets
    fitted, gain = _least_squares(design, means)
    yield trace.estimates_are(fitted.clip(0, trace.h), gain * trace.value_error)
    yield from _drawn_fairly(trace, design.coreset, means, count, length)


def _rollouts(trace: Trace, fit: Fit) -> tuple[int, int]:
    """Unless set, H has γ^H·h ≤ ε/10, and m is what 200,000 steps allow, from 1 to 100."""
    discount = trace.problem.discount
    accuracy = trace.case.epsilon / trace.scale.largest_span / 10
    needed = math.log(accuracy / trace.h) / math.log1p(-1 / trace.h) if discount and trace.h > 1 else 1
    length = trace.parameter("H", max(1, math.ceil(needed)))
    count = trace.parameter("m", min(max(200_000 // (len(fit.design.coreset) * length), 1), 100))
    return count, length


def _least_squares(design: Design, targets: Floats) -> tuple[Floats, float]:
    """Each pair's fitted values, and a bound on how much the fit magnifies errors in its inputs."""
    if design.features is None:
        return targets, 1.0
    basis, sizes, _ = np.linalg.svd(design.features, full_matrices=False)
    chosen = basis[design.coreset].T * design.weights
    solved = np.linalg.lstsq(chosen @ basis[design.coreset], chosen)[0]
    blur = 1e-5 * sizes[0] / sizes[-1]  # of the span of features that are nearly dependent
    gain = math.sqrt(len(sizes)) + 1 + blur
    return basis @ (solved @ targets), float(gain)


def _drawn_fairly(trace: Trace, coreset: Ints, found: Floats, count: int, length: int) -> Iterator[Expected]:
    """`found` is (T, coreset, 1 + d). Each entry should be the mean of `count` returns of `length` steps."""
    problem = trace.problem
    h = trace.h
    steps = min(length, math.ceil(30 * h))  # γ^(30h) is below 1e-13
    if steps > _MOST_STEPS:
        return
    work = steps * problem.payoff_count * (problem.kernel.nnz + 4 * problem.pair_count)
    tested = slice(None, None, math.ceil(len(trace) * work / _WORK))
    means, variances = (each[:, coreset] for each in _moments(trace, trace.policies[tested], steps))
    rounding = 1e-12 * h * h
    errors = found[tested] - means
    errors -= errors.clip(-rounding, rounding)
    most = variances + rounding * h
    least = np.maximum(variances - rounding * h, 0.0)
    biases = [bias_p_value(count * errors.sum(axes), count * most.sum(axes), h) for axes in (0, (0, 1))]
    yield plausible("rollouts so biased", least_of(*biases))

    # For W = error²/variance of a mean, E W = 1, and E W² ≤ 3 + h²/(count·σ²) since a return lies in [0, h].
    weights = count * least / (3 * count * least + h * h)
    squares = np.minimum(count * errors**2 / most, _LARGEST_SQUARE)
    second_moments = 1 / np.maximum(weights, 1 / _LARGEST_SQUARE) + 1
    too_wide = drift_p_value((squares - 1).sum((0, 1)), second_moments.sum((0, 1)), _LARGEST_SQUARE)
    yield plausible("rollouts so scattered", too_wide)
    weighted_squares = count**2 * (np.abs(errors) + 2 * rounding) ** 2 / (3 * count * least + h * h)
    too_narrow = drift_p_value((weights - weighted_squares).sum((0, 1)), 1.01 * weights.sum((0, 1)), 1 / 3)
    yield plausible("rollouts so close to their mean", too_narrow)


def _moments(trace: Trace, policies: Floats, steps: int) -> tuple[Floats, Floats]:
    """(K, pairs, 1 + d): the mean and the variance of Σ_{t < steps} γ^t·x, from each pair under each policy."""
    problem = trace.problem
    signals = problem.payoff_count
    means = np.zeros((len(policies), *problem.payoffs.shape))
    variances = np.zeros_like(means)
    for _ in range(steps):
        both = np.concatenate([means, variances + means**2], axis=2)
        ahead = one_step_on(problem, policy_means(problem, policies, both))
        variances = problem.discount * ahead[..., signals:] - ahead[..., :signals] ** 2
        means = problem.payoffs + ahead[..., :signals]
    return means, np.maximum(variances, 0.0)


rollout_rule = partial(update_rule, audit=simulator_estimates)
