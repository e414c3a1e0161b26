"""A primal–dual interior-point method (Mehrotra 1992) for an LP whose rows are a sparse flow and a few limits.

    minimise  cost·x   subject to   flow·x = start,   border·x = limits,   x ≥ 0.

Each step solves A·D·Aᵀ y = h. The flow's block is factorised on a fixed sparse pattern, and the limits, which
would fill it in, go through their Schur complement. The number of steps hardly depends on how many there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from cmdp_lp.linalg.definite import Factoriser
from cmdp_lp.numbers.arrays import Floats, Sparse
from cmdp_lp.progress import checkpoint
from cmdp_lp.solvers.candidate import MethodFailedError

_STEPS = 200
_LEAST_DAMPING = 1e-9
_CORRECTORS = 2
_REFINEMENTS = 8


@dataclass(frozen=True, eq=False)
class PathPoint:
    x: Floats
    y: Floats  # the duals of the flow, and then of the border
    z: Floats  # reduced costs

    def moved(self, by: "PathPoint", primal: float, dual: float) -> "PathPoint":
        return PathPoint(self.x + primal * by.x, self.y + dual * by.y, self.z + dual * by.z)

    def reach(self, direction: "PathPoint") -> tuple[float, float]:
        """The longest primal and dual steps, up to 1, that keep x and z at 0 or more."""
        return 1 / max(1.0, -(direction.x / self.x).min()), 1 / max(1.0, -(direction.z / self.z).min())


class Barrier:
    damping = 0.0  # a proximal term, which keeps D within reach of rounding

    def __init__(self, factorise: Factoriser, flow: Sparse, border: Floats, right: Floats, cost: Floats) -> None:
        """`factorise` takes matrices like flow·flowᵀ, and `right` is the start and then the limits."""
        self.factorise = factorise
        self.flow = flow
        self.flow_transposed = flow.T.tocsr()
        mostly_zeros = np.count_nonzero(border) < 0.1 * border.size
        self.border: Sparse | Floats = sparse.csr_array(border) if mostly_zeros else border
        self.right = right
        self.cost = cost

    def times(self, x: Floats) -> Floats:
        return np.concatenate([self.flow @ x, self.border @ x])

    def transposed_times(self, y: Floats) -> Floats:
        states = self.flow.shape[0]
        return np.asarray(self.flow_transposed @ y[:states] + y[states:] @ self.border)

    def gap(self, point: PathPoint) -> float:
        """Between the primal and the dual, relative, with what each still lacks of being feasible."""
        missed = np.abs(self.right - self.times(point.x)) @ np.abs(point.y)
        if self.damping:
            missed += self._dual_miss(point)
        return float(point.x @ point.z + missed) / max(float(np.abs(self.cost) @ point.x), 1e-9)

    def path(self) -> Iterator[PathPoint]:
        """Points ever nearer the optimum, if there is one, until rounding stops them."""
        point = self._first_point()
        for _ in range(_STEPS):
            yield point
            direction = self._direction(point)
            primal, dual = point.reach(direction)
            if max(primal, dual) < 1e-6:
                return
            point = point.moved(direction, 0.99 * primal, 0.99 * dual)
            if self.damping and self._dual_miss(point) > 10 * point.x @ point.z:  # the damping holds it back
                self.damping = max(self.damping / 3, _LEAST_DAMPING)

    def _dual_miss(self, point: PathPoint) -> float:
        return float(np.abs(self.cost - self.transposed_times(point.y) - point.z).max())

    def _first_point(self) -> PathPoint:
        normal = _Normal(self, np.ones(len(self.cost)))
        x = self.transposed_times(normal.solve(self.right))
        y = normal.solve(self.times(self.cost))
        z = self.cost - self.transposed_times(y)
        x = x + max(-1.5 * x.min(), 0.0)
        z = z + max(-1.5 * z.min(), 1e-3)
        product = float(x @ z)
        return PathPoint(x + product / z.sum() / 2, y, z + product / x.sum() / 2)

    def _direction(self, point: PathPoint) -> PathPoint:
        """A predictor and a corrector, and then Gondzio's (1996) corrections while they lengthen the step."""
        x = point.x
        z = point.z
        damping = self.damping * float(np.abs(self.cost) @ x)
        scale = x / (z + damping * x)
        normal = _Normal(self, scale)
        primal_residual = self.right - self.times(x)
        dual_residual = self.cost - self.transposed_times(point.y) - z

        enough = max(0.02 * float(np.abs(primal_residual).sum()), 1e-15 * float(x.sum()))

        def towards(products: Floats, share: float, enough: float = enough) -> PathPoint:
            """Newton's step to x·z = `products`, and that `share` of the way to a feasible x."""
            dx = scale * (products / x - z - dual_residual)
            more, dy = normal.least_change(share * primal_residual - self.times(dx), enough)
            dx += more
            return PathPoint(dx, dy, dual_residual - self.transposed_times(dy) + damping * dx)

        mean = float(x @ z) / len(x)
        predictor = towards(np.zeros(len(x)), 1.0, np.inf)
        predicted = point.moved(predictor, *point.reach(predictor))
        target = mean * min(float(predicted.x @ predicted.z) / len(x) / mean, 1.0) ** 2
        products = target - predictor.x * predictor.z
        # Early feasibility would leave rarely visited states no room, and the steps would get short.
        share = 1 - target / mean
        direction = towards(products, share)
        for _ in range(_CORRECTORS):
            reach = point.reach(direction)
            if min(reach) > 0.8:
                break
            further = point.moved(direction, *(min(1.0, 1.5 * each + 0.2) for each in reach))
            reached = further.x * further.z
            products = products + np.maximum(reached.clip(0.1 * target, 10 * target) - reached, -10 * target)
            corrected = towards(products, share)
            if sum(point.reach(corrected)) < 1.01 * sum(reach):
                break
            direction = corrected
        return direction


