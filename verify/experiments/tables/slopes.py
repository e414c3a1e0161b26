"""How fast each error falls: the slope of its logarithm against that of the effort, beside the theorem's."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

import numpy as np

from cmdp_lp.numbers.intervals import Interval
from primal_dual.engine.interface import Learner, Measure
from primal_dual.simulators.scaling import UnitScale
from verify.experiments.tables.columns import LabelledRow, labelled
from verify.experiments.tables.series import Series
from verify.report.document import Table
from verify.statistics import FEWEST_POINTS, power_law_of_means

_SUMS: dict[Measure, Measure] = {"gap": "regret", "violation": "summed violation"}
_ROUNDING = 1e-10  # an error below this share of the values' range may be 0


class _Fit(NamedTuple):
    slope: float | None
    interval: Interval | None
    remark: str = ""  # why there is none


def slopes_table(found: Iterable[Series], skipped: float = 0.0) -> Table:
    """The fit leaves out the efforts that are less than the share `skipped` of the greatest."""
    rows: list[LabelledRow] = []
    for series in found:
        first = series.points[0]
        for measure in (each for each in get_args(Measure) if each in first.values):
            fit = _fit(series, measure, skipped)
            stated = _stated(first.cell.question.learner, measure)
            rows.append((series.place, [measure, series.against, fit.slope, fit.interval, stated, fit.remark]))
    note = (
        "The least-squares slope, on logarithmic axes, of the mean positive part over the seeds, with a 95% "
        "interval. stated is the power in the learner's theorem, which is an upper bound, and has premises that "
        "these runs need not meet; -inf is linear convergence."
    )
    columns = ["measure", "against", "slope", "interval", "stated", "remark"]
    return labelled("slopes", "Measured rates", columns, rows, note, digits=2)


def _fit(series: Series, measure: Measure, skipped: float) -> _Fit:
    """A theorem bounds an error from above, so only positive parts count."""
    kept = (series.x >= skipped * series.x[-1]) & (series.x > 0)
    errors = np.array([point.values[measure] for point in series.points])[kept].T  # (seeds, efforts)
    if kept.sum() < FEWEST_POINTS:
        return _Fit(None, None, "too few points")
    if not np.isfinite(errors).all():
        return _Fit(None, None, "unbounded")
    scale = UnitScale.of(series.points[0].cell.subject.model)
    span = scale.spans[1:].min(initial=np.inf) if "violation" in measure else scale.spans[0]
    errors = np.where(errors > _ROUNDING * scale.mass * span, errors, 0.0)
    positive = errors.sum(axis=0) > 0
    if positive.sum() < FEWEST_POINTS or not positive[-1]:
        return _Fit(None, None, "reaches 0")
    return _Fit(*power_law_of_means(series.x[kept][positive], errors[:, positive]))


def _stated(learner: Learner, measure: Measure) -> float | None:
    """The mixture's error is the mean of the iterates', so a rate for their sum gives one for it."""
    if measure not in learner.rates and learner.output == "mixture" and _SUMS.get(measure) in learner.rates:
        return round(learner.rates[_SUMS[measure]] - 1, 12)
    return learner.rates.get(measure)
