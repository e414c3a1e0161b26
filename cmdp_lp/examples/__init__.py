"""The models behind `example:NAME[,key=value…]`. Each is a function whose keywords are its options."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace

from cmdp_lp.errors import unknown
from cmdp_lp.examples.benchmark_grids import box_pushing, cliff_world, mars_rover
from cmdp_lp.examples.benchmarks import ding_random, queue, stock, streaming
from cmdp_lp.examples.chains import selfloop, stay_or_leave, tradeoff
from cmdp_lp.examples.grids import gridworld, slippery
from cmdp_lp.examples.linear import inventory, lowrank
from cmdp_lp.examples.random import garnet
from cmdp_lp.examples.rover import rover
from cmdp_lp.inputs.numerals import exact, whole
from cmdp_lp.model.cmdp import CMDP, Draft

EXAMPLES: dict[str, Callable[..., CMDP | Draft]] = {
    "rover": rover,
    "gridworld": gridworld,
    "garnet": garnet,
    "slippery": slippery,
    "stay-or-leave": stay_or_leave,
    "selfloop": selfloop,
    "tradeoff": tradeoff,
    "lowrank": lowrank,
    "inventory": inventory,
    "ding-random": ding_random,
    "queue": queue,
    "streaming": streaming,
    "stock": stock,
    "mars-rover": mars_rover,
    "box-pushing": box_pushing,
    "cliff-world": cliff_world,
}


def example(name: str, options: Mapping[str, str]) -> Draft:
    if name not in EXAMPLES:
        raise unknown("example", name, EXAMPLES)
    parameters = inspect.signature(EXAMPLES[name]).parameters
    arguments = {}
    for key, text in options.items():
        if key not in parameters:
            raise unknown("option", key, parameters)
        least = 0 if key in ("seed", "constraints") else 1
        counts = parameters[key].annotation is int
        arguments[key] = whole(text, f"Option {key}", least) if counts else exact(text, f"Option {key}")
    built = EXAMPLES[name](**arguments)
    draft = Draft.of(built) if isinstance(built, CMDP) else built
    return replace(draft, dynamics=replace(draft.dynamics, own=None), name=name)  # its states are known by name
