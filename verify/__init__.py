"""Verdicts on theorems, learners and policies, against the certified optimum.

The names in `__all__`, and those of `verify.testing`, are the public interface. The modules beneath are private.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from verify.claims.case import Case as Case
    from verify.claims.claim import ClaimError as ClaimError
    from verify.claims.claim import claim as claim
    from verify.claims.findings import Finding as Finding
    from verify.claims.findings import Premise as Premise
    from verify.commands.certify.policies import BoundedPolicy as BoundedPolicy
    from verify.commands.certify.result import Certification as Certification
    from verify.commands.certify.run import certify as certify
    from verify.commands.check.result import Verdict as Verdict
    from verify.commands.check.run import check as check
    from verify.commands.claims.run import Catalogue as Catalogue
    from verify.commands.claims.run import list_claims as list_claims
    from verify.commands.compare.result import Comparison as Comparison
    from verify.commands.compare.run import compare as compare
    from verify.commands.conditions.result import Conditions as Conditions
    from verify.commands.conditions.run import conditions as conditions
    from verify.commands.describe import describe as describe
    from verify.commands.exam.result import Exam as Exam
    from verify.commands.exam.run import exam as exam
    from verify.commands.falsify.result import Falsification as Falsification
    from verify.commands.falsify.run import falsify as falsify
    from verify.commands.frontier.result import Frontier as Frontier
    from verify.commands.frontier.run import frontier as frontier
    from verify.commands.learn.run import Learned as Learned
    from verify.commands.proof_files import write_proof as write_proof
    from verify.commands.prove.result import LemmaProof as LemmaProof
    from verify.commands.prove.run import prove as prove
    from verify.commands.solve.result import Solved as Solved
    from verify.commands.study.result import Study as Study
    from verify.commands.study.run import study as study
    from verify.commands.verify.result import Report as Report
    from verify.commands.verify.run import verify as verify
    from verify.registry import load_plugin as load_plugin

# Imported on first use, so that `cmdp --help` loads no numerical library.
_HOMES = {
    "BoundedPolicy": "commands.certify.policies",
    "Case": "claims.case",
    "Catalogue": "commands.claims.run",
    "Certification": "commands.certify.result",
    "ClaimError": "claims.claim",
    "Comparison": "commands.compare.result",
    "Conditions": "commands.conditions.result",
    "Exam": "commands.exam.result",
    "Falsification": "commands.falsify.result",
    "Finding": "claims.findings",
    "Frontier": "commands.frontier.result",
    "Learned": "commands.learn.run",
    "LemmaProof": "commands.prove.result",
    "Premise": "claims.findings",
    "Report": "commands.verify.result",
    "Solved": "commands.solve.result",
    "Study": "commands.study.result",
    "Verdict": "commands.check.result",
    "certify": "commands.certify.run",
    "check": "commands.check.run",
    "claim": "claims.claim",
    "compare": "commands.compare.run",
    "conditions": "commands.conditions.run",
    "describe": "commands.describe",
    "exam": "commands.exam.run",
    "falsify": "commands.falsify.run",
    "frontier": "commands.frontier.run",
    "list_claims": "commands.claims.run",
    "load_plugin": "registry",
    "prove": "commands.prove.run",
    "study": "commands.study.run",
    "verify": "commands.verify.run",
    "write_proof": "commands.proof_files",
}


if not TYPE_CHECKING:  # or else a type checker would accept any name
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'verify' has no attribute {name!r}")
        return getattr(importlib.import_module(f"verify.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
