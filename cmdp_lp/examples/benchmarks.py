"""Benchmark models of the literature on learning in CMDPs, each written from its authors' published code."""

from fractions import Fraction
from itertools import product

import numpy as np

from cmdp_lp.examples.writing import from_rules, merged
from cmdp_lp.model import matrices
from cmdp_lp.model.cmdp import Draft


def ding_random() -> Draft:
    """The random model of Ding, Wei, Zhang and Ribeiro (2023), who publish V* = 8.1638625."""
    rng = np.random.RandomState(10)  # the authors' seed; NumPy keeps this generator's stream fixed
    weights = rng.uniform(0, 1, (20, 5, 20))
    reward = rng.uniform(0, 1, (20, 5))
    utility = rng.uniform(-1, 1, (20, 5))
    kernel = weights / weights.sum(axis=2, keepdims=True)
    dynamics, start, bounds = matrices.read(kernel, reward, [utility], [0], np.full(20, 1 / 20), "SAS", None)
    return Draft(dynamics, start, Fraction(9, 10), constraints=bounds, name="ding-random")


def queue() -> Draft:
    """Service and flow control of a queue (Bai et al. 2022, after Altman). Both limits bind."""
    full = 4
    services = [Fraction(tenths, 10) for tenths in (2, 4, 6, 8)]
    flows = [Fraction(tenths, 10) for tenths in (4, 5, 6, 7)]
    rules = {}
    for length, service, flow in product(range(full + 1), services, flows):
        arrival = flow if length < full else 0
        moves = _birth_and_death(length, full, rise=arrival * (1 - service), fall=service * (1 - arrival))
        payoffs = {
            "reward": Fraction(5 - length),
            "service": 3 - 10 * service,
            "flow": Fraction(6, 5) - 8 * (1 - flow) ** 2,
        }
        rules[length, f"serve {float(service)} admit {float(flow)}"] = moves, payoffs
    return from_rules(
        rules,
        name="queue",
        discount=0.5,
        initial={str(length): Fraction(1, full + 1) for length in range(full + 1)},
        constraints=[{"signal": "service", "at_least": 0}, {"signal": "flow", "at_least": 0}],
    )


def streaming() -> Draft:
    """Media streaming (Bura et al. 2022): keep a buffer from running empty, with few steps of fast service."""
    full = 9
    departure = Fraction(4, 5)
    rules = {}
    for held in range(full + 1):
        for speed, arrival in (("fast", Fraction(9, 10)), ("slow", Fraction(1, 10))):
            moves = _birth_and_death(held, full, rise=arrival * (1 - departure), fall=departure * (1 - arrival))
            rules[held, speed] = moves, {"empty": int(held == 0), "fast": int(speed == "fast")}
    return from_rules(
        rules,
        name="streaming",
        horizon=10,
        initial={"0": 1},
        objective={"minimize": "empty"},
        constraints=[{"signal": "fast", "at_most": 5}],
    )


def stock() -> Draft:
    """Inventory control (Bura et al. 2022): sell as much as a limit on buying and holding allows."""
    full = 5
    demand = [Fraction(percent, 100) for percent in (30, 20, 20, 20, 5, 5)]
    mean_demand = sum(wanted * chance for wanted, chance in enumerate(demand))
    rules = {}
    for held in range(full + 1):
        for order in range(full - held + 1):
            offered = held + order
            moves = merged((max(offered - wanted, 0), chance) for wanted, chance in enumerate(demand))
            sold = offered - sum(left * chance for left, chance in moves.items())
            buying = 4 + 2 * order if order else 0
            rules[held, order] = moves, {"sales": sold / mean_demand, "cost": Fraction(offered + buying, 19)}
    return from_rules(
        rules,
        name="stock",
        horizon=7,
        initial={"0": 1},
        objective={"maximize": "sales"},
        constraints=[{"signal": "cost", "at_most": 3.5}],
    )


def _birth_and_death(level: int, full: int, *, rise: Fraction, fall: Fraction) -> dict[int, Fraction]:
    return merged([(min(level + 1, full), rise), (max(level - 1, 0), fall), (level, 1 - rise - fall)])
