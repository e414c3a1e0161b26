"""Verdicts on theorems, learners and policies, against the certified optimum.

The names in `__all__`, and those of `verify.testing`, are the public interface. The modules beneath are private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verify.case import Case
    from verify.catalogue import list_claims
    from verify.checking import Verdict, check
    from verify.claims.claim import claim
    from verify.claims.findings import Finding, Premise
    from verify.comparison import compare
    from verify.describing import describe
    from verify.falsification import falsify
    from verify.frontiers import frontier
    from verify.studies import study
    from verify.verification import Report, verify

# Imported on first use, so that `cmdp --help` loads no numerical library.
_HOMES = {
    "Case": "case",
    "Finding": "claims.findings",
    "Premise": "claims.findings",
    "Report": "verification",
    "Verdict": "checking",
    "check": "checking",
    "claim": "claims.claim",
    "compare": "comparison",
    "describe": "describing",
    "falsify": "falsification",
    "frontier": "frontiers",
    "list_claims": "catalogue",
    "study": "studies",
    "verify": "verification",
}

__all__ = [
    "Case",
    "Finding",
    "Premise",
    "Report",
    "Verdict",
    "check",
    "claim",
    "compare",
    "describe",
    "falsify",
    "frontier",
    "list_claims",
    "study",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'verify' has no attribute {name!r}")
    return getattr(importlib.import_module(f"verify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
