"""The T iterations of Algorithm 1, counted exactly wherever that is possible.

The walk is a deterministic map on a finite net, so it ends in a cycle. Brent's method finds the cycle, whole
periods are multiplied out, and the remainder is walked. A *pass* of the compiled loop is one step or one jump.
"""

from dataclasses import dataclass

import numpy as np

from cmdp_lp.numbers.arrays import Floats, Scalars
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.descent.log import FAR, Segment, offsets
from primal_dual.descent.net import Net
from primal_dual.descent.regions import Growing, Regions

_CHUNK = 1 << 17  # passes between returns to Python, where Ctrl-C is noticed
_HOPELESS = 100  # stop early if the cycle looks this many times longer than the budget
_PLANS_BETWEEN_LOOKS = 200  # at how long the cycle may be
_LOG_ENTRIES = 1 << 20  # after which a compiled call logs only its first passes
_EXCERPT = 256


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The walk after `time` iterations."""

    time: int
    point: list[int]
    counts: Scalars
    last: int  # the policy of the last iteration


def pass_cost(constraints: int) -> int:
    """Against a pass with up to six constraints. A region has about d faces, of d + 1 numbers each."""
    return max(1, (constraints + 1) ** 2 // 25)


class Walk:
    def __init__(self, regions: Regions, net: Net, start: list[int] | None = None) -> None:
        d = len(regions.problem.limits)
        self.regions = regions
        self.net = net
        self.point = start or [0] * d
        self.time = self.passes = self.plans = 0
        self.counts: Scalars = np.zeros(0, object)  # by policy, as Python integers
        self.sums: Floats = np.zeros((0, d))  # by policy, the sum of λ over its iterations
        self.period: int | None = None
        self.history: list[Snapshot] = []  # at times that grow by a quarter, so its length is of order log T
        self.segments: list[Segment] = []
        self._log_room = _LOG_ENTRIES // (2 + 2 * d)
        self._moves = Growing((3, d), np.int64)
        self._last_look = (0, 0, 0)  # the segments, passes and plans before it
        self._region = -1
        self._planned = False

    def run(
        self, iterations: int, max_passes: int, progress: Listener = ignore, max_plans: float = np.inf
    ) -> "Walk":
        """Stops short of `iterations` if the passes run out, or if the cycle is plainly out of their reach."""
        from primal_dual.descent.steps import AT_START, AT_TARGET, LOST

        if iterations > max_passes:
            max_passes = max(1, max_passes // pass_cost(len(self.point)))
        self._plan()
        anchor = 0  # the segment at which a period may begin
        window = due = 4  # the passes for which it is tried, and after how many in all it moves on
        while self.time < iterations and self.passes < max_passes and self.plans <= max_plans:
            mark = min(iterations, self._next_mark())
            looking = self.period is None
            passes = min(max_passes - self.passes, _CHUNK, due - self.passes if looking else _CHUNK)
            target = self.segments[anchor].start if anchor < len(self.segments) else self.point
            why = self._advance(passes, mark - self.time, target)
            if self.time == mark:
                self._take_snapshot()
            if why in (AT_TARGET, AT_START):  # the second finds a short cycle as soon as it is entered
                self._skip_periods(anchor if why == AT_TARGET else -1, iterations)
            is_new = why == LOST and self._plan()  # then the cycle cannot have begun
            if is_new or (why != LOST and looking and self.passes >= due):
                anchor = len(self.segments)
                window = 4 if is_new else 2 * window
                due = self.passes + window
            status = f"{self.time:.3g} of {iterations:.3g} iterations, {len(self.regions.choices):,} policies"
            progress(Progress("Algorithm 1", self.passes / max_passes, status))
            needs_cycle = self.period is None and iterations - self.time > max_passes - self.passes
            if needs_cycle and self._is_hopeless(max_passes):
                break
        return self

    def _is_hopeless(self, max_passes: int) -> bool:
        """Planning is charged to the same budget, by the model's size, so that no clock decides a result."""
        if self.plans > 200 + 6 * max_passes // (int(self.regions.problem.kernel.nnz) + 10_000):
            return True
        first, passes, plans = self._last_look
        if self.passes - passes < _CHUNK and self.plans - plans < _PLANS_BETWEEN_LOOKS:
            return False
        self._last_look = len(self.segments), self.passes, self.plans
        return first > 0 and self._cycle_length_since(first) > _HOPELESS * max_passes

    def _next_mark(self) -> int:
        last = self.history[-1].time if self.history else 0
        return max(last + last // 4, self.time + 1)

    def _take_snapshot(self) -> None:
        policy = int(self.regions.policy.array[self._region])
        self.history.append(Snapshot(self.time, self.point, self.counts.copy(), policy))

    def _since(self, first: int) -> tuple[Scalars, Floats]:
        """The counts and sums from that segment on. A difference of the running sums would lose their digits."""
        counts = np.zeros_like(self.counts)
        sums = np.zeros_like(self.sums)
        for segment in self.segments[first:]:
            counts[segment.played] += segment.counts.astype(object)
            sums[segment.played] += segment.sums
        return counts, sums

    def _plan(self) -> bool:
        """Find the greedy policy. True if it has not been played yet."""
        problem = self.regions.problem
        stride = self.net.eta * problem.duration
        self._region = self.regions.enter(self.net.multipliers(self.point), stride)
        self._planned = True
        self.plans += 1
        new = self.regions.totals.array[len(self.counts) :, 1:] - problem.limits
        for gradients in new.tolist():
            self._moves.extend([np.array([self.net.move(gradient) for gradient in gradients]).reshape(-1, 3).T])
        self.counts = np.append(self.counts, np.zeros(len(new), object))
        self.sums = np.vstack([self.sums, np.zeros_like(new)])
        return not self.counts[self.regions.policy.array[self._region]]

    def _advance(self, passes: int, iterations: int, target: list[int]) -> int:
        """One compiled call. Returns why it stopped."""
        from primal_dual.descent.steps import advance

        net = self.net
        d = len(self.point)
        places = [0] * d, [net.top] * d, target
        marks = np.array([offsets(place, self.point) for place in places], np.int64)
        offset = np.zeros(d, np.int64)
        counts = np.zeros(len(self.counts), np.int64)
        sums = np.zeros_like(self.sums)
        log = np.empty((min(passes, max(self._log_room, _EXCERPT)), 2 + 2 * d), np.int64)
        why, made, done, self._region = advance(
            self.regions.arrays(),
            self._moves.array,
            marks,
            net.on_grid(self.point),
            float(net.resolution),
            float(net.cap),
            self._region,
            self._planned,
            self.period is None,
            passes,
            min(iterations, FAR),
            offset,
            counts,
            sums,
            log,
            (np.empty(d), np.empty(d), np.empty(d, np.int64)),
        )
        played = np.flatnonzero(counts)
        self.counts[played] += counts[played].astype(object)
        self.sums += sums
        end = [k + moved for k, moved in zip(self.point, offset.tolist())]
        logged = log[:made].copy()
        segment = Segment(self.time, self.point, end, logged, made, played, counts[played], sums[played])
        self.segments.append(segment)
        self._log_room -= len(logged)
        self.point = end
        self.time += done
        self.passes += made
        self._planned = False
        return why

    def _skip_periods(self, first: int, iterations: int) -> None:
        """The segments from `first` on are one period."""
        self.period = period = self.time - self.segments[first].time
        counts, sums = self._since(first)
        while (left := (iterations - self.time) // period) > 0:
            periods = min(left, max(1, (self._next_mark() - self.time) // period))
            self.counts += counts * periods
            self.sums += sums * float(periods)
            self.time += period * periods
            self._take_snapshot()

    def _cycle_length_since(self, first: int) -> float:
        """A cycle visits about every net point in the volume that the recent policies' steps span."""
        counts, sums = self._since(first)
        mean = sums.sum(axis=0) / counts.sum()
        free = (mean > 0) & (mean < float(self.net.cap) * (1 - 1e-9))
        steps = self._moves.array[np.flatnonzero(counts), 0][:, free].astype(float)
        if not steps.size:
            return 1.0
        widths = 2 * np.linalg.svd(steps - steps.mean(axis=0), compute_uv=False) / np.sqrt(len(steps))
        return float(np.exp(min(np.log(np.maximum(widths[widths > 1e-12 * widths[0]], 1.0)).sum(), 700)))
