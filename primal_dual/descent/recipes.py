"""The parameters of Algorithm 1, as each source prescribes them. docs/algorithm-1.md has them as a table.

Only S, A, d, γ, ε, δ and a lower bound ζ on the Slater constant are used, all in unit scale. With h = 1/(1 − γ),
η = U/(h√T) always. Rational parameters are exact, and the union bounds, which reach 1e-300, stay logarithms.
"""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from fractions import Fraction
from typing import Any

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import argument
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import exact
from primal_dual.settings import Settings
from primal_dual.simulators.simulator import Simulator, Terms
from primal_dual.simulators.task import outline

Given = Mapping[str, Any]  # the parameters that were set, by name


@dataclass(frozen=True)
class Sizes:
    states: int
    actions: int  # the most that any state has
    constraints: int  # 1 if there are none, as the formulas divide by it
    h: Fraction

    @classmethod
    def of(cls, model: CMDP) -> "Sizes":
        first = model.dynamics.stages[0].first_pair
        actions = int((first[1:] - first[:-1]).max())
        return cls(len(model.states), actions, max(len(model.constraints), 1), 1 / (1 - model.exact_discount))


@dataclass(frozen=True)
class Parameters:
    """In unit scale. N is per state–action pair, and None if the model is known."""

    N: int | None
    T: int
    U: Fraction
    eta: float
    eps1: Fraction
    omega: Fraction
    eps_opt: Fraction
    shift: Fraction  # b′ − b
    zeta: Fraction | None  # None where the recipe does not use it

    @property
    def theta(self) -> float:
        """A gradient smaller than this is rounded away."""
        return float(self.eps1) / (2 * self.eta)

    def to_json(self) -> JsonObject:
        return {name: float(value) if isinstance(value, Fraction) else value for name, value in vars(self).items()}


def recipe_parameters(simulator: Simulator, **overrides: Fraction | int | None) -> Parameters:
    """Those of the run's recipe, but for the `overrides` that are not None. `zeta` is in the model's units.

    What follows from a parameter that is set is derived from it.
    """
    settings = simulator.settings
    given: Given = {name: value for name, value in overrides.items() if value is not None}
    epsilon = exact(settings.epsilon) / exact(simulator.task.scale.largest_span)
    sizes = Sizes.of(outline(simulator.task))
    if settings.strict:
        found = _strict(simulator, sizes, epsilon, given)
    else:
        found = _relaxed(settings.recipe, sizes, epsilon, given)
    if settings.known_model:
        return found
    return replace(found, N=_within_reach(given.get("N") or _samples(settings, sizes, epsilon, found)))


def planned_parameters(model: CMDP, settings: Settings, given: Given) -> Parameters:
    """Those that a run on `model` would take."""
    return recipe_parameters(Simulator(model, Terms(), settings, given={}), **given)


def _relaxed(recipe: str, sizes: Sizes, epsilon: Fraction, given: Given) -> Parameters:
    """Buckley et al.'s Theorem 3, and Theorem 2.1.1 of the thesis."""
    h = sizes.h
    d = sizes.constraints
    omega = given.get("omega", epsilon / (8 * h))
    shift = given.get("shift", -3 * epsilon / 8)
    eps_opt = given.get("eps_opt", epsilon / 4)
    factor = {"thesis": Fraction(32, 5), "corrected": 32 * (1 + omega) / 3}.get(recipe, 16)
    U = given.get("U", factor * h / epsilon)
    if recipe == "corrected":
        T = given.get("T", _iterations_of_theorem_1(sizes, U, eps_opt))
        eps1 = given.get("eps1", U / (2 * T))
    else:
        factor = Fraction("5242.88") if recipe == "thesis" else 32768 * d**2
        T = given.get("T", math.ceil(factor * (h / epsilon) ** 4))
        eps1 = given.get("eps1", (epsilon / h) ** 2 / (96 * d if recipe == "paper" else 96))
    return Parameters(None, T, U, _step_size(h, U, T, given), eps1, omega, eps_opt, shift, None)


