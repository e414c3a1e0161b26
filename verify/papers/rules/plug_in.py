"""The plug-in learner: the optimum of the same empirical CMDP that Algorithm 1 works on."""

from collections.abc import Iterator

import numpy as np

from cmdp_lp import Optimum, evaluate
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.numbers.intervals import ends
from verify.claims.expectations import Expected
from verify.claims.rules import update_rule
from verify.claims.trace import Trace
from verify.papers.rules.empirical import empirical_cmdp, prescribed


@update_rule("plug-in", output=None, ranges={"N": (1, 10**9)})
def plug_in(trace: Trace) -> Iterator[Expected]:
    r"""$\hat{P}$ comes from $N$ draws for each pair, $r_p = r + U[0, ω]$, and $b'$ is $b$ shifted. The output is
    optimal for that CMDP or, if it is infeasible, violates its limits least. Parameters that are not set are the
    recipe's.
    """
    case = trace.case
    spans = trace.scale.spans
    perturbation = 0.0
    if trace.is_foreign:  # its perturbation is unknown, and may cost up to ωh
        if "N" in trace.given or trace.has_estimates:
            trace.may_rest_on("the draws behind P̂")
        omega, shift = prescribed(trace, "omega", "shift")
        moves = zip(case.model.constraints, spans[1:].tolist())
        limits = [bound.exact_limit + bound.sign * exact(shift * span) for bound, span in moves]
        model = case.model.with_limits(limits)
        answer = case.solve(model)
        perturbation = omega * trace.h * spans[0]
    else:
        yield from empirical_cmdp(trace)
        model = case.empirical_model
        answer = case.empirical_answer or case.solve(model)
    found = evaluate(model, case.run.policy)
    sizes = trace.h * (case.scale.spans + np.abs(case.scale.offsets))
    slack = 10 * trace.precision * sizes + found.errors
    if case.run.empirical is not None:
        reported = np.array(ends(case.run.empirical))
        values = np.append(found.value, found.constraint_values)
        yield Expected("reported value on the empirical CMDP", reported, values, slack, first=None)
    first = len(trace) - 1 if trace.is_foreign else None
    if isinstance(answer, Optimum):
        gap = np.array([(answer.value - found.value) * model.objective.sign])
        allowed = slack @ np.append(1.0, answer.multipliers) + perturbation
        yield Expected("gap on the empirical CMDP", gap, 0.0, allowed, relation="<=", first=first)
    least = 0.0 if isinstance(answer, Optimum) else answer.slater.lower
    room = slack[1:] if isinstance(answer, Optimum) else slack[1:].max()
    margins = found.margins[None]
    place = trace.constraint_name
    yield Expected("margin on the empirical CMDP", margins, least, room, relation=">=", place=place, first=first)
