"""Values v with x + γ·P·v ≤ v on every pair, from which the checker bounds a weighted sum x of the signals.

Planning in floating point leaves a residual, which is worked out exactly and then planned for in its turn. With
a discount or a horizon the checker allows for what is left. Without either it allows nothing, so the last round
plans for a little more than the residual. Where there is no room for that, policy iteration runs on fractions.
"""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from scipy import sparse

from cmdp_lp.errors import UndecidedError
from cmdp_lp.inputs.files import JsonObject
from cmdp_lp.numbers.arrays import EPS, Floats, Ints, Sparse, offsets_of, owners
from cmdp_lp.planning.loops import planner_for
from cmdp_lp.problems.graphs import graph_of, leading_to, weak_components
from cmdp_lp.problems.looping import TYPICAL_DURATION, TotalProblem
from cmdp_lp.problems.problem import Exits, Problem
from cmdp_lp.proofs.tables import Rows, Scaled, Tables
from cmdp_lp.reductions.end_components import EndComponents, end_components
from cmdp_lp.reductions.quotient import average_quotient

_PRECISION = 1e-11  # of the value at the start: what the residual may add to a bound
_ROUNDS = 3  # of planning for the residual alone
_SLOW_ROUNDS = 10  # of the same, for a chain whose parts meet so rarely that each gains few digits
_EXTRA = 0.01  # times the greatest residual
_LEVEL = 256 * EPS  # times a value: a difference that rounding could hide


def witness(tables: Tables, weights: Sequence[Fraction], exact: bool) -> JsonObject:
    model = tables.model
    if model.average:
        return _of_averages(tables, weights, exact)
    reward = tables.reward(weights)
    if model.is_total:
        nothing = Scaled(np.zeros(len(tables.idle), object), 1)
        values = _totals(tables.rows.with_endings(tables.idle), reward.followed_by(nothing), tables.start, exact)
    elif exact:
        values = _by_policy_iteration(tables.rows, reward, tables.problem.first_pair[:-1])
    else:
        values = _discounted(tables, weights, reward)
    return {"values": values.texts()}


def _planned(problem: Problem, reward: Floats, is_residual: bool) -> Floats:
    """For a residual, the policy that was best before is the greedy one."""
    if not reward.any():
        return np.zeros(problem.size)
    planner = planner_for(replace(problem, paid=reward[:, None]))
    first = planner.evaluate(problem.admissible(problem.greedy(reward))) if is_residual else None
    return np.asarray(planner.optimise(np.ones(1), first).values[:, 0])


def _discounted(tables: Tables, weights: Sequence[Fraction], reward: Scaled) -> Scaled:
    rows = tables.rows
    problem = tables.problem
    if len(rows.owner) == rows.size:
        first = tables.chain_values @ np.array(weights, float)
    else:
        first = _planned(problem, rows.floats(reward), is_residual=False)
    values = Scaled.near(first)
    for _ in range(_ROUNDS):
        residual = rows.floats(rows.residual(reward, values))
        if residual.max() * problem.duration <= _PRECISION * abs(tables.start @ first):
            break
        values += Scaled.near(_planned(problem, residual, is_residual=True))
    return values


def _totals(rows: Rows, reward: Scaled, start: Floats, exact: bool) -> Scaled:
    """For rows among which every node leads to one that ends.

    Nodes between which a policy can move for nothing need equal values, so they are planned for as one *group*.
    Group −1 is where nothing more is paid.
    """
    if exact:
        problem, kept = _grouped(rows, np.arange(rows.size))
        return _by_policy_iteration(rows, reward, kept[problem.way_out])
    paid = rows.floats(reward)
    pays = np.bincount(rows.owner, paid != 0, rows.size) > 0
    if not pays.any():
        return Scaled.near(np.zeros(rows.size))
    is_live = leading_to(_links(rows, np.arange(len(paid))), pays)
    group = _without_free_loops(rows, paid, np.where(is_live, np.cumsum(is_live) - 1, -1))
    problem, kept = _grouped(rows, group)
    first = np.append(_planned(problem, paid[kept], is_residual=False), 0.0)[group]
    group = _without_free_loops(rows, paid, _without_plateaus(rows, paid, first, group))
    problem, kept = _grouped(rows, group)
    values = Scaled.near(np.append(_greatest(first[is_live], group[is_live]), 0.0)[group])
    for done in range(_ROUNDS + 2):
        exactly = rows.residual(reward, values)
        if exactly.numerators.max() <= 0:
            return values
        residual = rows.floats(exactly)[kept]
        if done >= _ROUNDS - 1 or residual.max() * TYPICAL_DURATION <= _PRECISION * abs(start @ first):
            residual += _EXTRA * residual.max()
        values += Scaled.near(np.append(_planned(problem, residual, is_residual=True), 0.0)[group])
    raise UndecidedError("floating point finds no values that every action respects")


