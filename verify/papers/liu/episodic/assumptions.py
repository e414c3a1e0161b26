"""Assumptions 4.1.1 and 4.1.2, measured: is the true model linear in the run's features, with small norms?"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from cmdp_lp.model.dynamics import Stage
from cmdp_lp.numbers.arrays import Floats, Sparse
from cmdp_lp.numbers.intervals import Interval, Number
from primal_dual.learners.opdop.features import MixtureFeatures
from verify.claims.case import Case
from verify.claims.findings import Finding, Premise, at_most
from verify.papers.liu.episodic.episodes import Episodes, section

assumptions = section("assumptions")

_CORNER_ENTRIES = 20_000_000  # beyond this the corners are not listed, and the norm is an interval


def _assumed(part: str, measured: Number, bound: float) -> Finding:
    """It holds, or else it is not applicable: a model that misses an assumption refutes nothing."""
    return Finding(measured, "<=", bound, part=part, model="true", premises=[at_most(part, measured, bound, 1e-9)])


def _stages(case: Case) -> Iterator[tuple[Stage, slice]]:
    """Each distinct stage, with its rows in a policy."""
    ends = case.model.posed.decisions.first_row_of_step.tolist()
    return iter(
        {stage: slice(*ends[step : step + 2]) for step, stage in enumerate(case.model.posed.steps)}.items()
    )


def _kernel_fit(features: Sparse, kernel: Sparse, width: int) -> tuple[float, float]:
    """The residual and the norm of the shortest least-squares θ, over the moves that ψ or P has."""
    entries = features.tocoo()
    moves = kernel.tocoo()
    size = kernel.shape[1]
    pair, column = np.divmod(entries.row.astype(np.int64), width)
    keys = np.concatenate([pair * size + entries.col, moves.row.astype(np.int64) * size + moves.col])
    distinct, place = np.unique(keys, return_inverse=True)
    matrix = sparse.csr_array((entries.data, (place[: entries.nnz], column)), shape=(len(distinct), width))
    target = np.bincount(place[entries.nnz :], moves.data, len(distinct))
    inverse = np.linalg.pinv((matrix.T @ matrix).toarray(), 1e-13, hermitian=True)
    theta = np.zeros(width)
    for _ in range(3):  # refinement wins back what the normal equations lose
        theta = theta + inverse @ (matrix.T @ (target - matrix @ theta))
    return float(np.abs(target - matrix @ theta).max()), float(np.linalg.norm(theta))


def _integral_norm(features: MixtureFeatures, states: int) -> Interval:
    """The greatest ‖Σ ψV‖ for V in [0, 1]^S. It is at a corner: V = 1, if no feature changes sign."""
    if features.kernel is None:
        return Interval.of(math.sqrt(states))
    ones = np.ones(states)
    width = features.kernel_dimension
    whole = (features.kernel @ ones).reshape(-1, width)
    spread = (abs(features.kernel) @ ones).reshape(-1, width)
    farthest: Floats = (spread + np.abs(whole)) / 2  # of each feature on its own
    low = max(np.linalg.norm(whole, axis=1).max(), farthest.max())
    high = np.linalg.norm(farthest, axis=1).max()
    if low < high and states < 30 and whole.size * 2**states <= _CORNER_ENTRIES:
        corners = np.arange(2**states) >> np.arange(states)[:, None] & 1
        low = high = np.linalg.norm((features.kernel @ corners).reshape(len(whole), width, -1), axis=1).max()
    return Interval(float(low), float(high))


@assumptions.claim("liu/assumption-4.1.1")
def assumption_4_1_1(terms: Episodes) -> Iterator[Finding]:
    r"""$P_h = ψ⋅θ_h$ with $‖θ_h‖ ≤ \sqrt{d_1}$, and $‖∑_{s'}ψ V‖ ≤ \sqrt{d_1}⋅H$ for every $V$ in $[0, H]$."""
    if (features := terms.features) is None:
        return
    d1 = features.kernel_dimension
    fits = []
    for stage, rows in _stages(terms.case):
        if features.kernel is None:  # it is one-hot, and θ is P
            fits.append((0.0, float(np.linalg.norm(stage.kernel.data))))
        else:
            fits.append(_kernel_fit(features.kernel[rows.start * d1 : rows.stop * d1], stage.kernel, d1))
    residual, norm = np.max(fits, axis=0)
    integral = _integral_norm(features, len(terms.case.model.states))
    yield _assumed("|P − ψ·θ| = 0", residual, 0)
    yield _assumed("‖θ_h‖ ≤ √d₁", norm, math.sqrt(d1))
    yield _assumed("‖Σ ψV‖ ≤ √d₁·H", integral * terms.H, math.sqrt(d1) * terms.H)


@assumptions.claim("liu/assumption-4.1.2")
def assumption_4_1_2(terms: Episodes) -> Iterator[Finding]:
    r"""Each signal is $φ⋅θ$ with $‖θ‖ ≤ \sqrt{d_2}$. Lemma 4.2.5 also needs a bound on $‖φ‖$, for which we take
    $\sqrt{d}⋅H$.
    """
    if (features := terms.features) is None:
        return
    residual = norm = 0.0
    for _, rows in _stages(terms.case):
        theta = payoffs = terms.run.problem.payoffs[rows]
        if features.signal is not None:
            theta = np.linalg.lstsq(features.signal[rows], payoffs)[0]
            residual = max(residual, np.abs(features.signal[rows] @ theta - payoffs).max())
        norm = max(norm, np.linalg.norm(theta, axis=0).max())
    longest = 1.0 if features.signal is None else np.linalg.norm(features.signal, axis=1).max()
    yield _assumed("|x − φ·θ| = 0", residual, 0)
    yield _assumed("‖θ_x‖ ≤ √d₂", norm, math.sqrt(features.signal_dimension))
    yield replace(_assumed("‖φ‖ ≤ √d·H", longest, math.sqrt(terms.d) * terms.H), origin="ours")


def linearity(case: Case) -> list[Premise]:
    findings = *assumption_4_1_1.findings(case), *assumption_4_1_2.findings(case)
    return [premise for finding in findings for premise in finding.premises]
