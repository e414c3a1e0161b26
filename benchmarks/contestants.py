"""The solvers that benchmarks/solvers.py compares.

Each takes a model and returns the call to be timed, which gives the optimal value. Building a peer's input is
left outside that call, and the peers keep their default tolerances.
"""

import dataclasses
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

import cmdp_lp
from cmdp_lp.arrays import Sparse
from cmdp_lp.problem import Problem

Solve = Callable[[], float]


def ours(model: cmdp_lp.CMDP) -> Solve:
    def solve() -> float:
        optimum = cmdp_lp.solve(dataclasses.replace(model))  # a copy, since a model caches its canonical form
        assert isinstance(optimum, cmdp_lp.Optimum)
        return optimum.value

    for example in ("garnet,states=400", "slippery,size=20"):  # load the compiled loops and SciPy's modules
        cmdp_lp.solve(cmdp_lp.load(f"example:{example}"))
    return solve


def _flow(problem: Problem) -> Sparse:
    pairs = len(problem.payoffs)
    leaving = sparse.csr_array((np.ones(pairs), np.arange(pairs), problem.first_pair), (problem.size, pairs))
    return leaving - problem.discount * problem.kernel.T


def highs(solver: str, model: cmdp_lp.CMDP) -> Solve:
    import highspy

    problem, lp = model.problem, highspy.HighsLp()
    matrix = sparse.vstack([_flow(problem), sparse.csr_array(problem.payoffs[:, 1:].T)], format="csc")
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.sense_, lp.col_cost_ = highspy.ObjSense.kMaximize, problem.payoffs[:, 0].copy()
    lp.col_lower_, lp.col_upper_ = np.zeros(lp.num_col_), np.full(lp.num_col_, np.inf)
    lp.row_lower_ = np.append(problem.start, problem.limits)
    lp.row_upper_ = np.append(problem.start, np.full(len(problem.limits), np.inf))
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data

    def solve() -> float:
        engine = highspy.Highs()
        for option in {"output_flag": False, "threads": 1, "solver": solver}.items():
            engine.setOptionValue(*option)
        engine.passModel(lp)
        engine.run()
        if engine.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(engine.modelStatusToString(engine.getModelStatus()))
        return float(engine.getObjectiveValue())

    return solve


def cvxpy_defaults(model: cmdp_lp.CMDP) -> Solve:
    import cvxpy

    problem = model.problem
    flow = _flow(problem)

    def solve() -> float:
        x = cvxpy.Variable(len(problem.payoffs), nonneg=True)
        conditions = [flow @ x == problem.start, problem.payoffs[:, 1:].T @ x >= problem.limits]
        return float(cvxpy.Problem(cvxpy.Maximize(problem.payoffs[:, 0] @ x), conditions).solve())

    return solve


def storm(model: cmdp_lp.CMDP) -> Solve:
    """Total rewards, with two more states: a sink, entered with chance 1 − γ a step, and a single start."""
    import stormpy
    from stormpy import datastructures, models

    problem = model.problem
    (pairs, width), size = problem.payoffs.shape, problem.size
    exits = np.full((pairs, 1), 1 - problem.discount)
    blocks = [[problem.discount * problem.kernel, exits], [None, np.ones((1, 1))], [problem.start[None], None]]
    entries = sparse.block_array(blocks, format="csr").sorted_indices().tocoo()
    builder = datastructures.SparseMatrixBuilder[float](
        rows=pairs + 2, columns=size + 2, entries=entries.nnz, has_custom_row_grouping=True, row_groups=size + 2
    )
    groups = [*problem.first_pair.tolist(), pairs + 1]
    builder.add_next_values(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), groups)
    labels = models.StateLabeling(size + 2)
    labels.add_label("init")
    labels.add_label_to_state("init", size + 1)
    rewards = {
        f"x{index}": models.SparseRewardModel[float](optional_state_action_reward_vector=[*column, 0.0, 0.0])
        for index, column in enumerate(problem.payoffs.T.tolist())
    }
    mdp = models.SparseMdp[float](models.SparseModelComponents[float](builder.build(), labels, rewards))
    bounds = [f'R{{"x{index}"}}>={problem.limits[index - 1]:.9f} [C]' for index in range(1, width)]
    query = stormpy.parse_property(f'multi(R{{"x0"}}max=? [C], {", ".join(bounds)})')
    environment = stormpy.Environment()
    environment.modelchecker().multi().precision = stormpy.Rational("1/1000000")
    return lambda: float(stormpy.model_checking(mdp, query, environment=environment).get_value(size + 1))


CONTESTANTS: dict[str, Callable[[cmdp_lp.CMDP], Solve]] = {
    "ours": ours,
    "highs-simplex": partial(highs, "simplex"),
    "highs-ipm": partial(highs, "ipm"),
    "cvxpy": cvxpy_defaults,
    "storm": storm,
}
