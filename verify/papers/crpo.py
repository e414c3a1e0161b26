"""Two model-derived consequences of CRPO's rule. No theorem of its paper is claimed."""

from collections.abc import Iterator

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.claims.analysis import ScaledIterates, scaled_iterates
from verify.claims.claim import SearchSpace
from verify.claims.findings import Finding, Premise
from verify.claims.section import Section
from verify.papers.shared_findings import worst_errors

_SEARCH = SearchSpace("crpo", ranges={"T": (2, 300), "step": (0.01, 10.0)})
crpo = Section(scaled_iterates, origin="ours", question="optimisation", algorithms="crpo", search=_SEARCH)


def _room(run: ScaledIterates) -> Floats:
    """(T, d): by how much each iterate passes the test. The limits are not clipped to the values' range."""
    tolerance: float = run.case.parameters["tolerance"]
    return run.estimated_values[:, 1:] - run.case.scale.limits(run.case.model) + tolerance


@crpo.claim("crpo/feasibility")
def feasibility(run: ScaledIterates) -> Iterator[Finding]:
    r"""CRPO's output misses no limit by more than its tolerance plus $‖Q - \hat{Q}‖_∞$."""
    case = run.case
    if run.d:
        violation = (case.scale.limits(case.model) - run.returned_values[1:]).max()
        bound = case.parameters["tolerance"] + run.estimation_error
        passed = Premise("some iterate passed the test", _room(run).min(axis=1).max() >= run.rounding)
        _, worst = worst_errors(case, run.spans)
        yield Finding(violation, "<=", bound, model="true", premises=[passed], tolerance=run.rounding, worst=worst)


@crpo.claim("crpo/improvement")
def improvement(run: ScaledIterates) -> Iterator[Finding]:
    r"""A step of CRPO lowers the value that it climbs (the objective, or a violated constraint) by at most
    $2h‖Q - \hat{Q}‖_∞$.
    """
    if run.T > 1:
        room = _room(run)[:-1]
        climbable = np.column_stack([(room >= -run.rounding).all(axis=1), room < run.rounding])
        losses = np.where(climbable, -np.diff(run.values, axis=0), np.inf).min(axis=1)
        yield Finding(losses.max(), "<=", 2 * run.h * run.estimation_error, model="true", tolerance=run.rounding)
