"""A model as it comes from our own search or from Storm, and the limits within which it is built."""

from collections.abc import Mapping
from dataclasses import dataclass

from cmdp_lp.errors import InputError, argument
from cmdp_lp.formats.prism.columns import Column
from cmdp_lp.formats.prism.expressions import Expression
from cmdp_lp.formats.prism.spelling import Spelling
from cmdp_lp.model.valuations import Valuations
from cmdp_lp.numbers.arrays import Ints


@dataclass(frozen=True)
class Budget:
    trusted_states: int  # a program whose variables allow no more is built whatever it takes
    states: int  # any other is given up at this many,
    seconds: int  # or after this much CPU time,
    memory: int  # or at this many bytes. 0 is no bound

    @classmethod
    def of(cls, states: int) -> "Budget":
        return cls(states, states, 0, 0)

    def exceeded(self, cause: str) -> InputError:
        option = argument("options", "max_states=N")
        return InputError(f"Too large: {cause}. If the model is meant to be so large, give {option}.")


@dataclass(frozen=True, eq=False)
class Built:
    states: int
    owner: Ints  # the state of each choice, in order
    action: Ints  # each choice's index into `actions`
    actions: list[str]
    choice: Ints  # of each branch, in order
    target: Ints  # several branches of a choice may have the same
    chances: Column
    rewards: dict[str, Column]  # for each choice, with its state's added
    labels: dict[str, Ints]
    valuations: Valuations | None
    definitions: Mapping[str, Expression]  # the constants and formulas that a property may use
    spelling: Spelling
    ranked_rewards: list[str]  # those that R{1}, R{2}, … stand for
    is_dtmc: bool

    @property
    def is_rounded(self) -> bool:
        """Whether some number is irrational, so that each stands for its nearest double."""
        return any(column.values.is_rounded for column in (self.chances, *self.rewards.values()))
