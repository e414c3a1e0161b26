"""Ding et al., JMLR 26(256), 2025: the theorem about NPG-PD."""

import math
from collections.abc import Iterator

from verify.claims.analysis import ScaledIterates, scaled_iterates
from verify.claims.case import Case
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise, at_most
from verify.claims.paper import Paper
from verify.claims.section import Section
from verify.claims.supplements import derives_parameters_of
from verify.papers.liu.linear.estimation import fits
from verify.papers.shared_findings import gap_and_violation, is_feasible, is_set, log_actions, multiplier_cap

DING = Paper(
    "Ding et al. 2025",
    "Ding et al., Journal of Machine Learning Research 26(256), 2025.",
    {"$η_1$, $η_2$": "the primal and dual step sizes", "$ξ$": "a lower bound on the Slater constant"},
)
_SEARCH = SearchSpace("npg-pd", constraints=(1,), ranges={"T": (1, 2000)})
ding = Section(scaled_iterates, paper=DING, algorithms="npg-pd", search=_SEARCH)


def _step_sizes(case: Case) -> dict[str, float]:
    return {"eta1": 2 * log_actions(case), "eta2": 2 / (case.scale.mass * math.sqrt(case.parameters["T"]))}


@derives_parameters_of("npg-pd")
def _parameters(case: Case) -> dict[str, float]:
    return _step_sizes(case) | {"U": multiplier_cap(case)}


def _conditions(case: Case) -> Iterator[Premise]:
    h = case.scale.mass
    d = len(case.model.constraints)
    yield is_feasible(case)
    yield at_most("there is at most one constraint", d, 1)
    yield Premise("the values are exact: the model is known", case.known_model and not case.parameters.get("m"))
    stated = _step_sizes(case)
    yield is_set("η₁ = 2 log|A|", case.parameters["eta1"], stated["eta1"])
    yield is_set("η₂ = 2/(h√T)", case.parameters["eta2"], stated["eta2"])
    if d == 1:
        slater = min(case.optimum.slater.upper / case.scale.spans[1], h)
        yield at_most("ξ = 2h/U is at most the Slater constant", 2 * h / case.parameters["U"], slater, 1e-9)
    misfit = case.after_run(lambda: fits(case).bias.high / scaled_iterates(case).precision.min())
    yield at_most("the features fit the values: their error, in units of rounding", misfit, 1)


@ding.claim("ding/theorem-10", guarantee=True, conditions=_conditions)
def theorem_10(run: ScaledIterates) -> Iterator[Finding]:
    r"""NPG-PD with exact values, $η_1 = 2\log A$, $η_2 = \frac{2}{h\sqrt{T}}$ and $U = \frac{2h}{ξ}$ has
    $\frac{1}{T}∑_t(V_r^* - V_r^{π_t}) ≤ \frac{7h^2}{\sqrt{T}}$ and $\left[\frac{1}{T}∑_t(b - V_c^{π_t})\right]_+ ≤
    \frac{(2/ξ + 4ξ)h^2}{\sqrt{T}}$.
    """
    xi = 2 * run.h / run.case.parameters["U"]
    rate = run.h**2 / math.sqrt(run.T)
    gap = Finding(run.gap, "<=", 7 * rate, part="gap")
    return gap_and_violation(run, gap, run.shortfalls.mean(axis=0), (2 / xi + 4 * xi) * rate)
