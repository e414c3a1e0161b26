"""Whether to keep the policy that made a log, or to leave it for one that the log proves better."""

import numpy as np

from cmdp_lp.confidence.bounds import Allowance, ConfidenceBounds
from cmdp_lp.confidence.certificate import upper_action_values
from cmdp_lp.confidence.evidence import Region
from cmdp_lp.confidence.floors import Floor, floor_of
from cmdp_lp.numbers.arrays import Floats

_ROUNDS = 5


def frequencies(region: Region) -> Floats:
    """(rows,): how often the log takes each action in its state, which estimates the policy that made it."""
    draws = np.clip(region.evidence.draws, 1.0, 1e300)[region.row_pair]
    shares: Floats = draws / np.add.reduceat(draws, region.mdp.first_row[:-1])[region.mdp.point]
    return shares


def why_better(new: ConfidenceBounds, logs: ConfidenceBounds, sign: int) -> str | None:
    """None if nothing shows that a new policy is. The limits come first."""
    if new.within_limits and not logs.within_limits:
        return "it is proved to meet the limits, and the log's is not"
    if logs.violated and new.violation.high < logs.violation.high:
        return "the log's is proved to miss a limit, and may miss it by more"
    if new.within_limits and (new.values[0] * sign).low > (logs.values[0] * sign).high:
        return "it is proved better than the log's"
    if new.met and not logs.met:
        return "it is proved to meet the goal, and the log's is not"
    return None


def safely_improved(region: Region, floor: Floor, allowed: Allowance) -> Floor | None:
    """Policy iteration from the floor's policy, with only the steps that help in every model of the region.

    An action gives up its share to the one whose least value is greatest, if that is above its own greatest value.
    """
    point = region.mdp.point
    starts = region.mdp.first_row[:-1]
    improved = None
    for _ in range(_ROUNDS):
        is_played = floor.policy > 0
        least = np.where(is_played, -upper_action_values(region.mdp, floor.cases[0]), -np.inf)
        most = upper_action_values(region.mdp, region.highest(0, floor.policy))
        surest = np.lexsort((-least, point))[starts]
        given_up = floor.policy * (most < least[surest][point])
        if not given_up.any():
            break
        policy = floor.policy - given_up
        policy[surest] += np.add.reduceat(given_up, starts)
        floor = floor_of(region, policy, floor)
        if floor.excess(allowed) <= 0:
            improved = floor
    return improved
