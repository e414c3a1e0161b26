"""`falsify`: search for a counterexample to a claim."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cmdp_lp import CMDP, InputError, load
from cmdp_lp.errors import argument
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.inputs.validators import positive
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.registry import all_learners
from primal_dual.settings import Setting
from verify.claims.claim import Claim, ClaimError
from verify.commands.falsify.result import Falsification
from verify.commands.falsify.scope import Scope
from verify.commands.falsify.searcher import Searcher
from verify.commands.falsify.trials import DiscountNeeded, Example, RunNeeded, Tally
from verify.commands.plain_limits import with_plain_limits
from verify.registry import find_claims, named_claims, registry
from verify.sections.captions import plain_parameters


def falsify(
    claim: str | Claim,
    variant: str | None = None,
    *,
    states: tuple[int, int] | None = None,
    actions: tuple[int, int] | None = None,
    constraints: tuple[int, int] | None = None,
    discount: tuple[float, float] | None = None,
    start_from: CMDP | None = None,
    algorithm: Algorithm | None = None,
    known_model: bool | None = None,
    parameters: Mapping[str, object] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    horizons: Sequence[int] | None = None,
    setting: Setting | None = None,
    epsilon: float | None = None,
    seed: int = 0,
    time_limit: float = 15.0,
    progress: Listener = ignore,
) -> Falsification:
    """`claim` is an id, or a claim of your own. The variant is the printed one unless you say otherwise.

    `states`, `actions`, `constraints` and `discount` are each the least and the most. The search begins at the
    model `start_from`. `parameters` are held, and others are drawn from their `ranges`. What is left as None
    follows the claim. A learner that crashes or gives NaN on a feasible model has failed, and that model is the
    counterexample.

    >>> search = verify.falsify("buckley/lemma-9", time_limit=600)
    >>> search.found, len(search.model.constraints)
    (True, 2)
    """
    seconds = float(positive(time_limit, argument("time_limit")))
    scope = Scope(
        claim=one_claim(claim, variant),
        states=states,
        actions=actions,
        constraints=constraints,
        discount=discount,
        horizons=horizons,
        start_from=None if start_from is None else with_plain_limits(start_from),
        algorithm=algorithm,
        known_model=known_model,
        parameters=parameters or {},
        ranges=ranges or {},
        setting=setting,
        epsilon=epsilon,
    )
    end = time.monotonic() + seconds
    while True:
        searcher = Searcher(scope, whole(seed, argument("seed")), progress)
        try:
            return _result(scope, searcher.search(end), searcher.judge.tally)
        except RunNeeded:
            scope = replace(scope, reads_the_run=True, needs_a_discount=False)
        except DiscountNeeded:
            scope = replace(scope, needs_a_discount=True)


def from_flags(start_from: str | None = None, out: str | None = None, **flags: Any) -> Falsification:
    model = None if start_from is None else load(start_from)
    return falsify(start_from=model, **flags)._for_command(out)


def one_claim(claim: str | Claim, variant: str | None) -> Claim:
    return find_claims(claim, variant)[0] if isinstance(claim, str) else named_claims(claim)[0]


def _result(scope: Scope, example: Example | None, tally: Tally) -> Falsification:
    notes = []
    if tally.errors:
        notes.append(f"{tally.errors:,} of the models were passed over. On the first: {tally.first_error}")
    if not tally.applicable and tally.unmet_premise:
        notes.append(f"No model met the premises. The first that failed: {tally.unmet_premise}.")
    if not (example and example.refutes):
        if tally.claim_error:
            raise ClaimError(tally.claim_error)
        if tally.errors and not tally.applicable:
            raise InputError(tally.first_error)
        if tally.unconfirmed:
            notes.append(f"{tally.unconfirmed:,} model(s) seemed to refute it, but may be chance or rounding.")
        if scope.needs_a_discount:
            notes.append("Horizons were left out, as the claim may be meant for discounts. Name one to try it.")
    algorithm = scope.learner.name if scope.has_runs else None
    runs = replace(scope.runs, algorithm=algorithm, fixed=plain_parameters(scope.runs.fixed))
    flags = _plugin_flags(scope.claim, scope.learner)
    return Falsification(scope.claim.stated, scope.space, runs, scope.start_from, tally, example, flags, notes)


def _plugin_flags(claim: Claim, learner: Learner) -> list[str] | None:
    """With which the command finds both. None if it cannot, as for those that a script defines."""
    listed = all_learners().get(learner.name)
    if claim not in registry() or listed is None or listed.function is not learner.function:
        return None
    return plugins.flags_for([learner.module, claim.module])
