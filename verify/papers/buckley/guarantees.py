"""Theorems 3 and 4: what Algorithm 1 promises on the true model, in the model's own units."""

from collections.abc import Iterator
from dataclasses import replace

from cmdp_lp import Optimum, evaluate
from cmdp_lp.numbers.intervals import Interval
from primal_dual.simulators.slater import unit_slater
from verify.claims.case import Case
from verify.claims.claim import Claim, SearchSpace, register
from verify.claims.findings import Finding, Premise, above, at_least, at_most
from verify.claims.section import Section, the_case
from verify.papers.buckley import BUCKLEY
from verify.papers.buckley.facts import MODEL_BASED, facts, setup
from verify.papers.buckley.prescription import LARGEST, Prescription
from verify.papers.shared_findings import is_feasible, is_set, one_constraint, within_epsilon

# In units of δ, relaxed and strict.
_RISKS = {"paper": (3, 4), "paper-statement": (3, 4), "thesis": (4, 4), "corrected": (2.2, 3.2)}
_SHORT_WALKS = {"max_steps": 20_000}
_SYMBOLS = {"T": "T", "U": "U", "eta": "η", "eps1": "ε₁", "omega": "ω", "shift": "b′ − b"}

# From so many constraints on, a recipe's net can freeze λ. The statements give ε₁ only as O(·), and so stand.
_COARSE_NETS = {
    ("relaxed", "paper-statement"): (
        11,
        "The recipe is at fault, and the theorem is not refuted: it gives ε₁ only as O(·), and the constant that "
        "we chose is too coarse from 11 constraints on. Use the recipe `paper`.",
    ),
    ("strict", "paper"): (
        5,
        "The recipe is at fault, and the theorem is not refuted: it gives ε₁ only as O(·), and the value that its "
        "proof simplifies to is too coarse from 5 constraints on. Use the recipe `corrected`.",
    ),
}
_WITH_OUR_CONSTANTS = {("relaxed", "paper-statement"), ("strict", "paper-statement"), ("strict", "thesis")}
_OUR_CONSTANTS = "Where the source gives only O(·), the recipe's constants are ours."


def _as_prescribed(case: Case) -> Iterator[Premise]:
    """The run's parameters are the recipe's. More samples do no harm, nor more iterations once it is corrected."""
    yield is_feasible(case)
    yield at_most("ε ≤ 1/(1 − γ)", case.epsilon / case.scale.largest_span, case.scale.mass)
    if case.settings.strict:
        zeta = unit_slater(case.model)
        yield above("ζ > 0, in unit scale", zeta, 0)
    used = setup(case).parameters
    given = {name: value for name, value in case.given_parameters.items() if name == "zeta"}
    if case.settings.strict and used.zeta is not None:
        yield at_most("the ζ used ≤ the Slater constant", used.zeta, zeta, 1e-9 * min(1.0, float(abs(zeta))))
    wanted = Prescription(case, given)
    recipe = wanted.recipe
    least_iterations = wanted["T"]
    if least_iterations > LARGEST:
        yield Premise("T is the recipe's, which is above 1e100", False)
        return
    longer_allowed = case.settings.recipe == "corrected"
    if longer_allowed:
        wanted = Prescription(case, given | {"T": max(used.T, least_iterations)})
    if used.N is not None:
        # Judged before it is rounded up, where the last bit of a logarithm could add a sample.
        text = f"N is the recipe's {recipe['N'].text} or more"
        yield replace(at_least(text, used.N, recipe["N"].value(wanted), 1e-13), bound=Interval.of(wanted["N"]))
    for name, symbol in _SYMBOLS.items():
        text = f"{symbol} is the recipe's {recipe[name].text}"
        if name == "T" and longer_allowed:
            yield at_least(f"{text} or more", used.T, least_iterations, 0)
        else:
            yield is_set(text, getattr(used, name), wanted[name])


def _promise(case: Case, values: list[Interval]) -> Iterator[Finding]:
    settings = case.settings
    risk = 0.0 if case.known_model else _RISKS[settings.recipe][settings.strict] * settings.delta
    known = facts(case)
    for finding in within_epsilon(case, values, risk):
        if (settings.setting, settings.recipe) in _WITH_OUR_CONSTANTS:
            finding = replace(finding, origin="ours", note=_OUR_CONSTANTS)
        yield known.unless_rounding(_blamed(case, finding), case.scale.largest_span * max(1.0, 2 / known.cap))


def _blamed(case: Case, finding: Finding) -> Finding:
    """A miss refutes a statement only if the constants that it leaves open played no part."""
    if finding.met is not False:
        return finding
    recipe = (case.settings.setting, case.settings.recipe)
    if recipe in _COARSE_NETS and len(case.model.constraints) >= _COARSE_NETS[recipe][0]:
        return replace(finding, open_constant=True, note=_COARSE_NETS[recipe][1])
    if recipe == ("strict", "thesis") and _shift_is_too_costly(case):
        note = "The printed shift is at fault: no policy that meets b′ is ε-optimal, whatever the constants."
        return replace(finding, origin="source", note=note)
    return replace(finding, known_false=False)


def _shift_is_too_costly(case: Case) -> bool:
    shifted = case.solve(case.model.with_limits([each.exact_limit for each in case.empirical_model.constraints]))
    if not isinstance(shifted, Optimum):
        return True
    return case.gap(evaluate(case.model, shifted.policy).intervals).low > case.epsilon


