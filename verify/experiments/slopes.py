"""How fast each error falls: the slope of its logarithm against that of the effort, beside the theorem's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from primal_dual.engine.interface import Learner, Measure
from primal_dual.simulators.scaling import UnitScale
from verify.experiments.cells import Cell
from verify.experiments.columns import RunColumns, coordinates, is_number
from verify.experiments.curves import CURVES, MeanCurve
from verify.experiments.trial import Result
from verify.report.document import Table
from verify.statistics import power_law_of_means

_MEASURES: tuple[Measure, ...] = get_args(Measure)
_EFFORTS = ("N", "T", "queries")
_SUMS: dict[Measure, Measure] = {"gap": "regret", "violation": "summed violation"}
_POINTS = 3  # the fewest that give an interval
_TAIL = 10  # a curve is fitted from a tenth of its length on, past the start, of which no rate speaks
_ROUNDING = 1e-10  # an error below this share of the values' range may be 0


class Fit(NamedTuple):
    slope: float | None
    interval: Interval | None
    remark: str = ""  # why there is none


@dataclass(frozen=True, eq=False)
class Series:
    """A learner's errors on one model, as its effort grows."""

    cell: Cell
    against: str
    efforts: Floats  # rising
    errors: Mapping[Measure, Floats]  # (seeds, efforts)

    @classmethod
    def of_curve(cls, cell: Cell, curve: MeanCurve, unit: str) -> "Series":
        tail = (curve.times >= curve.times[-1] / _TAIL) & (curve.times > 0)
        errors = {name: curve.samples[:, tail, CURVES.index(name)] for name in _MEASURES}
        measured = {name: each for name, each in errors.items() if not np.isnan(each).any()}
        return cls(cell, unit, curve.times[tail], measured)

    def fit(self, measure: Measure) -> Fit:
        """A theorem bounds an error from above, so only positive parts count."""
        if len(self.efforts) < _POINTS:
            return Fit(None, None, "too few points")
        if not np.isfinite(self.errors[measure]).all():
            return Fit(None, None, "unbounded")
        scale = UnitScale.of(self.cell.subject.model)
        span = scale.spans[1:].min(initial=np.inf) if "violation" in measure else scale.spans[0]
        errors = np.where(self.errors[measure] > _ROUNDING * scale.mass * span, self.errors[measure], 0.0)
        positive = errors.sum(axis=0) > 0
        if positive.sum() < _POINTS or not positive[-1]:
            return Fit(None, None, "reaches 0")
        return Fit(*power_law_of_means(self.efforts[positive], errors[:, positive]))


def series_of_sweeps(cells: Sequence[Cell], results: Callable[[Cell], Iterable[Result]]) -> Iterator[Series]:
    """Of the cells that differ only in their effort, and in which every run finished."""
    sweeps: dict[tuple[Any, ...], dict[float, Cell]] = {}
    for cell in (cell for cell in cells if all("error" not in run for run in results(cell))):
        for key in _EFFORTS:
            others = coordinates(cell)
            if is_number(effort := others.pop(key, None)):
                sweeps.setdefault((key, *others.items()), {})[effort] = cell
    for (key, *_), sweep in sweeps.items():
        if len(efforts := sorted(sweep)) >= _POINTS:
            runs = [list(results(sweep[effort])) for effort in efforts]
            names = [name for name in _MEASURES if name in runs[0][0]]
            errors = {name: np.array([[run[name] for run in own] for own in runs]).T for name in names}
            yield Series(sweep[efforts[0]], key, np.array(efforts, float), errors)


def slopes_table(series: Iterable[Series], columns: RunColumns) -> Table:
    found = list(series)
    swept = {each.against for each in found}
    columns = columns.without(swept if len(swept) == 1 else ())
    rows = []
    for each in found:
        labels = [
            None if name == each.against else label for name, label in zip(columns.names, columns.of(each.cell))
        ]
        for measure in each.errors:
            fit = each.fit(measure)
            stated = _stated(each.cell.question.learner, measure)
            rows.append([*labels, measure, each.against, fit.slope, fit.interval, stated, fit.remark])
    note = (
        "The least-squares slope, on logarithmic axes, of the mean positive part over the seeds, with a 95% "
        "interval. stated is the power in the learner's theorem, which is an upper bound, and has premises that "
        "these runs need not meet; -inf is linear convergence."
    )
    names = [*columns.names, "measure", "against", "slope", "interval", "stated", "remark"]
    return Table("slopes", "Measured rates", names, rows, note, digits=2)


def _stated(learner: Learner, measure: Measure) -> float | None:
    """The mixture's error is the mean of the iterates', so a rate for their sum gives one for it."""
    rates = learner.rates
    if measure not in rates and learner.output == "mixture" and _SUMS.get(measure) in rates:
        return round(rates[_SUMS[measure]] - 1, 12)
    return rates.get(measure)
