"""What `exam` found, as JSON and as a document."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from cmdp_lp import Optimum, save
from cmdp_lp.errors import counted
from cmdp_lp.formats.native import to_document
from cmdp_lp.inputs.files import JsonObject, write_text
from verify.commands.exam.examiner import RISK, Failure, Tally, Terms
from verify.commands.exam.replay import Replay
from verify.commands.exam.suite import suite
from verify.report.document import Document, Outcome, Table
from verify.report.numbers import number
from verify.report.result import Reported
from verify.sections.model_table import model_table

_TERMINAL_ROWS = 12


@dataclass(frozen=True, eq=False, repr=False)
class Exam(Reported):
    """True if the solver passed. `failures` has a small model for each way in which it went wrong."""

    failures: list[Failure]
    _solver: str
    _terms: Terms
    _tally: Tally
    _only_given: bool  # models were tried, and none was drawn
    _replay: Replay

    @property
    def tried(self) -> int:
        return self._tally.tried

    @property
    def outcome(self) -> Outcome:
        return "no" if self.failures else "yes" if self.tried > self._tally.unfair else "undecided"

    def __bool__(self) -> bool:
        return self.outcome == "yes"

    def to_json(self) -> JsonObject:
        return {
            "format": "cmdp-result/1",
            "outcome": self.outcome,
            "failures": list(map(_failure_json, self.failures)),
            "tried": self.tried,
            "searched": self._facts(),
            "notes": self._notes(),
        }

    def _facts(self) -> dict[str, str]:
        tally = self._tally
        terms = self._terms
        states, actions, limits = tally.most
        sources = f"{tally.fixed} from the fixed suite, and {tally.tried - tally.fixed:,} drawn"
        sizes = f"up to {counted(states, 'state')}, {counted(actions, 'action')} and {counted(limits, 'limit')}"
        kinds = ["with a horizon" if terms.needs_horizon else "discounted", *terms.kinds]
        facts = {"solver": self._solver}
        if not self._only_given:
            facts |= {"models": sources, "kinds": ", ".join(kinds)}
        facts["sizes"] = f"{sizes}; discounts up to {number(tally.highest_discount, 6)}"
        facts["allowed"] = "the rounding of an LP solver"
        if terms.epsilon is not None:
            facts["allowed"] = f"ε = {number(terms.epsilon)}" + (", in the gap alone" if terms.strict else "")
        if terms.delta is not None:
            facts["allowed"] += f", and a miss with a chance of δ = {number(terms.delta)}"
            facts["confidence"] = f"{1 - RISK:.1%} in a failure, over all the models tried"
        return facts

    def _notes(self) -> list[str]:
        tally = self._tally
        notes = []
        if tally.unfair:
            notes.append(
                f"It was not blamed on {counted(tally.unfair, 'model')} that a plain LP in floating point gets "
                "wrong too, or whose limits leave no room."
            )
        if tally.refusals:
            notes.append(f"It refused {counted(len(tally.refusals), 'model')}. The first: {tally.refusals[0]}")
        if not (self.failures or self._only_given) and tally.tried < len(suite()):
            notes.append("So few models show little: give the exam more time.")
        return notes

    def _document(self) -> Document:
        sentences = [" ".join(filter(None, [each.reason, each.trait])) for each in self.failures]
        if len(sentences) > 1:
            sentences = [f"({index}) {sentence}" for index, sentence in enumerate(sentences, 1)]
        verdict = {
            "yes": f"Passes: no fault was found on {counted(self.tried, 'model')}.",
            "no": f"Fails. {' '.join(sentences)}",
            "undecided": "Undecided: no model was answered in time, and fairly judged.",
        }[self.outcome]
        tables = [_failure_table(each, index) for index, each in enumerate(self.failures, 1)]
        models = [each.model for each in self.failures]
        return Document("exam", verdict, self.outcome, tables, self._facts(), self._notes(), models)

    def _in_folder(self, folder: Path) -> Document:
        files: dict[str, Callable[[Path], None]] = {}
        answers = []
        for index, failure in enumerate(self.failures, 1):
            files[f"failure-{index}.json"] = partial(save, failure.model)
            files["test_failures.py"] = lambda path: write_text(path, self._replay.text(self.failures, folder))
            if isinstance(failure.answer, Optimum):
                when = ["step"] if failure.model.horizon else []
                rows = failure.answer.policy.rows()
                answers.append(Table(f"optimum-{index}", "", [*when, "state", "action", "probability"], rows))
        return replace(self._document(), files=files, data=answers)


def _failure_json(failure: Failure) -> JsonObject:
    answer = failure.answer
    return {
        "symptom": failure.symptom,
        "reason": failure.reason,
        "trait": failure.trait,
        "model": to_document(failure.model),
        "optimum": answer.value if isinstance(answer, Optimum) else None,
        "policy": answer.policy.as_mixture().to_json() if isinstance(answer, Optimum) else None,
    }


def _failure_table(failure: Failure, index: int) -> Table:
    model = failure.model
    table = model_table(model, f"failure-{index}", f"Model {index}: {model!r}")
    table = replace(table, terminal_rows=_TERMINAL_ROWS)
    if not isinstance(failure.answer, Optimum) or model.horizon or model.posed.decisions.memory:
        return table
    chances = failure.answer.policy.as_mixture().by_row[0].tolist()
    rows = [[*row, chance] for row, chance in zip(table.rows, chances)]
    return replace(table, columns=[*table.columns, "optimal policy"], rows=rows)
