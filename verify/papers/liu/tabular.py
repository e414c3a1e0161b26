"""Chapter 2 of the thesis. Most of it is a result of Buckley et al. with d = 1; the rest has its own constants."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from verify.claims.case import Case
from verify.claims.claim import Claim, Conditions, SearchSpace, register
from verify.claims.findings import Finding, Premise, PremiseFailedError, at_most
from verify.claims.section import Section, the_case
from verify.papers.buckley import NOTATION, concentration, decomposition, duality, optimisation
from verify.papers.buckley.facts import RECIPE_LEARNERS, Facts, PolicyValues, facts, setup
from verify.papers.buckley.guarantees import CORRECTED, CORRECTED_RELAXED, CORRECTED_STRICT, theorem
from verify.papers.liu import chapter, in_scope
from verify.papers.shared_findings import is_set, one_constraint

CHAPTER_2 = chapter(2, NOTATION | {"$π_c^*$": "the policy that maximises $V_c$"})

runs = Section(facts, paper=CHAPTER_2, question="multipliers", algorithms=RECIPE_LEARNERS)
lemmas = Section(the_case, paper=CHAPTER_2, algorithms=RECIPE_LEARNERS, unit_scale=True, proved_for=(1,))

_RELAXED = SearchSpace("plug-in", constraints=(1,))
_EITHER = replace(duality.QUICK, constraints=(1,))
_CAPPED = replace(duality.lemma_1.search, constraints=(1,))
_SAMPLED = replace(concentration.lemma_4.search, constraints=(1,))

_THEOREM_2_1_1 = (
    r"$N = \tilde{O}\left(h^3 \frac{\log(1/δ)}{ε^2}\right)$, $b' = b - \frac{3ε}{8}$, $ω = \frac{ε}{8h}$, "
    r"$U = O(h/ε)$, $ε_1 = O\left(\frac{ε^2}{h^2}\right)$ and $T = O\left(\frac{h^4}{ε^4}\right)$"
)
_THEOREM_2_2_1 = (
    r"$N = \tilde{O}\left(h^5 \frac{\log(1/δ)}{ε^2 ζ^2}\right)$, $b' = b + \frac{ε}{10h}$, "
    r"$U = \frac{4(1 + ω)h}{ζ}$, $ε_1 = O\left(\frac{ε^2 ζ^2}{h^4}\right)$ and "
    r"$T = O\left(\frac{h^6}{ε^2 ζ^4}\right)$"
)


def _state(claim: Claim, known_false: bool = False) -> None:
    register(replace(claim, module=__name__, paper=CHAPTER_2, known_false=known_false))


def _with_one_constraint(conditions: Conditions | None) -> Conditions:
    def premises(case: Case) -> Iterator[Premise]:
        yield one_constraint(case)
        yield from conditions(case) if conditions else ()

    return premises


def _restate(name: str, original: Claim) -> None:
    restated = replace(
        original,
        id=name,
        statement=f"As {original.id}, for $d = 1$. {original.statement}",
        measure=original.measure if original.proved_for else original.findings,  # which are measured only once
        conditions=_with_one_constraint(original.conditions),
        search=replace(original.search, constraints=(1,)),
        proved_for=original.proved_for[:1],
        same_as=original.id,
    )
    _state(restated, original.known_false)


_restate("liu/theorem-2.0.1", optimisation.theorem_1)
_restate("liu/theorem-2.0.1", optimisation.theorem_1_corrected)
_restate("liu/tabular-dual-regret", optimisation.dual_regret)


def _lemma_2_0_1_conditions(case: Case) -> Iterator[Premise]:
    yield one_constraint(case)
    if "U" in case.parameters:
        yield duality.room_below_cap(case, case)


@lemmas.claim("liu/lemma-2.0.1", question="duality", conditions=_lemma_2_0_1_conditions, search=_CAPPED)
def lemma_2_0_1(case: Case) -> Finding:
    r"""If $U > λ^*$ and $V_r^* - V_r^π + U[b - V_c^π]_+ ≤ β$, then $[b - V_c^π]_+ ≤ \frac{β}{U - λ^*}$."""
    return duality.violation_bound(case, case)


_restate("liu/lemma-2.0.2", duality.lemma_1)
_lemma_2_0_3_conditions = _with_one_constraint(partial(duality.multiplier_conditions, safest=True))


@lemmas.claim("liu/lemma-2.0.3", question="multipliers", conditions=_lemma_2_0_3_conditions, search=_EITHER)
def lemma_2_0_3(case: Case) -> Iterator[Finding]:
    r"""Strong duality holds on the empirical CMDP. If $b' = b - ε'$ and $\mathrm{dev}_c(π_c^*) ≤ ε'/2$, then
    $\hat{λ}^* ≤ \frac{2(1 + ω)h}{ε'}$. If $b' = b + Δ$ and $\mathrm{dev}_c(π_c^*) ≤ ζ/2 - Δ$, then
    $\hat{λ}^* ≤ \frac{2(1 + ω)h}{ζ}$.
    """
    optimum = case.empirical.optimum
    dual = case.empirical.dual(optimum.multipliers)
    tolerance = duality.resolution(case, optimum)
    yield Finding(optimum.value, "==", dual.value, part="duality", model="empirical", tolerance=tolerance)
    yield duality.multiplier_bound(case, safest=True)


_state(theorem("liu/theorem-2.1.1", "relaxed", ("thesis",), _THEOREM_2_1_1))
_state(theorem("liu/theorem-2.1.1", "relaxed", CORRECTED, CORRECTED_RELAXED))


def _safest(known: Facts) -> PolicyValues:
    if (policy := known.true.optimum.slater.policy) is None:
        raise PremiseFailedError("the model has a constraint")
    return known.values(policy.as_mixture())


def _deviating(share: float, name: str, case: Case) -> Iterator[Premise]:
    """By at most `share`·ε."""
    yield from in_scope(case)
    known = setup(case)
    yield is_set("b′ − b = −3ε/8", known.shift, -3 * known.epsilon / 8)
    found = case.after_run(lambda: _safest(facts(case)).constraint_deviation)
    yield at_most(f"dev_c(π_c*) ≤ {name}", found, share * known.epsilon)


@runs.claim(
    "liu/multiplier-bound",
    known_false=True,
    setting="relaxed",
    conditions=partial(_deviating, 5 / 4, "5ε/4"),
    search=_RELAXED,
)
def multiplier_bound(known: Facts) -> Finding:
    r"""A step in the proof of Theorem 2.1.1: if $\mathrm{dev}_c(π_c^*) ≤ \frac{5ε}{4}$, then
    $\hat{λ}^* ≤ \frac{8(1 + ω)h}{5ε}$.
    """
    bound = 8 * (1 + known.omega) * known.h / (5 * known.epsilon)
    return Finding(known.empirical.optimum.multipliers, "<=", bound, model="empirical")


@runs.corrects(multiplier_bound, conditions=partial(_deviating, 3 / 16, "3ε/16"))
def multiplier_bound_corrected(known: Facts) -> Finding:
    r"""If $\mathrm{dev}_c(π_c^*) ≤ \frac{3ε}{16}$, then $\hat{λ}^* ≤ \frac{16(1 + ω)h}{3ε}$, as
    $ε' = b - b' = \frac{3ε}{8}$.
    """
    bound = 16 * (1 + known.omega) * known.h / (3 * known.epsilon)
    return Finding(known.empirical.optimum.multipliers, "<=", bound, model="empirical")


_restate("liu/lemma-2.1.1", decomposition.lemma_6)
_state(theorem("liu/theorem-2.2.1", "strict", ("thesis",), _THEOREM_2_2_1), known_false=True)
_state(theorem("liu/theorem-2.2.1", "strict", CORRECTED, CORRECTED_STRICT))
_restate("liu/iota-gap", concentration.iota_gap)
_restate("liu/lemma-2.3.1", concentration.lemma_2)
_restate("liu/lemma-2.3.2", concentration.lemma_3)
_restate("liu/theorem-2.3.1", concentration.theorem_2)
_restate("liu/theorem-2.3.1", concentration.theorem_2_corrected)
_lemma_2_3_3_conditions = _with_one_constraint(concentration.INDEPENDENT.conditions)


@runs.claim("liu/lemma-2.3.3", question="concentration", conditions=_lemma_2_3_3_conditions, search=_SAMPLED)
def lemma_2_3_3(known: Facts) -> Iterator[Finding]:
    r"""Let $B = \sqrt{C'(δ)h^3/N}$. With probability $1 - 3δ$, $\mathrm{dev}_{r_p}(π^*) ≤ 2B$,
    $\mathrm{dev}_c(π^*) ≤ B$ and $\mathrm{dev}_c(π_c^*) ≤ B$.
    """
    risk = 3 * known.case.delta
    _, safest = concentration.INDEPENDENT.of(known, _safest(known), risk)
    yield from concentration.INDEPENDENT.of(known, known.optimal, risk)
    yield replace(safest, part="constraint, π_c*")
