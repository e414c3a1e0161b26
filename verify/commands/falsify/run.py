"""`falsify`: search for a counterexample to a claim."""

from collections.abc import Mapping, Sequence
from typing import Any

from cmdp_lp import CMDP, InputError, load
from cmdp_lp.errors import argument
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.inputs.validators import positive
from cmdp_lp.progress import Listener, ignore
from primal_dual.engine import plugins
from primal_dual.engine.interface import Algorithm, Learner
from primal_dual.registry import all_learners, find_learner
from primal_dual.settings import Setting
from verify.claims.claim import Claim, ClaimError
from verify.commands.falsify.result import Falsification, Nearest
from verify.commands.falsify.scope import Searched
from verify.commands.falsify.searcher import Searcher
from verify.commands.falsify.trials import RunNeeded
from verify.commands.falsify.wishes import Wishes, declares_a_run, scope_of
from verify.registry import find_claims, named_claims, registry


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
    chosen = one_claim(claim, variant)
    time_limit = float(positive(time_limit, argument("time_limit")))
    seed = whole(seed, argument("seed"))
    runs = algorithm, known_model, parameters or {}, ranges or {}, horizons, setting, epsilon
    wishes = Wishes(*runs, states, actions, constraints, discount, start_from)
    searcher = Searcher(chosen, scope_of(chosen, wishes, declares_a_run(chosen, wishes)), seed, progress)
    try:
        counterexample = searcher.search(time_limit)
    except RunNeeded:
        searcher = Searcher(chosen, scope_of(chosen, wishes, has_runs=True), seed, progress)
        counterexample = searcher.search(time_limit)
    tally = searcher.judge.tally
    if counterexample is None and tally.claim_error:
        raise ClaimError(tally.claim_error)
    if counterexample is None and tally.errors and not tally.applicable:
        raise InputError(tally.first_error)
    nearest = None
    if counterexample:
        ratio = counterexample.row.ratio if counterexample.row else None
        nearest = Nearest(counterexample.case.model, counterexample.choices, ratio)
    elif trial := searcher.tightest:
        nearest = Nearest(trial.case.model, trial.case.choices, trial.ratio)
    scope = searcher.judge.scope
    flags = _plugin_flags(chosen, find_learner(scope.runs.algorithm or "model-based"))
    return Falsification(chosen.stated, Searched.of(scope), tally, counterexample, nearest, flags)


def from_flags(start_from: str | None = None, out: str | None = None, **flags: Any) -> Falsification:
    model = None if start_from is None else load(start_from)
    return falsify(start_from=model, **flags)._for_command(out)


def one_claim(claim: str | Claim, variant: str | None) -> Claim:
    return find_claims(claim, variant)[0] if isinstance(claim, str) else named_claims(claim)[0]


def _plugin_flags(claim: Claim, learner: Learner) -> list[str] | None:
    """With which the command finds both. None if it cannot, as for those that a script defines."""
    listed = all_learners().get(learner.name)
    if claim not in registry() or listed is None or listed.function is not learner.function:
        return None
    return plugins.flags_for([learner.module, claim.module])
