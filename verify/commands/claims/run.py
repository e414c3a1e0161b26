"""`list_claims`: the registry as a table. docs/claims.md is made from it."""

from cmdp_lp.progress import Listener
from primal_dual.engine.run import TRACE
from primal_dual.registry import all_learners
from verify.claims.claim import Claim, expected_of
from verify.commands.claims.result import Catalogue
from verify.registry import find_claims, registry


def from_flags(progress: Listener, name: str | None = None) -> Catalogue:
    return list_claims(name)


def list_claims(name: str | None = None) -> Catalogue:
    """All the claims, or the variants of one.

    >>> list(verify.list_claims("buckley/lemma-9").tables["claims"]["variant"])
    ['printed', 'corrected']
    """
    claims = registry() if name is None else find_claims(name)
    return Catalogue([each.stated for each in claims], [_fitting(each) for each in claims])


def manual_page() -> str:
    """docs/claims.md"""
    from verify.report.markdown import sections

    opening = (
        "`make docs` writes this page from the registry. A claim's *origin* is `source` if its paper states it, "
        "and `ours` if it is our check or correction. `cmdp prove` shows the proofs, and the "
        "[errata](errata.md) refute the false ones."
    )
    blocks = filter(None, sections(list_claims()._document().sections, {}))
    return "\n\n".join(["# Claims", opening, *blocks]) + "\n"


def _fitting(claim: Claim) -> tuple[str, ...] | None:
    """The algorithms whose runs it can speak of, with "trace" for iterates from elsewhere. None for any run."""
    if claim.algorithms or set(claim.needs) <= {"model"}:
        return claim.algorithms
    names = [name for name, learner in all_learners().items() if set(claim.needs) <= expected_of(learner)]
    return (*names, TRACE) if set(claim.needs) <= {"model", "iterates"} else tuple(names)
