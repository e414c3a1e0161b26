"""The terms of OPDOP's regret: the identities that split it, and the bounds on its primal and dual updates."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from cmdp_lp.numbers.arrays import Floats
from verify.claims.case import Case
from verify.claims.findings import Finding
from verify.claims.section import Section, the_case
from verify.papers.liu.episodic import CHAPTER_4
from verify.papers.liu.episodic.episodes import SEARCH, Episodes, section
from verify.papers.liu.performance_difference import performance_difference
from verify.papers.shared_findings import least_constant

regret = section("optimisation")
identities = Section(
    the_case, paper=CHAPTER_4, question="optimisation", needs="iterates", unit_scale=True, search=SEARCH
)

_TINY = 1e-300  # a probability that underflowed counts as this, which can only favour the claim


@identities.claim("liu/equation-4.6")
def equation_4_6(case: Case) -> Iterator[Finding]:
    """$V^{π'} - V^π = E_{π'}∑_h ⟨Q_h^π, π'_h - π_h⟩$. It is measured for $π' = π^*$."""
    if case.model.horizon is not None:
        yield performance_difference(case, case.any_policy("π"), case.optimum.policy)


@identities.claim("liu/equation-4.7")
def equation_4_7(case: Case) -> Iterator[Finding]:
    """$V^π = V^{π'} + E_{π'}∑_h ⟨Q_h^π, π_h - π'_h⟩$. It is measured for $π = π^*$."""
    if case.model.horizon is not None:
        yield performance_difference(case, case.optimum.policy, case.any_policy("π′"))


@regret.claim("liu/lemma-4.2.1")
def lemma_4_2_1(terms: Episodes) -> Finding:
    """For each signal, $∑_k(V^* - V^k) = ∑_{k,h}E_{π^*}[⟨Q^k, π^* - π^k⟩ + ι^k]$."""
    run = terms.run
    left = (run.optimal_values - run.estimated_values).sum(axis=0)
    right = (run.advantages(run.estimates) + run.under_optimum(terms.errors)).sum(axis=0)
    return Finding(left, "==", right, model="true", tolerance=terms.K * run.rounding)


@regret.claim("liu/lemma-4.2.2")
def lemma_4_2_2(terms: Episodes) -> Finding:
    """$∑_k(V^k - V^{π^k}) = M - ∑_{k,h}ι^k(s_h^k, a_h^k)$."""
    left = (terms.run.estimated_values - terms.run.values).sum(axis=0)
    right = terms.martingale - terms.path_errors
    return Finding(left, "==", right, model="true", tolerance=terms.K * terms.run.rounding)


def _printed_rate(terms: Episodes) -> float:
    return float(terms.H**2.5 * math.sqrt(terms.H * terms.K * terms.log_actions))


def _mirror_descent_regret(terms: Episodes) -> float:
    """Σ_k (V* − V^k − E_π* ι), of the objective plus λ^k times the constraints."""
    run = terms.run
    return float(run.priced(run.optimal_values - run.estimated_values - run.under_optimum(terms.errors)).sum())


@regret.claim("liu/lemma-4.2.3")
def lemma_4_2_3(terms: Episodes) -> Finding:
    r"""With $α = \frac{\sqrt{\log A}}{H^2 \sqrt{K}}$ and $θ = 1/K$, $∑_k(V_r^* - V_r^k) +
    ∑_k λ^k(V_c^* - V_c^k) - ∑_{k,h}E_{π^*}[ι_r + λ^k⋅ι_c] ≤ C_2 H^{2.5}\sqrt{T\log A}$.
    """
    return least_constant("C₂", max(_mirror_descent_regret(terms), 0.0) / _printed_rate(terms))


@regret.corrects(lemma_4_2_3)
def lemma_4_2_3_corrected(terms: Episodes) -> Finding:
    """For any $α$ and $θ$, $∑_k(V_r^* - V_r^k) + ∑_k λ^k(V_c^* - V_c^k) - ∑_{k,h}E_{π^*}[ι_r + λ^k⋅ι_c] ≤ B_K$."""
    bound = terms.mirror_descent_bound(terms.alpha)
    return Finding(_mirror_descent_regret(terms), "<=", bound, model="true")


