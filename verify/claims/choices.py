"""What "for every" comes to on one model: a chooser gives each quantified object a value, by its name."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from cmdp_lp import CMDP, InputError
from cmdp_lp.errors import shown, within
from cmdp_lp.formats import native
from cmdp_lp.formats.documents import an_object, parse_document, require_format, required
from cmdp_lp.inputs.files import JsonObject, Location, read_text, reading, write_json
from cmdp_lp.model.matrices import real_array
from cmdp_lp.numbers.arrays import Floats
from verify.claims.findings import Premise, PremiseFailedError

CHOICES_FORMAT = "cmdp-choices/1"
_WIDEST = 1000.0  # of a range that a claim leaves open-ended

Kind = Literal["number", "multipliers", "policy", "model"]
Choice: TypeAlias = float | Floats | CMDP


@dataclass(frozen=True)
class Quantifier:
    """One `any_…` of a claim. Its range is finite, and may depend on the model."""

    name: str
    kind: Kind
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def over(cls, name: str, kind: Kind, low: float, high: float) -> "Quantifier":
        if not low <= high:
            raise PremiseFailedError(f"the range of {name} is not empty")
        least = min(float(high), 0.0) - _WIDEST if low == -math.inf else float(low)
        most = max(least, 0.0) + _WIDEST if high == math.inf else float(high)
        return cls(name, kind, least, most)


Chooser: TypeAlias = Callable[[Quantifier, Any], Choice]  # it is also given the `Case` that asks


@dataclass(eq=False)
class Reading:
    """What a claim has chosen, assumed and read. A case shares it with all its views."""

    chooser: Chooser
    made: dict[str, Choice] = field(default_factory=dict)
    kinds: dict[str, Kind] = field(default_factory=dict)
    assumed: list[Premise] = field(default_factory=list)  # by the claim that is being measured
    asked: int = 0  # how often, so that nothing that rests on a choice is cached
    greatest_factor: float = 0.0  # of the numbers and multipliers by which it may have scaled a value's error
    has_read_the_scale: bool = False
    has_float_values: bool = False  # though exact ones were asked for

    def forget(self) -> None:
        """Before the next claim."""
        self.assumed = []
        self.greatest_factor = 0.0
        self.has_read_the_scale = False
        self.has_float_values = False

    def restart(self, chooser: Chooser) -> None:
        self.chooser = chooser
        self.made = {}
        self.kinds = {}

    def note_size(self, factors: float | Floats) -> None:
        self.greatest_factor = max(self.greatest_factor, float(np.abs(factors).max(initial=0.0)))

    def choice(self, quantifier: Quantifier, case: Any) -> Choice:
        name = quantifier.name
        self.asked += 1
        if self.kinds.setdefault(name, quantifier.kind) != quantifier.kind:
            raise InputError(f"The name {shown(name)} is given to two kinds of object.")
        if name not in self.made:
            self.made[name] = _admitted(self.chooser(quantifier, case), quantifier, case.model)
        choice = self.made[name]
        if not isinstance(choice, CMDP):
            self.note_size(choice)
        return choice


def _admitted(choice: Choice, quantifier: Quantifier, model: CMDP) -> Choice:
    what = f"The choice of {shown(quantifier.name)}"
    if quantifier.kind == "model":
        if not (isinstance(choice, CMDP) and choice.posed.decisions.same_as(model.posed.decisions)):
            raise InputError(f"{what} must be a model with the same states, actions and steps.")
        return choice
    shapes = {"number": (), "multipliers": (len(model.constraints),), "policy": model.posed.decisions.shape[-2:]}
    array = real_array(choice, what)
    if array.shape != shapes[quantifier.kind] or not np.isfinite(array).all():
        raise InputError(f"{what} must be finite, and of shape {shapes[quantifier.kind]}; found {shown(choice)}.")
    array = np.clip(array, quantifier.low, quantifier.high)
    return float(array) if quantifier.kind == "number" else array


def replaying(choices: Mapping[str, Choice], otherwise: Chooser | None = None) -> Chooser:
    return partial(_replayed, dict(choices), otherwise)  # which can be pickled with a result


def _replayed(choices: dict[str, Choice], otherwise: Chooser | None, quantifier: Quantifier, case: Any) -> Choice:
    if quantifier.name in choices:
        return choices[quantifier.name]
    if otherwise is None:
        raise InputError(f"The choices give no value for {shown(quantifier.name)}.")
    return otherwise(quantifier, case)


def choices_json(choices: Mapping[str, Choice]) -> JsonObject:
    return {
        name: native.to_document(choice) if isinstance(choice, CMDP) else np.asarray(choice).tolist()
        for name, choice in choices.items()
    }


def save_choices(path: Location, choices: Mapping[str, Choice]) -> None:
    write_json(path, {"format": CHOICES_FORMAT, "choices": choices_json(choices)})


def load_choices(path: Location) -> dict[str, Choice]:
    with reading(path):
        document = parse_document(read_text(path))
        require_format(document, CHOICES_FORMAT)
        choices: dict[str, Choice] = {}
        for name, value in an_object(required(document, "choices", "The file"), "'choices'").items():
            with within(f"The choice of {shown(name)}"):
                is_model = isinstance(value, dict)
                choices[name] = native.from_document(value).pose() if is_model else real_array(value, "It")
    return choices
