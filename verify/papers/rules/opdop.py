"""OPDOP's rule: Algorithms 3 and 4 of Liu's thesis, with the constants that docs/learners.md gives."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from cmdp_lp.forms.evaluator import policy_means
from cmdp_lp.numbers.arrays import Floats, Ints
from primal_dual.learners.opdop import Regressions
from primal_dual.learners.opdop.features import MixtureFeatures
from verify.claims.expectations import Expected
from verify.claims.trace import IncompleteTraceError, Trace
from verify.papers.rules.episodes import online_rule, played_rows
from verify.papers.rules.steps import multiplicative_weights, projected_descent

_BLOCK = 128  # observations that join a regression together
_ROUNDING = 1e-12  # of a regression, relative to ‖φ‖²


@online_rule("opdop")
def opdop(trace: Trace) -> Iterator[Expected]:
    r"""From the uniform policy $u$ and $λ_0 = 0$: $π_{k+1} ∝ ((1 - θ)π_k + θ u)⋅\exp(α(Q_r + λ_k⋅Q_c))$, and
    $λ_{k+1} = \mathrm{clip}(λ_k - η(V_c - b), 0, χ)$. Each $Q$ is the ridge regression of Algorithm 4 on the
    earlier episodes, plus its bonus. Unless set, $η = \frac{1}{\sqrt{K}}$, $θ = 1/K$ and $χ = \frac{2H}{ζ}$.
    """
    constants = trace.parameter("constants", "practical")
    alpha = trace.parameter("alpha", _alpha(trace, constants))
    eta = trace.parameter("eta", 1 / math.sqrt(trace.T))
    theta = trace.parameter("theta", 1 / trace.T)
    yield multiplicative_weights(trace, alpha * trace.lagrangian, alpha * trace.lagrangian_error, mixing=theta)
    yield projected_descent(trace, trace.margins, trace.value_error, eta, trace.multiplier_cap("chi"))
    if trace.is_foreign:
        return
    if trace.case.known_model:
        yield trace.estimates_are(trace.exact_q_values, trace.exact_value_error)
    elif (features := trace.case.details(Regressions).features) is None:
        raise IncompleteTraceError("a regression")
    else:
        beta = trace.parameter("beta", _beta(trace, constants, features.dimension))
        yield _optimistic_estimates(trace, features, beta)


def _alpha(trace: Trace, constants: str) -> float:
    root = math.sqrt(trace.log_actions)
    if constants == "practical":
        return 2 * root / math.sqrt(trace.T)
    return root / trace.h**2 / (trace.T if constants == "printed" else math.sqrt(trace.T))


def _beta(trace: Trace, constants: str, dimension: int) -> float:
    H = trace.h
    K = trace.T
    delta = trace.case.delta
    if constants == "practical":
        return 0.3
    if constants == "printed":
        return math.sqrt(dimension * H**2 * math.log(dimension * H * K / delta))
    radius = math.sqrt(dimension * math.log1p(K * H**2) + 2 * math.log(2 * (1 + trace.d) * H / delta))
    return H * radius / 2 + math.sqrt(dimension)


def _optimistic_estimates(trace: Trace, features: MixtureFeatures, beta: float) -> Expected:
    """Algorithm 4, for all episodes at once. Step h of episode k reads the recorded V_{h+1}^k.

    Q = clip(φ·u + φ_h·w + β‖φ‖_{Λ⁻¹} + β‖φ_h‖_{Λ_h⁻¹}, 0, steps left).
    """
    model = trace.case.model
    size = len(model.states)
    horizon = len(model.posed.steps)
    played = played_rows(trace)
    values = policy_means(trace.problem, trace.policies, trace.q_values)
    expected = np.zeros_like(trace.q_values)
    slack = np.zeros_like(expected)
    for step in range(horizon):
        rows = slice(*model.posed.decisions.first_row_of_step[step : step + 2])
        pairs = played[:, step] - rows.start
        for signal in range(1 + trace.d):
            parts = [_of_signal(features, rows, pairs, trace.problem.payoffs[played[:, step], signal])]
            if step + 1 < horizon:
                later = values[:, (step + 1) * size : (step + 2) * size, signal]
                reached = values[np.arange(len(played)), trace.problem.pair_state[played[:, step + 1]], signal]
                parts.append(_of_next_value(features, rows, pairs, later, reached))
            for fit, variance, norm in parts:
                error = _ROUNDING * (norm + 1e-100)
                expected[:, rows, signal] += fit + beta * np.sqrt(variance)
                of_bonus = beta * error / np.sqrt(variance + error)
                slack[:, rows, signal] += of_bonus + 1e-7 * horizon + error * horizon
        expected[:, rows] = expected[:, rows].clip(0, horizon - step)
    return trace.estimates_are(expected, slack)


def _of_signal(features: MixtureFeatures, rows: slice, pairs: Ints, paid: Floats) -> Floats:
    """(3, K, pairs), as `_ridge` gives."""
    if features.signal is not None:
        table = features.signal[rows]
        queries = np.broadcast_to(table, (len(pairs), *table.shape))
        return _ridge(table[pairs], paid, queries, np.arange(len(pairs)))
    hits = pairs[:, None] == np.arange(rows.stop - rows.start)
    visits = hits.cumsum(axis=0) - hits
    totals = (hits * paid[:, None]).cumsum(axis=0) - hits * paid[:, None]
    return np.array([totals / (1 + visits), 1 / (1 + visits), np.ones(hits.shape)])


def _of_next_value(features: MixtureFeatures, rows: slice, pairs: Ints, later: Floats, reached: Floats) -> Floats:
    """The same for the features Σ_s′ ψ(·, ·, s′)·V(s′). With a one-hot ψ, each pair has its own regression."""
    episodes = np.arange(len(pairs))
    if features.kernel is not None:
        width = features.kernel_dimension
        kernel = features.kernel[rows.start * width : rows.stop * width]
        mixed = (kernel @ later.T).T.reshape(len(later), -1, width)
        return _ridge(mixed[episodes, pairs], reached, mixed, episodes)
    by_pair = []
    for pair in range(rows.stop - rows.start):
        visits = np.flatnonzero(pairs == pair)
        by_pair.append(_ridge(later[visits], reached[visits], later[:, None], visits.searchsorted(episodes)))
    return np.concatenate(by_pair, axis=2)


def _ridge(observed: Floats, targets: Floats, queries: Floats, seen: Ints) -> Floats:
    """(3, K, P): φ·w, φᵀΛ⁻¹φ and ‖φ‖² for (K, P, n) `queries`. Query k rests on seen[k] observations.

    Λ = I + Σφφᵀ = RᵀR is carried from block to block. Within a block, with Z = ΦR⁻¹ and LLᵀ = I + ZZᵀ, each row of
    L⁻¹Z is what one more observation explains, so one factorisation serves every prefix.
    """
    found = np.zeros((3, *queries.shape[:2]))
    found[2] = np.einsum("kpn,kpn->kp", queries, queries)
    for start, whitening, weights in _blocks(observed, targets):
        block = slice(start, start + _BLOCK)
        asked = slice(*seen.searchsorted([block.start, block.stop]))
        points = queries[asked].reshape(-1, queries.shape[2])
        whitened, rows = (each if whitening is None else each @ whitening for each in (points, observed[block]))
        fit = points @ weights
        variance = np.einsum("qn,qn->q", whitened, whitened)
        if len(rows):
            lower = np.asarray(np.linalg.qr(np.vstack([np.identity(len(rows)), rows.T]), "r")).T
            news = np.column_stack([rows, targets[block] - observed[block] @ weights])
            news = linalg.solve_triangular(lower, news, lower=True)
            known = np.arange(len(rows)) < (seen[asked] - start).repeat(queries.shape[1])[:, None]
            images = whitened @ news[:, :-1].T * known
            fit += images @ news[:, -1]
            variance -= np.einsum("qi,qi->q", images, images)
        found[:2, asked] = np.reshape([fit, np.maximum(variance, 0.0)], (2, -1, queries.shape[1]))
    return found


def _blocks(observed: Floats, targets: Floats) -> Iterator[tuple[int, Floats | None, Floats]]:
    """Where each block starts, with R⁻¹ and w from the observations before it. None stands for the identity."""
    width = observed.shape[1]
    yield 0, None, np.zeros(width)
    system = np.eye(width, width + 1) if len(observed) >= _BLOCK else np.zeros(0)  # [R | Rw]
    for start in range(_BLOCK, len(observed) + 1, _BLOCK):
        added = np.column_stack([observed[start - _BLOCK : start], targets[start - _BLOCK : start]])
        system = np.asarray(np.linalg.qr(np.vstack([system, added]), "r"))[:width]
        inverse = linalg.solve_triangular(system[:, :-1], np.identity(width))
        yield start, inverse, inverse @ system[:, -1]
