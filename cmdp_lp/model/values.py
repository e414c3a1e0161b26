"""What a policy is worth: as numbers, as arrays by state and action, and as tables for people."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cmdp_lp.criteria import Average
from cmdp_lp.forms.evaluator import Evaluator
from cmdp_lp.forms.state_values import by_backward_induction, undiscounted
from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.decisions import Decisions
from cmdp_lp.model.dynamics import Dynamics
from cmdp_lp.model.notebooks import html_table
from cmdp_lp.model.policy import Mixture, Policy
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.numbers.intervals import Interval
from cmdp_lp.reductions.end_components import closed_classes

if TYPE_CHECKING:
    import pandas as pd

_OWN_COLUMNS = ("policy", "weight", "step", "state", "action", "probability", "visits")
_SHOWN_ROWS = 10
_MOST_ROWS = 2_000_000  # beyond which showing a result would take too long


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Tables are computed on demand. With a horizon the step comes before the state. A missing action has 0."""

    model: CMDP = field(repr=False)
    policy: Policy | Mixture = field(repr=False)
    value: float
    constraint_values: Floats
    margins: Floats  # by how much each constraint is met; negative where it is not
    errors: Floats  # proved bounds on the error of `value`, then of each constraint value

    @property
    def violation(self) -> float:
        """Minus the least margin, so that positive is bad; 0 without constraints."""
        return float(violation_of(self.margins))

    @property
    def intervals(self) -> list[Interval]:
        """They hold the true value of the objective, and then of each constraint."""
        return list(map(Interval.around, [self.value, *self.constraint_values], self.errors))

    @cached_property
    def state_values(self) -> Floats:
        """(1 + d, S): V^π of the objective, and then of each constraint. A mixture draws its policy there."""
        decisions = self.model.posed.decisions
        values = np.zeros((len(decisions.first_row) - 1, len(self.errors)))
        for policy, q_values in self._weighted_q_values:
            chances = policy.by_row[:, None]
            values += np.add.reduceat(chances * np.where(chances > 0, q_values, 0), decisions.first_row[:-1])
        return self._steps_first(values.T.reshape(-1, *decisions.shape[:-1]))

    @cached_property
    def action_values(self) -> Floats:
        """(1 + d, S, A): Q^π, likewise."""
        q_values = np.sum([each for _, each in self._weighted_q_values], axis=0)
        return self._steps_first(self.model.posed.decisions.tables(q_values))

    @cached_property
    def _weighted_q_values(self) -> list[tuple[Policy, Floats]]:
        played = [(weight, policy) for weight, policy in self.policy.as_mixture() if weight > 0]
        return [(policy, weight * _q_values(self.model, policy.by_row)) for weight, policy in played]

    def _steps_first(self, by_signal: Floats) -> Floats:
        return by_signal.swapaxes(0, 1) if self.model.horizon else by_signal

    @cached_property
    def occupancy(self) -> Floats:
        """(S, A): the expected discounted visits, which sum to 1/(1 − γ) or H. For averages, the share of time."""
        return self.model.posed.decisions.spread(visits_of(self.model, self.policy))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each state and action that is played, with the state's variables and the visits."""
        return _frame(self.model, self.policy.as_mixture())

    def _repr_html_(self) -> str:
        return self._tables_html("The policy's values", None)

    def _tables_html(self, caption: str, prices: Floats | None) -> str:
        posed = self.model.posed
        totals = [self.value, *self.constraint_values]
        columns: list[list[object]] = [["signal", *posed.goal_names], ["value", *totals]]
        if prices is not None and len(prices):
            columns.append(["price λ*", "", *prices])
        values = html_table(caption, list(zip(*columns))[: 2 * _SHOWN_ROWS])
        if posed.decisions.rows > _MOST_ROWS:
            return values
        return values + _policy_html(posed.decisions.dynamics, self.to_frame())


def violation_of(margins: Floats) -> Floats:
    """Minus the least of (…, d) margins, so that positive is bad; 0 without constraints."""
    if margins.shape[-1] == 0:
        return np.zeros(margins.shape[:-1])
    return np.asarray(0.0 - margins.min(axis=-1))


