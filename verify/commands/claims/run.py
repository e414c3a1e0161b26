"""`list_claims`: the registry as a table. docs/claims.md is made from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.progress import Listener
from primal_dual.engine.run import TRACE
from primal_dual.registry import all_learners
from verify.claims.claim import Claim, Statement, expected_of
from verify.registry import find_claims, registry
from verify.report.document import Card, Cards, Document, Section, Table
from verify.report.result import Reported
from verify.sections.claim_cards import glossaries, source_of, statement_of
from verify.sections.claim_tables import claim_name

_ON_NOTATION = "h = 1/(1 − γ), a hat marks an estimate, and π̄ is the output. The page has a full key."
_NEEDS = {
    "empirical-model": "an empirical model",
    "iterates": "iterates",
    "estimates": "estimates from rollouts",
}


def _subjects(claim: Statement) -> str:
    needs = [_NEEDS[need] for need in claim.needs if need != "model"]
    about = ", ".join(claim.algorithms or ()) or (f"a run with {' and '.join(needs)}" if needs else "any run")
    return f"{about} ({claim.setting})" if claim.setting else about


def _status(claim: Statement) -> str:
    proved = f"proved for d = {', '.join(map(str, claim.proved_for))}" if claim.proved_for else ""
    if claim.known_false:
        return f"refuted, but {proved}" if proved else "refuted"
    return proved or "only tested"


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue(Reported):
    """`tables["claims"]` has a row for each claim. A user's own come first."""

    _claims: Sequence[Statement]
    _algorithms: Sequence[tuple[str, ...] | None]  # for each claim

    def to_json(self) -> JsonObject:
        keys = ("id", "variant", "known_false", "proved_for", "needs", "setting", "origin")
        claims = [
            {
                **{key: getattr(each, key) for key in keys},
                "statement": each.plain_statement,
                "algorithms": algorithms,
            }
            for each, algorithms in zip(self._claims, self._algorithms)
        ]
        return {"format": "cmdp-result/1", "claims": claims}

    def _table(self) -> Table:
        rows = [
            (it.id, it.variant, _status(it), it.known_false, it.origin, _subjects(it), statement_of(it))
            for it in self._claims
        ]
        columns = ["id", "variant", "status", "known false", "origin", "about", "statement"]
        return Table("claims", "Every claim", columns, rows, folded=True)

    def _document(self) -> Document:
        return self._with([self._table(), *glossaries(self._claims)])

    def _illustrated(self) -> Document:
        by_source: dict[str, list[Card]] = {}
        for each in self._claims:
            card = Card(claim_name(each), _labelled(each), statement_of(each))
            unpublished = "Your claims" if each.own else "Our own checks"
            by_source.setdefault(each.paper.name if each.paper else unpublished, []).append(card)
        papers = [Cards(f"paper-{index}", *entry) for index, entry in enumerate(by_source.items())]
        return self._with([*papers, *glossaries(self._claims), self._table()])

    def _summary(self) -> Document:
        rows = [(each.id, f"[{_labelled(each)}] {each.plain_statement}") for each in self._claims]
        return self._with([Table("claims", "Claims", ["id", "statement"], rows)], notes=[_ON_NOTATION])

    def _with(self, sections: Sequence[Section], notes: Sequence[str] = ()) -> Document:
        false = sum(each.known_false for each in self._claims)
        proved = sum(bool(each.proved_for) and not each.known_false for each in self._claims)
        tested = len(self._claims) - proved - false
        total = counted(len(self._claims), "claim")
        verdict = f"{total}: {proved} proved, {false} refuted and {tested} only tested."
        return Document("claims", verdict, "yes", sections, notes=notes)


def _labelled(claim: Statement) -> str:
    source = source_of(claim) or claim.variant
    return f"{source}; {_status(claim)}; about {_subjects(claim)}"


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
