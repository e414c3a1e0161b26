"""`conditions`: whether a learner's theorems apply to a model, and what they ask for, with no run."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cmdp_lp import CMDP
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine.interface import Algorithm
from primal_dual.registry import find_learner
from primal_dual.settings import Recipe, Setting, Settings
from verify.claims.case import Case, NotRunError
from verify.claims.claim import Claim
from verify.claims.findings import MEASURED_ON_A_RUN, Premise, PremiseFailedError
from verify.commands.conditions.result import ClaimConditions, Conditions
from verify.commands.plain_limits import with_plain_limits
from verify.planning import chosen_claims, plan, why_unfit, without_a_run
from verify.registry import derivation_of


def conditions(
    model: CMDP,
    algorithm: Algorithm = "model-based",
    *,
    setting: Setting = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: Recipe = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, object] | None = None,
    claims: Iterable[str | Claim] | None = None,
    progress: Listener = ignore,
) -> Conditions:
    """The premises of the claims about a learner, measured on `model`. It takes the arguments of `verify`.

    No learner is run. The outcome is "no" if a condition of the final guarantee fails.

    >>> found = verify.conditions(cmdp_lp.load("example:rover"), epsilon=0.1)
    >>> found.outcome, found.parameters["U"]
    ('yes', 1600.0)
    """
    model = with_plain_limits(model)
    settings = Settings(setting, epsilon, delta, recipe, seed, known_model, parameters or {})
    learner = find_learner(algorithm)
    asked = Case(model, learner, settings, progress, planned={})
    chosen = chosen_claims(asked, claims)
    if unfit := why_unfit(asked):
        return _of_another_kind(asked, chosen, unfit)
    runs = plan(asked, chosen)
    shared = _as_planned(runs.shared, [claim for claim in chosen if claim not in runs.apart])
    measured = []
    for claim in chosen:
        if claim in runs.apart:
            case = _as_planned(runs.apart[claim], [claim])
            measured.append(ClaimConditions(claim.stated, _premises(claim, case), case.settings.parameters))
        else:
            measured.append(ClaimConditions(claim.stated, _premises(claim, shared)))
    measured = [each for each in measured if each.premises or each.claim.own]
    shown = _relevant(measured) if claims is None else measured
    return Conditions(shared, shown, _unit_scale=learner.unit_scale)


def from_flags(
    every_row: bool = False, repeats: str = "", require_guarantee: bool = False, **flags: Any
) -> Conditions:
    """`repeats` and `require_guarantee` are ignored, so that a line of `cmdp verify` works here too."""
    return replace(conditions(**flags), _every_row=every_row)


def _of_another_kind(case: Case, chosen: Sequence[Claim], unfit: str) -> Conditions:
    """The learner cannot run on such a model, so only the claims about the optimum alone can apply."""
    ruled_out = {claim.id: claim.stated for claim in reversed(chosen) if claim.guarantee and not claim.stand_in}
    wrong_kind = [Premise("the model is of a kind that the learner takes", False)]
    measured = [ClaimConditions(claim, wrong_kind) for claim in reversed(ruled_out.values())]
    alone = [claim for claim in chosen if not (claim.needs_a_run or claim.guarantee)]
    measured += [ClaimConditions(claim.stated, _premises(claim, case)) for claim in alone]
    measured.sort(key=lambda each: not each.claim.own)
    return Conditions(case, [each for each in measured if each.premises], unfit if alone != chosen else "")


def _as_planned(case: Case, claims: Sequence[Claim]) -> Case:
    """A claim may also prescribe a value that the learner does not take, but works out and reports."""
    case = without_a_run(case)
    reported: dict[str, object] = {}
    for claim in claims:
        with contextlib.suppress(PremiseFailedError, NotRunError):
            reported = claim.prescribed(case) | reported
    taken = find_learner(case.algorithm).parameters
    return case.changed(
        planned={name: reported[name] for name in reported if name not in taken} | {**case.parameters}
    )


def _premises(claim: Claim, case: Case) -> list[Premise]:
    """A user's claim or a guarantee that declares no conditions is measured, unless it reads the run."""
    declared = claim.premises(case)
    try:
        if MEASURED_ON_A_RUN in declared and (derivation := derivation_of(case.algorithm_name)):
            derivation(case)  # it may say why a parameter has no value
        if claim.conditions or not (claim.own or claim.guarantee):
            return declared
        return list(dict.fromkeys(premise for finding in claim.findings(case) for premise in finding.premises))
    except PremiseFailedError as error:
        return [Premise(error.premise, False)]
    except NotRunError:
        return [*declared, MEASURED_ON_A_RUN]


def _relevant(measured: Sequence[ClaimConditions]) -> list[ClaimConditions]:
    """Without claims about other kinds of run, unless they are the only guarantees.

    A user's claims come first, and then the guarantees.
    """
    theorems = [each for each in measured if not each.claim.stand_in]
    guarantees = [each for each in theorems if each.claim.guarantee]
    guarantees = [each for each in guarantees if each.in_scope] or guarantees
    others = [each for each in theorems if (each.in_scope or each.claim.own) and not each.claim.guarantee]
    return sorted([*guarantees, *others], key=lambda each: not each.claim.own)
