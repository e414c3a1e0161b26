"""What `verify` found: its outcome, its JSON and its documents."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from cmdp_lp import Infeasible, Mixture, Optimum
from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from primal_dual import Run
from verify.claims.case import Case
from verify.claims.guarantee import Guarantee, deciding_guarantee, nearest_guarantee
from verify.claims.rows import Row
from verify.claims.supplements import Supplement
from verify.commands.verify import conclusion
from verify.registry import supplements_of
from verify.report.document import Cards, Document, Outcome, Section, Table
from verify.report.numbers import NOISE, proved
from verify.report.result import Reported
from verify.sections.captions import titled
from verify.sections.claim_cards import cards, glossaries, sections_by_question
from verify.sections.claim_tables import (
    CONDITION_COLUMNS,
    brief_tables,
    claim_name,
    claims_table,
    condition_cells,
    distinct,
    repeats_table,
)
from verify.sections.optima import optima_table
from verify.sections.policy_plot import policy_plot
from verify.sections.run_plots import looseness_plot, run_plots
from verify.sections.run_summary import missed_limits, regret_tables, run_facts, run_json, run_notes, values_table

if TYPE_CHECKING:
    import pandas as pd

View = Literal["brief", "all", "cards"]  # in a terminal: the misses, every row, or each claim in full

_BRIEF_CONDITIONS = 4
_OUR_ROWS_ARE_SCALED = (
    "Our claims about the iterates are judged in unit scale, where every signal lies in [0, 1] and more is better."
)


@dataclass(frozen=True, eq=False, repr=False)
class Report(Reported):
    """With repeats, `run` and the optima are those of the first draw. `run` is None if there could be none."""

    _case: Case
    run: Run | None
    rows: Sequence[Row]  # private: `claims` is the public form
    repeats: int
    _require_guarantee: bool = False
    _view: View = "brief"
    _notes: Sequence[str] = ()

    @property
    def claims(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame([row.to_json() for row in self.rows])

    @property
    def optimum(self) -> Optimum | Infeasible:
        return self._case.answer

    @property
    def empirical_optimum(self) -> Optimum | Infeasible | None:
        return self._case.empirical_answer if self.run else None

    @property
    def guarantee(self) -> Guarantee:
        """ "met", "missed", "vacuous" (no policy could break it), "undecided", or "none" if none applies."""
        return self._deciding[0]

    @property
    def outcome(self) -> Outcome:
        """No, if a claim not known to be false is violated, or the run misses a guarantee."""
        lacking = self._require_guarantee and self.guarantee in ("vacuous", "none")
        broken = any(row.verdict == "violated" and not row.known_false for row in self.rows)
        if broken or self.guarantee == "missed" or lacking:
            return "no"
        unsettled = any(row.nan or (row.claim.own and row.is_open) for row in self.rows)
        return "undecided" if self.guarantee == "undecided" or unsettled else "yes"

    @cached_property
    def _deciding(self) -> tuple[Guarantee, list[Row]]:
        return deciding_guarantee(self.rows, self._case.epsilon)

    @property
    def _ours_come_later(self) -> bool:
        """The guarantee leads a report, unless it is ours and the user has claims."""
        own = any(row.claim.own for row in self.rows)
        return own and not any(row.claim.own for row in self._deciding[1])

    @property
    def _supplements(self) -> list[Supplement]:
        return self._case.shared(supplements_of)

    @property
    def _supplement_tables(self) -> list[Table]:
        return [table for each in self._supplements for table in each.tables]

    def _to_prove(self) -> tuple[Optimum | Infeasible, Mixture | None]:
        return self.optimum, self.run.policy.as_mixture() if self.run else None

    def _errors(self) -> dict[str, float | None]:
        case = self._case
        if not self.run:
            return {"gap": None, "violation": None}
        values = case.true_values
        exact = self.run.accounting == "exact"
        gap = case.gap(values) if isinstance(case.answer, Optimum) else None
        errors = {"gap": gap, "violation": case.violation(values)}
        return {name: (error.middle if exact else error.high) if error else None for name, error in errors.items()}

    def to_json(self) -> JsonObject:
        name = self._case.algorithm_name
        nothing = {"format": "cmdp-result/1", "algorithm": name, "parameters": None, "run": None}
        return {
            **(run_json(self._case) if self.run else nothing),
            "outcome": self.outcome,
            "guarantee": self.guarantee,
            **self._errors(),
            "repeats": self.repeats,
            "optimum": self.optimum.to_json(),
            "empirical_optimum": self.empirical_optimum and self.empirical_optimum.to_json(),
            "claims": [row.to_json() for row in self.rows],
            **{key: value for each in self._supplements for key, value in each.json.items()},
        }

    def _headline(self) -> str:
        if self._case.planned is not None:
            return ""
        guarantee, parts = self._deciding
        unexpected = [row for row in self.rows if row.misses and not (row.known_false or row.open_constant)]
        others = [row for row in unexpected if row not in parts and not row.misses_rarely_enough]
        is_judged = any(row.claim.guarantee for row in self.rows)
        sentence = conclusion.HEADLINES[guarantee] if is_judged else conclusion.NONE_JUDGED
        if guarantee in ("met", "vacuous") and self._missed_limits:
            sentence += f" {self._missed_limits}"
        if not others:
            return sentence
        count = counted(len({row.claim.key for row in distinct(others)}), "claim")
        if guarantee == "missed":
            return f"The run misses its guarantee, and besides it {count} that should hold."
        return f"The run misses {count} that should hold. {sentence.replace('The run', 'It', 1)}"

    def _verdict(self) -> str:
        guarantee, parts = self._deciding
        if parts:
            sentences = [conclusion.on_the_guarantee(guarantee, parts), self._missed_limits]
        elif isinstance(self.optimum, Infeasible):
            sentences = ["The CMDP is infeasible, so no guarantee applies."]
        elif self._case.planned is not None:
            sentences = ["The claims were judged on the model alone, with no run."]
        elif not self.run:
            sentences = ["No policy is strictly feasible, so the learner cannot run and no guarantee applies."]
        else:
            sentences = [conclusion.why_none_applies(self.rows), self._on_the_policy()]
        own = list(conclusion.on_own_claims(self.rows, parts))
        sentences = [*own, *sentences] if self._ours_come_later else [*sentences, *own]
        return " ".join(filter(None, [*sentences, *conclusion.on_the_misses(self.rows, parts)]))

    @property
    def _missed_limits(self) -> str:
        """A guarantee may allow a miss, which must not pass for a limit that is met."""
        missed = missed_limits(self._case) if self.run else ""
        return f"{self._the_policy} misses {missed}." if missed else ""

    @property
    def _the_policy(self) -> str:
        return f"The policy returned{' on the first draw' if self.repeats > 1 else ''}"

    def _on_the_policy(self) -> str:
        case = self._case
        errors = f"a gap of {proved(case.gap(case.policy_values), negligible=NOISE)}"
        if case.model.constraints:
            errors += f" and a violation of {proved(case.violation(case.policy_values), negligible=NOISE)}"
        return f"{self._the_policy} has {errors}."

    def _document(self) -> Document:
        return self._with([*self._opening(), *self._conditions(), *self._supplement_tables, *self._records()])

    def _illustrated(self) -> Document:
        case = self._case
        plots = [*run_plots(case), *looseness_plot(distinct(self.rows))] if self.run else []
        sections: list[Section] = [
            *self._opening(),
            *self._in_order(sections_by_question([row for row in self.rows if row.claim.own])),
            *sections_by_question([row for row in self.rows if not row.claim.own]),
            *repeats_table(distinct(self.rows)),
            *self._supplement_tables,
            *(plot for each in self._supplements for plot in each.plots()),
            *plots,
            *(policy_plot(case.model, self.run.policy) if self.run else []),
            *glossaries(row.claim for row in self.rows),
            *self._records(),
        ]
        return self._with(sections)

    def _summary(self) -> Document:
        optima = optima_table(self._case, with_run=self.run is not None, brief=True)
        sections: list[Section]
        if self._view == "cards":
            sections = [Cards("claims", "Claims", cards(self.rows)), *repeats_table(self.rows)]
        elif self._view == "all":
            sections = [*self._in_order(brief_tables(self.rows, every_row=True)), *self._supplement_tables]
        else:
            sections = self._in_order(brief_tables(self.rows, more="--all shows"), brief=True)
        return self._with([optima, *self._regret(), *sections])

    def _opening(self) -> list[Table]:
        return [optima_table(self._case, with_run=self.run is not None), *self._regret()]

    def _in_order(self, claims: Sequence[Section], brief: bool = False) -> list[Section]:
        """With the guarantee's conditions."""
        conditions = self._conditions(brief)
        return [*claims, *conditions] if self._ours_come_later else [*conditions, *claims]

    def _regret(self) -> list[Table]:
        return regret_tables(self._case) if self.run else []

    def _conditions(self, brief: bool = False) -> list[Table]:
        """Of the guarantee, or of the one nearest to applying. If `brief`, most met ones are only counted."""
        if not (rows := self._deciding[1] or nearest_guarantee(self.rows)):
            return []
        premises = list(dict.fromkeys(premise for row in rows for premise in row.premises))
        inequalities = [each for each in premises if each.met and each.relation != "=="][:_BRIEF_CONDITIONS]
        shown = [each for each in premises if not brief or not each.met or each in inequalities]
        title = f"Conditions of {claim_name(rows[0].claim)}"
        if len(shown) < len(premises):
            title += f", besides {len(premises) - len(shown)} more that are met"
        return [Table("conditions", title, CONDITION_COLUMNS, list(map(condition_cells, shown)))] if shown else []

    def _records(self) -> list[Table]:
        values = [replace(values_table(self._case), folded=True)] if self.run else []
        return [*values, claims_table(self.rows)]

    def _with(self, sections: Sequence[Section]) -> Document:
        case = self._case
        run = self.run
        about = run_facts(case) if run else {"model": repr(case.model)}
        if self.repeats > 1:
            about["repeats"] = f"{self.repeats:,}, from seed {case.seed}; each row shows its worst draw"
        qualified = self.guarantee != "met" or any(row.misses and not row.known_false for row in self.rows)
        tone = "undecided" if self.outcome == "yes" and qualified else self.outcome
        notes = run_notes(case) if run else list(case.model.notes)
        estimated = run and run.iterates and run.iterates.estimates is not None and not run.unit_scale
        ours = any(row.claim.needs and not row.claim.own for row in self.rows)
        if estimated and ours and not case.scale.is_identity:
            notes.append(_OUR_ROWS_ARE_SCALED)
        return Document(
            titled("verify", case.model),
            self._verdict(),
            tone,
            sections,
            about,
            [*notes, *self._notes],
            [case.model],
            policy=run.policy if run else None,
            headline=self._headline(),
        )
