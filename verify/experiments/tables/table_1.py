"""Table 1 of Buckley et al., and beside it what each recipe asks for in numbers."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from cmdp_lp.criteria import Discounted
from primal_dual.descent.recipes import Sizes
from primal_dual.simulators.scaling import UnitScale
from primal_dual.simulators.slater import unit_slater
from verify.experiments.cells import Cell
from verify.experiments.tables.columns import LabelledRow, labelled
from verify.experiments.tables.summary import Summary
from verify.report.document import Table

SOURCE = "Buckley et al."
POWERS = {  # of each grid key in their bound on N
    "relaxed": {"epsilon": -2, "discount": 3, "zeta": 0, "d": 1},
    "strict": {"epsilon": -2, "discount": 5, "zeta": -2, "d": 3},
}


@dataclass(frozen=True)
class RatePoint:
    """In unit scale, with h = 1/(1 − γ)."""

    S: int
    d: int
    h: float
    epsilon: float
    delta: float
    zeta: float
    strict: bool


@dataclass(frozen=True)
class Rate:
    """A row of the table."""

    for_each_pair: Callable[[RatePoint], float | None]
    source: str
    constraints: str
    relaxed: str
    strict: str
    epsilons: str = "(0, 1/(1−γ)]"

    @property
    def author(self) -> str:
        return self.source.split()[0]


def _buckley(at: RatePoint) -> float | None:
    relaxed = at.d * at.h**3 * math.log(1 / at.delta) / at.epsilon**2
    if not at.strict:
        return relaxed
    return relaxed * (at.d * at.h / at.zeta) ** 2 if at.zeta > 0 else None


def _vaswani(at: RatePoint) -> float | None:
    return _buckley(at) if at.d == 1 else None


def _hasanzade(at: RatePoint) -> float | None:
    discount = 1 - 1 / at.h
    return None if at.strict else discount**2 * at.S * at.h**3 * math.log(at.d / at.delta) / at.epsilon**2


def _bai(at: RatePoint) -> float | None:
    return at.d * at.h**6 / (at.epsilon * at.zeta) ** 2 if at.zeta > 0 else None


_BAI = "d SA / ((1−γ)⁶ ε² ζ²)"
_SMALL = "(0, 0.22γ/√(SA(1−γ)))"
RATES = [
    Rate(_vaswani, "Vaswani et al. 2022", "1", "SA log(1/δ) / ((1−γ)³ ε²)", "SA log(1/δ) / ((1−γ)⁵ ε² ζ²)"),
    Rate(_hasanzade, "HasanzadeZonuzy et al. 2021", "d", "γ² S²A log(d/δ) / ((1−γ)³ ε²)", "none", _SMALL),
    Rate(_bai, "Bai et al. 2022", "d", _BAI, _BAI),
    Rate(_buckley, "Buckley et al.", "d", "d SA log(1/δ) / ((1−γ)³ ε²)", "d³ SA log(1/δ) / ((1−γ)⁵ ε² ζ²)"),
]
_RATE_OF = dict.fromkeys(("model-based", "plug-in", "adaptive"), _buckley) | {"gm-crl": _hasanzade, "cspda": _bai}


def rate_tables(searches: Iterable[Summary], others: Iterable[Summary]) -> Iterator[Table]:
    yield Table(
        "rates",
        "Samples in all with a generative model, up to constants and logarithms",
        ["source", "constraints", "relaxed", "strict", "range of ε"],
        [[rate.source, rate.constraints, rate.relaxed, rate.strict, rate.epsilons] for rate in RATES],
        "As Table 1 of Buckley et al. gives them.",
    )
    yield from (table for table in (_measured(searches), _recipes(others)) if table.rows)


def _measured(searches: Iterable[Summary]) -> Table:
    rows: list[LabelledRow] = []
    for search in (each for each in searches if each.finished and _finds_its_samples(each.cell)):
        is_found = search.met == search.finished
        samples = statistics.geometric_mean(search.values["samples"].clip(min=1)) if is_found else math.inf
        rate = _rate_in_all(search.cell)
        rows.append((search.cell.coordinates, [samples, rate, samples / rate if rate else None]))
    note = (
        "samples is the least number in all with which the learner met the goal, as a geometric mean over the "
        "seeds, and inf if a search reached its limit. adaptive is not searched: it stops by itself, once it has "
        "proved the goal. rate is its own source's, with the constant 1, and ratio is samples / rate. For plug-in "
        "and adaptive, which have none, it is Buckley et al.'s."
    )
    return labelled("measured", "The same table, as measured", ["samples", "rate", "ratio"], rows, note)


def _finds_its_samples(cell: Cell) -> bool:
    question = cell.question
    if question.learner.name not in _RATE_OF or question.settings.known_model or not question.search:
        return False
    return question.search.least in ("N", question.learner.query_parameter)


def _rate_in_all(cell: Cell) -> float | None:
    model = cell.subject.model
    if not isinstance(model.posed.criterion, Discounted) or not model.constraints:
        return None
    for_each_pair = _RATE_OF[cell.question.learner.name](_point(cell))
    return for_each_pair and for_each_pair * len(model.posed.decisions.action)


def _recipes(summaries: Iterable[Summary]) -> Table:
    rows: list[LabelledRow] = []
    for summary in summaries:
        if summary.finished and summary.cell.question.learner.name == "model-based":
            at = _point(summary.cell)
            counts = [count and float(count) for count in (summary.first["N"], summary.first["iterations"])]
            rows.append((summary.cell.coordinates, [*counts, *(rate.for_each_pair(at) for rate in RATES)]))
    note = (
        "N, for each state–action pair, and T are those that Algorithm 1 ran with. The other columns are the four "
        "rates for each pair, with the constant 1 and only the logarithms shown, whatever their range of ε. "
        "A blank is a case that the source does not cover."
    )
    columns = ["N", "T", *(rate.author for rate in RATES)]
    table = labelled("recipes", "Each recipe's N and T beside the four rates", columns, rows, note, ["model"])
    names = table.columns  # of which N and T may be grid keys too
    return replace(
        table, columns=[f"{name} used" if name in names[:at] else name for at, name in enumerate(names)]
    )


def _point(cell: Cell) -> RatePoint:
    model = cell.subject.model
    goal = cell.question.settings
    sizes = Sizes.of(model)
    epsilon = goal.epsilon / UnitScale.of(model).largest_span
    zeta = float(min(unit_slater(model), sizes.h))
    return RatePoint(sizes.states, sizes.constraints, float(sizes.h), epsilon, goal.delta, zeta, goal.strict)
