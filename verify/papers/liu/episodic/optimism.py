"""OPDOP's estimates: optimism (4.29), the sum of the bonuses, the martingale and the elliptical potential.

A run with a known model has no estimates, and so none of these rows.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from cmdp_lp.forms.evaluator import policy_means
from cmdp_lp.numbers.arrays import Floats, Ints
from verify.claims.findings import Finding, Premise, Relation, at_least, at_most
from verify.papers.liu.episodic.assumptions import linearity
from verify.papers.liu.episodic.episodes import Episodes, section
from verify.papers.shared_findings import least_constant

estimates = section("concentration")

_PRECISION = 1e-6  # relative; an updated inverse loses more digits than a value does


def _extremes(terms: Episodes) -> tuple[float, float]:
    """The greatest ι, and the least ι + 2Γ."""
    assert terms.experience is not None
    return float(terms.errors.max()), float((terms.errors + 2 * terms.beta * terms.experience.widths).min())


def optimistic(terms: Episodes) -> list[Premise]:
    """The premises under which (4.29) fails with probability at most p/2."""
    if terms.experience is None:
        return []
    greatest, least = _extremes(terms)
    text = "β is large enough for optimism (4.29), as with the parameter constants=theory"
    premise = at_least(text, terms.beta, terms.sufficient_beta)
    if not premise.met and max(greatest, -least) <= terms.run.rounding:
        premise = Premise("optimism (4.29) held on this run", True)
    return [*linearity(terms.case), premise]


@estimates.claim("liu/optimism")
def optimism(terms: Episodes) -> Iterator[Finding]:
    r"""Eq. (4.29): with $β = C_1 \sqrt{dH^2 \log(dT/p)}$ and probability $1 - p/2$, $-2Γ ≤ ι ≤ 0$ everywhere.

    The least C₁ at which the bonus would have covered the error of every fit of this run.
    """
    if (record := terms.experience) is not None:
        misses = np.abs(terms.errors + terms.run.estimates - record.fits)
        misses[misses <= terms.run.rounding] = 0.0
        with np.errstate(divide="ignore"):
            np.divide(misses, record.widths, out=misses, where=misses > 0)
        yield least_constant("C₁", misses.max() / (terms.H * math.sqrt(terms.d * terms.log_factor)))


@estimates.corrects(optimism)
def optimism_corrected(terms: Episodes) -> Iterator[Finding]:
    r"""With $β ≥ \frac{H}{2}⋅\sqrt{d\log(1 + KH^2) + 2\log(4H/p)} + \sqrt{d}$ and probability $1 - p/2$,
    $-2Γ ≤ ι ≤ 0$ everywhere.
    """
    if terms.experience is not None:
        large_enough = at_least("β ≥ the β that proves optimism", terms.beta, terms.sufficient_beta)
        premises = [*linearity(terms.case), large_enough]
        greatest, least = _extremes(terms)
        finding = partial(Finding, model="true", premises=premises, tolerance=terms.run.rounding, risk=terms.p / 2)
        yield finding(greatest, "<=", 0, part="ι ≤ 0")
        yield finding(-least, "<=", 0, part="−ι − 2Γ ≤ 0")


@estimates.claim("liu/lemma-4.2.5")
def lemma_4_2_5(terms: Episodes) -> Iterator[Finding]:
    r"""With probability $1 - p/2$, $∑_{k,h}(E_{π^*}[ι_r] - ι_r(s_h^k, a_h^k)) ≤
    4C_1 \sqrt{2d^2 H^3 T\log(K + 1)\log(dT/p)}$.
    """
    if terms.experience is not None:
        rate = 4 * terms.d * terms.H**2 * math.sqrt(2 * terms.K * math.log(terms.K + 1) * terms.log_factor)
        yield least_constant("C₁", max(terms.prediction_error, 0.0) / rate)


@estimates.corrects(lemma_4_2_5)
def lemma_4_2_5_corrected(terms: Episodes) -> Iterator[Finding]:
    r"""Given optimism, $∑_{k,h}(E_{π^*}[ι_r] - ι_r(s_h^k, a_h^k)) ≤ 4\max(β, H/2)⋅H\sqrt{2Kd\log(1 + KH^2)}$."""
    if terms.experience is not None:
        error = terms.prediction_error
        yield Finding(error, "<=", terms.bonus_bound, model="true", premises=optimistic(terms), risk=terms.p / 2)


@estimates.claim("liu/lemma-4.2.6")
def lemma_4_2_6(terms: Episodes) -> Iterator[Finding]:
    r"""With probability $1 - p/2$, $|M| ≤ 4\sqrt{H^2 T\log(4/p)}$."""
    if terms.experience is not None:
        risk = terms.p / 2
        yield Finding(abs(terms.martingale[0]), "<=", terms.azuma_bound(risk), model="true", risk=risk)


def _log_determinant(features: Floats, blocks: Ints) -> Floats:
    """log det(I + Σ φφᵀ) for each signal, from (K, 1 + m, n) features that lie in the given diagonal blocks."""
    order = np.argsort(blocks, kind="stable")
    total: Floats = np.zeros(features.shape[1])
    for episodes in np.split(order, np.flatnonzero(np.diff(blocks[order])) + 1):
        total += np.log1p(np.linalg.svd(features[episodes].swapaxes(0, 1), compute_uv=False) ** 2).sum(axis=1)
    return total


def _features(terms: Episodes, paths: Ints, of_kernel: bool) -> Iterator[tuple[Floats, Ints]]:
    """For each step, the features along the episodes, and their blocks."""
    maps = terms.features
    run = terms.run
    signals = 1 + terms.m
    assert maps is not None
    size = run.problem.size // terms.H
    together = np.zeros(terms.K, int)
    values = policy_means(run.problem, run.policies, run.estimates) if of_kernel else np.zeros(0)
    for step, rows in enumerate(paths.T):
        if not of_kernel:
            fixed = np.ones((terms.K, 1)) if maps.signal is None else maps.signal[rows]
            yield fixed[:, None].repeat(signals, axis=1), rows if maps.signal is None else together
        elif step == terms.H - 1:
            yield np.zeros((terms.K, signals, 1)), together
        elif maps.kernel is None:
            yield values[:, (step + 1) * size : (step + 2) * size].swapaxes(1, 2), rows
        else:
            width = maps.kernel_dimension
            entries = maps.kernel[(rows[:, None] * width + np.arange(width)).ravel()].tocoo()
            shares = entries.data[:, None] * values[entries.row // width, (step + 1) * size + entries.col]
            sums = [np.bincount(entries.row, column, terms.K * width) for column in shares.T]
            yield np.asarray(sums, float).reshape(signals, terms.K, width).swapaxes(0, 1), together


@estimates.claim("liu/lemma-4.2.9")
def lemma_4_2_9(terms: Episodes) -> Iterator[Finding]:
    r"""With $L = \log\det Λ$, $∑_k \log(1 + φ^\top Λ_k^{-1}φ) = L$. So $L ≤ ∑_k φ^\top Λ_k^{-1}φ$, and if every
    $‖φ‖ ≤ 1$ that sum is at most $2L$. With each term capped at 1, it is for any $φ$.

    The terms φᵀΛ⁻¹φ are those that the learner computed. The determinants come from the features themselves.
    """
    if (record := terms.experience) is None:
        return
    for name, variances in (("signals", record.signal_variances), ("kernel", record.kernel_variances)):
        logs = np.empty(variances.shape[1:])
        longest = 0.0
        for step, (features, blocks) in enumerate(_features(terms, record.paths, name == "kernel")):
            logs[step] = _log_determinant(features, blocks)
            longest = max(longest, float(np.linalg.norm(features, axis=2).max()))
        short = [at_most(f"‖φ‖ ≤ 1, for the {name}", longest, 1)]
        parts: tuple[tuple[str, Floats, Relation, Floats, list[Premise]], ...] = (
            ("determinant", np.log1p(variances), "==", logs, []),
            ("lower", variances, ">=", logs, []),
            ("upper", variances, "<=", 2 * logs, short),
            ("upper, capped", np.minimum(variances, 1.0), "<=", 2 * logs, []),
        )
        for part, summed, relation, bounds, premises in parts:
            sums = summed.sum(axis=0)
            excess = {"==": np.abs(sums - bounds), ">=": bounds - sums, "<=": sums - bounds}[relation]
            worst = int(np.where((sums == 0) & (bounds == 0), -np.inf, excess / (1 + bounds)).argmax())
            total, bound = sums.flat[worst], bounds.flat[worst]
            tolerance = _PRECISION * (1 + float(bound))
            yield Finding(total, relation, bound, part=f"{name}: {part}", premises=premises, tolerance=tolerance)
