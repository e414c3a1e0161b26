"""What the theorems ask of Algorithm 1's parameters, in unit scale, as docs/algorithm-1.md tabulates them.

They are written from the sources and share no code with the learner, so that a fault in its recipe shows.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from cmdp_lp.inputs.numerals import exact
from verify.claims.analysis import slater_bound
from verify.claims.case import Case
from verify.claims.findings import PremiseFailedError

LARGEST = 10**100  # of N and T


def _log(value: Fraction) -> float:
    """Also where the value is beyond a float."""
    return math.log(value.numerator) - math.log(value.denominator)


@dataclass(frozen=True)
class Formula:
    text: str
    value: Callable[["Prescription"], Any]


class Prescription:
    """The sources' formulas on a case. Where one of the recipe's reads another, a `given` value stands in."""

    def __init__(self, case: Case, given: Mapping[str, Any]) -> None:
        self._case = case
        self._given = given
        self.recipe: Mapping[str, Formula] = _RECIPES[case.settings.setting, case.settings.recipe]
        self.S = len(case.model.states)
        self.A = int(np.diff(case.model.posed.decisions.first_row).max())  # the most that any state has
        self.d: int = max(len(case.model.constraints), 1)  # the formulas divide by it
        self.h: Fraction = 1 / (1 - case.model.exact_discount)
        self.delta = case.delta
        self.epsilon: Fraction = exact(case.epsilon) / exact(case.scale.largest_span)

    def __getitem__(self, name: str) -> Any:
        """The value that a run should use."""
        if name in self._given:
            return self._given[name]
        value = self.recipe[name].value(self)
        return max(1, math.ceil(value)) if name in ("N", "T") else value

    @cached_property
    def zeta(self) -> Fraction:
        return slater_bound(self._case, self._given.get("zeta"))

    def positive(self, name: str) -> Fraction:
        value: Fraction = self[name]
        if value <= 0:
            raise PremiseFailedError(f"{name} is positive")
        return value

    def log_iota(self, omega: Fraction, log_delta: float, log_points: float) -> float:
        """Lemma 5: ι = ωδ(1 − γ)/(30·|Λ|^d·S·A²), for a net Λ of so many points."""
        return _log(omega / (30 * self.h * self.S * self.A**2)) + log_delta - self.d * log_points

    def lemma_2(self, largest_reward: Fraction, log_iota: float, log_delta: float) -> float:
        """C(δ) = 72 log(16·f_max·S·A·log(eh)·h²/(ιδ))."""
        numerator = 16 * largest_reward * self.S * self.A * Fraction(1 + _log(self.h)) * self.h**2
        return 72 * (_log(numerator) - log_iota - log_delta)

    def lemma_4(self, delta: float) -> float:
        """C′(δ) = 72 log(4S·log(eh)/δ)."""
        return 72 * math.log(4 * self.S * (1 + _log(self.h)) / delta)

    def theorem_2(self, omega: Fraction, U: Fraction, eps1: Fraction, delta: float) -> float:
        """C(δ) for f_max = 1 + ω + dU and |Λ| = U/ε₁."""
        log_iota = self.log_iota(omega, math.log(delta), _log(max(U / eps1, Fraction(1))))
        return self.lemma_2(1 + omega + self.d * U, log_iota, math.log(delta))

    def theorem_2_corrected(self, omega: Fraction, U: Fraction, eps1: Fraction, delta: float) -> float:
        """C̃: Lemmas 2 and 5 for each point of the net and each signal, at δ/((d + 1)|Λ|^d)."""
        log_share = math.log(delta) - math.log(self.d + 1) - self.d * math.log(math.ceil(U / eps1) + 1)
        return self.lemma_2(1 + omega + self.d * U, self.log_iota(omega, log_share, 0.0), log_share)

    def iterations(self, U: Fraction, eps_opt: Fraction, kappa: Fraction) -> int:
        """Theorem 1: T = 4U²d²h²(1 + 1/κ²)/ε_opt²."""
        return math.ceil(4 * U**2 * self.d**2 * self.h**2 * (1 + 1 / kappa**2) / eps_opt**2)

    def resolution(self, U: Fraction, eps_opt: Fraction, kappa: Fraction) -> Fraction:
        """Theorem 1: ε₁ = ε_opt²κ/(6dUh²)."""
        return eps_opt**2 * kappa / (6 * self.d * U * self.h**2)

    def step(self, U: Fraction, T: int) -> float:
        """Theorem 1: η = U/(h√T)."""
        return float(U / self.h) / math.sqrt(T)

    def printed_samples(self, *deviations: Fraction) -> Fraction:
        """Enough that √(C·h³/N) is within the `deviations`, for C(δ), C(δ/d), C′(δ) and C′(δ/d) in turn."""
        risks = (self.delta, self.delta / self.d)
        constants = [self.theorem_2(*self._net, risk) for risk in risks]
        constants += [self.lemma_4(risk) for risk in risks]
        needs = [Fraction(each) * self.h**3 / deviation**2 for each, deviation in zip(constants, deviations)]
        return max(*needs, 4 * self.h * Fraction(constants[1]))

    def corrected_samples(self, deviation: Fraction) -> Fraction:
        return Fraction(self.theorem_2_corrected(*self._net, self.delta)) * self.h**3 / deviation**2

    @property
    def _net(self) -> tuple[Fraction, Fraction, Fraction]:
        return self.positive("omega"), self["U"], self["eps1"]


def _strict_samples(p: Prescription) -> Fraction:
    shift = p.positive("shift")
    return p.printed_samples(shift / 10, 4 * shift / 5, p.epsilon / 10, shift)


_STEP = Formula("U/(h√T)", lambda p: p.step(p["U"], min(p["T"], LARGEST**2)))
_THEOREM_1_T = Formula("4U²d²h²(1 + 4/U²)/ε_opt²", lambda p: p.iterations(p["U"], p["eps_opt"], p["U"] / 2))
_FINE_NET = Formula("U/(2T)", lambda p: p["U"] / (2 * p["T"]))

_RELAXED = {  # the proof of Theorem 3
    "N": Formula(
        "N_R", lambda p: p.printed_samples(p.epsilon / 8, 3 * p.epsilon / 8, p.epsilon / 8, 3 * p.epsilon / 16)
    ),
    "T": Formula("32768d²h⁴/ε⁴", lambda p: 32768 * p.d**2 * p.h**4 / p.epsilon**4),
    "U": Formula("16h/ε", lambda p: 16 * p.h / p.epsilon),
    "eta": _STEP,
    "eps1": Formula("ε²/(96dh²)", lambda p: p.epsilon**2 / (96 * p.d * p.h**2)),
    "omega": Formula("ε/(8h)", lambda p: p.epsilon / (8 * p.h)),
    "eps_opt": Formula("ε/4", lambda p: p.epsilon / 4),
    "shift": Formula("−3ε/8", lambda p: -3 * p.epsilon / 8),
}
_NET_WITHOUT_D = Formula("ε²/(96h²)", lambda p: p.epsilon**2 / (96 * p.h**2))

_STRICT = {  # the proof of Theorem 4
    "N": Formula("N_S", _strict_samples),
    "T": Formula("12800d²h⁴/(Δζ)²", lambda p: 12800 * p.d**2 * p.h**4 / (p.positive("shift") * p.zeta) ** 2),
    "U": Formula("8h/ζ", lambda p: 8 * p.h / p.zeta),
    "eta": _STEP,
    "eps1": Formula("ε²ζ²/(240000dh⁴)", lambda p: p.epsilon**2 * p.zeta**2 / (240000 * p.d * p.h**4)),
    "omega": Formula("ε/(10h)", lambda p: p.epsilon / (10 * p.h)),
    "eps_opt": Formula("Δ/5", lambda p: p.positive("shift") / 5),
    "shift": Formula("εζ/(40dh)", lambda p: p.epsilon * p.zeta / (40 * p.d * p.h)),
}
_STRICT_STATEMENT = _STRICT | {
    "T": _THEOREM_1_T,
    "U": Formula("4(1 + ω)h/ζ", lambda p: 4 * (1 + p["omega"]) * p.h / p.zeta),
    "eps1": Formula("ε_opt²/(12dh²)", lambda p: p["eps_opt"] ** 2 / (12 * p.d * p.h**2)),
    "shift": Formula("εζ/(20h)", lambda p: p.epsilon * p.zeta / (20 * p.h)),
}

_RECIPES = {
    ("relaxed", "paper"): _RELAXED,
    ("relaxed", "paper-statement"): _RELAXED | {"eps1": _NET_WITHOUT_D},
    ("relaxed", "thesis"): _RELAXED
    | {
        "T": Formula("5242.88h⁴/ε⁴", lambda p: Fraction(131072, 25) * p.h**4 / p.epsilon**4),
        "U": Formula("32h/(5ε)", lambda p: 32 * p.h / (5 * p.epsilon)),
        "eps1": _NET_WITHOUT_D,
    },
    ("relaxed", "corrected"): _RELAXED
    | {
        "N": Formula("64C̃h³/ε²", lambda p: p.corrected_samples(p.epsilon / 8)),
        "T": _THEOREM_1_T,
        "U": Formula("32(1 + ω)h/(3ε)", lambda p: 32 * (1 + p["omega"]) * p.h / (3 * p.epsilon)),
        "eps1": _FINE_NET,
    },
    ("strict", "paper"): _STRICT,
    ("strict", "paper-statement"): _STRICT_STATEMENT,
    ("strict", "thesis"): _STRICT_STATEMENT | {"shift": Formula("ε/(10h)", lambda p: p.epsilon / (10 * p.h))},
    ("strict", "corrected"): _STRICT_STATEMENT
    | {
        "N": Formula("25C̃h³/(16Δ²)", lambda p: p.corrected_samples(4 * p.positive("shift") / 5)),
        "eps1": _FINE_NET,
    },
}


def formulas(case: Case) -> dict[str, Any]:
    """What each parameter should be, given those that the user set. With a known model there is no N."""
    prescription = Prescription(case, case.given_parameters)
    return {name: prescription[name] for name in prescription.recipe if name != "N" or not case.known_model}
