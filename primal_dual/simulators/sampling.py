"""The counts of N draws from each row of a kernel, at a cost that does not depend on N.

A multinomial is a chain of binomials. They are taken over the support only, rarest outcome first, so that each has
p ≤ 1/2 and the remainder goes to the likeliest outcome.
"""

import numpy as np

from cmdp_lp.numbers.arrays import Floats, Sparse, owners

_NUMPY_IS_RIGHT_UP_TO = 1e14  # above about 1e15 trials, NumPy's binomial is distorted
_NORMAL_FROM = 1e7  # variance


def tallies(kernel: Sparse, draws: Floats, rng: np.random.Generator) -> Sparse:
    """How often each outcome comes up, in each row's own number of `draws`."""
    starts = kernel.indptr[:-1]
    lengths = np.diff(kernel.indptr)
    order = np.lexsort((kernel.data, owners(kernel.indptr)))
    left = draws.copy()
    mass = np.add.reduceat(kernel.data, starts)
    counts = np.empty(kernel.nnz)
    rows = np.arange(len(starts))
    for position in range(int(lengths.max()) - 1):
        rows = rows[lengths[rows] > position + 1]
        entries = order[starts[rows] + position]
        counts[entries] = binomial(left[rows], kernel.data[entries] / mass[rows], rng)
        left[rows] -= counts[entries]
        mass[rows] -= kernel.data[entries]
    counts[order[starts + lengths - 1]] = left
    estimate = kernel.copy()
    estimate.data = counts
    estimate.eliminate_zeros()
    return estimate


def binomial(trials: Floats, chance: Floats, rng: np.random.Generator) -> Floats:
    """Exact up to 1e14 trials. Beyond, within about 1e-7 in total variation, by one of two limits.

    A small variance then means p < 1e-7, where the Poisson law is within p. A large one allows the normal law
    with its skewness correction, whose error is of order 1/variance.
    """
    counts = np.empty(len(trials))
    mean = trials * chance
    variance = mean * (1 - chance)
    plain = trials <= _NUMPY_IS_RIGHT_UP_TO
    counts[plain] = rng.binomial(trials[plain].astype(np.int64), chance[plain])
    if not plain.all():
        rare = ~plain & (variance < _NORMAL_FROM)
        wide = ~plain & (variance >= _NORMAL_FROM)
        counts[rare] = rng.poisson(mean[rare])
        z = rng.standard_normal(np.count_nonzero(wide))
        counts[wide] = np.rint(mean[wide] + z * np.sqrt(variance[wide]) + (1 - 2 * chance[wide]) * (z * z - 1) / 6)
    return counts
