"""How our own papers state their claims: a function's docstring is the statement, and its body measures that."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import wraps
from typing import Any, Generic, TypeAlias, TypeVar

from verify.claims.case import Case
from verify.claims.claim import Claim, Measure, claim, register
from verify.claims.findings import Finding

Terms = TypeVar("Terms")
Stated: TypeAlias = Callable[[Terms], Finding | Iterable[Finding]]


def statement_of(function: object) -> str:
    """The first paragraph of its docstring, with TeX between dollar signs. Later ones are only comments."""
    return " ".join((function.__doc__ or "").split("\n\n")[0].split())


def the_case(case: Case) -> Case:
    return case


class Section(Generic[Terms]):
    """Claims that share some options of `@claim`. Each is a function of the `terms` that are taken of a case."""

    def __init__(self, terms: Callable[[Case], Terms], **shared: Any) -> None:
        self._terms = terms
        self._shared = shared

    def claim(self, name: str, **options: Any) -> Callable[[Stated[Terms]], Claim]:
        declared = self._shared | options
        return lambda function: claim(name, statement_of(function), **declared)(self._measure(function))

    def corrects(self, printed: Claim, **changes: Any) -> Callable[[Stated[Terms]], Claim]:
        """Our variant of a paper's claim. It is about the same runs, but has its own conditions."""
        ours = replace(printed, variant="corrected", origin="ours", known_false=False, conditions=None)
        return lambda function: register(
            replace(ours, statement=statement_of(function), measure=self._measure(function), **changes)
        )

    def _measure(self, function: Stated[Terms]) -> Measure:
        return wraps(function)(lambda case: function(self._terms(case)))
