"""What the searches found, and the power of each swept number that it follows."""

import itertools
import math
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from verify.experiments.cells import Cell
from verify.experiments.columns import RunColumns, coordinates, described, given, is_number
from verify.experiments.journal import Journal
from verify.experiments.plan import StudyPlan
from verify.experiments.spec import Value
from verify.report.document import Plot, Table
from verify.report.plots import COLOURS, is_narrow
from verify.statistics import power_law

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = 12
_SYMBOLS = {"epsilon": "ε", "discount": "1/(1−γ)", "zeta": "ζ"}


@dataclass(frozen=True)
class SampleBound:
    """A theorem's bound on N, to be shown beside what was measured."""

    source: str
    powers: Mapping[str, Mapping[str, int]]  # by setting, then by grid key


@dataclass(frozen=True)
class Searches:
    cell: Cell
    least: list[int | None]  # for each seed that finished; None where even the search's limit failed
    prescribed: int | None  # the recipe's N

    @property
    def mean(self) -> float | None:
        """Geometric, and unknown if any search reached its limit."""
        return statistics.geometric_mean(filter(None, self.least)) if all(self.least) else None


@dataclass(frozen=True)
class Line:
    """Searches that differ in one key."""

    key: str
    others: dict[str, Value]
    points: list[tuple[float, Searches]]

    @property
    def axis(self) -> str:
        return _SYMBOLS.get(self.key, self.key)

    @property
    def measured(self) -> list[tuple[float, float]]:
        return [(x, least) for x, found in self.points for least in found.least if least]


def search_sections(plan: StudyPlan, journal: Journal, bound: SampleBound) -> Iterator[Table | Plot]:
    found = []
    for cell in (each for each in plan.cells() if each.part.search):
        if results := list(journal.finished(cell)):
            samples = cell.part.search and cell.part.search.least == "N"
            found.append(Searches(cell, [each["least"] for each in results], results[0]["N"] if samples else None))
    if lines := list(_lines(plan, found)):
        yield _exponents(plan, lines, bound)
        caption = "Each dot is one search. The lines join their geometric means."
        yield Plot("scaling", "How the least sufficient value grows", partial(_draw, lines), caption)
    if found:
        yield _least(plan, found)


def _lines(plan: StudyPlan, found: Sequence[Searches]) -> Iterator[Line]:
    lines: dict[Any, Line] = {}
    for each, key in itertools.product(found, plan.keys):
        others = coordinates(each.cell)
        x = others.pop(key, None)
        if is_number(x) and x > 0 and (key != "discount" or x < 1):
            line = lines.setdefault((key, *others.items()), Line(key, others, []))
            line.points.append((1 / (1 - x) if key == "discount" else float(x), each))
    return (line for line in lines.values() if len(line.points) >= 3)


def _exponents(plan: StudyPlan, lines: Sequence[Line], bound: SampleBound) -> Table:
    varying = RunColumns.varying(plan, (found.cell for line in lines for _, found in line.points)).names
    names = [name for name in varying if _worth_a_column(lines, name)]
    without_part = [name for name in names if name != "part"]
    labels = {(line.key, *map(line.others.get, without_part)) for line in lines}
    if len(labels) == len(lines):
        names = without_part
    rows = []
    for line in lines:
        xs = [x for x, _ in line.points]
        first = line.points[0][1]
        slope, interval = power_law(line.measured) if all(found.mean for _, found in line.points) else (None, None)
        prescribed = [(x, found.prescribed) for x, found in line.points if found.prescribed]
        recipe = round(power_law(prescribed)[0], 2) + 0.0 if len(prescribed) == len(xs) else None
        theorem = bound.powers[first.cell.question.settings.setting].get(line.key) if first.prescribed else None
        rows.append(
            [*given(map(line.others.get, names)), line.axis, min(xs), max(xs), slope, interval, theorem, recipe]
        )
    note = (
        "The exponent is the least-squares slope of the logarithm of the value found, over all searches, and ci "
        "is its 95% confidence interval; both are blank if a search reached its limit. theorem is the power in "
        f"{bound.source}'s bound on N. prescribed is the same slope for the recipe's own N, logarithms included."
    )
    columns = [*names, "against", "from", "to", "exponent", "ci", "theorem", "prescribed"]
    return Table("exponents", "Fitted exponents", columns, rows, note, digits=3)


def _worth_a_column(lines: Sequence[Line], name: str) -> bool:
    """A name always is. A number is if it tells two lines of one part apart."""
    values = {(line.others["part"], line.key, line.others[name]) for line in lines if name in line.others}
    return len(values) > len({each[:2] for each in values}) or not all(is_number(each[2]) for each in values)


def _least(plan: StudyPlan, found: Sequence[Searches]) -> Table:
    columns = RunColumns.varying(plan, (each.cell for each in found))
    rows = []
    for each in found:
        values = sorted(float(least or math.inf) for least in each.least)
        spare = each.prescribed / each.mean if each.prescribed and each.mean else None
        rows.append([*columns.of(each.cell), each.mean, values[0], values[-1], each.prescribed, spare])
    note = (
        "least is the geometric mean over the seeds of the least value at which at most a share δ of the trials "
        "missed the goal; inf means that a search reached its limit. prescribed is the recipe's N, and ratio is "
        "prescribed / least."
    )
    names = [*columns.names, "least", "min", "max", "prescribed", "ratio"]
    return Table("least", "The least sufficient value", names, rows, note, digits=3)


def _varies(lines: Sequence[Line], key: str) -> bool:
    return len({line.others[key] for line in lines if key in line.others}) > 1


def _draw(lines: Sequence[Line], figure: "Figure") -> None:
    panels: dict[tuple[Value, str], list[Line]] = {}
    for line in lines:
        panels.setdefault((line.others["part"], line.axis), []).append(line)
    shown = list(panels.items())[:_PANELS]
    across = min(len(shown), 2 if is_narrow(figure) else 3)
    down = math.ceil(len(shown) / across)
    figure.set_figheight(down * (1.5 if is_narrow(figure) else 2.5))
    for place, ((part, axis), members) in enumerate(shown, 1):
        axes = figure.add_subplot(down, across, place)
        search = members[0].points[0][1].cell.part.search
        axes.set(xscale="log", yscale="log", title=part, xlabel=axis, ylabel=f"least {search and search.least}")
        for line, colour in zip(members, COLOURS):
            own = {key: value for key, value in line.others.items() if _varies(members, key)}
            means = sorted((x, found.mean) for x, found in line.points if found.mean)
            axes.plot([x for x, _ in means], [y for _, y in means], color=colour, label=described(own) or None)
            axes.plot([x for x, _ in line.measured], [y for _, y in line.measured], ".", color=colour, alpha=0.5)
        low, high = axes.get_ylim()
        if (room := math.sqrt(30 * low / high)) > 1:  # so that a flat line looks flat
            axes.set_ylim(low / room, high * room)
        if len(ticks := sorted({x for line in members for x, _ in line.points})) <= 8:
            axes.set_xticks(ticks, [f"{x:.3g}" for x in ticks])
            axes.set_xticks([], minor=True)
        if len(members) > 1:
            axes.legend(fontsize="small")
