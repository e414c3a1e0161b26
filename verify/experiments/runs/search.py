"""The search for the least count, such as N, with which a learner meets its goal."""

import math
from collections.abc import Callable

from cmdp_lp import CMDP, InputError, Optimum
from primal_dual.engine.interface import Learner
from verify.claims.case import Case
from verify.experiments.identity import digest
from verify.experiments.runs.trial import Question, Result, Search, measured
from verify.planning import without_a_run
from verify.report.provenance import model_hash

_QUANTILES = ("gap", "violation", "samples")  # that a search reports of its trials
_STRIDE = 8
_RESOLUTION = 1.1


def stops_by_itself(learner: Learner) -> bool:
    """Such a learner has no N to search for: it samples until it has proved its goal."""
    return learner.query_parameter == "budget"


def search_once(question: Question, optimum: Optimum, seed: int) -> Result:
    assert question.search
    if stops_by_itself(question.learner):
        return _stopped(question, optimum, seed)
    return _searched(question, question.search, optimum, seed)


def _stopped(question: Question, optimum: Optimum, seed: int) -> Result:
    """In place of a search, one run. Its N is the mean over the pairs."""
    result = measured(question.case(optimum, seed))
    mean = math.ceil(result["samples"] / len(optimum.model.posed.decisions.action))
    return result | {"least": max(mean, 1) if result["met"] else None, "optimum": optimum.value, "N": None}


def _searched(question: Question, search: Search, optimum: Optimum, seed: int) -> Result:
    """A value passes if at most a share δ of its trials miss the goal. Every trial has draws of its own."""
    allowed = int(question.settings.delta * search.trials + 1e-9)
    stream = digest(question.identity, seed, model_hash(optimum.model))
    quantiles: dict[int, Result] = {}

    def passes(value: int) -> bool:
        asked = question.with_parameters({search.least: value})
        results = []
        misses = 0
        for trial in range(search.trials):
            results.append(measured(asked.case(optimum, int(digest(stream, value, trial), 16))))
            misses += not results[-1]["met"]
            if misses > allowed:
                return False
        rank = max(search.trials - 1 - allowed, 0)
        quantiles[value] = {name: sorted(each[name] for each in results)[rank] for name in _QUANTILES}
        return True

    least = least_passing(passes, search.up_to)
    found = {"met": False} if least is None else quantiles[least] | {"met": True}
    return found | {"least": least, "optimum": optimum.value, "N": _prescribed_samples(question, optimum.model)}


def _prescribed_samples(question: Question, model: CMDP) -> int | None:
    try:
        planned = without_a_run(Case(model, question.algorithm, question.settings))
        return dict(planned.parameters).get("N")
    except InputError:  # as with omega = 0, for which no recipe has an N
        return None


def least_passing(passes: Callable[[int], bool], up_to: int) -> int | None:
    """To within 10%, or None if `up_to` fails. Climbs from 1 and then bisects on a logarithmic scale.

    The climb ends at two passes in a row, since a very small count can pass by luck where larger ones fail.
    """
    low = 0
    high = None
    value = 1
    while True:
        if not passes(value):
            low = value
            high = None
        elif high is None:
            high = value
        else:
            break
        if value == up_to:
            break
        value = min(value * _STRIDE, up_to)
    while high is not None and high > max(low + 1, low * _RESOLUTION):
        middle = max(math.isqrt(low * high), low + 1)
        low, high = (low, middle) if passes(middle) else (middle, high)
    return high
