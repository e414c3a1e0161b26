"""The solvers that benchmarks/solvers.py compares.

Each takes a model and returns the call to be timed, which gives the optimal value, or −∞. Building a peer's
input is left outside that call, and the peers keep their default tolerances.
"""

import dataclasses
import importlib
import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse

import cmdp_lp
from cmdp_lp.results import MethodName
from cmdp_lp.solvers.lp.occupancy import flow_of

Solve = Callable[[], float]

LIBRARIES = {
    "clarabel": "clarabel",
    **dict.fromkeys(("highs-ipm", "highs-simplex", "highs-hipo"), "highspy"),
    "mdpsolver": "mdpsolver",
    "storm": "stormpy",
}


def warm_up(peers: Sequence[str]) -> None:
    """Load the compiled loops and the peers' libraries, so that no contestant is timed on that."""
    for example in ("garnet,states=600", "slippery,size=30"):
        cmdp_lp.solve(cmdp_lp.load(f"example:{example}"))
    cmdp_lp.solve(cmdp_lp.load("example:slippery,size=20", horizon=100))
    for module in {LIBRARIES[peer] for peer in peers if peer in LIBRARIES}:
        importlib.import_module(module)


def ours(method: MethodName, model: cmdp_lp.CMDP) -> Solve:
    def solve() -> float:
        found = cmdp_lp.solve(dataclasses.replace(model), method)  # a copy, since a model caches its form
        return found.value if isinstance(found, cmdp_lp.Optimum) else -math.inf

    return solve


def highs(solver: str, model: cmdp_lp.CMDP) -> Solve:
    import highspy

    problem, lp = model.posed.form.problem, highspy.HighsLp()
    matrix = sparse.vstack([flow_of(problem), sparse.csr_array(problem.payoffs[:, 1:].T)], format="csc")
    matrix.sum_duplicates()
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.sense_, lp.col_cost_ = highspy.ObjSense.kMaximize, problem.payoffs[:, 0].copy()
    lp.col_lower_, lp.col_upper_ = np.zeros(lp.num_col_), np.full(lp.num_col_, np.inf)
    lp.row_lower_ = np.append(problem.start, problem.limits)
    lp.row_upper_ = np.append(problem.start, np.full(len(problem.limits), np.inf))
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data

    def solve() -> float:
        engine = highspy.Highs()
        for option in {"output_flag": False, "threads": 1, "solver": solver}.items():
            if engine.setOptionValue(*option) == highspy.HighsStatus.kError:
                raise RuntimeError(f"this build refuses {option}. HiPO needs highspy-extras of the same version")
        engine.passModel(lp)
        engine.run()
        if engine.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
            return -math.inf
        if engine.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            raise RuntimeError(engine.modelStatusToString(engine.getModelStatus()))
        return float(engine.getObjectiveValue())

    return solve


def clarabel(model: cmdp_lp.CMDP) -> Solve:
    import clarabel

    problem = model.posed.form.problem
    pairs = len(problem.payoffs)
    rows = [flow_of(problem), sparse.csr_array(-problem.payoffs[:, 1:].T), -sparse.eye_array(pairs)]
    matrix = sparse.csc_matrix(sparse.vstack(rows))
    right = np.concatenate([problem.start, -problem.limits, np.zeros(pairs)])
    cones = [clarabel.ZeroConeT(problem.size), clarabel.NonnegativeConeT(len(problem.limits) + pairs)]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.max_threads = 1
    no_squares = sparse.csc_matrix((pairs, pairs))

    def solve() -> float:
        found = clarabel.DefaultSolver(no_squares, -problem.payoffs[:, 0], matrix, right, cones, settings).solve()
        if found.status == clarabel.SolverStatus.PrimalInfeasible:
            return -math.inf
        if found.status not in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            raise RuntimeError(found.status)
        return -float(found.obj_val)

    return solve


def mdpsolver(model: cmdp_lp.CMDP) -> Solve:
    """Modified policy iteration, for a discount and no limit. Its tolerance is absolute, and is set to 1e-6."""
    import mdpsolver

    problem = model.posed.form.problem
    if len(problem.limits) or not problem.stochastic:
        raise RuntimeError("it needs a discount, and no limits")

    def by_state(by_pair: list) -> list[list]:
        return [by_pair[first:last] for first, last in pairwise(problem.first_pair.tolist())]

    def rows(by_entry: np.ndarray) -> list[list]:
        return by_state([row.tolist() for row in np.split(by_entry, problem.kernel.indptr[1:-1])])

    engine = mdpsolver.model()
    tables = {"tranMatProbs": rows(problem.kernel.data), "tranMatColumns": rows(problem.kernel.indices)}
    engine.mdp(problem.discount, by_state(problem.payoffs[:, 0].tolist()), **tables)
    zeros = {"initPolicy": [0] * problem.size, "initValueVector": [0.0] * problem.size}

    def solve() -> float:
        engine.solve(tolerance=1e-6, parallel=False, **zeros)  # or it would start from its last answer
        return float(problem.start @ engine.getValueVector())

    return solve


def storm(model: cmdp_lp.CMDP) -> Solve:
    """Total rewards, with two more states: a sink, which also stands for the discount, and a single start."""
    import stormpy
    from stormpy import datastructures, models

    problem = model.posed.form.problem
    (pairs, width), size = problem.payoffs.shape, problem.size
    exits = (1 - problem.discount * problem.kernel.sum(axis=1)).clip(0, 1)[:, None]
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
    "ours": partial(ours, "auto"),
    **{f"ours-{method}": partial(ours, method) for method in ("iteration", "decomposition", "interior")},
    "highs-simplex": partial(highs, "simplex"),
    "highs-ipm": partial(highs, "ipm"),
    "highs-hipo": partial(highs, "hipo"),
    "clarabel": clarabel,
    "mdpsolver": mdpsolver,
    "storm": storm,
}
