"""Bounds on what a signal pays on average, in each group of its draws: a pair's steps, or a log's episodes."""

from dataclasses import dataclass, replace

import numpy as np

from cmdp_lp.confidence import sequences
from cmdp_lp.numbers.arrays import EPS, Floats, Ints
from cmdp_lp.numbers.intervals import Interval


def group_means(values: Floats, group: Ints, counts: Floats) -> Floats:
    """Over the values that are not NaN. The terms are sorted, so that the log's order cannot change a digit."""
    terms = counts * np.nan_to_num(values)
    order = np.argsort(terms)
    known = np.bincount(group, counts * ~np.isnan(values))
    means: Floats = np.bincount(group[order], terms[order]) / np.maximum(known, 1.0)
    return means


@dataclass(frozen=True, eq=False)
class NoisySignal:
    """The moments are of the draws' places in `span`, from 0 to 1: at the least they can be, and at the most."""

    span: Interval
    means: Floats  # (2, groups), or (1, groups) if every draw is known
    variances: Floats
    terms: int  # the most that one of the sums had, for their rounding

    @classmethod
    def of(cls, span: Interval, least: Floats, most: Floats, group: Ints, counts: Floats) -> "NoisySignal":
        """Each draw lies between its `least` and its `most`."""
        means = []
        variances = []
        for values in [least] if np.array_equal(least, most) else [least, most]:
            places = np.clip((values - span.low) / (span.high - span.low or 1.0), 0.0, 1.0)
            means.append(np.minimum(group_means(places, group, counts), 1.0))
            variances.append(group_means((places - means[-1][group]) ** 2, group, counts))
        return cls(span, np.array(means), np.array(variances), int(np.bincount(group).max()))

    def __getitem__(self, groups: Ints) -> "NoisySignal":
        return replace(self, means=self.means[:, groups], variances=self.variances[:, groups])

    def bounds(self, draws: Floats, level: float) -> Floats:
        """(2, groups): on the means. With no draws, they are the span."""
        summing = 2 * EPS * (self.terms + 4)
        moments = zip(self.means, self.variances * (1 + summing))
        found = [sequences.mean_bounds(means, variances, draws, level) for means, variances in moments]
        width = self.span.high - self.span.low
        rounding = width * summing + 4 * EPS * abs(self.span).high
        low = self.span.low + width * found[0][0] - rounding
        high = self.span.low + width * found[-1][1] + rounding
        return np.clip([low, high], self.span.low, self.span.high)
