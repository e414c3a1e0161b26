"""What a run is asked to achieve, and the parameters that a user may set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

from cmdp_lp.errors import InputError, unknown
from cmdp_lp.numerals import exact, whole

SETTINGS = ("relaxed", "strict")
RECIPES = ("paper", "paper-statement", "thesis", "corrected")

Reader: TypeAlias = Callable[[Any, str], Any]  # (a user's value or text, its place in errors) to a checked value


@dataclass(frozen=True)
class Goal:
    """With probability 1 − O(δ): a gap of at most ε, and a violation of at most ε (relaxed) or 0 (strict)."""

    setting: str = "relaxed"
    epsilon: float = 0.1
    delta: float = 0.05
    recipe: str = "paper"

    def __post_init__(self) -> None:
        if self.setting not in SETTINGS:
            raise unknown("setting", self.setting, SETTINGS)
        if self.recipe not in RECIPES:
            raise unknown("recipe", self.recipe, RECIPES)
        object.__setattr__(self, "epsilon", float(positive(self.epsilon, "Epsilon (--epsilon)")))
        object.__setattr__(self, "delta", float(positive(self.delta, "Delta (--delta)")))
        if not self.delta < 1:
            raise InputError(f"Delta (--delta) must be below 1; found {self.delta:g}.")

    @property
    def strict(self) -> bool:
        return self.setting == "strict"


def real(value: Any, place: str) -> Fraction:
    return exact(value, place)


def positive(value: Any, place: str) -> Fraction:
    number = exact(value, place)
    if not number > 1e-100:
        raise InputError(f"{place} must be positive, and above 1e-100; found {float(number):g}.")
    return number


def nonnegative(value: Any, place: str) -> Fraction:
    number = exact(value, place)
    if number < 0:
        raise InputError(f"{place} must be 0 or more; found {float(number):g}.")
    return number


def count(value: Any, place: str) -> int:
    return whole(value, place, 1)


def read_parameters(given: Mapping[str, Any], readers: Mapping[str, Reader], algorithm: str) -> dict[str, Any]:
    for name in given:
        if name not in readers:
            raise unknown(f"parameter of {algorithm}:", name, readers)
    return {name: readers[name](value, f"Parameter {name}") for name, value in given.items()}
