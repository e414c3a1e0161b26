"""A finished study: its verdict, its tables and its folder."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from verify.commands.study.plan import FIELDS, StudyPlan
from verify.commands.study.spec import Part
from verify.experiments.experiment import Experiment
from verify.experiments.runs.history import REGRETS
from verify.experiments.tables.audit import Audit
from verify.experiments.tables.columns import NAMES, labels, varying
from verify.experiments.tables.means import Repeated
from verify.experiments.tables.overall import overall_table
from verify.experiments.tables.searches import search_sections
from verify.experiments.tables.series import sweep_plots, sweeps
from verify.experiments.tables.slopes import slopes_table
from verify.experiments.tables.spool import Spool
from verify.experiments.tables.summary import Summary, failures_table, runs_table, summaries
from verify.experiments.tables.table_1 import RATES, rate_tables
from verify.experiments.tables.tuned import tuning_table, tuning_warnings
from verify.report.document import Document, Outcome, Plot, Table
from verify.report.layout import VERDICTS
from verify.report.names import report_files
from verify.report.numbers import Cell
from verify.report.provenance import model_hash
from verify.statistics import FEWEST_POINTS, standard_error

RESULT_FORMAT = "cmdp-study-result/1"

_CELLS = 2000  # a study with more has no tables or plots across them
_PLOTS = 4
_BRIEF_ROWS = 100
_BRIEF = {  # the tables that a terminal shows, each without the columns that would not fit
    "failures": (),
    "audit": (*VERDICTS, "vacuous"),
    "measured": ("part",),
    "recipes": tuple(rate.author for rate in RATES[:-1]),
    "exponents": ("part", "from", "to", "exponent", "prescribed"),
    "least": ("min", "max", "ratio"),
    "summary": ("part", "gap_se", "gap_max", "violation_se", "violation_max", "samples"),
}


def files_of(plan: StudyPlan) -> list[str]:
    """All that its report may have."""
    plots = " ".join(f"by-{axis}" for axis in ("samples", *plan.keys))
    files = list(report_files("failures summary overall slopes models runs", plots))
    if any(part.claims for part in plan.spec.parts):
        files += report_files("audit audit-by-model claims")
    if any(part.search for part in plan.spec.parts):
        files += report_files("least exponents", "scaling")
    if any(part.tune for part in plan.spec.parts):
        files += report_files("tuning")
    if plan.spec.rates:
        files += report_files("rates recipes measured")
    return files


@dataclass(frozen=True, repr=False, eq=False)
class Study(Repeated):
    """What `study` gives. `tables` has the DataFrames, of which "runs" has a row for each run."""

    runs: int
    reused: int  # found in the folder, and not run again
    failed: int
    violated: int  # findings against claims that are believed sound

    @classmethod
    def of(cls, plan: StudyPlan, experiment: Experiment, name: str, command: str, computed: int) -> "Study":
        tally = _Tally(experiment)
        sections: list[Table | Plot] = [failures_table(summaries(experiment))] if tally.failed else []
        verdict = tally.verdict()
        violated = 0
        details = []
        outcome: Outcome = "yes"
        if any(part.claims for part in plan.spec.parts):
            audit = Audit(experiment, plan.claims)
            verdict = f"{verdict} {audit.verdict()}"
            violated = audit.violated
            details = [audit.findings()]
            sections += audit.overview()
            outcome = "undecided" if audit.unmeasured else "yes"
        searches = list(summaries(experiment, searches=True))
        if plan.spec.rates:
            sections += rate_tables(searches, summaries(experiment, searches=False))
        sections += search_sections(searches, plan.keys)
        if not all(part.search for part in plan.spec.parts):
            sections += [_summary_table(plan, experiment), *_across_cells(experiment)]
        if experiment.tunings:
            sections.append(tuning_table(experiment))
        sections += [_models_table(plan, tally.optima), *details, _runs_table(plan, experiment)]
        notes = [*plan.notes, *tuning_warnings(experiment)]
        facts = {f"part {part.name}" if part.name else "sweep": _described(part) for part in plan.spec.parts}
        facts["defaults"] = "setting relaxed, epsilon 0.1, delta 0.05, recipe paper"
        outcome = "no" if tally.failed or violated else outcome
        title = plan.spec.title or f"Study {name}"
        document = Document(title, verdict, outcome, sections, facts, notes, command=command)
        return cls(document, plan.runs, plan.runs - computed, tally.failed, violated)

    def _summary(self) -> Document:
        tables = self._tables
        failures = [_brief(tables.pop("failures"))] if self.failed else []
        chief = [_brief(tables[name]) for name in _BRIEF if name in tables][:1]
        reuse = [f"{counted(self.reused, 'run was', 'runs were')} already in the folder."] if self.reused else []
        notes = [*self._contents.notes, *reuse, "The folder's report.html has every table."]
        return replace(self._contents, sections=chief + failures, facts={}, notes=notes)

    def to_json(self) -> JsonObject:
        document = self._contents
        return {
            "format": RESULT_FORMAT,
            "verdict": document.verdict,
            **{name: getattr(self, name) for name in ("runs", "reused", "failed", "violated")},
            "tables": list(self._tables),
            "notes": list(document.notes),
        }


class _Tally:
    def __init__(self, experiment: Experiment) -> None:
        self.failed = 0
        self.optima: dict[str, float] = {}  # by the model's key
        self._finished = Counter[bool]()  # by whether the run is a search
        self._met = Counter[bool]()
        for summary in summaries(experiment):
            is_search = summary.cell.question.search is not None
            self.failed += summary.failed
            self._finished[is_search] += summary.finished
            self._met[is_search] += summary.met
            if summary.finished:
                self.optima[summary.cell.subject.key] = summary.first["optimum"]

    def verdict(self) -> str:
        runs = self.failed + self._finished.total()
        if self.failed:
            sentences = [f"{self.failed:,} of {runs:,} runs failed."]
        else:
            sentences = [f"All {runs:,} runs finished." if runs > 1 else "The run finished."]
        if self._finished[False]:
            sentences.append(f"The goal was met in {self._met[False]:,} of {self._finished[False]:,}.")
        if self._finished[True]:
            sentences.append(f"{self._met[True]:,} of {self._finished[True]:,} searches found a sufficient value.")
        return " ".join(sentences)


def _summary_table(plan: StudyPlan, experiment: Experiment) -> Table:
    varied = varying(cell.coordinates for cell in experiment.cells() if not cell.question.search)
    keys = [key for key in ("part", *NAMES, *plan.keys) if key in varied]
    figures = [f"{name}_{figure}" for name in ("gap", "violation") for figure in ("mean", "se", "max")]

    def row(summary: Summary) -> list[Cell]:
        entries: list[Cell] = [*labels(summary.cell.coordinates, keys), summary.finished, summary.met]
        if not summary.finished:
            return [*entries, *[None] * len(figures), None]
        for errors in (summary.values["gap"], summary.values["violation"]):
            entries += [errors.mean(), standard_error(errors), errors.max()]
        return [*entries, summary.values["samples"].mean()]

    note = (
        "Over the runs that finished, in the model's units; positive is bad. met counts those with a gap of at "
        "most ε and a violation of at most ε (relaxed) or 0 (strict). se is the standard error of the mean, and "
        "samples the mean number that a run drew in all."
    )
    columns = [*keys, "runs", "met", *figures, "samples"]
    rows = Spool(map(row, summaries(experiment, searches=False)))
    return Table("summary", "Gap and violation over the seeds", columns, rows, note, digits=3)


def _across_cells(experiment: Experiment) -> Iterator[Table | Plot]:
    found = list(islice(summaries(experiment, searches=False), _CELLS + 1))
    if len(found) > _CELLS:
        return
    yield overall_table(found)
    whole = [each for each in found if not each.failed]
    efforts = (series for key in ("N", "T", "queries") for series in sweeps(whole, key))
    if fitted := [series for series in efforts if len(series.x) >= FEWEST_POINTS]:
        yield slopes_table(fitted)
    yield from islice(sweep_plots(found), _PLOTS)


def _models_table(plan: StudyPlan, optima: dict[str, float]) -> Table:
    subjects = {(block.subject.label, block.subject.key): block.subject.model for block in plan.blocks}
    rows = [
        (label, repr(model), optima.get(key), model_hash(model)[:16]) for (label, key), model in subjects.items()
    ]
    note = "The hash is the start of the model's SHA-256."
    return Table("models", "Models", ["model", "problem", "optimum", "hash"], rows, note, digits=7)


def _runs_table(plan: StudyPlan, experiment: Experiment) -> Table:
    learners = [block.variant.learner for block in plan.blocks if not block.part.search]
    fields = [name for name in FIELDS if learners or name not in ("iterations", "accounting")]
    note = " For a search they and the samples are the 1 − δ quantiles of the trials at the value found."
    if not any(part.search for part in plan.spec.parts):
        fields.remove("least")
        note = ""
    if any(learner.iterates and learner.access == "online" for learner in learners):
        fields += REGRETS
    keys = ["part", *NAMES] if len(plan.spec.parts) > 1 else NAMES
    return runs_table(experiment, [*keys, *plan.keys], fields, note)


def _brief(table: Table) -> Table:
    first = replace(table, rows=list(islice(table.rows, _BRIEF_ROWS))).without(_BRIEF[table.name])
    note = "Gap and violation are means; positive is bad." if table.name == "summary" else ""
    if len(first.rows) < len(table.rows):
        note += f" These are {len(first.rows)} of {len(table.rows):,} rows."
    return replace(first, columns=[name.removesuffix("_mean") for name in first.columns], note=note)


def _described(part: Part) -> str:
    is_range = isinstance(part.seeds, range) and len(part.seeds) > 1
    seeds = f"0 to {part.seeds[-1]}" if is_range else _listed(part.seeds)
    pieces = [_listed(part.labels), f"seeds {seeds}"]
    pieces += [f"{key} {_listed(values)}" for key, values in part.grid.items()]
    if part.tune:
        pieces.append(f"tuned by {counted(part.tune, 'trial')}")
    if search := part.search:
        pieces.append(f"the least {search.least} up to {search.up_to:g}, by {search.trials} trials at each value")
    return "; ".join(pieces)


def _listed(values: Sequence[object]) -> str:
    return ", ".join(map(str, values[:30])) + (f", … ({len(values):,} in all)" if len(values) > 30 else "")
