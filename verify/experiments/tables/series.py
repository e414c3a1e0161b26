"""A learner's figures as one number grows: the time within its runs, or a key that the grid sweeps."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from verify.experiments.cells import Coordinates, Value
from verify.experiments.runs.history import CURVES, History
from verify.experiments.tables.columns import described, varying
from verify.experiments.tables.summary import Summary
from verify.report.curves import Curve, Panel, curve_plot
from verify.report.document import Plot

CAPTION = "Means over the seeds, with 95% bands."

_EFFORT = ("N", "T")
_MODELS = 6  # in one plot; more would not be legible
_CURVES = 14


@dataclass(frozen=True, eq=False)
class Series:
    place: Coordinates  # those that its points share
    against: str
    x: Floats  # rising
    points: Sequence[Summary]

    @classmethod
    def over_time(cls, summary: Summary, histories: Sequence[History], unit: str) -> "Series":
        """From when every run has a policy until the last has ended."""
        times = max((history.times for history in histories), key=lambda times: times[-1])
        times = times[times >= max(history.times[0] for history in histories)]
        errors = np.stack([history.at(times) for history in histories], axis=-1)  # (times, CURVES, runs)
        points = [
            replace(summary, values={name: runs for name, runs in zip(CURVES, now) if name in summary.values})
            for now in errors
        ]
        return cls(summary.cell.coordinates, unit, times, points)

    def curve(self, name: str, measure: str) -> Curve:
        means = [point.mean(measure) for point in self.points]
        return Curve(name, self.x, np.array(means), np.array([mean.ends for mean in means]))


def sweeps(summaries: Iterable[Summary], against: str, ignored: Collection[str] = ()) -> Iterator[Series]:
    """Of the cells that differ only in the `ignored` keys, and in a grid key or else in the "samples" drawn."""
    groups: dict[tuple[tuple[str, Value], ...], list[tuple[float, Summary]]] = defaultdict(list)
    for summary in (each for each in summaries if each.finished):
        place = {key: value for key, value in summary.cell.coordinates.items() if key not in ignored}
        x = place.pop(against, None)
        if against == "samples":
            x = float(summary.mean("samples")) or None
        if isinstance(x, int | float) and not isinstance(x, bool):
            groups[tuple(place.items())].append((x, summary))
    for shared, points in groups.items():
        points.sort(key=lambda point: point[0])
        yield Series(dict(shared), against, np.array([x for x, _ in points], float), [each for _, each in points])


def panels_of(series: Mapping[Series, str], models: Iterable[str], measures: Sequence[str]) -> Iterator[Panel]:
    """One for each model and measure that has a curve. `series` gives each one's name in the legend."""
    for model in models:
        for measure in measures:
            own = [each for each in series if each.place["model"] == model and measure in each.points[0].values]
            if own:
                yield Panel(own[0].against, measure, [each.curve(series[each], measure) for each in own], model)


def sweep_plots(summaries: Sequence[Summary]) -> Iterator[Plot]:
    """Gap and violation against each number that the grid sweeps."""
    keys = [key for key in varying(each.cell.coordinates for each in summaries) if key not in ("part", "model")]
    # Learners that spend their effort in different ways can be compared only by the samples that they draw.
    sampling = [each.cell for each in summaries if each.finished and each.mean("samples")]
    efforts = {tuple(key in cell.values for key in _EFFORT) for cell in sampling}
    order: list[str] = []
    for axis in ["samples", *keys] if len(efforts) > 1 else keys:
        found = sweeps(summaries, axis, ["part", *_EFFORT] if axis == "samples" else ["part"])
        series = {each: described(each.place, keys) for each in found}
        models = dict.fromkeys(str(each.place["model"]) for each in series)
        is_swept = any(each.x[0] < each.x[-1] for each in series)
        if is_swept and len(models) <= _MODELS and len(set(series.values())) <= _CURVES:
            order += series.values()
            panels = list(panels_of(series, models, ("gap", "violation")))
            caption = f"{CAPTION} The table summary has the numbers."
            yield curve_plot(f"by-{axis}", f"Gap and violation against {axis}", panels, caption, order)
