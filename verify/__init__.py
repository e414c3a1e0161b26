"""Verdicts on theorems, learners and policies, against the certified optimum.

The names in `__all__`, and those of `verify.testing`, are the public interface. The modules beneath are private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from verify.claims.case import Case
    from verify.claims.claim import claim
    from verify.claims.findings import Finding, Premise
    from verify.commands.catalogue import list_claims
    from verify.commands.certify import certify
    from verify.commands.check import Verdict, check
    from verify.commands.compare import compare
    from verify.commands.conditions import conditions
    from verify.commands.describe import describe
    from verify.commands.falsify import falsify
    from verify.commands.frontier import frontier
    from verify.commands.verification import Report
    from verify.commands.verify import verify
    from verify.registry import load_plugin
    from verify.studies import study

# Imported on first use, so that `cmdp --help` loads no numerical library.
_HOMES = {
    "Case": "claims.case",
    "Finding": "claims.findings",
    "Premise": "claims.findings",
    "Report": "commands.verification",
    "Verdict": "commands.check",
    "certify": "commands.certify",
    "check": "commands.check",
    "claim": "claims.claim",
    "compare": "commands.compare",
    "conditions": "commands.conditions",
    "describe": "commands.describe",
    "falsify": "commands.falsify",
    "frontier": "commands.frontier",
    "list_claims": "commands.catalogue",
    "load_plugin": "registry",
    "study": "studies",
    "verify": "commands.verify",
}

__all__ = [
    "Case",
    "Finding",
    "Premise",
    "Report",
    "Verdict",
    "certify",
    "check",
    "claim",
    "compare",
    "conditions",
    "describe",
    "falsify",
    "frontier",
    "list_claims",
    "load_plugin",
    "study",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'verify' has no attribute {name!r}")
    return getattr(importlib.import_module(f"verify.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
