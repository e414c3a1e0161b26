"""NPG-PD's rule, with the constants of Theorem 10 of Ding et al., JMLR 26(256), 2025."""

import math
from collections.abc import Iterator

from verify.claims.expectations import Expected
from verify.claims.trace import Trace
from verify.papers.rules.rollouts import rollout_rule
from verify.papers.rules.steps import multiplicative_weights, projected_descent


@rollout_rule("npg-pd")
def npg_pd(trace: Trace) -> Iterator[Expected]:
    r"""From the uniform policy and $λ_0 = 0$: $π_{t+1} ∝ π_t⋅\exp(η_1⋅h⋅(\hat{Q}_r + λ_t⋅\hat{Q}_c))$, and
    $λ_{t+1} = \mathrm{clip}(λ_t - η_2⋅(\hat{V}_c - b), 0, U)$. Unless set, $η_1 = 2\log A$,
    $η_2 = \frac{2}{h\sqrt{T}}$ and $U = \frac{2h}{ζ}$.
    """
    h = trace.h
    eta1 = trace.parameter("eta1", 2 * trace.log_actions)
    eta2 = trace.parameter("eta2", 2 / (h * math.sqrt(trace.T)))
    cap = trace.multiplier_cap("U")
    yield multiplicative_weights(trace, eta1 * h * trace.lagrangian, eta1 * h * trace.lagrangian_error)
    yield projected_descent(trace, trace.margins, trace.value_error, eta2, cap)
