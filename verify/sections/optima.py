"""The true and the empirical optimum side by side, with the run, to no more digits than are proved."""

from decimal import ROUND_CEILING

from cmdp_lp import Infeasible, Optimum, UndecidedError
from cmdp_lp.numbers.intervals import Interval
from verify.claims.case import Case, optimal_value
from verify.report.document import Table
from verify.report.numbers import NOISE, Cell, Proved, number


def optima_table(case: Case, with_run: bool, brief: bool = False) -> Table:
    """The rows are the objective, the Slater constant and each constraint. If `brief`, it fits 80 columns."""
    model = case.model
    columns: dict[str, list[Cell]] = {}
    objective, *limits = model.posed.goal_names
    columns["signal"] = [objective, "Slater ζ*" if brief else "Slater constant ζ*", *limits]
    columns |= _optimum(case.answer, "optimum", "λ*")
    note = ""
    if with_run:
        if case.empirical_answer is not None:
            columns |= _optimum(case.empirical_answer, "empirical", "λ̂*")
            note = "The empirical optimum is that of the learner's own CMDP. The run's values are true ones."
        columns["run"] = _values(case.true_values, proved=case.run.accounting == "exact")
        if case.run.accounting != "exact" and not brief:
            columns["returned"] = _values(case.policy_values)
    rows = list(zip(*columns.values()))
    if not model.constraints:
        del rows[1]
    title = "The optimum and the run" if with_run else "The optimum"
    return Table("optima", title, list(columns), rows, "" if brief else note, digits=5, terminal_rows=8)


def _values(values: list[Interval], proved: bool = True) -> list[Cell]:
    objective, *constraints = (Proved.of(each, NOISE) if proved else each for each in values)
    return [objective, None, *constraints]


def optimal_values(optimum: Optimum) -> list[Proved]:
    """The objective's, then each constraint's."""
    if optimum.exact:
        constraints = [Interval.of(value) for value in optimum.exact.constraint_values]
    else:
        constraints = list(map(Interval.around, optimum.constraint_values, optimum.errors[1:]))
    objective = Proved.of(optimal_value(optimum), NOISE, optimum.value)
    return [objective, *(Proved.of(value, NOISE) for value in constraints)]


def rounded_up(amount: float, digits: int) -> str:
    """An upper bound, and so rounded up. The rounding error of its proof does not turn 0.5 into 0.5000001."""
    return number(amount - 1e-12 * abs(amount), digits, ROUND_CEILING)


def slater_cell(answer: Optimum | Infeasible) -> Cell:
    try:
        return Proved.of(Interval(answer.slater.lower, answer.slater.upper), NOISE)
    except UndecidedError:  # the optimum stands without it
        return "undecided"


def _optimum(answer: Optimum | Infeasible, name: str, prices: str) -> dict[str, list[Cell]]:
    d = len(answer.model.constraints)
    slater = slater_cell(answer) if d else None
    if isinstance(answer, Infeasible):
        return {name: ["infeasible", slater, *[None] * d]}
    objective, *constraints = optimal_values(answer)
    columns: dict[str, list[Cell]] = {name: [objective, slater, *constraints]}
    return columns | {prices: [None, None, *answer.multipliers.tolist()]} if d else columns
