"""`describe`: the report of `cmdp solve` or of `cmdp learn`, for a result that a program has already."""

from typing import overload

from cmdp_lp import CMDP, Infeasible, InputError, Optimum
from cmdp_lp.model.cmdp import require_model
from primal_dual import Run
from verify.commands.learn.run import Learned
from verify.commands.solve.result import Solved


@overload
def describe(model: CMDP, result: Optimum | Infeasible) -> Solved: ...
@overload
def describe(model: CMDP, result: Run) -> Learned: ...
def describe(model: CMDP, result: Optimum | Infeasible | Run) -> Solved | Learned:
    """What `cmdp_lp.solve` or `primal_dual.learn` returned for `model`, as a report with tables.

    >>> model = cmdp_lp.load("example:rover")
    >>> list(verify.describe(model, cmdp_lp.solve(model)).tables)
    ['constraints', 'randomised', 'policy']
    """
    require_model(model)
    if isinstance(result, Optimum | Infeasible):
        return Solved(result)
    if not isinstance(result, Run):
        raise InputError(f"Expected the result of solve or of learn; found {type(result).__name__}.")
    return Learned.of(model, result)