def _q_values(model: CMDP, policy: Floats) -> Floats:
    """(rows, 1 + d), in the model's units."""
    posed = model.posed
    if model.horizon is not None:
        signed = by_backward_induction(posed.step_tables(), model.discount, policy)
    elif model.exact_discount < 1:
        signed = Evaluator(posed.form.original).q_values(policy)
    else:
        criterion = posed.criterion
        is_total = criterion.is_total if isinstance(criterion, Average) else np.ones(len(posed.signs), bool)
        signed = undiscounted(posed.form.original, policy, is_total)
    return signed * posed.signs + 0.0


def visits_of(model: CMDP, policy: Policy | Mixture) -> Floats:
    """The expected discounted visits to each row. For long-run averages it is the share of the time."""
    mixture = policy.as_mixture()
    if not model.average:
        return model.posed.form.occupancy(mixture.weights, mixture.by_row)
    shares = np.zeros(model.posed.decisions.rows)
    for weight, each in mixture:
        is_lasting = closed_classes(model.posed.form.original, each.by_row > 0).inside
        shares += weight * is_lasting * model.posed.form.occupancy(np.ones(1), each.by_row[None])
    return shares


def _frame(model: CMDP, mixture: Mixture) -> "pd.DataFrame":
    """A mixture is given as the one policy that has its visits. Where there may be none, each part is listed."""
    import pandas as pd

    decisions = model.posed.decisions
    if len(mixture) > 1 and not model.posed.form.every_policy_ends:
        parts = {
            (index, weight): _frame(model, part.as_mixture()) for index, (weight, part) in enumerate(mixture, 1)
        }
        frame = pd.concat(parts, names=["policy", "weight"]).reset_index(["policy", "weight"])
        return frame.assign(visits=frame["visits"] * frame["weight"]).reset_index(drop=True)
    visits = visits_of(model, mixture)
    chances = mixture.weights @ mixture.by_row
    if len(mixture) > 1:
        totals = np.bincount(decisions.point, visits)[decisions.point]
        np.divide(visits, totals, out=chances, where=totals > 0)
    rows = np.flatnonzero((chances > 0) & ~decisions.added)
    columns = _places(decisions, rows) | {"probability": chances[rows], "visits": visits[rows]}
    return pd.DataFrame(columns).infer_objects()


def _places(decisions: Decisions, rows: Ints) -> dict[str, NDArray[Any]]:
    """The step, the state, its variables and the action of each of those rows."""
    dynamics = decisions.dynamics
    step, node = np.divmod(decisions.point[rows], len(dynamics.states))
    columns: dict[str, NDArray[Any]] = {"step": step} if decisions.timed else {}
    columns["state"] = np.fromiter(dynamics.own_states, object)[node]
    if valuations := dynamics.valuations:
        state = decisions.memory.state[node] if decisions.memory else node
        for variable in valuations.variables:
            title = f"state.{variable.name}" if variable.name in _OWN_COLUMNS else variable.name
            columns[title] = valuations.column(variable, state)
    columns["action"] = np.fromiter(dynamics.own_actions, object)[decisions.action[rows]]
    return columns


def _policy_html(dynamics: Dynamics, frame: "pd.DataFrame") -> str:
    """The rows that are visited most, and any at which a coin is tossed."""
    caption = "The policy"
    if len(frame) > _SHOWN_ROWS:
        caption += f": {_SHOWN_ROWS} of its {len(frame):,} rows. to_frame() has them all."
        tosses = (frame["probability"] < 1) & (frame["visits"] > 1e-20)
        frame = frame.assign(tosses=tosses).nlargest(_SHOWN_ROWS, ["tosses", "visits"]).sort_index()
    frame["state"] = dynamics.state_texts(list(map(dynamics.state_name, frame["state"])))
    frame["action"] = list(map(dynamics.action_name, frame["action"]))
    titles = [title for title in frame if title in _OWN_COLUMNS]
    return html_table(caption, [titles, *frame[titles].itertuples(index=False)])