class _Normal:
    """The factors of A·D·Aᵀ."""

    def __init__(self, barrier: Barrier, scale: Floats) -> None:
        self._barrier = barrier
        self._scale = scale
        flow = barrier.flow
        scaled = sparse.csr_array((flow.data * scale[flow.indices], flow.indices, flow.indptr), flow.shape)
        self._factors = barrier.factorise(scaled @ barrier.flow_transposed)
        border = barrier.border
        across = _dense(scaled @ border.T)
        self._solved = self._factors.solve(across)
        checkpoint("factorising")
        rooted = border * np.sqrt(scale)
        corner = _dense(rooted @ rooted.T)
        self._roots = np.sqrt(corner.diagonal())
        schur = (corner - across.T @ self._solved) / self._roots / self._roots[:, None]
        self._schur = _cholesky(schur)

    def least_change(self, residual: Floats, enough: float) -> tuple[Floats, Floats]:
        """dx = D·Aᵀ·dy with A·dx within `enough` of `residual`, and dy.

        The factors lose their digits near the optimum, so conjugate gradients refine their answer. The first
        step is taken as it is: where rows nearly depend on one another, its best length would be wild.
        """
        barrier = self._barrier
        dx = np.zeros(len(self._scale))
        dy = np.zeros(len(residual))
        search = dy
        product = np.inf
        least = np.inf
        best = dx, dy
        for step in range(_REFINEMENTS):
            solved = self.solve(residual)
            before = product
            product = float(residual @ solved)
            if not product > 0:
                break
            search = solved + product / before * search
            priced = barrier.transposed_times(search)
            change = self._scale * priced
            length = product / float(change @ priced) if step else 1.0
            product = product if step else np.inf
            dx = dx + length * change
            dy = dy + length * search
            residual = residual - length * barrier.times(change)
            if (left := float(np.abs(residual).sum())) < least:
                least = left
                best = dx, dy
            if left <= enough:
                break
        return best

    def solve(self, right: Floats) -> Floats:
        states = len(self._solved)
        reduced = (right[states:] - right[:states] @ self._solved) / self._roots
        prices = (lapack.dpotrs(self._schur, reduced)[0] if len(reduced) else reduced) / self._roots
        return np.concatenate([self._factors.solve(right[:states]) - self._solved @ prices, prices])


def _cholesky(matrix: Floats) -> Floats:
    """Where the limits depend on the flow, rounding can make it indefinite. Its diagonal is then raised."""
    factor: Floats
    for shift in 1e-15 * 30.0 ** np.arange(11):
        factor, failed = lapack.dpotrf(matrix + shift * np.identity(len(matrix)))
        if not failed and np.isfinite(factor).all():
            return factor
    raise MethodFailedError("the interior-point step broke down")


def _dense(matrix: Sparse | Floats) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
