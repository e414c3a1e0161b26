"""Models with few features and many pairs. They carry their features as signals, where the learners find them."""

from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from scipy import sparse

from cmdp_lp.examples.random import require_buildable, with_midway_limits
from cmdp_lp.inputs import limits
from cmdp_lp.model.cmdp import CMDP, Draft
from cmdp_lp.model.rules import Outcomes

_REACH = 20  # states to which one hidden factor leads
_TYPED_ROWS = 1_000_000


def lowrank(
    states: int = 200,
    actions: int = 5,
    rank: int = 6,
    constraints: int = 1,
    discount: Fraction = Fraction(9, 10),
    seed: int = 0,
) -> Draft:
    """A linear MDP: φ(s, a) is a distribution over `rank` hidden factors, which decide the signals and the move.

    So every policy's action values are exactly linear in φ, which is `feature1` … in the signals.
    """
    pairs = states * actions
    reach = min(_REACH, states)
    limits.require_within("factors", rank, 1000)
    require_buildable(states, pairs * min(rank * reach, states), pairs, constraints + rank)
    rng = np.random.default_rng(seed)
    features = rng.dirichlet(np.full(rank, 0.3), pairs)
    targets = np.concatenate([rng.choice(states, reach, replace=False) for _ in range(rank)])
    parts = rng.dirichlet(np.ones(reach), rank).ravel(), targets, np.arange(rank + 1) * reach
    kernel = sparse.csr_array(features) @ sparse.csr_array(parts, shape=(rank, states))
    signals = (rng.random((1 + constraints, rank)) @ features.T).reshape(-1, states, actions)
    draft = with_midway_limits("lowrank", kernel, signals, np.full(states, 1 / states), discount)
    stage = draft.dynamics.stages[0]
    columns = {f"feature{index}": column.copy() for index, column in enumerate(features.T, 1)}
    stage = replace(stage, signals={**stage.signals, **columns})
    return replace(draft, dynamics=replace(draft.dynamics, stages=(stage,)))


def inventory(states: int = 10, actions: int = 4, steps: int = 5) -> Draft:
    """A linear mixture: order stock, meet a demand of 0 to 3 whose law changes with the step, and limit spending.

    Demand j leads to the state in signal `next(j + 1)`, so four features give the kernel at any size. Sales and
    spending are linear in five: the share sold at each positive demand, the order, and 1.
    """
    limits.require_within("transitions", 4 * states * actions * steps, _TYPED_ROWS)

    def trade(busy: Fraction, stock: int, order: int) -> Outcomes:
        demand = [(1 - busy) ** 3, 3 * busy * (1 - busy) ** 2, 3 * busy**2 * (1 - busy), busy**3]
        held = min(stock + order, states - 1)
        left = [max(held - wanted, 0) for wanted in range(len(demand))]
        sold = [Fraction(held - remaining, 3) for remaining in left]
        spending = Fraction(order, max(actions - 1, 1))
        features = {f"feature{index}": value for index, value in enumerate([*sold[1:], spending, 1], 1)}
        features |= {f"next{index}": remaining for index, remaining in enumerate(left, 1)}
        for chance, remaining, sales in zip(demand, left, sold):
            yield chance, remaining, {"sales": sales, "spending": spending, **features}

    def at(step: int) -> Draft:
        model = CMDP.from_rules(
            {stock: stock == 0 for stock in range(states)},
            range(actions),
            partial(trade, Fraction(step + 1, steps + 1)),
            horizon=steps,
            maximize="sales",
            constraints=[f"spending<={steps}/4"],
            options={"max_states": states},
        )
        return Draft.of(model)

    drafts = list(map(at, range(steps)))
    stages = tuple(draft.dynamics.stages[0] for draft in drafts)
    return replace(drafts[0], dynamics=replace(drafts[0].dynamics, stages=stages))
