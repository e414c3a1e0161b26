"""The learners of which only a rate was read. A rate has no constant, so each row gives the least one that fits.

All are measured in unit scale, and without the logarithms that Õ hides.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.claims.analysis import slater_bound
from verify.claims.case import Case
from verify.claims.claim import Claim, Measure
from verify.claims.findings import Finding, PremiseFailedError
from verify.claims.paper import Paper
from verify.claims.section import Section, the_case
from verify.papers.shared_findings import least_constant, multiplier_cap

EFRONI = Paper(
    "Efroni et al. 2020",
    "Efroni, Mannor and Pirotta, 2020. The rates are from second-hand notes on the paper.",
    {
        "$n$": "the most next states of a pair",
        "$ϱ$": r"a bound on the multipliers, here $\frac{2H}{ζ}$",
        "strong": "summed over the episodes without cancellation",
    },
)
BRANTLEY = Paper("Brantley et al. 2020", "Brantley et al., 2020. The rate is recalled.")
WEI = Paper("Wei et al. 2022", "Wei, Liu and Ying, AISTATS 2022, PMLR 151. The rate is from the abstract.")
BAI = Paper("Bai et al. 2022", "Bai et al., 2022. The rate is from the abstract, and from Buckley et al.")
HASANZADEZONUZY = Paper(
    "HasanzadeZonuzy et al. 2021",
    "HasanzadeZonuzy, Kalathil and Shakkottai, IJCAI 2021. The rate is as Buckley et al. give it.",
)
DING = Paper("Ding et al. 2023", "Ding, Wei, Zhang and Ribeiro, 2023. From the abstract, and second-hand notes.")

_ROUNDING = 1e-9

rates = Section(the_case, origin="ours", question="optimisation")


def _rate(algorithm: str, paper: Paper, online: bool = False) -> Callable[[Measure], Claim]:
    ranges = {"N" if algorithm == "gm-crl" else "T": (10, 60)}
    horizons = (1, 2, 3) if online else ()
    return rates.claim(f"{algorithm}/rate", paper=paper, algorithms=algorithm, ranges=ranges, horizons=horizons)


def _errors(case: Case) -> Floats:
    """(T, 1 + d): each iterate's gap, and by how much it misses each limit."""
    return np.column_stack([case.iterates.gaps, -case.iterates.margins]) / case.scale.spans


def _fits(errors: Floats, rate: float, names: tuple[str, str]) -> Iterator[Finding]:
    for name, own in zip(names, (errors[:1], errors[1:])):
        if len(own):
            yield least_constant("C", max(float(own.max()), 0.0) / rate, f"C, for the {name}")


def _weak(case: Case, rate: float) -> Iterator[Finding]:
    return _fits(_errors(case).sum(axis=0), rate, ("regret", "violation"))


def _last(case: Case, rate: float) -> Iterator[Finding]:
    return _fits(_errors(case)[-1], rate, ("gap", "violation"))


def _optimism_rate(case: Case) -> float:
    H, S, A = case.model.posed.decisions.shape
    n = max(int(np.diff(stage.kernel.indptr).max()) for stage in case.model.posed.steps)
    return math.sqrt(S * n * H**4 * case.run.iterations) + (math.sqrt(n) + H) * H**2 * S * A


def _dual_rate(case: Case) -> float:
    dual = multiplier_cap(case) * case.scale.mass * math.sqrt(len(case.model.constraints) * case.run.iterations)
    return _optimism_rate(case) + dual


@_rate("opt-cmdp", EFRONI, online=True)
def opt_cmdp(case: Case) -> Iterator[Finding]:
    r"""OptCMDP's strong regret and violation are at most $C(\sqrt{SnH^4 K} + (\sqrt{n} + H)H^2 SA)$."""
    sums = np.maximum(_errors(case), 0.0).sum(axis=0)
    return _fits(sums, _optimism_rate(case), ("strong regret", "strong violation"))


@_rate("opt-dual", EFRONI, online=True)
def opt_dual(case: Case) -> Finding:
    r"""OptDual's regret is at most $C(\sqrt{SnH^4 K} + (\sqrt{n} + H)H^2 SA + ϱ\sqrt{H^2 dK})$."""
    return next(_weak(case, _dual_rate(case)))


@_rate("opt-primal-dual", EFRONI, online=True)
def opt_primal_dual(case: Case) -> Finding:
    r"""OptPrimalDual's regret is at most $C(\sqrt{SnH^4 K} + (\sqrt{n} + H)H^2 SA + ϱ\sqrt{H^2 dK} + (1 +
    dϱ)H^2\sqrt{K})$.
    """
    largest = 1 + len(case.model.constraints) * multiplier_cap(case)
    return next(_weak(case, _dual_rate(case) + largest * case.scale.mass**2 * math.sqrt(case.run.iterations)))


@_rate("conrl", BRANTLEY, online=True)
def conrl(case: Case) -> Iterator[Finding]:
    r"""ConRL's regret and violation are at most $C⋅S\sqrt{AH^3 K}$."""
    H, S, A = case.model.posed.decisions.shape
    return _weak(case, S * math.sqrt(A * H**3 * case.run.iterations))


@_rate("triple-q", WEI, online=True)
def triple_q(case: Case) -> Finding:
    r"""Triple-Q's regret is at most $C⋅H^4 \sqrt{SA}⋅\frac{K^{0.8}}{ζ}$."""
    H, S, A = case.model.posed.decisions.shape
    return next(_weak(case, H**4 * math.sqrt(S * A) * case.run.iterations**0.8 / slater_bound(case, None)))


@_rate("cspda", BAI)
def cspda(case: Case) -> Finding:
    r"""After $T$ samples, CSPDA's gap is at most $C⋅\frac{h^3 \sqrt{dSA/T}}{ζ}$."""
    size = max(len(case.model.constraints), 1) * math.prod(case.model.posed.decisions.shape)
    return next(_last(case, case.scale.mass**3 * math.sqrt(size / case.run.iterations) / slater_bound(case, None)))


@_rate("gm-crl", HASANZADEZONUZY)
def gm_crl(case: Case) -> Iterator[Finding]:
    r"""With $N$ draws a pair, GM-CRL's gap and violation are at most $C⋅γ\sqrt{Sh^3/N}$."""
    if case.known_model or not case.model.discount:
        raise PremiseFailedError("the samples matter: the model is not known, and γ > 0")
    size = len(case.model.states) * case.scale.mass**3
    return _last(case, case.model.discount * math.sqrt(size / case.parameters["N"]))


@_rate("rpg-pd", DING)
def rpg_pd(case: Case) -> Iterator[Finding]:
    r"""The gap and the violation of RPG-PD's last iterate are at most $\frac{C}{T^{1/6}}$."""
    return _last(case, case.run.iterations ** (-1 / 6))


@_rate("opg-pd", DING)
def opg_pd(case: Case) -> Finding:
    """OPG-PD's iterates converge linearly: the greatest error from iteration $t$ on falls as $C^t$, for some
    $C < 1$. It is fitted until the error is that of rounding.
    """
    errors = _errors(case)
    sizes = np.maximum(np.abs(errors[:, 0]), errors.max(axis=1))
    envelope = np.maximum.accumulate(sizes[::-1])[::-1]
    envelope = envelope[envelope > _ROUNDING * case.scale.mass]
    slope = np.polyfit(np.arange(len(envelope)), np.log(envelope), 1)[0] if len(envelope) > 1 else -math.inf
    return least_constant("C", math.exp(slope), "C, fitted")
