"""`verify`: run a learner, and judge every claim about it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument
from cmdp_lp.inputs.files import Location
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.engine.interface import Algorithm
from primal_dual.registry import find_learner
from primal_dual.settings import Recipe, Setting, Settings
from verify.claims.case import Case, NotRunError
from verify.claims.choices import Choice, load_choices, replaying
from verify.claims.claim import Claim
from verify.claims.rows import Row, combine, rows_of
from verify.commands.plain_limits import with_plain_limits
from verify.commands.verify.result import Report, View
from verify.planning import Plan, chosen_claims, plan, why_unfit
from verify.registry import named_claims, registry
from verify.sections.captions import settings_text

MAX_REPEATS = 100_000


def verify(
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
    repeats: int = 1,
    claims: Iterable[str | Claim] | None = None,
    choices: Mapping[str, Choice] | Location | None = None,
    require_guarantee: bool = False,
    progress: Listener = ignore,
) -> Report:
    """The arguments are those of `primal_dual.learn`. `repeats` draws use the seeds from `seed` on.

    `claims` are ids, or claims of your own; by default, all that speak of the run. What they prescribe
    beats the learner's defaults, and `parameters` beat both. With `require_guarantee`, a `guarantee`
    that is "vacuous" or "none" makes the outcome "no". `choices`, or their file, are those of a counterexample:
    they take the place of the handful that a claim's `any_…` are tried on.

    >>> report = verify.verify(cmdp_lp.load("example:rover"), "plug-in", claims=["buckley/lemma-7"])
    >>> list(report.claims["verdict"])
    ['holds', 'holds']
    """
    model = with_plain_limits(model)
    settings = Settings(setting, epsilon, delta, recipe, seed, known_model, parameters or {})
    if (repeats := whole(repeats, f"The number of repeats ({argument('repeats')})", 1)) > MAX_REPEATS:
        raise InputError(f"The number of repeats is at most {MAX_REPEATS:,}; found {repeats:,}.")
    if choices is not None and not isinstance(choices, Mapping):
        choices = load_choices(choices)
    chooser = None if choices is None else replaying(choices)
    asked = Case(model, find_learner(algorithm), settings, progress, chooser=chooser)
    wanted = None if claims is None else named_claims(claims)
    if unfit := why_unfit(asked):
        if not wanted:
            raise InputError(unfit)
        first = Plan(asked.changed(planned={}), {})  # claims about the optimum alone need no learner
    elif choices is not None and wanted and not any(_reads_the_run(claim, asked) for claim in wanted):
        first = Plan(asked.changed(planned={}), {})
    else:
        first = plan(asked, registry() if wanted is None else wanted)
    case = first.shared
    run = case.run_if_any  # first, so that a bad parameter is reported before any solving
    chosen = chosen_claims(case, wanted)
    if unfit and any(claim.needs_a_run for claim in chosen):
        raise InputError(unfit)
    try:
        draws = [[_judged(claim, first) for claim in chosen]]
    except NotRunError:
        raise InputError(unfit) from None
    for index in range(1, repeats if run else 1):
        progress(Progress("repeats", index / repeats, f"{index:,} of {repeats:,}"))
        redrawn = first.with_seed(settings.seed + index)
        draws.append([_judged(claim, redrawn) for claim in chosen])
    rows = [row for of_one_claim in zip(*draws) for row in combine(of_one_claim)]
    judged = {row.claim.key for row in rows}
    notes = [f"{claim.id} gave no finding." for claim in chosen if claim.own and claim.key not in judged]
    if prescribed := [name for name in case.settings.parameters if name not in settings.parameters]:
        notes.append(f"As the claims prescribe: {', '.join(prescribed)}.")
    view: View = "brief" if wanted is None else "cards"
    return Report(case, run, rows, len(draws), bool(require_guarantee), view, notes)


def from_flags(every_row: bool = False, **flags: Any) -> Report:
    report = verify(**flags)
    return replace(report, _view="all") if every_row else report


def _reads_the_run(claim: Claim, case: Case) -> bool:
    try:
        return claim.needs_a_run or not rows_of(claim, case.changed(planned={}))
    except NotRunError:
        return True


def _judged(claim: Claim, runs: Plan) -> list[Row]:
    case = runs.case_of(claim)
    rows = rows_of(claim, case)
    if case is runs.shared:
        return rows
    elsewhere = f"a run of its own, with {settings_text(case.settings.parameters)}"
    return [row.judged_on(elsewhere) for row in rows]
