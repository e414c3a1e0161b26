"""`list_claims`: the registry as a table. docs/claims.md is made from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from verify.claims.claim import USER_TRACE, Claim
from verify.claims.registry import find_claims, registry
from verify.report.document import Document, Reported, Table


def list_claims(name: str | None = None) -> "Catalogue":
    """All the claims, or the variants of one."""
    return Catalogue(registry() if name is None else find_claims(name))


def manual_page() -> str:
    """docs/claims.md"""
    from verify.report.layout import Layout
    from verify.report.markdown import escape, table

    document = list_claims()._document()
    (claims,) = (section for section in document.sections if isinstance(section, Table))
    opening = "`make docs` writes this page from the registry. The [errata](errata.md) show the false statements."
    return "\n\n".join(["# Claims", opening, *map(escape, document.notes), table(Layout.of(claims))]) + "\n"


def _subjects(claim: Claim) -> str:
    names = ["a trace" if name == USER_TRACE else name for name in claim.algorithms or ["any learner"]]
    return ", ".join(names) + (f" ({claim.setting})" if claim.setting else "")


@dataclass(frozen=True, eq=False, repr=False)
class Catalogue(Reported):
    _claims: Sequence[Claim]

    def to_json(self) -> dict[str, Any]:
        keys = ("id", "variant", "known_false", "statement", "algorithms", "setting")
        return {
            "format": "cmdp-result/1",
            "claims": [{key: getattr(each, key) for key in keys} for each in self._claims],
        }

    def _document(self) -> Document:
        rows = [
            (each.id, each.variant, each.known_false, _subjects(each), each.statement) for each in self._claims
        ]
        return self._with(Table("claims", "Claims", ["id", "variant", "known false", "about", "statement"], rows))

    def _summary(self) -> Document:
        rows = [
            (
                each.id,
                f"{each.variant.capitalize()}{', and false' * each.known_false}; about {_subjects(each)}. "
                f"{each.statement}",
            )
            for each in self._claims
        ]
        return self._with(Table("claims", "Claims", ["id", "statement"], rows))

    def _with(self, table: Table) -> Document:
        false = sum(each.known_false for each in self._claims)
        notation = (
            "h = 1/(1 − γ). V̂ is a value under P̂, π̄ the output mixture, dev(π) = |V^π − V̂^π|, and κ = U − ‖λ*‖∞."
        )
        return Document(
            "claims",
            f"{len(self._claims)} claims, of which {false} are false as printed.",
            "yes",
            [table],
            notes=[notation],
        )