def _links(rows: Rows, chosen: Ints) -> Sparse:
    """(nodes, nodes): where the chosen rows lead."""
    moves = rows.kernel[chosen].tocoo()
    ends = rows.owner[chosen][moves.row].astype(np.int32), moves.col
    return sparse.csr_array((np.ones(moves.nnz), ends), shape=(rows.size, rows.size))


def _greatest(values: Floats, group: Ints) -> Floats:
    greatest = np.full(group.max() + 1, -np.inf)
    np.maximum.at(greatest, group, values)
    return greatest


def _grouped(rows: Rows, group: Ints) -> tuple[TotalProblem, Ints]:
    """The problem with a state for each group, and its rows: those that may leave their group."""
    size = int(group.max()) + 1
    source = group[rows.owner]
    row = owners(rows.first_move)
    leaves = rows.is_last | (np.bincount(row, group[rows.targets] != source[row], len(source)) > 0)
    kept = np.flatnonzero(leaves & (source >= 0))
    kept = kept[source[kept].argsort(kind="stable")]
    live = np.flatnonzero(group >= 0).astype(np.int32)
    merging = sparse.csr_array((np.ones(len(live)), (live, group[live].astype(np.int32))), shape=(rows.size, size))
    moves = rows.kernel[kept]
    exits = rows.is_last[kept] + moves @ (group < 0).astype(float)
    problem = TotalProblem(
        first_pair=offsets_of(np.bincount(source[kept], minlength=size)),
        kernel=(moves @ merging).sorted_indices(),
        discount=1.0,
        paid=np.zeros((len(kept), 1)),
        limits=np.zeros(0),
        start=np.full(size, 1 / size),
        duration=TYPICAL_DURATION,
        exits=Exits(exits, int(np.diff(rows.first_move).max())),
        ends=exits > 0,
        on_loop=exits == 0,
    )
    return problem, kept


def _joined(group: Ints, label: Ints) -> Ints:
    """The groups that share a label become one."""
    return np.append(np.unique(label, return_inverse=True)[1], -1)[group]


def _without_free_loops(rows: Rows, paid: Floats, group: Ints) -> Ints:
    problem, kept = _grouped(rows, group)
    return _joined(group, end_components(problem, (paid[kept] == 0) & ~problem.ends).representatives())


def _without_plateaus(rows: Rows, paid: Floats, values: Floats, group: Ints) -> Ints:
    """Where moving changes no value, a policy could dawdle for 1e30 steps, and collect the extra at each."""
    problem, kept = _grouped(rows, group)
    level = _greatest(values[group >= 0], group[group >= 0])
    here = level[problem.pair_state]
    is_flat = ~problem.ends & (paid[kept] <= 0) & (-paid[kept] <= _LEVEL * np.abs(here))
    row = owners(problem.kernel.indptr)
    is_flat[row[np.abs(level[problem.kernel.indices] - here[row]) > _LEVEL * np.abs(here[row])]] = False
    return _joined(group, weak_components(graph_of(problem.kernel, problem.first_pair, is_flat)))


def _by_policy_iteration(rows: Rows, reward: Scaled, choice: Ints) -> Scaled:
    """From a choice that ends. It changes only for a gain, so it still ends unless some loop gains."""
    while True:
        values = _solved(rows, reward, choice)
        residual = rows.residual(reward, values)
        better = np.flatnonzero(residual.numerators > 0)
        if not len(better):
            return values
        better = better[rows.floats(residual)[better].argsort()]  # so that the best is written last
        choice = choice.copy()
        choice[rows.owner[better]] = better


