"""Whether a lemma means the same with a horizon.

There γ is 1, and tables have a first axis for the step. A lemma that reads those without
asking for the horizon is written for discounted models. It might raise no error, and measure nonsense.
"""

import inspect
from dataclasses import dataclass, replace
from typing import Any, cast

from cmdp_lp import CMDP, Optimum
from cmdp_lp.lagrangian import Dual
from cmdp_lp.model.values import Evaluation
from cmdp_lp.results import Slater
from verify.claims.case import Case
from verify.claims.claim import Claim

_DISCOUNTS = {"discount", "exact_discount"}
_TABLES = {"transitions", "signals", "state_values", "action_values", "occupancy", "policy"}


@dataclass(frozen=True)
class _Watched:
    """Stands for a case, or a part of one, and notes the names that are read."""

    _target: Any
    _names: set[str]

    def __getattr__(self, name: str) -> Any:
        self._names.add(name)
        return self._watched(getattr(self._target, name))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._watched(self._target(*arguments, **keywords))

    def _watched(self, part: Any) -> Any:
        has_parts = isinstance(part, Case | CMDP | Optimum | Slater | Evaluation | Dual) or inspect.ismethod(part)
        return _Watched(part, self._names) if has_parts else part


def watched(claim: Claim, names: set[str]) -> Claim:
    """The claim, which now adds what it reads of its case to `names`."""
    return replace(claim, measure=lambda case: claim.measure(cast(Case, _Watched(case, names))))


def needs_a_discount(names: set[str]) -> bool:
    return bool(names & (_DISCOUNTS | _TABLES)) and "horizon" not in names
