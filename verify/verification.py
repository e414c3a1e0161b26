"""`verify`: run a learner, and judge every claim about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cmdp_lp import CMDP, Infeasible, InputError, Optimum, UndecidedError
from cmdp_lp.numerals import whole
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual import Run
from primal_dual.settings import Goal
from verify.case import Case, NoRunError, require_model
from verify.claims.claim import Claim
from verify.claims.registry import find_claims, registry
from verify.claims.rows import Row, combine, rows_of, speaks_of
from verify.claims.tabular.decomposition import Term, terms
from verify.claims.tabular.facts import BOTH, facts
from verify.describing import run_facts, run_json, run_notes, titled, values_table
from verify.report.claims import brief_tables, claims_table, distinct, label
from verify.report.document import Document, Outcome, Plot, Reported, Table
from verify.report.grids import policy_plot
from verify.report.numbers import cell_text, number
from verify.report.plots import decomposition_plot, looseness_plot, run_plots, samples_plot

if TYPE_CHECKING:
    import pandas as pd

MAX_REPEATS = 100_000


def verify(
    model: CMDP,
    algorithm: str = "model-based",
    *,
    setting: str = "relaxed",
    epsilon: float = 0.1,
    delta: float = 0.05,
    recipe: str = "paper",
    seed: int = 0,
    known_model: bool = False,
    parameters: Mapping[str, Any] | None = None,
    repeats: int = 1,
    claims: Iterable[str | Claim] | None = None,
    progress: Listener = ignore,
) -> "Report":
    """The arguments are those of `primal_dual.learn`. `repeats` draws use the seeds from `seed` on.

    `claims` are ids, or claims of your own; by default, all that speak of the algorithm and the setting.
    """
    require_model(model)
    goal, seed = Goal(setting, epsilon, delta, recipe), whole(seed, "The seed (--seed)")
    if (repeats := whole(repeats, "The number of repeats (--repeats)", 1)) > MAX_REPEATS:
        raise InputError(f"The number of repeats (--repeats) is at most {MAX_REPEATS:,}; found {repeats:,}.")
    first = Case(model, algorithm, goal, seed, known_model, parameters or {}, progress)
    wanted = _named(claims)
    run = _run_of(first)  # first, so that a bad parameter is reported before any solving
    chosen = _chosen(wanted, first)
    draws = [[rows_of(claim, first) for claim in chosen]]
    for index in range(1, repeats if run else 1):
        progress(Progress("repeats", index / repeats, f"{index:,} of {repeats:,}"))
        case = replace(first, seed=seed + index, given_answer=first.answer, progress=ignore)
        draws.append([rows_of(claim, case) for claim in chosen])
    return Report(first, run, [row for rows in zip(*draws) for row in combine(rows)], len(draws))


def _run_of(case: Case) -> Run | None:
    try:
        return case.run
    except NoRunError:
        return None


def _named(claims: Iterable[str | Claim] | None) -> list[Claim] | None:
    if claims is None:
        return None
    listed = [claims] if isinstance(claims, str | Claim) else claims
    return [each for claim in listed for each in ([claim] if isinstance(claim, Claim) else find_claims(claim))]


def _chosen(wanted: list[Claim] | None, case: Case) -> list[Claim]:
    for claim in wanted or []:
        if claim.setting not in (None, case.goal.setting):
            raise InputError(f"{claim.id} is about the {claim.setting} setting: give --setting {claim.setting}.")
        if not speaks_of(claim, case):
            name = (claim.algorithms or [""])[0]
            raise InputError(f"{claim.id} is not about {case.algorithm}: give --algorithm {name}.")
    return [claim for claim in dict.fromkeys(registry() if wanted is None else wanted) if speaks_of(claim, case)]


@dataclass(frozen=True, eq=False, repr=False)
class Report(Reported):
    """With repeats, `run` and the optima are those of the first draw. `run` is None if there could be none."""

    _case: Case
    run: Run | None
    rows: Sequence[Row]  # private: `claims` is the public form
    repeats: int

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
    def outcome(self) -> Outcome:
        """No, if a sound claim is violated or the run misses a guarantee; undecided, if that cannot be told."""
        if self._broken or any(row.misses for row in self._guarantees):
            return "no"
        return "undecided" if any(row.verdict == "undecided" for row in self._guarantees) else "yes"

    @property
    def _guarantees(self) -> list[Row]:
        return [row for row in self.rows if row.claim.guarantee and row.verdict != "not-applicable"]

    @property
    def _broken(self) -> list[Row]:
        return [row for row in self.rows if row.verdict == "violated" and not row.known_false]

    @cached_property
    def _terms(self) -> list[Term]:
        case = self._case
        solved = self.run and case.algorithm in BOTH and isinstance(case.answer, Optimum)
        return terms(facts(case)) if solved and isinstance(case.empirical_answer, Optimum) else []

    def _errors(self) -> dict[str, float | None]:
        case = self._case
        if not self.run:
            return {"gap": None, "violation": None}
        values, exact = case.true_values, self.run.accounting == "exact"
        gap = case.gap(values) if isinstance(case.answer, Optimum) else None
        errors = {"gap": gap, "violation": case.violation(values)}
        return {name: (error.middle if exact else error.high) if error else None for name, error in errors.items()}

    def to_json(self) -> dict[str, Any]:
        nothing = {"format": "cmdp-result/1", "algorithm": self._case.algorithm, "parameters": None, "run": None}
        return {
            **(run_json(self._case) if self.run else nothing),
            "outcome": self.outcome,
            **self._errors(),
            "repeats": self.repeats,
            "optimum": self.optimum.to_json(),
            "empirical_optimum": self.empirical_optimum and self.empirical_optimum.to_json(),
            "claims": [row.to_json() for row in self.rows],
            "decomposition": [
                {"term": term.name, "measured": term.measured.settled(1e-9).to_json(), "budget": term.budget}
                for term in self._terms
            ],
        }

    def _verdict(self) -> str:
        if isinstance(self.optimum, Infeasible):
            opening = "The CMDP is infeasible, so no guarantee applies."
        elif not self.run:
            opening = "No policy is strictly feasible, so the learner cannot run and no guarantee applies."
        else:
            bound = "=" if self.run.accounting == "exact" else "≤"
            errors = ", ".join(f"{name} {bound} {number(value or 0.0)}" for name, value in self._errors().items())
            opening = f"{self._on_the_guarantee()}: {errors}{' on the first draw' * (self.repeats > 1)}."
        sentences = [opening]
        if broken := dict.fromkeys(row.id for row in distinct(self._broken)):
            sentences.append(f"Violated, though not known to be false: {', '.join(broken)}.")
        else:
            sentences.append("No sound claim is violated.")
        if known := dict.fromkeys(
            row.id for row in distinct(self.rows) if row.verdict == "violated" and row.known_false
        ):
            sentences.append(f"False as printed, and violated here: {', '.join(known)}.")
        return " ".join(sentences)

    def _on_the_guarantee(self) -> str:
        if not (rows := self._guarantees):
            return "No guarantee was judged for this run"
        worst = max(rows, key=lambda row: (row.misses, row.verdict == "undecided", "theorem" in row.id))
        if worst.misses:
            return f"The run misses the guarantee of {worst.id}" + f" on {worst.misses} of {worst.draws} draws" * (
                worst.draws > 1
            )
        doubt = "It is undecided whether the" if worst.verdict == "undecided" else "The"
        promised = (f"{row.part} ≤ {cell_text(row.bound)}" for row in rows if row.claim is worst.claim)
        return f"{doubt} run meets the guarantee of {worst.id} ({', '.join(promised)})"

    def _document(self) -> Document:
        case, run = self._case, self.run
        sections: list[Table | Plot] = [claims_table(self.rows)]
        if run:
            sections = [values_table(case, with_optima=True), *run_plots(case), *samples_plot(case), *sections]
            sections += looseness_plot(distinct(self.rows), label)
            sections += [*self._decomposition(), *policy_plot(case.model, run.policy)]
        return self._with(sections)

    def _summary(self) -> Document:
        values = [values_table(self._case, with_optima=True)] if self.run else []
        return self._with([*values, *brief_tables(self.rows), *self._decomposition()])

    def _decomposition(self) -> list[Table | Plot]:
        if not self._terms:
            return []
        rows = [(term.name, term.formula, term.measured.settled(1e-9), term.budget) for term in self._terms]
        table = Table("decomposition", "The gap, term by term", ["term", "formula", "measured", "budget"], rows)
        return [table, decomposition_plot(self._terms)]

    def _with(self, sections: Sequence[Table | Plot]) -> Document:
        case, run = self._case, self.run
        about = run_facts(case) if run else {"model": repr(case.model)}
        try:
            if (zeta := self.optimum.slater.value) is not None:
                about["Slater constant ζ*"] = number(zeta, 7)
        except UndecidedError:
            about["Slater constant ζ*"] = "undecided"
        if self.repeats > 1:
            about["repeats"] = f"{self.repeats:,}, from seed {case.seed}; each row shows its worst draw"
        tone = "undecided" if self.outcome == "yes" and not self._guarantees else self.outcome
        notes = run_notes(case) if run else case.model.notes
        title = titled("verify", case.model)
        return Document(
            title, self._verdict(), tone, sections, about, notes, [case.model], policy=run.policy if run else None
        )
