"""Compiled rollouts. Each draw takes constant time, from Walker's alias tables."""

import numpy as np

from cmdp_lp.arrays import Floats, Ints
from cmdp_lp.planning.compiled import compiled

_ABREAST = 256  # rollouts that advance together, so that one's wait for memory overlaps the others' work

AliasTable = tuple[Ints, Floats, Ints]  # each group's first slot; each slot's chance of outcome 0; its 2 outcomes


def alias_table(offsets: Ints, chances: Floats, outcomes: Ints) -> AliasTable:
    """For drawing from each group offsets[i]:offsets[i + 1] of `outcomes`."""
    offsets = offsets.astype(np.int64)
    keep, other = _aliases(offsets, np.array(chances, float))
    return offsets, keep, np.stack([outcomes, outcomes[other]], axis=1).astype(np.int32)


@compiled
def _aliases(offsets: Ints, chances: Floats) -> tuple[Floats, Ints]:
    keep, other = np.empty(len(chances)), np.empty(len(chances), np.int64)
    stack = np.empty(len(chances), np.int64)  # a group's light slots from its start, and heavy ones from its end
    for group in range(len(offsets) - 1):
        low, high = offsets[group], offsets[group + 1]
        light, heavy, likeliest = low, high, low
        for slot in range(low, high):
            if chances[slot] > chances[likeliest]:
                likeliest = slot
        for slot in range(low, high):
            keep[slot], other[slot] = chances[slot] * (high - low), likeliest  # who takes what rounding leaves
            if keep[slot] < 1:
                stack[light] = slot
                light += 1
            else:
                heavy -= 1
                stack[heavy] = slot
        while light > low and heavy < high:
            light -= 1
            small, large = stack[light], stack[heavy]
            other[small] = large
            keep[large] -= 1 - keep[small]
            if keep[large] < 1:
                stack[light] = large
                light += 1
                heavy += 1
    return keep, other


@compiled
def discounted_sums(
    moves: AliasTable,
    choices: AliasTable,
    pairs: Ints,
    length: int,
    discount: float,
    payoffs: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Σ_{t < length} γ^t payoffs, along one rollout from each of `pairs`, which are overwritten."""
    first_move, keep_move, targets = moves
    first_choice, keep_choice, chosen = choices
    sums, luck = np.zeros((len(pairs), payoffs.shape[1])), np.empty((_ABREAST, 2))
    for low in range(0, len(pairs), _ABREAST):
        high, weight = min(low + _ABREAST, len(pairs)), 1.0
        for _ in range(length):
            for lane in range(high - low):
                luck[lane, 0], luck[lane, 1] = rng.random(), rng.random()
            for lane in range(low, high):
                pair = pairs[lane]
                for column in range(payoffs.shape[1]):
                    sums[lane, column] += weight * payoffs[pair, column]
                spot = luck[lane - low, 0] * (first_move[pair + 1] - first_move[pair])
                slot = first_move[pair] + int(spot)
                pairs[lane] = targets[slot, int(spot - int(spot) >= keep_move[slot])]
            for lane in range(low, high):
                state = pairs[lane]
                spot = luck[lane - low, 1] * (first_choice[state + 1] - first_choice[state])
                slot = first_choice[state] + int(spot)
                pairs[lane] = chosen[slot, int(spot - int(spot) >= keep_choice[slot])]
            weight *= discount
    return sums
