"""The policies met so far, each with the region of multipliers in which it is the greedy one.

π* is optimal at every state where all its advantages A_r + λ·A_c ≤ 0: a polyhedron. Ties go to the first action
within τ of the best, which cuts that polyhedron into one for each policy so chosen. Those are the regions. They
leave no band between them, which matters because the walk spends most of its time on their borders.

A region keeps the few faces nearest to where it was entered, and a box within which the others cannot matter. Each
time that the walk leaves only the box, the next keeps more.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from cmdp_lp.planning.planner import Plan, Planner, fingerprint
from cmdp_lp.problems.problem import Problem

_BLOCK = 4  # faces that the compiled loop tests together


def _noise(problem: Problem) -> float:
    return 16 * EPS * problem.duration * max(float(np.abs(problem.payoffs).max()), 1.0)


def planning_loss(problem: Problem) -> float:
    """What rounding and the rule for ties can cost a policy's Lagrangian, for each unit of 1 + ‖λ‖₁."""
    return 4 * problem.duration**2 * _noise(problem)


class Growing:
    """An array that is appended to, and that compiled code can read at any time."""

    def __init__(self, shape: tuple[int, ...], dtype: type) -> None:
        self._store: NDArray[Any] = np.zeros((16, *shape), dtype)
        self._length = 0

    def extend(self, rows: Any) -> None:
        while self._length + len(rows) > len(self._store):
            self._store = np.concatenate([self._store, np.zeros_like(self._store)])
        self._store[self._length : self._length + len(rows)] = rows
        self._length += len(rows)

    @property
    def array(self) -> NDArray[Any]:
        return self._store[: self._length]


class Regions:
    """They depend on the empirical CMDP alone, so several walks on it can share them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.planner = Planner(problem)
        width = problem.payoff_count
        self.choices: list[Ints] = []
        self.totals = Growing((width,), float)  # by policy
        self.policy = Growing((), np.int64)  # by region, as are the next two
        self.boxes = Growing((width,), float)  # the radius, then the centre
        self.first_block = Growing((), np.int64)
        self.first_block.extend([0])
        self.faces = Growing((width, _BLOCK), float)  # inside, (1, λ)·face ≤ 0
        self.hints = np.full(1 << 16, -1, np.int32)  # where a walk went after leaving a region by certain faces
        self._index: dict[bytes, int] = {}
        self._latest: dict[tuple[bytes, bytes], int] = {}  # by optimal and chosen policy
        self._plan: Plan | None = None
        self._noise = _noise(problem)
        self._tie = 2 * problem.duration * self._noise

    def arrays(self) -> tuple[Ints, Floats, Ints, Floats, NDArray[Any]]:
        """What the compiled loop reads."""
        return self.policy.array, self.boxes.array, self.first_block.array, self.faces.array, self.hints

    def enter(self, multipliers: Floats, stride: float) -> int:
        """Plan at `multipliers`, and return a region of the greedy policy. `stride` is the longest step of λ."""
        weights = np.append(1.0, multipliers)
        best = self._plan = self.planner.optimise(weights, self._plan)
        advantages = self.planner.advantages(best)
        choice = self.problem.first_where(advantages @ weights >= -self._tie * np.abs(weights).sum())
        key = fingerprint(best.choice), fingerprint(choice)
        least_faces = len(weights) + 1
        if (known := self._latest.get(key)) is not None:
            radius, *centre = self.boxes.array[known]
            if np.abs(multipliers - centre).max(initial=0.0) <= radius:  # rounding put λ just outside it
                return known
            least_faces = 2 * _BLOCK * int(self.first_block.array[known + 1] - self.first_block.array[known])
        self._latest[key] = len(self.policy.array)
        self.policy.extend([self._number(choice, best)])
        self._add_faces(self._faces(best, choice, advantages), weights, stride, least_faces)
        return self._latest[key]

    def _number(self, choice: Ints, best: Plan) -> int:
        key = fingerprint(choice)
        if key not in self._index:
            plan = best if (choice == best.choice).all() else self.planner.evaluate(choice, best)
            self._index[key] = len(self.choices)
            self.choices.append(choice.astype(np.int32))
            self.totals.extend([plan.totals])
        return self._index[key]

    def _faces(self, best: Plan, choice: Ints, advantages: Floats) -> Floats:
        """`best` is optimal, each action of `choice` is within τ of it, and no earlier action is."""
        earlier = np.arange(len(advantages)) < choice[self.problem.pair_state]
        above = advantages + np.where(earlier, self._tie, -self._noise)[:, None]
        below = -(advantages[choice[choice != best.choice]] + self._tie)
        faces = np.vstack([above, below])
        needed: Floats = faces[faces.max(axis=1) > 0]  # the others hold for every λ ≥ 0
        return needed

    def _add_faces(self, faces: Floats, weights: Floats, stride: float, least: int) -> None:
        distances = self._distances(faces, weights)
        order = np.argsort(distances)
        # Where many faces pass through this very point, all are kept, or the box would not hold one step.
        kept = max(min(least, len(faces)), int(np.count_nonzero(distances < stride * 1e-3)), 1)
        kept += -kept % _BLOCK
        radius = distances[order[kept]] if kept < len(order) else np.inf
        blocks = np.zeros((kept, len(weights)))
        blocks[: len(order)] = faces[order[:kept]]
        self.faces.extend(blocks.reshape(-1, _BLOCK, len(weights)).swapaxes(1, 2))
        self.first_block.extend([len(self.faces.array)])
        self.boxes.extend([np.append(radius, weights[1:])])

    def _distances(self, faces: Floats, weights: Floats) -> Floats:
        """How far λ can move, in the sup norm, before each face matters.

        Similar states give bundles of nearly parallel faces. The nearest hides the others until they cross it.
        Without that, a walk on a queue of 300 states plans seven times as often.
        """
        slopes = np.abs(faces[:, 1:]).sum(axis=1) + 1e-100
        normals = faces[:, 1:].T / slopes
        plain = -(faces @ weights) / slopes
        lenient = plain + self._noise / (2 * slopes)
        distances: Floats = plain.copy()
        hiding = np.zeros(len(faces), bool)
        for _ in range(min(_BLOCK, len(faces))):
            nearest = np.where(hiding, np.inf, distances).argmin()
            hiding[nearest] = True
            crossings = (lenient - plain[nearest]) / (np.abs(normals - normals[:, [nearest]]).sum(axis=0) + 1e-100)
            distances = np.maximum(distances, crossings)
        distances[hiding] = -np.inf
        return distances
