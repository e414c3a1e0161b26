"""What tuning chose, and where that deserves a second look."""

from verify.experiments.experiment import Experiment
from verify.experiments.tables.columns import LabelledRow, described, labelled, varying
from verify.experiments.tuning import SEEDS, ranges_of
from verify.report.document import Table
from verify.report.layout import Given


def tuning_table(experiment: Experiment) -> Table:
    rows: list[LabelledRow] = []
    for tuning in experiment.tunings.values():
        here = tuning.cell.coordinates
        best = tuning.best
        if not tuning.trials:
            rows.append((here, [None, None, None, None, None, 0, 0, None, None]))
            continue
        failed = sum(trial.error is None for trial in tuning.trials)
        outcome = [len(tuning.trials), failed, best.error, tuning.trials[0].error]
        for name, each in ranges_of(tuning.cell).items():
            chosen = Given(best.given[name]) if name in best.given else best.used.get(name)
            rows.append((here, [name, chosen, Given(each.low), Given(each.high), tuning.edge(name), *outcome]))
    note = (
        f"Each trial ran on {SEEDS} seeds that are not reported, and the first had the defaults. error is the "
        "best trial's mean of max(gap, violation), with ε added to the violation in the strict setting. untuned "
        "is the first trial's."
    )
    columns = ["parameter", "chosen", "low", "high", "edge", "trials", "failed", "error", "untuned"]
    return labelled("tuning", "What tuning chose", columns, rows, note)


def tuning_warnings(experiment: Experiment) -> list[str]:
    keys = varying(tuning.cell.coordinates for tuning in experiment.tunings.values())
    warnings = []
    for tuning in experiment.tunings.values():
        place = described(tuning.cell.coordinates, keys)
        edges = ", ".join(f"{name} ({tuning.edge(name)})" for name in ranges_of(tuning.cell) if tuning.edge(name))
        if not tuning.cell.question.learner.ranges:
            warnings.append(f"{tuning.cell.algorithm} was not tuned: it has no @learner(ranges=…).")
        elif tuning.trials and tuning.best.error is None:
            warnings.append(f"{place}: every trial failed, so it keeps its defaults.")
        elif edges:
            warnings.append(f"{place}: at the edge of the range, so a wider one may do better: {edges}.")
    return list(dict.fromkeys(warnings))
