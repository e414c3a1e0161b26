"""`cmdp learn` is `primal_dual.learn`. It reports the policy and its true values, with no verdict."""

from dataclasses import dataclass, replace
from typing import Any

from cmdp_lp import CMDP
from cmdp_lp.inputs.files import JsonObject
from primal_dual import Run, learn
from verify.claims.case import Case
from verify.commands.plain_limits import with_plain_limits
from verify.report.document import Document
from verify.report.result import Reported
from verify.sections.captions import titled
from verify.sections.policy_plot import policy_plot
from verify.sections.run_summary import missed_limits, regret_tables, run_facts, run_json, run_notes, values_table


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Reported):
    """The report of a `primal_dual.Run`, as `verify.describe` gives it."""

    _case: Case

    @classmethod
    def of(cls, model: CMDP, run: Run) -> "Learned":
        return cls(Case(with_plain_limits(model), run.algorithm, run.settings, given_run=run))

    def to_json(self) -> JsonObject:
        return run_json(self._case)

    def _document(self) -> Document:
        case = self._case
        run = case.run
        returned = f"a mixture of {len(run.policy):,} policies" if len(run.policy) > 1 else "one policy"
        if missed := missed_limits(case):
            returned += f", which misses {missed}"
        verdict = f"{run.algorithm} returned {returned}. `verify` judges the run."
        sections = [values_table(case), *regret_tables(case)]
        title = titled("learn", case.model)
        facts = run_facts(case)
        return Document(title, verdict, "yes", sections, facts, run_notes(case), [case.model], policy=run.policy)

    def _illustrated(self) -> Document:
        document = self._document()
        plots = policy_plot(self._case.model, self._case.run.policy)
        return replace(document, sections=[*document.sections, *plots])


def from_flags(model: CMDP, **flags: Any) -> Learned:
    return Learned.of(model, learn(with_plain_limits(model), **flags))
