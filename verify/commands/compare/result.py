"""A comparison as tables and figures, with 95% confidence intervals over the seeds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from cmdp_lp import CMDP
from cmdp_lp.errors import counted
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.numbers.intervals import Interval
from verify.experiments.experiment import Experiment
from verify.experiments.runs.budgets import Budget
from verify.experiments.runs.history import CURVES, MEASURES, REGRETS
from verify.experiments.runs.trial import COSTS
from verify.experiments.tables.columns import NAMES, LabelledRow, labelled
from verify.experiments.tables.means import Repeated
from verify.experiments.tables.overall import overall_table
from verify.experiments.tables.series import CAPTION, Series, panels_of
from verify.experiments.tables.slopes import slopes_table
from verify.experiments.tables.summary import Summary, failures_table, runs_table, summaries
from verify.experiments.tables.tuned import tuning_table, tuning_warnings
from verify.report.curves import curve_plot
from verify.report.document import Document, Outcome, Plot, Table
from verify.report.numbers import Cell
from verify.sections.captions import settings_text

FIELDS = (*MEASURES, *COSTS, *REGRETS, "error")  # of runs.csv, which has the regrets only of online learners

_START = 0.1  # the share of a run of which no rate speaks
_IN_JSON = ("comparison", "overall", "slopes", "tuning", "runs")
_TOO_WIDE = {
    "overall": ("runs", "mean interval"),
    "slopes": ("against",),
    "tuning": ("trials", "error", "untuned"),
}
_MODELS_IN_A_FIGURE = 4
_FIGURES = (
    ("curves", "The returned policy over the run", ("gap", "violation")),
    ("last-iterates", "The last iterate over the run", ("last gap", "last violation")),
    ("multipliers", "The distance to the nearest optimal λ", ("multiplier distance",)),
    ("regrets", "The sums over the episodes so far", ("regret", "summed violation")),
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Repeated):
    """What `compare` gives. `tables` has the DataFrames, of which "runs" has a row for each run."""

    models: Mapping[str, CMDP]  # by their names in the tables
    seeds: Sequence[int]
    notes: Sequence[str]

    @classmethod
    def of(cls, experiment: Experiment, budget: Budget, notes: Sequence[str]) -> "Comparison":
        found = list(summaries(experiment))
        models = {each.cell.subject.name: each.cell.subject.model for each in found}
        series = []
        for summary in (each for each in found if each.finished):
            histories = [run["history"] for run in experiment.results(summary.cell) if "error" not in run]
            series.append(Series.over_time(summary, histories, budget.unit))
        online = any("regret" in each.values for each in found)
        failures = failures_table(found)
        tables = [
            *_overviews(found, budget, online),
            overall_table(found),
            slopes_table(series, skipped=_START),
            *(table for table in (tuning_table(experiment), failures) if table.rows),
        ]
        runs = runs_table(experiment, NAMES, [name for name in FIELDS if online or name not in REGRETS])
        sections: list[Table | Plot] = [*tables, *_plots(series, list(models)), _means(found), runs]
        notes = [*notes, *tuning_warnings(experiment)]

        first = found[0].cell
        facts = {f"model {name}" if len(models) > 1 else "model": repr(model) for name, model in models.items()}
        facts["goal"] = settings_text(first.question.settings.goal)
        facts["seeds"] = f"{first.seeds[0]} to {first.seeds[-1]}"
        if first.tune:
            facts["tuning"] = f"{counted(first.tune, 'trial')} for each learner on each model"
        title = f"compare: {', '.join(models)}"
        verdict = _verdict(found, list(models), budget)
        outcome: Outcome = "no" if failures.rows else "yes"
        data = [_curves(series, budget, CURVES if online else MEASURES)]
        document = Document(title, verdict, outcome, sections, facts, notes, list(models.values()), data=data)
        return cls(document, models, first.seeds, notes)

    def to_json(self) -> JsonObject:
        tables = self._tables
        records = {name: tables[name].records() if name in tables else [] for name in _IN_JSON}
        return {"format": "cmdp-result/1", **records, "notes": list(self.notes)}

    def _summary(self) -> Document:
        tables = [table for name, table in self._tables.items() if name not in ("comparison", "runs")]
        shown = [table for table in tables if table.name != "overall" or len(self.models) > 1]
        return replace(self._contents, sections=[_for_a_terminal(table) for table in shown])


def _verdict(found: Sequence[Summary], models: Sequence[str], budget: Budget) -> str:
    """A learner that failed on some seed does not win."""

    def error(summary: Summary) -> float:
        return float(np.maximum(summary.values["gap"], summary.values["violation"]).mean())

    winners = []
    for name in models:
        if rivals := [each for each in found if each.cell.subject.name == name and not each.failed]:
            best = min(rivals, key=error)
            place = f" on {name}" if len(models) > 1 else ""
            winners.append(f"{best.cell.algorithm}{place}: {error(best):.3g}")
    sentences = []
    if winners:
        spent = f"{budget.amount:,} {budget.unit}"
        sentences.append(f"At {spent}, the mean of max(gap, violation) is least for {'; '.join(winners)}.")
    if failed := dict.fromkeys(each.cell.algorithm for each in found if each.failed):
        sentences.append(f"Runs of {', '.join(failed)} failed.")
    return " ".join(sentences)


def _overviews(found: Sequence[Summary], budget: Budget, online: bool) -> Iterator[Table]:
    def mean(summary: Summary, figure: str) -> float | None:
        if figure not in summary.values:
            return None
        return float(summary.mean(figure)) if figure in COSTS else summary.mean(figure)

    def overview(name: str, title: str, figures: Sequence[str], note: str) -> Table:
        rows = [(each.cell.coordinates, [*(mean(each, name) for name in figures), each.failed]) for each in found]
        if any(each.failed for each in found):
            return labelled(name, title, [*figures, "failed"], rows, f"{note} The means leave out failed runs.")
        return labelled(name, title, [*figures, "failed"], rows, note).without(["failed"])

    costs = [name for name in COSTS if name != budget.unit]
    note = "Means over the seeds, ± the half-width of their 95% intervals. Positive is bad."
    yield overview("returned", "The returned policy", ["gap", "violation", *costs], note)
    note = "The distance is from the last λ to the nearest optimal one."
    yield overview("last", "The last iterate", MEASURES[2:], note)
    if online:
        note = "The strong sums count only positive parts, so that no episode makes up for another."
        yield overview("regret", "Summed over the episodes", REGRETS, note)


def _means(found: Sequence[Summary]) -> Table:
    rows: list[LabelledRow] = []
    for summary in found:
        for name in (name for name in FIELDS if name in summary.values):
            mean = summary.mean(name)
            interval = None if mean.radius is None else Interval(*mean.ends)
            rows.append((summary.cell.coordinates, [name, float(mean), interval]))
    title = "Means over the seeds, with 95% intervals"
    return labelled("comparison", title, ["measure", "mean", "interval"], rows, digits=4)


def _curves(series: Sequence[Series], budget: Budget, measures: Sequence[str]) -> Table:
    rows: list[LabelledRow] = []
    for each in series:
        for time, point in zip(each.x.tolist(), each.points):
            row: list[Cell] = [time]
            for measure in measures:
                mean = point.mean(measure) if measure in point.values else None
                row += [None, None] if mean is None else [float(mean), Interval(*mean.ends)]
            rows.append((each.place, row))
    figures = [name for measure in measures for name in (measure, f"{measure} band")]
    return labelled("curves", "The plotted numbers", [budget.unit, *figures], rows)


def _plots(series: Sequence[Series], models: Sequence[str]) -> Iterator[Plot]:
    named = {each: str(each.place["algorithm"]) for each in series}
    for name, title, measures in _FIGURES:
        for page, first in enumerate(range(0, len(models), _MODELS_IN_A_FIGURE), 1):
            panels = list(panels_of(named, models[first : first + _MODELS_IN_A_FIGURE], measures))
            if len(models) == 1:
                panels = [replace(panel, title="") for panel in panels]
            if panels:
                yield curve_plot(name if page == 1 else f"{name}-{page}", title, panels, CAPTION, named.values())


def _for_a_terminal(table: Table) -> Table:
    """It has no room for the models' column, so where that varies it becomes a line above its rows."""
    table = table.without(_TOO_WIDE.get(table.name, ()))
    if table.name == "tuning":
        table = replace(table, note="")  # which is about those columns
    if table.columns[0] != "model":
        return table
    groups = [(first, list(rows)) for first, rows in groupby(table.rows, lambda row: row[0])]
    lines: list[Sequence[Cell]] = []
    for first, rows in groups:
        if len(groups) > 1:
            lines.append([f"on {first}", *[None] * (len(table.columns) - 2)])
        lines += [row[1:] for row in rows]
    return replace(table, columns=table.columns[1:], rows=lines)
