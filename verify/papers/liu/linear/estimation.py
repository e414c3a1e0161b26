"""Section 3.2: realisability, the error of the least-squares fit, and the design. Here n is the features' rank."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from primal_dual.features.design import TOLERANCE as DESIGN_TOLERANCE
from verify.claims.analysis import scaled_iterates
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, PremiseFailedError
from verify.claims.section import Section
from verify.papers.liu.linear import CHAPTER_3
from verify.papers.shared_findings import least_constant

_MOST_PROGRAMS = 30
_PROGRAM_ENTRIES = 1_000_000  # of all the LPs together; beyond that, ε_b stays an interval


class Fits:
    """How well a run's features can do: the best uniform fit of its values, and the reach of its coreset."""

    def __init__(self, case: Case) -> None:
        if (fit := case.run.recording.fit) is None:
            raise PremiseFailedError("the learner asked for the action values of every iterate")
        self.case = case
        self.run = scaled_iterates(case)
        self.design = fit.design
        self.rollouts = fit.rollouts
        self.last_targets = fit.last_targets
        self.risk = 0.0 if fit.rollouts is None else case.delta
        features = fit.design.features  # None if they are one-hot
        self.basis = None if features is None else np.linalg.svd(features, full_matrices=False)[0]

    def target_error(self, events: float, truncation: bool = True) -> float:
        """How far a mean of m rollouts may be from Q, in any of `events` tails, with probability δ in all."""
        if self.rollouts is None:
            return 0.0
        hoeffding = math.sqrt(math.log(events / self.case.delta) / (2 * self.rollouts.count))
        return self.run.h * (hoeffding + truncation * self.case.model.discount**self.rollouts.length)

    @cached_property
    def norms(self) -> Floats:
        """‖φ‖_{G⁻¹} of each pair. It is infinite where the coreset does not span φ."""
        design = self.design
        if self.basis is None:
            weights = np.bincount(design.coreset, design.weights, self.case.model.posed.decisions.rows)
            with np.errstate(divide="ignore"):
                return np.asarray(weights**-0.5, float)
        chosen = self.basis[design.coreset]
        sizes, axes = np.linalg.eigh(chosen.T @ (design.weights[:, None] * chosen))
        spanned = sizes > 1e-12 * sizes.max()
        along = (self.basis @ axes) ** 2
        norms: Floats = np.sqrt((along[:, spanned] / sizes[spanned]).sum(axis=1))
        norms[along[:, ~spanned].sum(axis=1) > 1e-16] = np.inf
        return norms

    @cached_property
    def bias(self) -> Interval:
        """ε_b over the policies that were run: the greatest min_θ ‖Q − Φθ‖∞, for each signal.

        Least squares bounds each from both sides. An LP settles the one with the greatest upper bound, and its
        correction is tried on all the others, until the bounds meet.
        """
        if (features := self.basis) is None:
            return Interval.of(0.0)
        targets = self.run.exact.swapaxes(1, 2).reshape(-1, len(features))
        residuals = targets - (targets @ features) @ features.T
        low = float(np.sqrt((residuals**2).mean(axis=1)).max())
        highs = np.abs(residuals).max(axis=1)
        for _ in range(min(_MOST_PROGRAMS, _PROGRAM_ENTRIES // features.size)):
            if highs.max() <= low * (1 + 1e-6) + 1e-12 * self.run.h:
                return Interval.of(highs.max())
            if (found := _chebyshev(features, residuals[highs.argmax()])) is None:
                break
            low = max(low, found[0])
            highs = np.minimum(highs, np.abs(residuals - found[1]).max(axis=1))
        return Interval(min(low, float(highs.max())), float(highs.max()))

    def within_bound(self, errors: Floats, norms: Floats, noise: float, part: str | None = None) -> Finding:
        """Each pair's error is at most ε_b(1 + n) + n·noise, for its norm n."""
        spanned = np.isfinite(norms)
        norms = np.where(spanned, norms, 0.0)
        bounds = self.bias.high * (1 + norms) + norms * noise
        found = Finding(errors, "<=", bounds, tolerance=self.run.rounding * float(1 + norms.max()))
        spans = Premise("the coreset spans the features", bool(spanned.all()))
        return replace(found, part=part, model="true", premises=[spans], risk=self.risk)


def _chebyshev(features: Floats, target: Floats) -> tuple[float, Floats] | None:
    """The least uniform error, and the fit that has it."""
    from scipy.optimize import linprog

    size = np.abs(target).max()
    ones = np.ones((len(target), 1))
    found = linprog(
        np.eye(1, features.shape[1] + 1, features.shape[1])[0],
        A_ub=np.block([[features, -ones], [-features, -ones]]),
        b_ub=np.concatenate([target, -target]) / size,
        bounds=(None, None),
    )
    return (float(found.fun * size), features @ found.x[:-1] * size) if found.success else None


def fits(case: Case) -> Fits:
    return case.shared(Fits)


estimation = Section(fits, paper=CHAPTER_3, question="concentration", needs="estimates")

_SAMPLED = SearchSpace("crpo", known_model=False, ranges={"T": (1, 3), "m": (10, 10_000), "H": (1, 30)})
_SHORT = SearchSpace("crpo", ranges={"T": (1, 30)})
_TILED = SearchSpace("crpo", fixed={"T": 1, "features": "tiles"}, ranges={"tile": (1, 4)})


@estimation.claim("liu/assumption-3.2.1", question="assumptions", search=_SHORT)
def assumption_3_2_1(fit: Fits) -> Finding:
    """Every policy's $Q_r$ and $Q_c$ are within $ε_b$ of the features' span. It is measured on the run's
    policies.
    """
    return least_constant("ε_b", fit.bias)


def _last_fit(fit: Fits, part: str, size: int, factor: float = 1.0) -> Finding:
    """Eq. (3.10) with the pseudoinverse, on the coreset's first `size` pairs and `factor` times the targets."""
    exact = fit.run.exact[-1, :, 0]
    coreset = fit.design.coreset[:size]
    weights = fit.design.weights[:size] / fit.design.weights[:size].sum()
    targets = factor * fit.last_targets[:size, 0]
    if fit.basis is None:
        fitted, norms = np.zeros((2, len(exact)))
        fitted[coreset] = targets
        norms[coreset] = weights**-0.5
    else:
        shares = fit.basis @ np.linalg.pinv(np.sqrt(weights)[:, None] * fit.basis[coreset])
        fitted = shares @ (np.sqrt(weights) * targets)
        norms = np.linalg.norm(shares, axis=1)
    return fit.within_bound(np.abs(fitted - exact), norms, fit.target_error(2 * size, truncation=False), part)


@estimation.claim("liu/lemma-3.2.1", known_false=True, search=_SAMPLED)
def lemma_3_2_1(fit: Fits) -> Iterator[Finding]:
    r"""For any coreset $C$ and weights, and rollouts that sum $γ^t⋅r$ from $t = 1$ to $H$, the fit at each pair is
    within $ε_b(1 + n) + nh\sqrt{\log(2|C|/δ)/(2m)}$ of $Q_r$, where $n$ is the norm of $φ$ in the pseudoinverse of
    $G$.

    On the last policy's rollouts. A sum from γ¹ is γ times the sum from γ⁰, which is what the learner takes.
    """
    size = len(fit.design.coreset)
    if fit.rollouts:
        note = "They are this run's last ones, summed from γ¹ as printed."
        printed = _last_fit(fit, "rollouts from γ¹", size, fit.case.model.discount)
        yield replace(printed, elsewhere="made-up rollouts", note=note)
    note = "The printed bound was held to our repaired rollouts, which sum from γ⁰."
    yield replace(_last_fit(fit, "rollouts from γ⁰", size), origin="ours", note=note)
    note = "That is the first pair of this run's own."
    yield replace(_last_fit(fit, "a coreset of one pair", 1), elsewhere="a made-up coreset", note=note)


@estimation.corrects(lemma_3_2_1)
def lemma_3_2_1_corrected(fit: Fits) -> Finding:
    r"""With rollouts from $γ^0$ and a coreset that spans the features, with probability $1 - δ$, all $T(1 + d)$
    fits are within $ε_b(1 + n) + nh(γ^H + \sqrt{\log(2|C|T(1 + d)/δ)/(2m)})$ of $Q$, where $n$ is the norm of $φ$
    in $G^{-1}$.
    """
    run = fit.run
    errors = np.abs(run.estimates - run.exact).max(axis=(0, 2))
    return fit.within_bound(errors, fit.norms, fit.target_error(2 * len(fit.design.coreset) * run.T * (1 + run.d)))


@estimation.claim("liu/theorem-3.2.1", search=_TILED)
def theorem_3_2_1(fit: Fits) -> Iterator[Finding]:
    r"""Kiefer–Wolfowitz: features of rank $n$ have a design on at most $\frac{n(n + 1)}{2}$ pairs with
    $\max‖φ‖_{G^{-1}} = \sqrt{n}$, and no design has less.
    """
    rank = len(fit.norms) if fit.basis is None else fit.basis.shape[1]
    root = math.sqrt(rank)
    ended = [Premise("the search for a design came to an end", fit.design.converged or None)]
    yield Finding(len(fit.design.coreset), "<=", rank * (rank + 1) // 2, part="coreset")
    yield Finding(fit.norms.max(), "<=", root, part="attained", premises=ended, tolerance=DESIGN_TOLERANCE * root)
    yield Finding(fit.norms.max(), ">=", root, part="no better")
