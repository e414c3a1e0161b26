"""The numbers behind the plots of a run."""

from collections.abc import Sequence

import numpy as np

from cmdp_lp import Infeasible, Optimum
from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from verify.claims.case import Case
from verify.claims.rows import Row
from verify.report.curves import Curve, Panel, curve_plot
from verify.report.document import Plot
from verify.report.plots import MultiplierPaths
from verify.report.ranges import Range, RangePlot
from verify.sections.claim_tables import label
from verify.sections.trajectory import Trajectory, errors_of, ranges, trajectory


def run_plots(case: Case) -> list[Plot]:
    if case.run.iterations == 1:
        return []
    path = case.shared(trajectory)
    partial = "" if case.run.accounting == "exact" else " Only the counted iterations are shown."
    plots = []
    if case.model.constraints and path.multipliers is not None:
        caption = f"Dashed: λ* of the true CMDP. Dotted: that of the empirical one, if there is one.{partial}"
        plots.append(Plot("multipliers", "The path of λ", _multipliers(case, path).draw, caption))
    caption = f"On the true model. The band holds every iterate, and the line is their mixture so far.{partial}"
    if panels := _errors(case, path):
        plots.append(curve_plot("progress", "Gap and violation by iteration", panels, caption))
    return plots


def _multipliers(case: Case, path: Trajectory) -> MultiplierPaths:
    def optimal(answer: Optimum | Infeasible | None) -> Floats | None:
        return answer.multipliers if isinstance(answer, Optimum) else None

    assert path.multipliers is not None
    names = [str(bound) for bound in case.model.constraints]
    cap = path.multiplier_cap
    if cap is not None:
        cap = float(case.scale.model_multipliers(np.full(len(names), cap)).min())
    times = path.times
    multipliers = path.multipliers
    iterates = case.run.iterates
    if iterates and iterates.multipliers is not None and iterates.times is None:  # a sample of a swing would alias
        multipliers = iterates.multipliers
        times = np.arange(1.0, len(multipliers) + 1)
    return MultiplierPaths(times, multipliers, names, optimal(case.answer), optimal(case.empirical_answer), cap)


def _errors(case: Case, path: Trajectory) -> list[Panel]:
    def panel(name: str, mixture: Floats, played: Floats, allowed: float) -> Panel:
        curves = [Curve("iterates", path.times, None, ranges(path, played)), Curve("mixture", path.times, mixture)]
        return Panel("iteration", name, curves, allowed=allowed)

    mixture = errors_of(case, path.mixture)
    played = errors_of(case, path.played)
    panels = []
    if isinstance(case.answer, Optimum):
        panels.append(panel("gap", mixture.gaps, played.gaps, case.epsilon))
    if case.model.constraints:
        panels.append(panel("violation", mixture.violations, played.violations, case.settings.allowed_violation))
    return panels


def looseness_plot(rows: Sequence[Row]) -> list[Plot]:
    shown = []
    for row in rows:
        if row.relation == "<=" and row.draws and row.worse_end and row.bound and (row.ratio or 0) > 1e-12:
            between = Interval(*sorted([row.worse_end, row.bound]))
            shown.append(Range(label(row), between, row.worse_end, row.bound, missed=row.misses > 0))
    if not shown:
        return []
    data = RangePlot({"": shown}, names=("", "measured", "bound"), scale="log")
    caption = "Upper bounds whose premises held, where both sides are positive. A long line is a loose bound."
    return [Plot("looseness", "Each bound against what was measured", data.draw, caption)]
