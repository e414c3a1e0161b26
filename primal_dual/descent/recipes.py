"""The parameters of Algorithm 1, as each source prescribes them. docs/algorithm-1.md has them as a table.

Only S, A, d, γ, ε, δ and a lower bound ζ on the Slater constant are used, all in unit scale. With h = 1/(1 − γ),
η = U/(h√T) always. Rational parameters are exact, and the union bounds, which reach 1e-300, stay logarithms.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

from cmdp_lp.errors import InputError, argument
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.inputs.numerals import exact
from cmdp_lp.model.cmdp import CMDP
from primal_dual.settings import Settings
from primal_dual.simulators.simulator import Simulator, Terms
from primal_dual.simulators.task import outline


@dataclass(frozen=True)
class Sizes:
    states: int
    actions: int  # the most that any state has
    constraints: int  # 1 if there are none, as the formulas divide by it
    h: Fraction

    @classmethod
    def of(cls, task: CMDP) -> "Sizes":
        first = task.dynamics.stages[0].first_pair
        actions = int((first[1:] - first[:-1]).max())
        return cls(len(task.states), actions, max(len(task.constraints), 1), 1 / (1 - task.exact_discount))

    def log_iota(self, omega: Fraction, log_delta: float, log_net: float) -> float:
        """log of ι = ωδ(1 − γ)/(30 |Λ|^d S A²), the gap that Lemma 5 promises at every point of the net."""
        spread = math.log(30 * self.states * self.actions**2) + self.constraints * log_net
        return log(omega / self.h) + log_delta - spread

    def dependent_constant(self, largest_reward: Fraction, log_iota: float, log_delta: float) -> float:
        """C(δ) = 72 log(16 f_max S A log(e·h) h² / (ιδ)), of Lemma 2."""
        size = 16 * largest_reward * self.states * self.actions * self.h**2
        return 72 * (log(size) + math.log(1 + log(self.h)) - log_iota - log_delta)

    def independent_constant(self, delta: float) -> float:
        """C′(δ) = 72 log(4 S log(e·h) / δ), of Lemma 4."""
        return 72 * math.log(4 * self.states * (1 + log(self.h)) / delta)

    def printed_constant(self, omega: Fraction, cap: Fraction, eps1: Fraction, delta: float) -> float:
        """C(δ) of Theorem 2."""
        log_iota = self.log_iota(omega, math.log(delta), max(log(cap / eps1), 0.0))
        return self.dependent_constant(1 + omega + self.constraints * cap, log_iota, math.log(delta))

    def corrected_constant(self, omega: Fraction, cap: Fraction, eps1: Fraction, delta: float) -> float:
        """C̃: Lemmas 2 and 5 at δ′ = δ/((d + 1)|Λ|^d), a union bound over the signals and the net."""
        d = self.constraints
        log_delta = math.log(delta / (d + 1)) - d * math.log(math.ceil(cap / eps1) + 1)
        return self.dependent_constant(1 + omega + d * cap, self.log_iota(omega, log_delta, 0.0), log_delta)

    def step_size(self, cap: Fraction, iterations: int) -> float:
        return float(cap / self.h) / math.sqrt(iterations)


def log(value: Fraction) -> float:
    return math.log(value.numerator) - math.log(value.denominator)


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
    """Those of the run's recipe, but for the `overrides` that are not None. `zeta` is in the model's units."""
    settings = simulator.settings
    given = {name: value for name, value in overrides.items() if value is not None}
    epsilon = exact(settings.epsilon) / exact(simulator.task.scale.largest_span)
    zeta = partial(simulator.unit_slater, given.get("zeta"))
    sizes = Sizes.of(outline(simulator.task))
    return prescribe(sizes, settings, epsilon, zeta, given)


def planned_parameters(model: CMDP, settings: Settings, given: Mapping[str, Any]) -> Parameters:
    """Those that a run on `model` would take."""
    return recipe_parameters(Simulator(model, Terms(), settings, given={}), **given)


def prescribe(
    sizes: Sizes, settings: Settings, epsilon: Fraction, zeta: Callable[[], Fraction], given: Mapping[str, Any]
) -> Parameters:
    """The recipe's parameters for `epsilon` in unit scale. What follows from a `given` one is derived from it."""
    recipe = (_Strict if settings.strict else _Relaxed)(sizes, settings, epsilon, given, zeta)
    omega, shift, eps_opt, cap, iterations, eps1 = map(recipe.get, ("omega", "shift", "eps_opt", "U", "T", "eps1"))
    samples = None if settings.known_model else recipe.get("N")
    if max(iterations, samples or 0) > 10**100:
        raise InputError(
            f"The recipe asks for more than 1e100 samples or iterations: raise {argument('epsilon')}."
        )
    eta = float(given["eta"]) if "eta" in given else sizes.step_size(cap, iterations)
    return Parameters(samples, iterations, cap, eta, eps1, omega, eps_opt, shift, recipe.known.get("zeta"))