def _strict(simulator: Simulator, sizes: Sizes, epsilon: Fraction, given: Given) -> Parameters:
    """Buckley et al.'s Theorem 4, and Theorem 2.2.1 of the thesis. The shift is their Δ."""
    recipe = simulator.settings.recipe
    h = sizes.h
    d = sizes.constraints
    from_zeta = {"paper": {"shift", "U", "T", "eps1"}, "thesis": {"U"}}.get(recipe, {"shift", "U"})
    uses_zeta = not from_zeta.issubset(given)  # if not, the model needs no margin
    zeta = min(simulator.unit_slater(given.get("zeta")), h) if uses_zeta else h
    omega = given.get("omega", epsilon / (10 * h))
    fraction = {"paper": zeta / (40 * d), "thesis": Fraction(1, 10)}.get(recipe, zeta / 20)
    shift = given.get("shift", fraction * epsilon / h)
    eps_opt = given.get("eps_opt") or _positive("shift", shift, "eps_opt") / 5
    if recipe == "paper":
        U = given.get("U", 8 * h / zeta)
        T = given.get("T") or math.ceil(12800 * d**2 * h**4 / (_positive("shift", shift, "T") * zeta) ** 2)
        eps1 = given.get("eps1", (epsilon * zeta) ** 2 / (240000 * d * h**4))
    else:
        U = given.get("U", 4 * (1 + omega) * h / zeta)
        T = given.get("T", _iterations_of_theorem_1(sizes, U, eps_opt))
        printed = eps_opt**2 / (12 * d * h**2)  # Theorem 1's ε₁, at κ = U/2. It is too coarse.
        eps1 = given.get("eps1", U / (2 * T) if recipe == "corrected" else printed)
    eta = _step_size(h, U, T, given)
    return Parameters(None, T, U, eta, eps1, omega, eps_opt, shift, zeta if uses_zeta else None)


def _iterations_of_theorem_1(sizes: Sizes, U: Fraction, eps_opt: Fraction) -> int:
    kappa = U / 2
    return math.ceil(4 * (U * sizes.constraints * sizes.h / eps_opt) ** 2 * (1 + 1 / kappa**2))


def _step_size(h: Fraction, U: Fraction, T: int, given: Given) -> float:
    root = math.sqrt(_within_reach(T))
    return float(given.get("eta", float(U / h) / root))


def _samples(settings: Settings, sizes: Sizes, epsilon: Fraction, used: Parameters) -> int:
    """N, from C(δ) of Lemmas 2 and 5, and C′(δ) of Lemma 4."""
    S, A, d, h = astuple(sizes)
    accuracy = _positive("shift", used.shift, "N") ** 2 if settings.strict else epsilon**2
    omega = _positive("omega", used.omega, "N")
    log_eh = 1 + _log(h)

    def dependent(log_delta: float, log_net: float) -> Fraction:
        """C(δ) = 72 log(16 f_max S A log(eh) h²/(ιδ)), with the gap ι = ωδ/(30 h |Λ|^d S A²)."""
        log_iota = _log(omega / (30 * h * S * A**2)) + log_delta - d * log_net
        size = 16 * (1 + omega + d * used.U) * S * A * h**2
        return Fraction(72 * (_log(size) + math.log(log_eh) - log_iota - log_delta))

    if settings.recipe == "corrected":  # at δ/((d + 1)|Λ|^d), a union bound over the signals and the net
        log_share = math.log(settings.delta / (d + 1)) - d * math.log(math.ceil(used.U / used.eps1) + 1)
        factor = Fraction(25, 16) if settings.strict else 64
        return max(1, math.ceil(factor * dependent(log_share, 0.0) * h**3 / accuracy))
    risks = settings.delta, settings.delta / d
    C, C_each = (dependent(math.log(risk), max(_log(used.U / used.eps1), 0.0)) for risk in risks)
    free, free_each = (Fraction(72 * math.log(4 * S * log_eh / risk)) for risk in risks)
    if settings.strict:
        need = max(100 * C, 25 * C_each / 16, 100 * free * accuracy / epsilon**2, free_each)
    else:
        need = max(64 * C, 64 * C_each / 9, 64 * free, 256 * free_each / 9)
    return math.ceil(max(need * h**3 / accuracy, 4 * h * C_each, 1))


def _positive(name: str, value: Fraction, derived: str) -> Fraction:
    if not value > 0:
        raise InputError(f"The recipe derives {derived} from a positive {name}. Set {derived} too.")
    return value


def _within_reach(count: int) -> int:
    if count > 10**100:
        raise InputError(f"The recipe asks for over 1e100 samples or iterations: raise {argument('epsilon')}.")
    return count


def _log(value: Fraction) -> float:
    return math.log(value.numerator) - math.log(value.denominator)
