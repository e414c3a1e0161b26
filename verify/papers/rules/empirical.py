"""The empirical CMDP of Buckley et al., eq. (4), and the rules of the learners that solve one outright.

The plug-in learner takes the optimum of the CMDP that Algorithm 1 works on. GM-CRL is as we reconstruct it.
"""

import math
from collections.abc import Iterator

import numpy as np

from cmdp_lp import Optimum, evaluate
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.numbers.arrays import EPS, Floats
from cmdp_lp.numbers.intervals import ends
from verify.claims.expectations import Expected
from verify.claims.findings import PremiseFailedError
from verify.claims.rules import update_rule
from verify.claims.trace import IncompleteTraceError, Trace
from verify.papers.buckley.prescription import formulas
from verify.papers.rules.chance import least_of, plausible
from verify.papers.rules.extended_lp import MOST_FLOWS, Box, solves_extended_lp
from verify.papers.rules.samples import empirical_kernel


def prescribed(trace: Trace, *names: str) -> list[float]:
    """Each as the user set it, or else by the recipe's formula."""
    wanted = trace.case.shared(formulas)
    return [float(trace.parameter(name, wanted[name])) for name in names]


def empirical_cmdp(trace: Trace) -> Iterator[Expected]:
    """P̂ from N draws for each pair, r_p = r + U[0, ω] and b′ = b + shift. All else is the true model's."""
    case = trace.case
    if case.run.empirical_model is None:
        raise IncompleteTraceError("an empirical model")
    true = trace.problem
    found = trace.scale.problem(case.run.empirical_model)
    omega, shift = prescribed(trace, "omega", "shift")
    draws = None if case.known_model else _draws(trace)
    queries = (draws or 0) * len(true.payoffs)
    yield Expected("queries", case.run.queries, queries, 4 * EPS * queries)
    yield from empirical_kernel(case.model, case.run.empirical_model, draws)

    rounding = 8 * EPS * (1 + omega + np.abs(trace.scale.offsets) / trace.scale.spans)
    room = rounding[1:] * (trace.h + np.abs(true.limits)) + 1e-9 * abs(shift)
    shifts = (found.limits - true.limits)[None]
    yield Expected("shift of the limit", shifts, shift, room, place=trace.constraint_name, first=None)
    changes = [
        found.payoffs[:, 1:] - true.payoffs[:, 1:],
        found.start - true.start,
        found.discount - true.discount,
    ]
    largest = max(np.abs(each).max(initial=0.0) for each in map(np.asarray, changes))
    yield Expected("change to the constraints' signals, the start or the discount", largest, 0.0, rounding.max())
    noise = found.payoffs[:, 0] - true.payoffs[:, 0]
    middle = omega / 2
    yield Expected("perturbation", noise[None], middle, middle + rounding[0], place=trace.row_name, first=None)
    if omega:
        yield plausible("such a perturbation from U[0, ω]", _uniform_p_value(noise / omega, rounding[0] / omega))


def _draws(trace: Trace) -> int:
    """N. Its formula has a logarithm, so that two correct programs may round it up differently."""
    wanted: int = trace.case.shared(formulas)["N"]
    used: int = trace.case.run.parameters["N"] or 0
    return trace.parameter("N", used if abs(used - wanted) <= 1 + 1e-9 * wanted else wanted)


def _uniform_p_value(draws: Floats, rounding: float) -> float:
    """From the greatest and the least, their range, and Dvoretzky, Kiefer and Wolfowitz's inequality."""
    n = len(draws)
    greatest, rest, spread = (np.array([draws.max(), 1 - draws.min(), np.ptp(draws)]) + 2 * rounding).clip(0, 1)
    distance = np.abs(np.sort(draws) - (np.arange(n) + 0.5) / n).max() + 0.5 / n - rounding
    shape = 2 * math.exp(-2 * n * max(distance, 0.0) ** 2)
    return least_of(greatest**n, rest**n, n * spread ** (n - 1), shape)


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


@update_rule("gm-crl", output="last", ranges={"N": (1, 10**6)})
def gm_crl(trace: Trace) -> Iterator[Expected]:
    r"""As reconstructed: $\hat{P}$ comes from $N$ draws of each pair, and the policy solves the extended LP over
    all $P$ within $\min\left(\sqrt{2\hat{P}(1 - \hat{P})L/N} + \frac{2L}{3N}, \sqrt{L/(2N)}\right)$ of it, where
    $L = \log(20(d + 2)S^3 A/δ)$.
    """
    case = trace.case
    S, A = case.model.posed.decisions.shape
    if len(trace.uniform) * S > MOST_FLOWS:
        raise PremiseFailedError(f"the extended LP has at most {MOST_FLOWS:,} flows")
    empirical = case.model if trace.is_foreign else case.empirical_model
    kernel = empirical.posed.steps[0].kernel.toarray()
    radii = np.zeros_like(kernel)
    N = None
    if "N" in trace.given or trace.has_estimates:
        trace.may_rest_on("the draws behind P̂")
    if not (trace.is_foreign or case.known_model):
        L = math.log(4 * 5 * (trace.d + 2) * S**3 * A / case.delta)
        epsilon = case.epsilon / trace.scale.largest_span
        needed = 1152 * (math.log(2) * case.model.discount / epsilon) ** 2 * S * trace.h**3 * L
        N = trace.parameter("N", max(math.ceil(needed), 1))
        share = L / N
        bernstein = np.sqrt(2 * share * (kernel - kernel**2).clip(0)) + 2 * share / 3
        radii = trace.parameter("bonus", 1.0) * bernstein.clip(0, math.sqrt(share / 2))
        N = case.run.parameters["N"]  # which the formula gives only to rounding
        yield Expected("queries", case.run.queries, N * len(kernel))
    yield solves_extended_lp(trace, 0, Box(kernel, radii), trace.problem.payoffs, 1e-5)
    if not trace.is_foreign:
        yield from empirical_kernel(case.model, empirical, N)
