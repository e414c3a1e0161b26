"""The passes that a walk made, kept so that they can be audited. A pass is some equal steps with one policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from primal_dual.descent.net import Net

FAR = 2**62  # stands for any offset that a compiled call cannot reach


@dataclass(frozen=True, eq=False)
class Segment:
    """One call of the compiled loop. Points are indices into the net."""

    time: int  # iterations before it
    start: list[int]
    end: list[int]
    log: Ints  # for each pass: the policy, the number of steps, the offset from `start`, and one step
    passes: int  # of which the log may have only the first
    played: Ints  # the policies that it played; for each of them:
    counts: Ints  # the iterations
    sums: Floats  # and the sum of λ over those

    def tally(self, policies: int) -> Ints:
        """(policies,): the iterations of each, from the log if that is whole."""
        which, lengths = self.log[:, :2].T if len(self.log) == self.passes else (self.played, self.counts)
        counts = np.zeros(policies, np.int64)
        np.add.at(counts, which, lengths)
        return counts


def offsets(points: Sequence[int], start: Sequence[int]) -> list[int]:
    return [min(max(to - k, -FAR), FAR) for to, k in zip(points, start)]


class Passes:
    """Every logged pass of a walk. Arrays have the pass first, then the constraint."""

    def __init__(self, segments: Sequence[Segment], net: Net) -> None:
        self._segments = [segment for segment in segments if len(segment.log)]
        self._net = net
        self._sizes = [len(segment.log) for segment in self._segments]
        log = np.concatenate([segment.log for segment in self._segments])
        d = len(segments[0].start)
        self.policies: Ints = log[:, 0]
        self._lengths = log[:, 1:2]
        self._step = log[:, 2 + d :]
        self._first = log[:, 2 : 2 + d]
        self._last = self._first + (self._lengths - 1) * self._step
        self._zero = self._spread([offsets([0] * d, each.start) for each in self._segments], np.int64)
        self._top = self._spread([offsets([net.top] * d, each.start) for each in self._segments], np.int64)

    @property
    def times(self) -> Floats:
        """The iteration at which each pass begins."""
        within = [segment.log[:, 1].cumsum() - segment.log[:, 1] for segment in self._segments]
        return np.concatenate([float(segment.time) + each for segment, each in zip(self._segments, within)])

    @property
    def last_times(self) -> Floats:
        return np.asarray(self.times + self._lengths[:, 0] - 1)

    @cached_property
    def multipliers(self) -> tuple[Floats, Floats]:
        """λ at the first and at the last step of each pass. What lies between is linear."""
        resolution = float(self._net.resolution)
        base = self._spread([each.start for each in self._segments], float) * resolution

        def at(offset: Ints) -> Floats:
            on_grid = np.where(offset == self._zero, 0.0, base + offset * resolution)
            return np.where(offset == self._top, float(self._net.cap), on_grid)

        return at(self._first), at(self._last)

    def gaps(self) -> Floats:
        """In points of the net: from where each pass leads, to where the walk goes on from."""
        following = np.roll(self._first, -1, axis=0)
        landings = self._last + self._step
        ends = np.cumsum(self._sizes) - 1
        for end, segment, later in zip(ends, self._segments, [*self._segments[1:], None]):
            resumed = [k + int(at) for k, at in zip(later.start, following[end])] if later else segment.end
            following[end] = offsets(resumed, segment.start)
            if len(segment.log) < segment.passes:
                landings[end] = offsets(segment.end, segment.start)
        return np.asarray(following - landings, float)

    def steps(self, descents: Floats) -> tuple[Floats, Floats, Floats]:
        """In units of ε₁: the step made, the projected step for `descents` = −ηg, and their rounding error.

        They are those of a pass's first or last step, whichever is worse.
        """
        net = self._net
        beyond = float(net.top - net.cap / net.resolution)  # U is this far below the top's place on the grid
        wanted = descents / float(net.resolution)
        pairs = []
        for at in (self._first, self._last):
            above = beyond * (at == self._top)
            made = self._step + above - beyond * (at + self._step == self._top)
            pairs.append((made, wanted.clip((self._zero - at) + above, (self._top - at) + above - beyond)))
        worse = np.abs(pairs[1][0] - pairs[1][1]) > np.abs(pairs[0][0] - pairs[0][1])
        made, projected = (np.where(worse, last, first) for first, last in zip(*pairs))
        return made, projected, 8 * EPS * np.abs(wanted) + 1e-12

    def _spread(self, by_segment: list[list[int]], dtype: type) -> Ints:
        return np.array(by_segment, dtype).repeat(self._sizes, axis=0)
