"""Branch and bound, where a policy may visit a state too often for an integer program, or for ever.

Each node forbids some actions, and its bound is the certified optimum without them.
"""

import heapq
import itertools
import math
from dataclasses import replace

import numpy as np

from cmdp_lp.model.cmdp import CMDP
from cmdp_lp.model.endings import retargeted
from cmdp_lp.model.listing import Entries, Listing, build_dynamics
from cmdp_lp.model.relisting import exact_listing
from cmdp_lp.numbers.arrays import Floats, Ints
from cmdp_lp.progress import Deadline
from cmdp_lp.results import Optimum
from cmdp_lp.solvers.deterministic.incumbent import Incumbent, Solve, optimum_in_time, signed_upper


def search(incumbent: Incumbent, solve: Solve, deadline: Deadline) -> None:
    """Without a horizon, the cells are the model's pairs."""
    model = incumbent.model
    (stage,) = model.dynamics.stages
    listing = exact_listing(stage)
    order = itertools.count()
    nodes = [(-incumbent.upper, next(order), np.ones(len(incumbent.cells), bool))]  # best first, then newest
    while nodes:
        incumbent.upper = -nodes[0][0]
        if incumbent.attains(incumbent.upper):
            return
        deadline.checkpoint(f"{len(nodes):,} open branches")
        _, _, allowed = heapq.heappop(nodes)
        relaxed = optimum_in_time(_restricted(model, listing, incumbent.cells[allowed]), solve, deadline)
        if relaxed is None:
            continue
        shares = _shares(incumbent, relaxed)
        incumbent.offer(shares - ~allowed)
        if (pair := _most_disputed(stage.pair_state, shares)) is not None:
            is_pair = np.arange(len(allowed)) == pair
            is_rival = (stage.pair_state == stage.pair_state[pair]) & ~is_pair
            for banned in (is_pair, is_rival):
                heapq.heappush(nodes, (-signed_upper(relaxed), -next(order), allowed & ~banned))
    incumbent.upper = -math.inf


def _most_disputed(state: Ints, shares: Floats) -> int | None:
    """The pair that is furthest from being always or never played. None if no state mixes its actions."""
    is_played = shares > 0
    is_mixed = is_played & (np.bincount(state, is_played)[state] > 1)
    others = np.bincount(state, shares)[state] - shares
    return int(np.argmax(np.where(is_mixed, np.minimum(shares, others), -1))) if is_mixed.any() else None


def _shares(incumbent: Incumbent, relaxed: Optimum) -> Floats:
    """The probability of each cell, where the policy can get to it."""
    model = relaxed.model
    by_row = np.zeros(model.posed.decisions.rows)
    for weight, policy in relaxed.policy.as_mixture():
        by_row += weight * policy.by_row * model.posed.form.reached(policy.by_row)[model.posed.decisions.point]
    return incumbent.by_cell(model, by_row)


def _restricted(model: CMDP, listing: Listing, cells: Ints) -> CMDP:
    """With the same exact numbers, and only those pairs."""
    dynamics = model.dynamics

    def kept(rows: Listing | Entries) -> Ints:
        return np.flatnonzero(np.isin(rows.state.astype(np.int64) * len(dynamics.actions) + rows.action, cells))

    signals = {}
    for name, entries in listing.by_pair.items():
        rows = kept(entries)
        signals[name] = Entries(entries.state[rows], entries.action[rows], entries.values.picked(rows))
    rows = kept(listing)
    columns = listing.state[rows], listing.action[rows], listing.target[rows], listing.probability.picked(rows)
    fewer = Listing(*columns, by_pair=signals, landing=None if listing.landing is None else listing.landing[rows])
    stages = build_dynamics(range(len(dynamics.states)), range(len(dynamics.actions)), [fewer]).stages
    return replace(model, dynamics=retargeted(replace(dynamics, stages=stages), model.until, model.until))
