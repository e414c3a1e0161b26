"""NPG-PD's theorem, and two model-derived consequences of CRPO's rule. No theorem of CRPO's paper is claimed."""

import math
from collections.abc import Iterator

import numpy as np

from verify.case import Case
from verify.claims.claim import Search, claim
from verify.claims.findings import Finding, Premise, at_most
from verify.claims.iterates import comparison, iterates, returned_values
from verify.claims.linear.approximation import bias
from verify.claims.shared_findings import gap_and_violation, is_set

_CRPO = Search("crpo", ranges={"T": (2, 300), "step": (0.01, 10.0)})


@claim(
    "ding/theorem-10",
    "NPG-PD with exact values, η₁ = 2 log|A|, η₂ = 2/(h√T) and U = 2h/ξ, for a Slater margin ξ: OG ≤ 7h²/√T, "
    "and [mean(b − V_c)]₊ ≤ (2/ξ + 4ξ)h²/√T.",
    algorithms=("npg-pd",),
    guarantee=True,
    search=Search("npg-pd", constraints=(1,), ranges={"T": (1, 2000)}),
)
def theorem_10(case: Case) -> list[Finding]:
    against, h, parameters = comparison(case), case.scale.mass, case.run.parameters
    run, d, margin = against.run, len(case.model.constraints), 2 * h / parameters["U"]
    actions = max(int(np.diff(run.problem.first_pair).max()), 2)
    exact = parameters["m"] is None and case.shared(bias).high <= run.precision.min()
    premises = [
        Premise(f"there is at most one constraint (found {d})", d <= 1),
        Premise("the values are exact: the model is known, and the features fit it", bool(exact)),
        is_set("η₁ = 2 log|A|", parameters["eta1"], 2 * math.log(actions)),
        is_set("η₂ = 2/(h√T)", parameters["eta2"], 2 / (h * math.sqrt(len(run)))),
    ]
    if d == 1:
        slater = min(case.optimum.slater.upper / case.scale.spans[1], h)
        premises.append(at_most("ξ = 2h/U is at most the Slater constant", margin, slater, 1e-9))
    rate = h**2 / math.sqrt(len(run))
    measured, bounds = (
        np.append(against.gap, run.shortfalls.mean(axis=0)),
        (7 * rate, (2 / margin + 4 * margin) * rate),
    )
    return gap_and_violation(case, measured, bounds, ("gap", "violation"), premises=premises)


@claim(
    "crpo/feasibility",
    "CRPO's output misses no limit by more than its tolerance plus ‖Q − Q̂‖∞.",
    algorithms=("crpo",),
    search=_CRPO,
)
def feasibility(case: Case) -> Iterator[Finding]:
    run, allowed = iterates(case), case.run.parameters["tolerance"]
    if case.model.constraints:
        values, limits = returned_values(case), case.scale.limits(case.model)  # not clipped to the values' range
        passed = (run.from_start(run.estimates)[:, 1:] - limits).min(axis=1).max() >= run.precision.max() - allowed
        yield Finding(
            (limits - values[1:]).max(),
            "<=",
            allowed + run.estimation_error,
            model="true",
            premises=[Premise("some iterate passed the test", bool(passed))],
            tolerance=float(run.precision.max()),
        )


@claim(
    "crpo/improvement",
    "A step of CRPO lowers the value that it climbs (the objective, or a violated constraint) by at most "
    "2h·‖Q − Q̂‖∞.",
    algorithms=("crpo",),
    search=_CRPO,
)
def improvement(case: Case) -> Iterator[Finding]:
    run = iterates(case)
    if len(run) > 1:
        margins = run.from_start(run.estimates)[:-1, 1:] - case.scale.limits(case.model)
        room, doubt = margins + case.run.parameters["tolerance"], float(run.precision.max())
        climbable = np.column_stack([(room >= -doubt).all(axis=1), room < doubt])
        losses = np.where(climbable, -np.diff(run.values, axis=0), np.inf).min(axis=1)
        yield Finding(
            losses.max(), "<=", 2 * case.scale.mass * run.estimation_error, model="true", tolerance=doubt
        )
