"""What `prove` found, as JSON and as a document."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cmdp_lp.inputs.files import JsonObject, write_text
from cmdp_lp.results import RESULT_FORMAT
from verify.claims.claim import Statement
from verify.commands.falsify.result import Falsification
from verify.commands.prove.argument import (
    ON_TERMS,
    Argument,
    arguments_of,
    fact_text,
    latex,
    product_text,
    reasons,
    symbols_of,
)
from verify.prover.identity import Term
from verify.prover.proving import Attempt, Step
from verify.report.document import Document, Outcome, Section, Table
from verify.report.result import Reported
from verify.sections.captions import listed
from verify.sections.claim_tables import claim_name

_COLUMNS = ["weight", "product", "facts used"]


@dataclass(frozen=True, eq=False, repr=False)
class LemmaProof(Reported):
    """Its `outcome` is yes only if the claim is proved for every number of constraints that was asked for."""

    _claim: Statement
    _attempts: Sequence[Attempt]
    search: Falsification | None = None  # for a counterexample, where no proof was found

    @property
    def proved_for(self) -> list[int]:
        return [each.constraints for each in self._proved]

    @property
    def outcome(self) -> Outcome:
        if self.search is None:
            return "yes"
        return "no" if self.search.found else "undecided"

    @property
    def reason(self) -> str | None:
        """Why the first number of constraints that lacks a proof does so."""
        unproved = (f"For d = {each.constraints}, {each.obstacle}." for each in self._attempts if each.obstacle)
        return next(unproved, None)

    def latex(self) -> str:
        """The proofs that were found, for `\\input`."""
        return latex(claim_name(self._claim), self._proved) if self._proved else ""

    def to_json(self) -> JsonObject:
        return {
            "format": RESULT_FORMAT,
            "id": self._claim.id,
            "variant": self._claim.variant,
            "outcome": self.outcome,
            "proved_for": self.proved_for,
            "reason": self.reason,
            "steps": [_step_json(each.constraints, step) for each in self._proved for step in each.steps],
            "search": self.search and self.search.to_json(),
        }

    @property
    def _proved(self) -> list[Attempt]:
        return [each for each in self._attempts if not each.obstacle]

    def _verdict(self) -> str:
        numbers = listed(self.proved_for, "or")
        covered = f"every CMDP with {numbers} constraint{'' if numbers == '1' else 's'}, whatever S, A and γ"
        if self.search is None:
            return f"Proved for {covered}."
        partly = f" It is proved for {covered}." if self.proved_for else ""
        if self.search.found:
            return f"Refuted. {self.search._document().verdict}{partly}"
        return f"Undecided: neither proved nor refuted. {self.reason}{partly}"

    def _with(self, sections: Sequence[Section], searched: Document | None, notes: Sequence[str] = ()) -> Document:
        facts = {"claim": claim_name(self._claim), "statement": self._claim.plain_statement}
        if searched is None:
            return Document("prove", self._verdict(), self.outcome, sections, facts, notes)
        return replace(
            searched,
            title="prove",
            verdict=self._verdict(),
            headline="",
            outcome=self.outcome,
            sections=[*searched.sections, *sections],
            facts={**facts, **searched.facts},
        )

    def _arguments(self) -> list[Argument]:
        return [argument for each in self._proved for argument in arguments_of(each)]

    def _legend(self) -> Table:
        return Table("symbols", "Symbols", ["symbol", "meaning"], symbols_of(self._proved))

    def _document(self) -> Document:
        return self._in_full(None if self.search is None else self.search._document())

    def _in_full(self, searched: Document | None) -> Document:
        if not self._proved:
            return self._with([], searched)
        rows = []
        for each in self._arguments():
            terms = [_row(term) for term in each.terms] or [("", "", "")]
            rows += [("" if index else f"{each.heading}. {each.opening}", *row) for index, row in enumerate(terms)]
        identity = Table("identity", "The proof", ["case", *_COLUMNS], rows, ON_TERMS)
        document = self._with([self._legend(), identity], searched)
        return replace(document, files={**document.files, "proof.tex": partial(write_text, text=self.latex())})

    def _in_folder(self, folder: Path) -> Document:
        return self._in_full(None if self.search is None else self.search._in_folder(folder))

    def _summary(self) -> Document:
        if self.search is not None:
            return self._with([], self.search._summary())
        first, *others = self._arguments()
        legend = replace(self._legend(), rows=symbols_of(self._proved[:1]))
        terms = Table("identity", f"{first.heading}. {first.opening}", _COLUMNS, list(map(_row, first.terms)))
        more = [f"This is one of {1 + len(others)} cases. The report and its proof.tex have them all."]
        return self._with([legend, terms], None, [ON_TERMS, *(more if others else [])])


def _row(term: Term) -> tuple[str, str, str]:
    return str(term.weight), product_text(term), reasons(term)


def _step_json(constraints: int, step: Step) -> JsonObject:
    """The terms sum to 0, with "the contrary" of the goal among their facts."""
    goal = step.obligation.goal
    terms = [
        {
            "weight": str(term.weight),
            "symbols": list(term.symbols),
            "facts": [{"name": fact.name, "says": fact_text(fact)} for fact in term.facts],
        }
        for term in step.identity.terms
    ]
    return {
        "constraints": constraints,
        "case": [fact_text(fact) for fact in step.obligation.facts if fact.is_branch],
        "goal": None if goal is None else f"{goal} ≥ 0",
        "terms": terms,
    }