def _solved(rows: Rows, reward: Scaled, choice: Ints, anchors: Ints | None = None) -> Scaled:
    """v = reward + γ·P·v on the row that each node chooses, less v at the node's anchor. −1 chooses v = 0."""
    from flint import fmpq

    from cmdp_lp.solvers.exact.planner import solve_blocks

    discount = fmpq(*rows.discount.as_integer_ratio())
    flows: list[dict[int, fmpq]] = [{} for _ in choice]
    paid = np.full((len(choice), 1), fmpq(0))
    for node in np.flatnonzero(choice >= 0).tolist():
        row = choice[node]
        moves = slice(*rows.first_move[row : row + 2])
        flow = flows[node] = {} if anchors is None else {int(anchors[node]): fmpq(-1)}
        for target, weight in zip(rows.targets[moves].tolist(), rows.weights[moves]):
            flow[target] = flow.get(target, 0) + discount * fmpq(weight, rows.scale[row])
        paid[node] = fmpq(reward.numerators[row], rows.scale[row] * reward.denominator)
    try:
        return Scaled.of(solve_blocks(flows, paid)[:, 0])
    except ZeroDivisionError:
        raise UndecidedError("at the multipliers that were found, a loop gains a little") from None


def _of_averages(tables: Tables, weights: Sequence[Fraction], exact: bool) -> JsonObject:
    """Each end component's best average is bounded first. The way to them is a total that ends in those bounds."""
    rows = tables.rows
    is_chance = [goal.target is not None for goal in tables.model.goals]
    summed = tables.reward([weight * chance for weight, chance in zip(weights, is_chance)])
    averaged = tables.reward([weight * (not chance) for weight, chance in zip(weights, is_chance)])
    problem = tables.problem
    loops = end_components(problem, np.ones(len(rows.owner), bool))
    bias = _bias(rows, averaged, problem, loops, exact)
    residual = rows.residual(averaged, bias)
    gains: dict[int, Fraction] = {}
    for row in np.flatnonzero(loops.inside).tolist():
        gain = Fraction(residual.numerators[row], rows.scale[row] * residual.denominator)
        label = int(loops.label[rows.owner[row]])
        gains[label] = max(gain, gains.get(label, gain))

    members = np.flatnonzero(loops.members)
    stopping = rows.with_endings(members)
    prizes = Scaled.of(gains[label] for label in loops.label[members].tolist())
    values = _totals(stopping, summed.followed_by(prizes), tables.start, exact)

    # Outside the components the bias must rise by what a policy can collect there beyond the values.
    beyond = residual + Scaled(-rows.scale * values.numerators[rows.owner], values.denominator)
    beyond.numerators[loops.inside] = 0
    if beyond.numerators.max() > 0:
        nothing = Scaled(np.zeros(len(members), object), 1)
        bias += _totals(stopping, beyond.followed_by(nothing), tables.start, exact)
    return {"values": values.texts(), "bias": bias.texts()}


def _bias(rows: Rows, reward: Scaled, problem: Problem, loops: EndComponents, exact: bool) -> Scaled:
    """Of the best policy within each component. Each further round plans for what the last has left."""
    bias = Scaled.near(np.zeros(rows.size))
    paid = rows.floats(reward)
    enough = _PRECISION / 100 * np.abs(paid).max()
    is_chain = len(rows.owner) == rows.size
    for rounds in range(_SLOW_ROUNDS if is_chain else 2):
        if rounds >= 2 and paid[loops.inside].max() <= enough:
            break
        problem = replace(problem, paid=paid[:, None])
        quotient = average_quotient(problem, loops.inside, loops, np.zeros(1, bool))
        planner = planner_for(quotient.problem)
        plan = planner.optimise(np.ones(1))
        copy = quotient.settled_image
        assert copy is not None
        if exact:
            choice = np.where(loops.members, quotient.pairs[plan.choice[copy]], -1)
            return _solved(rows, reward, choice, loops.representatives())
        found = plan.values
        if is_chain:  # planning passes over the digits of rare moves
            found = planner.chain_of(quotient.problem.playing(plan.choice)).values(
                quotient.problem.payoffs[plan.choice]
            )
        values = np.where(loops.members, found[copy, 0], 0.0)
        bias += Scaled.near(values)
        paid = rows.floats(rows.residual(reward, bias)) - values[loops.representatives()][rows.owner]
    return bias