@regret.claim("liu/episodic-dual-regret")
def dual_regret(terms: Episodes) -> Iterator[Finding]:
    r"""In the proof of Lemma 4.2.4, and for the violation:
    $∑_k(λ^k - λ)(V_c^k - b) ≤ \frac{λ^2}{2η} + \frac{η H^2 K}{2}$, for $λ ∈ [0, χ]$.
    """
    for part, price in (("λ = 0", 0.0), ("λ = χ", terms.chi)) if terms.m else ():
        bound = price**2 / (2 * terms.eta) + terms.dual_drift
        yield Finding(terms.run.dual_regret(price).max(), "<=", bound, part=part)


def _unexplained_regret(terms: Episodes) -> float:
    """Regret − Σ (E_π* ι_r − ι_r on the path) − M."""
    return float(terms.K * terms.run.gap - terms.prediction_error - terms.martingale[0])


@regret.claim("liu/lemma-4.2.4")
def lemma_4_2_4(terms: Episodes) -> Finding:
    r"""With $α$ and $θ$ as in Lemma 4.2.3 and $η = \frac{1}{\sqrt{K}}$,
    $\mathrm{Regret} - ∑_{k,h}(E_{π^*}[ι_r] - ι_r(s_h^k, a_h^k)) - M = C_3 H^{2.5}\sqrt{T\log A}$.
    """
    return least_constant("C₃", max(_unexplained_regret(terms), 0.0) / _printed_rate(terms))


@regret.corrects(lemma_4_2_4)
def lemma_4_2_4_corrected(terms: Episodes) -> Finding:
    r"""For any $α$, $η$ and $θ$, $\mathrm{Regret} - ∑_{k,h}(E_{π^*}[ι_r] - ι_r(s_h^k, a_h^k)) - M ≤ B_K +
    \frac{η H^2 K}{2} + ∑_{k,h}λ^k⋅E_{π^*}[ι_c]$. Optimism makes the last term 0 or less.
    """
    pessimism = (terms.run.multipliers * terms.run.under_optimum(terms.errors)[:, 1:]).sum()
    bound = terms.mirror_descent_bound(terms.alpha) + terms.m * terms.dual_drift + pessimism
    tolerance = terms.K * terms.run.tolerance_with_optimum(terms.chi)
    return Finding(_unexplained_regret(terms), "<=", bound, model="true", tolerance=tolerance)


def _mixed(terms: Episodes) -> Floats:
    problem = terms.run.problem
    return np.asarray((1 - terms.theta) * terms.run.policies + terms.theta / problem.actions[problem.pair_state])


@regret.claim("liu/lemma-4.2.7")
def lemma_4_2_7(terms: Episodes) -> Iterator[Finding]:
    r"""If $x$ maximises $f(x) - \frac{D(x‖y)}{α}$ for a concave $f$, then
    $α f(x) - D(x‖y) ≥ α f(z) - D(z‖y) + D(z‖x)$ for every $z$. It is measured on every policy update.

    The right side is linear in z, so its greatest value is at a single action.
    """
    run = terms.run
    first = terms.run.problem.first_pair[:-1]
    if terms.K > 1:
        gain = terms.alpha * run.priced(run.estimates)[:-1]
        before = _mixed(terms)[:-1]
        after = run.policies[1:]
        left = np.add.reduceat(after * gain - special.rel_entr(after, before), first, axis=1)
        right = np.maximum.reduceat(gain + np.log(before) - np.log(np.maximum(after, _TINY)), first, axis=1)
        yield Finding(left, ">=", right, tolerance=1e-9 * (1 + float(np.abs(gain).max())))


@regret.claim("liu/lemma-4.2.8")
def lemma_4_2_8(terms: Episodes) -> Iterator[Finding]:
    r"""For $\tilde{π} = (1 - θ)π + θ/A$ and any $π'$: $D(π'‖\tilde{π}) - D(π'‖π) ≤ θ\log A$, and
    $D(π'‖\tilde{π}) ≤ \log(A/θ)$. It is measured on every iterate $π$, at the worst $π'$.
    """
    mixed = _mixed(terms)
    A = terms.run.problem.actions.max()
    difference = np.log((terms.run.policies / mixed).max())
    yield Finding(difference, "<=", terms.theta * math.log(A), part="difference")
    yield Finding(-np.log(mixed.min()), "<=", math.log(A / terms.theta), part="divergence")