class _Recipe:
    """A method per parameter, called only if the parameter is needed and was not given."""

    def __init__(
        self,
        sizes: Sizes,
        settings: Settings,
        epsilon: Fraction,
        given: Mapping[str, Any],
        zeta: Callable[[], Fraction],
    ) -> None:
        self.sizes = sizes
        self.name = settings.recipe
        self.delta = settings.delta
        self.epsilon = epsilon
        self.h = sizes.h
        self.d = sizes.constraints
        self.known = {name: value for name, value in given.items() if name != "zeta"}
        self.zeta = lambda: min(zeta(), sizes.h)

    def get(self, name: str) -> Any:
        if name not in self.known:
            self.known[name] = getattr(self, name)()
        return self.known[name]

    def positive(self, name: str, wanted: str) -> Fraction:
        value: Fraction = self.get(name)
        if not value > 0:
            raise InputError(f"The recipe derives {wanted} from a positive {name}. Set {wanted} too.")
        return value

    def iterations_of_theorem_1(self) -> int:
        cap: Fraction = self.get("U")
        eps_opt: Fraction = self.get("eps_opt")
        kappa = cap / 2
        return math.ceil(4 * (cap * self.d * self.h / eps_opt) ** 2 * (1 + 1 / kappa**2))

    def net(self) -> tuple[Fraction, Fraction, Fraction]:
        return self.positive("omega", "N"), self.get("U"), self.get("eps1")

    def printed_samples(self, *demands: Fraction) -> int:
        """`demands` multiply C(δ), C(δ/d), C′(δ) and C′(δ/d)."""
        sizes = self.sizes
        risks = (self.delta, self.delta / self.d)
        constants = [sizes.printed_constant(*self.net(), risk) for risk in risks]
        constants += [sizes.independent_constant(risk) for risk in risks]
        needs = [self.h**3 * demand * Fraction(constant) for demand, constant in zip(demands, constants)]
        return max(1, math.ceil(max(*needs, 4 * self.h * Fraction(constants[1]))))

    def corrected_samples(self, demand: Fraction) -> int:
        constant = self.sizes.corrected_constant(*self.net(), self.delta)
        return max(1, math.ceil(self.h**3 * demand * Fraction(constant)))


class _Relaxed(_Recipe):
    """Buckley et al.'s Theorem 3, and Theorem 2.1.1 of the thesis."""

    def omega(self) -> Fraction:
        return self.epsilon / (8 * self.h)

    def shift(self) -> Fraction:
        return -3 * self.epsilon / 8

    def eps_opt(self) -> Fraction:
        return self.epsilon / 4

    def U(self) -> Fraction:
        factor = {"thesis": Fraction(32, 5), "corrected": 32 * (1 + self.get("omega")) / 3}.get(self.name, 16)
        return Fraction(factor * self.h / self.epsilon)

    def T(self) -> int:
        if self.name == "corrected":
            return self.iterations_of_theorem_1()
        factor = Fraction("5242.88") if self.name == "thesis" else 32768 * self.d**2
        return math.ceil(factor * (self.h / self.epsilon) ** 4)

    def eps1(self) -> Fraction:
        if self.name == "corrected":
            return Fraction(self.get("U") / (2 * self.get("T")))
        return (self.epsilon / self.h) ** 2 / (96 * (self.d if self.name == "paper" else 1))

    def N(self) -> int:
        accuracy = self.epsilon**2
        if self.name == "corrected":
            return self.corrected_samples(64 / accuracy)
        return self.printed_samples(64 / accuracy, 64 / (9 * accuracy), 64 / accuracy, 256 / (9 * accuracy))


class _Strict(_Recipe):
    """Buckley et al.'s Theorem 4, and Theorem 2.2.1 of the thesis. The shift is their Δ."""

    def omega(self) -> Fraction:
        return self.epsilon / (10 * self.h)

    def shift(self) -> Fraction:
        if self.name == "thesis":
            return self.epsilon / (10 * self.h)
        return Fraction(self.epsilon * self.get("zeta") / (self.h * (40 * self.d if self.name == "paper" else 20)))

    def eps_opt(self) -> Fraction:
        return self.positive("shift", "eps_opt") / 5

    def U(self) -> Fraction:
        return Fraction((8 if self.name == "paper" else 4 * (1 + self.get("omega"))) * self.h / self.get("zeta"))

    def T(self) -> int:
        if self.name != "paper":
            return self.iterations_of_theorem_1()
        zeta: Fraction = self.get("zeta")
        return math.ceil(12800 * self.d**2 * self.h**4 / (self.positive("shift", "T") * zeta) ** 2)

    def eps1(self) -> Fraction:
        if self.name == "paper":
            return Fraction((self.epsilon * self.get("zeta")) ** 2 / (240000 * self.d * self.h**4))
        if self.name == "corrected":
            return Fraction(self.get("U") / (2 * self.get("T")))
        # Theorem 1's ε₁ as printed, at κ = U/2. It is too coarse.
        return Fraction(self.get("eps_opt") ** 2 / (12 * self.d * self.h**2))

    def N(self) -> int:
        accuracy = self.positive("shift", "N") ** 2
        if self.name == "corrected":
            return self.corrected_samples(25 / (16 * accuracy))
        return self.printed_samples(100 / accuracy, 25 / (16 * accuracy), 100 / self.epsilon**2, 1 / accuracy)
