"""BiCGSTAB, restarted on the true residual, since its own can be far off."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cmdp_lp.numbers.arrays import Floats, Sparse
from cmdp_lp.progress import checkpoint

_RESTARTS = 10


class Iterated(NamedTuple):
    solution: Floats  # the latest, if it has not converged
    has_converged: bool
    steps: int


def iterate(
    system: Sparse,
    target: Floats,
    guess: Floats,
    precision: float,
    most_steps: int,
    precondition: Callable[[Floats], Floats],
) -> Iterated:
    """Solve system·x = target, until no residual exceeds `precision` times the greatest entry of x."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    nearly = LinearOperator(system.shape, precondition, dtype=float)
    steps = 0

    def count(_: Floats) -> None:
        nonlocal steps
        steps += 1
        checkpoint("iterating")

    solution = guess if target.any() else np.zeros_like(guess)
    for _ in range(_RESTARTS):
        residual = target - system @ solution
        size = np.abs(residual).max()
        wanted = precision * np.abs(solution).max()
        if size <= wanted:
            return Iterated(solution, True, steps)
        if steps >= most_steps:
            break
        right = residual / size
        first = precondition(right)  # from 0, a residual in a single state can break it down
        tolerance = max(0.1 * wanted / size, 1e-9)
        with np.errstate(all="ignore"):
            correction, _ = bicgstab(
                system, right, first, rtol=tolerance, maxiter=most_steps - steps, M=nearly, callback=count
            )
        solution = solution + size * (correction if np.abs(correction).max() < 1e30 else first)
    return Iterated(solution, False, steps)
