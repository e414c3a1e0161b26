"""What the searches found, and the power of each swept number that it follows."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

import numpy as np

from verify.experiments.cells import Value
from verify.experiments.tables.columns import LabelledRow, described, labelled, labels, telling_apart, varying
from verify.experiments.tables.series import Series, sweeps
from verify.experiments.tables.summary import Summary
from verify.experiments.tables.table_1 import POWERS, SOURCE
from verify.report.curves import Curve, Panel, curve_plot
from verify.report.document import Plot, Table
from verify.report.numbers import Cell as Entry
from verify.statistics import FEWEST_POINTS, power_law

_PANELS = 12
_SYMBOLS = {"epsilon": "ε", "discount": "1/(1−γ)", "zeta": "ζ"}


def search_sections(searches: Sequence[Summary], keys: Iterable[str]) -> Iterator[Table | Plot]:
    if lines := [line for key in keys for line in _lines(searches, key)]:
        columns = _columns(lines)
        yield _exponents(lines, columns)
        yield _scaling(lines, columns)
    if finished := [each for each in searches if each.finished]:
        yield _least(finished)


def _lines(searches: Sequence[Summary], key: str) -> Iterator[Series]:
    """The sweeps of a key that a power can be fitted to. A discount is taken as 1/(1 − γ)."""
    for series in sweeps(searches, key):
        kept = np.flatnonzero((series.x > 0) & (series.x < (1 if key == "discount" else math.inf)))
        x = 1 / (1 - series.x[kept]) if key == "discount" else series.x[kept]
        if len(x) >= FEWEST_POINTS:
            yield replace(series, x=x, points=[series.points[index] for index in kept.tolist()])


def _columns(lines: Sequence[Series]) -> list[str]:
    """The names that vary. A number or the part joins them only if two lines would otherwise look alike."""
    places = [{**line.place, "against": line.against} for line in lines]
    keys = varying((line.place for line in lines), ["model"])
    names = [key for key in keys if key != "part" and any(isinstance(here.get(key), str) for here in places)]
    return names + telling_apart(places, [*names, "against"], sorted(keys, key=lambda key: key == "part"))


def _mean(search: Summary) -> float | None:
    """Geometric, and unknown if any search reached its limit."""
    least = search.values["least"]
    return geometric_mean(least) if np.isfinite(least).all() else None


def _sought(search: Summary) -> str:
    assert search.cell.question.search
    return search.cell.question.search.least


def _prescribed(search: Summary) -> int | None:
    """The recipe's N, if that is what was sought."""
    return search.first["N"] if _sought(search) == "N" else None


def _exponents(lines: Sequence[Series], columns: Sequence[str]) -> Table:
    rows: list[list[Entry]] = []
    for line in lines:
        found = [(x, least) for x, point in zip(line.x, line.points) for least in point.values["least"]]
        slope, interval = power_law(found) if all(map(_mean, line.points)) else (None, None)
        prescribed = [(x, count) for x, count in zip(line.x, map(_prescribed, line.points)) if count]
        recipe = round(power_law(prescribed)[0], 2) + 0.0 if len(prescribed) == len(line.x) else None
        setting = line.points[0].cell.question.settings.setting
        theorem = POWERS[setting].get(line.against) if prescribed else None
        sweep = [_SYMBOLS.get(line.against, line.against), line.x[0], line.x[-1]]
        rows.append([*labels(line.place, columns), *sweep, slope, interval, theorem, recipe])
    note = (
        "The exponent is the least-squares slope of the logarithm of the value found, over all searches, and ci "
        "is its 95% confidence interval; both are blank if a search reached its limit. theorem is the power in "
        f"{SOURCE}'s bound on N. prescribed is the same slope for the recipe's own N, logarithms included."
    )
    names = [*columns, "against", "from", "to", "exponent", "ci", "theorem", "prescribed"]
    return Table("exponents", "Fitted exponents", names, rows, note, digits=3)


def _scaling(lines: Sequence[Series], columns: Sequence[str]) -> Plot:
    curves: dict[tuple[Value, str, str], list[Curve]] = defaultdict(list)
    for line in lines:
        means = np.array([_mean(point) or np.nan for point in line.points])
        ranges = np.array([(point.values["least"].min(), point.values["least"].max()) for point in line.points])
        curve = Curve(described(line.place, columns), line.x, means, ranges)
        curves[line.place["part"], line.against, _sought(line.points[0])].append(curve)
    panels = [
        Panel(_SYMBOLS.get(key, key), f"least {sought}", own, title=str(part), decades=20)
        for (part, key, sought), own in curves.items()
    ]
    caption = "Geometric means of the searches, with bands from the least to the greatest."
    return curve_plot("scaling", "How the least sufficient value grows", panels[:_PANELS], caption)


def _least(searches: Sequence[Summary]) -> Table:
    rows: list[LabelledRow] = []
    for search in searches:
        least = search.values["least"]
        mean = _mean(search)
        prescribed = _prescribed(search)
        ratio = prescribed / mean if prescribed and mean else None
        rows.append((search.cell.coordinates, [mean, least.min(), least.max(), prescribed, ratio]))
    note = (
        "least is the geometric mean over the seeds of the least value at which at most a share δ of the trials "
        "missed the goal; inf means that a search reached its limit. prescribed is the recipe's N, and ratio is "
        "prescribed / least."
    )
    columns = ["least", "min", "max", "prescribed", "ratio"]
    return labelled("least", "The least sufficient value", columns, rows, note, always=["model"])
