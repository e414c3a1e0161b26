"""The plots of a run: its multipliers and errors over time, and bounds beside what was measured."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cmdp_lp import InputError, Optimum, UndecidedError
from cmdp_lp.arrays import Floats
from primal_dual.plug_in import PLUG_IN
from verify.case import Case
from verify.claims.rows import Row
from verify.claims.tabular.decomposition import Term
from verify.claims.tabular.facts import BOTH
from verify.history import gaps, history, violations
from verify.report.document import Plot
from verify.report.layout import printable
from verify.report.numbers import number
from verify.report.pictures import COLOURS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SHOWN_CONSTRAINTS = 6
_BLUE, _RED, _GREEN, *_, _GREY = COLOURS


def signed_log_scale(axes: "Axes", linear_below: float, values: Floats) -> None:
    """Errors of both signs span many decades, unless they are all small."""
    if np.abs(values).max(initial=0.0) > 30 * linear_below > 0:
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(linear_below)))


def run_plots(case: Case) -> list[Plot]:
    if case.run.iterations == 1:
        return []
    partial = "" if case.run.accounting == "exact" else " Only the counted iterations are shown."
    plots = [_plot("progress", "Gap and violation by iteration", _progress, case, f"On the true model.{partial}")]
    if case.model.constraints and (case.run.iterates is None or case.run.iterates.multipliers is not None):
        caption = f"Dashed: λ* of the true CMDP. Dotted: that of the empirical one, if there is one.{partial}"
        plots.insert(0, _plot("multipliers", "The path of λ", _multipliers, case, caption))
    return plots


def _plot(name: str, title: str, draw: Callable[[Case, "Figure"], None], case: Case, caption: str) -> Plot:
    return Plot(name, title, lambda figure: draw(case, figure), caption)


def _multipliers(case: Case, figure: "Figure") -> None:
    axes, path = figure.subplots(), case.shared(history)
    assert path.multipliers is not None
    levels = [path.multipliers.max()]
    for index, (bound, colour) in enumerate(zip(case.model.constraints[:_SHOWN_CONSTRAINTS], COLOURS)):
        axes.plot(path.times, path.multipliers[:, index], color=colour, label=f"λ of {printable(str(bound))}")
        for answer, style in ((case.answer, "--"), (case.empirical_answer, ":")):
            if isinstance(answer, Optimum):
                axes.axhline(answer.multipliers[index], color=colour, linestyle=style, linewidth=0.9)
                levels.append(answer.multipliers[index])
    if isinstance(cap := case.run.parameters.get("U"), float):
        top = case.scale.model_multipliers(np.full(len(case.model.constraints), cap)).min()
        axes.axhline(top, color=_GREY, linewidth=1.2, label="U")
        if top > 10 * max(levels) > 0:
            decades = 10 ** np.arange(np.ceil(np.log10(max(levels))), np.log10(2 * top))
            axes.set_yscale("symlog", linthresh=decades[0], linscale=max(4, len(decades)))
            ticks = [*(decades[0] * np.arange(5) / 5), *decades]
            axes.set_yticks(ticks, [number(tick) for tick in ticks])
            axes.set_ylim(0, 2 * top)
    axes.set(xscale="log", xlabel="iteration", ylabel="multiplier")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def _progress(case: Case, figure: "Figure") -> None:
    path, model, goal = case.shared(history), case.model, case.goal
    panels = []
    if isinstance(optimum := case.answer, Optimum):
        panels.append(
            ("gap", gaps(model, optimum.value, path.mixture), gaps(model, optimum.value, path.last), goal.epsilon)
        )
    if model.constraints:
        allowed = 0.0 if goal.strict else goal.epsilon
        panels.append(("violation", violations(model, path.mixture), violations(model, path.last), allowed))
    for axes, (name, mixture, last, allowed) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels):
        axes.plot(path.times, last, ".", color=_GREY, alpha=0.5, label="last iterate")
        axes.plot(path.times, mixture, color=_BLUE, label="mixture")
        axes.axhline(allowed, color=_RED, linestyle="--", linewidth=0.9, label="allowed")
        signed_log_scale(axes, max(goal.epsilon, abs(mixture[-1])), np.append(mixture, last))
        axes.set(xscale="log", xlabel="iteration", ylabel=name)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)


def samples_plot(case: Case) -> list[Plot]:
    samples = case.run.parameters.get("N")
    if case.algorithm not in BOTH or not samples or not isinstance(case.answer, Optimum):
        return []

    def draw(figure: "Figure") -> None:
        sizes = np.unique(np.geomspace(1, float(samples), 14).round())
        kept = {name: value for name, value in case.parameters.items() if name in PLUG_IN.parameters}
        errors = np.full((len(sizes), 2), np.nan)
        for index, size in enumerate(sizes):
            parameters = kept | {"N": int(size)}
            other = replace(
                case, algorithm=PLUG_IN.name, parameters=parameters, given_run=None, given_answer=case.answer
            )
            with contextlib.suppress(UndecidedError, InputError):
                errors[index] = other.gap(other.true_values).high, other.violation(other.true_values).high
        axes = figure.subplots()
        axes.plot(sizes, errors, marker="o", label=["gap", "violation"])
        axes.axhline(case.goal.epsilon, color=_GREY, linestyle="--", linewidth=0.9, label="ε")
        signed_log_scale(axes, case.goal.epsilon, np.nan_to_num(errors))
        axes.set(xscale="log", xlabel="samples per state–action pair")
        axes.legend()

    caption = "Of the empirical CMDP's optimum, on the true model, for one draw at each size up to the run's N."
    return [Plot("samples", "Gap and violation by samples", draw, caption)]


def looseness_plot(rows: Sequence[Row], label: Callable[[Row], str]) -> list[Plot]:
    shown = [row for row in rows if row.relation == "<=" and row.draws and (row.ratio or 0) > 0]

    def draw(figure: "Figure") -> None:
        figure.set_figheight(1.2 + 0.2 * len(shown))
        axes, places = figure.subplots(), np.arange(len(shown))
        measured, bounds = np.array([(row.worse_end, row.bound) for row in shown]).T
        axes.hlines(places, measured, bounds, color="#bbbbbb", zorder=1)
        axes.scatter(bounds, places, marker="|", color="black", label="bound")
        for met, colour, name in ((True, _GREEN, "measured"), (False, _RED, "measured, beyond the bound")):
            if (chosen := np.array([not row.misses for row in shown]) == met).any():
                axes.scatter(measured[chosen], places[chosen], color=colour, label=name)
        axes.set_yticks(places, [printable(label(row)) for row in shown])
        axes.set(xscale="log", ylim=(len(shown) - 0.5, -0.5))
        figure.legend(loc="outside upper right", ncols=3)

    caption = "Upper bounds whose premises held, where both sides are positive. A long line is a loose bound."
    return [Plot("looseness", "Each bound against what was measured", draw, caption)] if shown else []


def decomposition_plot(terms: Sequence[Term]) -> Plot:
    def draw(figure: "Figure") -> None:
        figure.set_figheight(2.4)
        axes, places = figure.subplots(), np.arange(len(terms))
        middles = [term.measured.middle for term in terms]
        widths = [term.measured.high - term.measured.middle for term in terms]
        axes.barh(places, [term.budget for term in terms], color="#dddddd", label="budget")
        axes.errorbar(middles, places, xerr=np.abs(widths), fmt="o", color=_BLUE, capsize=3, label="measured")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(places, [term.name for term in terms])
        axes.set(xlabel="contribution to the gap, in unit scale", ylim=(len(terms) - 0.5, -0.5))
        axes.use_sticky_edges = False
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))

    return Plot("decomposition-plot", "The error decomposition", draw)
