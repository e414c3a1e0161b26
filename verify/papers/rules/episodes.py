"""Whether an online run's episodes could have come from its policies and the true model."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse

from cmdp_lp import CMDP
from cmdp_lp.numbers.arrays import Floats, Ints, Sparse
from verify.claims.expectations import Expected
from verify.claims.rules import update_rule
from verify.claims.trace import IncompleteTraceError, Trace
from verify.papers.rules.chance import bias_p_value, least_of, plausible


def row_table(model: CMDP) -> Ints:
    """(S, A), or (H, S, A): the policy's row for each state and action."""
    return model.posed.decisions.spread(np.arange(model.posed.decisions.rows, dtype=float)).astype(int)


def played_rows(trace: Trace) -> Ints:
    """(K, H): the row that each episode played at each step."""
    episodes = trace.case.run.recording.episodes
    if episodes is None:
        raise IncompleteTraceError("an episode")
    row_at = row_table(trace.case.model)
    rows: Ints = row_at[np.arange(len(row_at)), episodes.states[:, :-1], episodes.actions]
    return rows


def played_episodes(trace: Trace) -> Iterator[Expected]:
    """For a model with a horizon, and a learner that plays one episode with each iterate."""
    run = trace.case.run
    if trace.is_foreign or trace.case.known_model:
        return
    rows = played_rows(trace)
    assert run.recording.episodes is not None
    yield Expected("queries", run.queries, rows.size)
    yield plausible("these actions under the policies", _actions_p_value(trace, rows))
    model = trace.case.model
    states = run.recording.episodes.states
    p_values = [starts_p_value(model, states[:, 0])]
    for step, stage in enumerate(model.posed.steps):
        pairs = rows[:, step] - model.posed.decisions.first_row_of_step[step]
        p_values.append(moves_p_value(stage.kernel[pairs], states[:, step + 1]))
    yield plausible("these states under P", least_of(*p_values))


online_rule = partial(update_rule, audit=played_episodes, horizons=(1, 2, 3))


def _actions_p_value(trace: Trace, rows: Ints) -> float:
    """Each action's count against its mean, by step and state and by state alone; and the likelihood of all."""
    policies = trace.policies
    decisions = trace.case.model.posed.decisions
    episode = np.arange(len(rows))[:, None]
    state = trace.problem.pair_state
    visited = np.zeros((len(rows), trace.problem.size), bool)
    visited[episode, state[rows]] = True
    chances = policies * visited[:, state]
    surplus = decisions.spread(np.bincount(rows.ravel(), minlength=len(state)) - chances.sum(axis=0))
    variances = decisions.spread((chances * (1 - chances)).sum(axis=0))
    counts = [bias_p_value(surplus.sum(axes), variances.sum(axes), 1.0) for axes in ((), 0)]
    moments = (trace.state_sums(policies**power)[episode, rows] for power in (2, 3))
    return least_of(*counts, _draws_p_value(policies[episode, rows], *moments))


def starts_p_value(model: CMDP, starts: Ints) -> float:
    return moves_p_value(sparse.csr_array(model.initial[None])[np.zeros_like(starts)], starts)


def moves_p_value(chances: Sparse, targets: Ints) -> float:
    """`chances` has a row for each move. Each next state's count against its mean, and the likelihood."""
    means = chances.sum(axis=0)
    surplus = np.bincount(targets, minlength=len(means)) - means
    counts = bias_p_value(surplus, means - chances.power(2).sum(axis=0), 1.0)
    drawn = np.asarray(chances[np.arange(len(targets)), targets]).ravel()
    return least_of(counts, _draws_p_value(drawn, *(chances.power(power).sum(axis=1) for power in (2, 3))))


def _draws_p_value(drawn: Floats, squares: Floats, cubes: Floats) -> float:
    """The probability of what a draw gives has the mean Σp² and the second moment Σp³, and is never 0."""
    if not drawn.all():
        return 0.0
    return bias_p_value((drawn - squares).sum(), (cubes - squares**2).clip(0).sum(), 1.0)
