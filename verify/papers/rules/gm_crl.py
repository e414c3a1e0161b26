"""GM-CRL's rule, as we reconstruct it."""

import math
from collections.abc import Iterator

import numpy as np

from verify.claims.expectations import Expected
from verify.claims.findings import PremiseFailedError
from verify.claims.rules import update_rule
from verify.claims.trace import Trace
from verify.papers.rules.extended_lp import MOST_FLOWS, Box, solves_extended_lp
from verify.papers.rules.samples import empirical_kernel


@update_rule("gm-crl", output="last", ranges={"N": (1, 10**6)})
def gm_crl(trace: Trace) -> Iterator[Expected]:
    r"""As reconstructed: $\hat{P}$ comes from $N$ draws of each pair, and the policy solves the extended LP over
    all $P$ within $\min\left(\sqrt{2\hat{P}(1 - \hat{P})L/N} + \frac{2L}{3N}, \sqrt{L/(2N)}\right)$ of it, where
    $L = \log(20(d + 2)S^3 A/δ)$.
    """
    case = trace.case
    S, A = case.model.decisions.shape
    if len(trace.uniform) * S > MOST_FLOWS:
        raise PremiseFailedError(f"the extended LP has at most {MOST_FLOWS:,} flows")
    empirical = case.model if trace.is_foreign else case.empirical_model
    kernel = empirical.steps[0].kernel.toarray()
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