def theorem(
    name: str, setting: str, recipes: tuple[str, ...], parameters: str, constraints: tuple[int, ...] = (1,)
) -> Claim:
    """The guarantee for `recipes`. A corrected run has only the corrected variant, and any other the printed.

    `falsify` tries those numbers of `constraints`. Without them, it is the thesis's theorem about one.
    """
    corrected = recipes == CORRECTED

    def conditions(case: Case) -> Iterator[Premise]:
        recipe = case.settings.recipe
        if (recipe == "corrected") != corrected:
            return
        if constraints == (1,):
            yield one_constraint(case)
        if recipe not in recipes:
            yield Premise(f"the recipe is {' or '.join(recipes)} (found {recipe})", False, scope=True)
        yield from _as_prescribed(case)

    def measure(case: Case) -> Iterator[Finding]:
        if (case.settings.recipe == "corrected") == corrected:
            _ = case.optimum
            yield from _promise(case, case.true_values)

    strict = setting == "strict"
    risk = _RISKS[recipes[0]][strict]
    search = SearchSpace(settings=(setting,), recipes=recipes, constraints=constraints, fixed=_SHORT_WALKS)
    statement = (
        f"Let $ε ≤ h$, and run Algorithm 1 with {parameters}. Then with probability $1 - {risk}δ$, "
        rf"$V_r^* - V_r^{{\bar π}} ≤ ε$ and $V_c^{{\bar π}} ≥ {'b' if strict else 'b - ε'}$."
    )
    return Claim(
        id=name,
        statement=statement,
        typeset=True,
        paper=BUCKLEY,
        origin="ours" if corrected else "source",
        variant="corrected" if corrected else "printed",
        question="guarantee",
        algorithms=MODEL_BASED,
        setting=setting,
        guarantee=True,
        measure=measure,
        conditions=conditions,
        module=__name__,
        search=search,
    )


_PAPER = ("paper", "paper-statement")
CORRECTED = ("corrected",)
_FINE_NET = r"$T = \frac{4U^2 d^2 h^2(1 + 4/U^2)}{ε_\mathrm{opt}^2}$ and $ε_1 = \frac{U}{2T}$"
CORRECTED_RELAXED = (
    r"$N ≥ \frac{64\tilde{C}h^3}{ε^2}$, $b' = b - \frac{3ε}{8}$, $ω = \frac{ε}{8h}$, "
    r"$U = \frac{32(1 + ω)h}{3ε}$, $ε_\mathrm{opt} = ε/4$, " + _FINE_NET
)
CORRECTED_STRICT = (
    r"$Δ = \frac{εζ}{20h}$, $N ≥ \frac{25\tilde{C}h^3}{16Δ^2}$, $ω = \frac{ε}{10h}$, "
    r"$U = \frac{4(1 + ω)h}{ζ}$, $ε_\mathrm{opt} = Δ/5$, " + _FINE_NET
)
_THEOREM_3 = (
    r"$N = \tilde{O}\left(dh^3 \frac{\log(1/δ)}{ε^2}\right)$, $b' = b - \frac{3ε}{8}$, $ω = \frac{ε}{8h}$, "
    r"$U = O(h/ε)$, $ε_1 = O\left(\frac{ε^2}{h^2}\right)$ and $T = O\left(\frac{d^2 h^4}{ε^4}\right)$"
)
_THEOREM_4 = (
    r"$N = \tilde{O}\left(d^3 h^5 \frac{\log(1/δ)}{ε^2 ζ^2}\right)$, $b' = b + \frac{εζ}{20h}$, "
    r"$ω = \frac{ε}{10h}$, $U = \frac{4(1 + ω)h}{ζ}$, $ε_1 = O\left(\frac{ε^2 ζ^2}{h^4}\right)$ and "
    r"$T = O\left(\frac{d^4 h^6}{ε^2 ζ^2}\right)$"
)

register(theorem("buckley/theorem-3", "relaxed", _PAPER, _THEOREM_3, constraints=(1, 2, 3)))
register(theorem("buckley/theorem-3", "relaxed", CORRECTED, CORRECTED_RELAXED, constraints=(1, 2, 3)))
register(theorem("buckley/theorem-4", "strict", _PAPER, _THEOREM_4, constraints=(1, 2, 6, 12)))
register(theorem("buckley/theorem-4", "strict", CORRECTED, CORRECTED_STRICT, constraints=(1, 2, 6)))


def _stand_in_conditions(case: Case) -> Iterator[Premise]:
    if case.settings.recipe == "thesis":
        yield Premise("the recipe's shift is sound", not case.settings.strict)
        yield one_constraint(case)
    yield from _as_prescribed(case)


_ENCLOSED = SearchSpace(recipes=CORRECTED, constraints=(2, 3), fixed={"max_steps": 200})
extensions = Section(the_case, origin="ours", algorithms=MODEL_BASED, guarantee=True, stand_in=True)


@extensions.claim("buckley/returned-policy", conditions=_stand_in_conditions, search=_ENCLOSED)
def returned_policy(case: Case) -> Iterator[Finding]:
    r"""Where $\bar{π}$ was not counted out, the policy that we return in its place keeps the same promise."""
    if case.run.accounting != "exact":
        _ = case.optimum
        yield from (replace(each, origin="ours") for each in _promise(case, case.policy_values))
