"""Before a run: the claims that speak of it, and its parameters.

A parameter is what the user set, or else what a claim prescribes, or else the learner's default.
"""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cmdp_lp import InputError
from cmdp_lp.errors import argument, shown, within
from cmdp_lp.progress import ignore
from primal_dual.engine.driver import planned_arguments
from primal_dual.engine.interface import require_fit
from primal_dual.engine.parameters import REQUIRED
from primal_dual.learning import checked_parameters
from primal_dual.registry import find_learner
from verify.claims.case import Case, NotRunError
from verify.claims.claim import Claim, ClaimError, expected_of, misfit, provided_by
from verify.claims.findings import PremiseFailedError
from verify.registry import derivation_of, named_claims, registry


@dataclass(frozen=True)
class Plan:
    """Most claims share one run. One that prescribes other parameters than that run has gets its own."""

    shared: Case
    apart: Mapping[Claim, Case]

    def case_of(self, claim: Claim) -> Case:
        return self.apart.get(claim, self.shared)

    def with_seed(self, seed: int) -> "Plan":
        def redrawn(case: Case) -> Case:
            return case.changed(settings=replace(case.settings, seed=seed), progress=ignore)

        return Plan(redrawn(self.shared), {claim: redrawn(case) for claim, case in self.apart.items()})


def plan(case: Case, claims: Sequence[Claim]) -> Plan:
    """The guarantees have the first say in the shared run."""
    expected = expected_of(find_learner(case.algorithm))
    expected.add("empirical-model")  # any learner may build one
    prescribing = [claim for claim in claims if claim.prescribes and claim.speaks_of(case, expected)]
    shared = case
    sharing: list[Claim] = []
    apart = {}
    for claim in sorted(prescribing, key=lambda claim: not claim.guarantee):
        merged = as_prescribed(shared, claim)
        if not sharing or all(_suits(each, merged, case) for each in [*sharing, claim]):
            shared = merged
            sharing.append(claim)
        else:
            apart[claim] = as_prescribed(case, claim)
    return Plan(shared, apart)


def as_prescribed(case: Case, claim: Claim) -> Case:
    """With what `claim` prescribes for the parameters that are not set."""
    if not claim.prescribes:
        return case
    wanted = _prescription(claim, case)
    if "T" in wanted and "T" not in case.settings.parameters:  # step sizes are usually derived from it
        case = _with_parameters(case, claim, {"T": wanted["T"]})
        wanted = _prescription(claim, case)
    return _with_parameters(case, claim, wanted)


def without_a_run(case: Case, complete: bool = True) -> Case:
    """Its `parameters` are those that a run would take, as far as they can be worked out.

    Unless they must be `complete`, one that has no default may still be unset.
    """
    learner = find_learner(case.algorithm)
    given = checked_parameters(case.model, learner, case.settings)
    if not complete:
        required = [name for name, each in learner.arguments.items() if each.default is REQUIRED and name != "T"]
        given = dict.fromkeys(required) | given
    chosen = planned_arguments(case.model, learner, case.settings, given)
    case = case.changed(planned=chosen)
    if derivation := derivation_of(learner.name):
        with contextlib.suppress(PremiseFailedError):
            return case.changed(planned={**derivation(case), **chosen})
    return case


def why_unfit(case: Case) -> str | None:
    """Why the learner cannot run on this kind of model, if it cannot."""
    try:
        require_fit(case.model, find_learner(case.algorithm))
    except InputError as error:
        return str(error)
    return None


def chosen_claims(case: Case, wanted: Iterable[str | Claim] | None) -> list[Claim]:
    """By default, all that speak of the case."""
    if wanted is None:
        return [claim for claim in registry() if claim.speaks_of(case)]
    chosen = named_claims(wanted)
    for claim in chosen:
        if claim.setting not in (None, case.settings.setting):
            advice = argument("setting", claim.setting)
            raise InputError(f"{claim.id} is about the {claim.setting} setting: give {advice}.")
        if not claim.speaks_of(case):
            raise misfit(claim, case.algorithm_name, provided_by(case))
    return chosen


def _prescription(claim: Claim, case: Case) -> dict[str, Any]:
    """As far as the learner takes it. The claim's premises say if it takes less than all."""
    learner = find_learner(case.algorithm)
    try:
        wanted = claim.prescribed(without_a_run(case, complete=False))
    except PremiseFailedError:
        return {}
    except NotRunError:
        raise ClaimError(
            f"The claim {shown(claim.id)} failed: what it prescribes rests on the run, or on a parameter that "
            "has no value before it."
        ) from None
    if case.known_model and learner.query_parameter != "T":  # no samples are drawn
        wanted.pop(learner.query_parameter, None)
    return {name: value for name, value in wanted.items() if name in learner.parameters and value is not None}


def _with_parameters(case: Case, claim: Claim, wanted: Mapping[str, Any]) -> Case:
    changed = case.changed(settings=replace(case.settings, parameters={**wanted, **case.settings.parameters}))
    with within(f"What {claim.id} prescribes"):
        without_a_run(changed, complete=False)
    return changed


def _suits(claim: Claim, case: Case, asked: Case) -> bool:
    """Whether `case` has what the claim prescribes, but for what the user set in `asked`."""
    chosen = case.settings.parameters
    return all(
        name in asked.settings.parameters or np.array_equal(value, chosen.get(name, np.nan))
        for name, value in _prescription(claim, case).items()
    )
