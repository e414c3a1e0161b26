"""A claim: where it is stated, what it says, and the function that measures it on a case."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from cmdp_lp.errors import InputError, shown
from verify.claims.findings import Finding

if TYPE_CHECKING:
    from verify.case import Case

Measure: TypeAlias = Callable[["Case"], Finding | Iterable[Finding]]

USER_TRACE = "trace"  # in place of an algorithm's name: the iterates of somebody else's method


@dataclass(frozen=True)
class Search:
    """Where `falsify` looks. Each tuple lists choices, and each range is searched on a log scale."""

    algorithm: str = "model-based"
    settings: Sequence[str] = ("relaxed",)
    recipes: Sequence[str] = ("paper",)
    constraints: Sequence[int] = (1, 2)
    horizons: Sequence[int] = ()  # none, for discounted models
    known_model: bool = True
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of parameters; ints stay whole
    fixed: Mapping[str, Any] = field(default_factory=dict)  # parameters with one value
    first: tuple[Sequence[float], Sequence[float], float] | None = None  # a bandit (r, c, b) to start from


@dataclass(frozen=True, eq=False)
class Claim:
    id: str
    statement: str
    measure: Measure
    variant: str = "printed"
    known_false: bool = False
    algorithms: Sequence[str] | None = None  # whose runs it speaks of; None for any
    setting: str | None = None  # the only one in which it speaks
    guarantee: bool = False  # it is what the user runs the learner for, so that a miss decides the exit status
    search: Search = field(default_factory=Search)
    same_as: str | None = None  # the claim that it restates, beside which the terminal lists it

    def findings(self, case: "Case") -> list[Finding]:
        return case.shared(self._measured)

    def _measured(self, case: "Case") -> list[Finding]:
        found = self.measure(case)
        findings = list(found) if isinstance(found, Iterable) else [] if found is None else [found]
        if not all(isinstance(finding, Finding) for finding in findings):
            raise InputError(f"The claim {shown(self.id)} must give a Finding, or several; found {shown(found)}.")
        return findings


def claim(name: str, statement: str, **details: Any) -> Callable[[Measure], Claim]:
    """Make a claim of a function that takes a Case and gives a Finding, or several.

    A function that gives nothing has no row. `details` are the other fields of Claim.
    """
    return lambda measure: Claim(name, statement, measure, **details)
