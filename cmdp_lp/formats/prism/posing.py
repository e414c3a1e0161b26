"""The terms of a property, as an objective, limits and a criterion."""

from dataclasses import replace

import numpy as np

from cmdp_lp.errors import InputError, MissingFlagError, UnboundedError, argument
from cmdp_lp.formats.prism.terms import Term
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.dynamics import Name
from cmdp_lp.model.goals import Constraint, Objective
from cmdp_lp.model.signals import Target
from cmdp_lp.solvers.every_policy import missing_for_ever

_NOTHING = "nothing"  # the objective of a property that only asks whether its limits can be met


def posed(draft: Draft, terms: list[Term], start: Name | None) -> CMDP:
    if start is None:
        _require_one_start(draft)
    nothing = _NOTHING
    while nothing in draft.dynamics.stages[0].signals:
        nothing += "_"
    objectives = []
    constraints = []
    for term in terms:
        signal = _signal(term, nothing)
        if term.aim == "maximize" or term.aim == "minimize":
            objectives.append(Objective(signal, term.aim))
        else:
            limit = exact(term.limit, f"The bound of {term.text}")
            constraints.append(Constraint(signal, term.aim, limit, term.on_every_policy))
    if len(objectives) > 1:
        raise InputError(
            "The property has several =?, and so asks for a Pareto curve. Give all but one a bound, which "
            "`cmdp frontier` can then move."
        )
    timing = _common_timing(terms)
    if not objectives or timing.horizon == 0:
        draft = _with_zero_signal(draft, nothing)
    draft = replace(
        draft,
        dynamics=replace(draft.dynamics, notes=(*draft.dynamics.notes, *_notes(terms))),
        objective=objectives[0] if objectives else Objective(nothing),
        constraints=tuple(constraints),
        discount=timing.discount,
        horizon=1 if timing.horizon == 0 else timing.horizon,
        average=timing.average,
    )
    model = draft.pose(start=start)
    if len(terms) == 1 and _gains_by_delay(terms[0]) and terms[0].on_every_policy == "no":
        _require_sure_arrival(model, terms[0])
    return model


def _signal(term: Term, nothing: str) -> str:
    if term.horizon == 0:  # no reward is earned, and a chance is settled by the first state
        return f"state[{term.subject}]" if term.measure == "reach" else nothing
    if term.measure in ("reach", "avoid"):
        chance = f"{term.measure}[{term.subject}]"
        return f"{chance} before[{term.stop}]" if term.stop else chance
    counted = term.subject if term.measure == "reward" else f"state[{term.subject}]"
    return f"{counted} until[{term.stop}]" if term.stop else counted


def _common_timing(terms: list[Term]) -> Term:
    """The term whose span of time all share. A chance of ever getting somewhere also goes with averages."""
    averages = [term for term in terms if term.average]
    first = (averages or terms)[0]
    for term in terms:
        same_average = term.average == first.average or term.measure in ("reach", "avoid")
        if not (same_average and term.horizon == first.horizon and term.discount == first.discount):
            raise InputError(
                f"The property mixes horizons, which cannot be asked: {first.text} counts {_span(first)}, "
                f"and {term.text} counts {_span(term)}."
            )
    return first


def _span(term: Term) -> str:
    if term.average:
        return "a long-run average"
    steps = "all steps" if term.horizon is None else f"{term.horizon:,} step(s)"
    return steps if term.discount == 1 else f"{steps} at discount {float(term.discount):g}"


def _gains_by_delay(term: Term) -> bool:
    """PRISM gives R [F target] the value infinity under a policy that may miss the target."""
    return bool(term.stop) and term.measure != "reach" and term.aim in ("maximize", "at_least")


def _notes(terms: list[Term]) -> list[str]:
    if terms[0].on_every_policy != "no":
        return []
    notes = []
    if all(term.limit is not None for term in terms):
        notes.append("The property has no =?, so the question is whether some policy meets its limits.")
    if len(terms) > 1 and any(map(_gains_by_delay, terms)):
        notes.append("R [F …] allows only the policies that reach its target with probability 1.")
    return notes


def _require_one_start(draft: Draft) -> None:
    """PRISM answers for each initial state, and not for their mean."""
    if (starts := len(draft.dynamics.labels["init"])) > 1:
        raise MissingFlagError(
            f"There are {starts:,} initial states, and the answer may differ among them. Give "
            f"{argument('start', 'STATE')}, or {argument('start', 'init')} to make each equally likely."
        )


def _with_zero_signal(draft: Draft, name: str) -> Draft:
    (stage,) = draft.dynamics.stages
    stage = replace(stage, signals={**stage.signals, name: np.zeros(len(stage.pair_action))})
    return replace(draft, dynamics=replace(draft.dynamics, stages=(stage,)))


def _require_sure_arrival(model: CMDP, term: Term) -> None:
    if staying := missing_for_ever(model, Target.of(model.dynamics, term.stop)):
        raise UnboundedError(
            f"{term.text} is infinite, since a policy can miss the target by returning to state "
            f"{model.dynamics.shown_state(staying[0])} for ever. To allow only the policies that reach it, "
            f"use {argument('until')}."
        )
