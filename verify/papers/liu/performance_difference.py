"""Chapter 1 of the thesis: the performance difference lemmas, for any two policies."""

from dataclasses import replace

from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.model.policy_arrays import PolicyLike
from verify.claims.case import Case
from verify.claims.findings import Finding, Premise
from verify.claims.section import Section, the_case
from verify.papers.liu import chapter

lemmas = Section(the_case, paper=chapter(1, {}), question="optimisation", needs="model", unit_scale=True)


def _discounted(case: Case) -> Premise:
    return Premise("the model has no horizon", case.model.horizon is None, scope=True)


def _rounding(case: Case) -> float:
    """An advantage is a difference of values as large as h, and its rounding is then summed over h steps."""
    return 1e-9 * case.mass + 1e-13 * case.mass**2


@lemmas.claim("liu/lemma-1.2.1")
def lemma_1_2_1(case: Case) -> Finding:
    """At every state, $V^{π'} - V^π = (I - γ P_{π'})^{-1}(T_{π'}V^π - V^π)$, for the Bellman operator $T_{π'}$.

    The right side is the value of π′ when the reward is the advantage of π.
    """
    case.assume(_discounted(case))
    old = case.evaluate(case.any_policy("π"))
    new = case.evaluate(case.any_policy("π′"))
    cells = case.model.posed.decisions.cells
    advantages = (old.action_values[0] - old.state_values[0, :, None]).ravel()[cells].astype(float)
    problem = replace(case.model.posed.form.original, paid=advantages[:, None])
    summed = Evaluator(problem).state_values(case.any_policy("π′").ravel()[cells].astype(float))[:, 0]
    difference = new.state_values[0] - old.state_values[0]
    return Finding(difference, "==", summed, model="true", tolerance=_rounding(case))


@lemmas.claim("liu/lemma-1.2.2")
def lemma_1_2_2(case: Case) -> Finding:
    """$V^{π'} - V^π = hE[A^π(s', π')]$, for the advantage $A^π = Q^π - V^π$ and $s'$ drawn from the normalised
    occupancy of $π'$.
    """
    case.assume(_discounted(case))
    return performance_difference(case, case.any_policy("π"), case.any_policy("π′"))


def performance_difference(case: Case, first: PolicyLike, second: PolicyLike) -> Finding:
    old = case.evaluate(first)
    new = case.evaluate(second)
    advantages = old.action_values[..., 0, :, :] - old.state_values[..., 0, :, None]
    summed = (new.occupancy * advantages).sum()
    return Finding(new.value - old.value, "==", summed, model="true", tolerance=_rounding(case))
