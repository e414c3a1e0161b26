"""What is to be run: one learner on one model, with one set of parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from cmdp_lp import CMDP
from verify.experiments.identity import digest
from verify.experiments.runs.trial import Question

Value: TypeAlias = str | bool | int | float  # of a grid key
Coordinates: TypeAlias = Mapping[str, Value]


@dataclass(frozen=True, eq=False)
class Subject:
    """A model with its variables filled in."""

    key: str  # the same for the same model
    model: CMDP
    name: str
    label: str  # its name, with the values of its variables
    variables: Coordinates = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Cell:
    """The runs that differ only in their seed."""

    key: str  # under which they are stored
    subject: Subject
    algorithm: str  # the variant's label
    question: Question
    seeds: Sequence[int]
    tune: int  # the number of trials that come first
    part: str = ""
    values: Coordinates = field(default_factory=dict)  # of the grid keys that apply to it
    is_trial: bool = False

    @property
    def coordinates(self) -> Coordinates:
        return {"part": self.part, "model": self.subject.name, "algorithm": self.algorithm, **self.values}

    def with_parameters(self, parameters: Mapping[str, float]) -> "Cell":
        if not parameters:
            return self
        return replace(self, question=self.question.with_parameters(parameters), key=digest(self.key, parameters))
