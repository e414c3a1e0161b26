"""Whether an empirical kernel could be the frequencies of N draws from each row of the true one.

A row's counts are a chain of binomials: each next state's, among the draws that the rarer ones left. Zubkov and
Serov (2013) bound a binomial's distribution function by the normal one, for every n and p:

    Φ(z(k)) ≤ P(X ≤ k) ≤ Φ(z(k + 1)),      z(k) = sign(k − np)·√(2n·KL(k/n ‖ p)).
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from cmdp_lp import CMDP
from cmdp_lp.numbers.arrays import EPS, Floats, Sparse, owners
from verify.claims.expectations import Expected
from verify.papers.rules.chance import least_of, plausible, product_of

_POOLED_FROM = 4.0  # expected draws of a next state. Rarer ones would only dilute the pooled tests.


def empirical_kernel(model: CMDP, empirical: CMDP, draws: int | None) -> Iterator[Expected]:
    """`draws` is N, or None with a known model."""
    true = model.posed.steps[0].kernel
    found = empirical.posed.steps[0].kernel
    if draws is None:
        yield Expected("distance of P̂ from the known P", float(abs(true - found).max()), 0.0, 4 * EPS)
        return
    frequencies = np.asarray(found[owners(true.indptr), true.indices]).ravel()
    grain = 8 * EPS * float(draws) * np.diff(true.indptr).max()  # what rounding hides of a count
    counts = frequencies * float(draws)
    sums = np.add.reduceat(frequencies, true.indptr[:-1])
    yield Expected("mass of P̂ on the next states that can occur", sums[np.abs(sums - 1).argmax()], 1.0, 1e-9)
    yield Expected("distance of N·P̂ from whole numbers", np.abs(counts - np.rint(counts)).max(), 0.0, grain)
    far, close, chances = _p_values(true, counts, float(draws), 1 + 2 * grain)
    pooled = chances * float(draws) >= _POOLED_FROM
    yield plausible("P̂ so far from P", least_of(max(len(far), 1) * far.min(initial=1.0), product_of(far[pooled])))
    yield plausible("P̂ so close to P", product_of(close[pooled]))


def _p_values(true: Sparse, counts: Floats, draws: float, step: float) -> tuple[Floats, Floats, Floats]:
    """For each next state but a row's likeliest: the chance of a count so far from its mean, or so close; P."""
    order = np.lexsort((true.data, owners(true.indptr)))
    lengths = np.diff(true.indptr)
    rows = np.flatnonzero(lengths > 1)
    left = np.full(len(lengths), draws)
    mass = np.add.reduceat(true.data, true.indptr[:-1])
    trials = np.zeros(true.nnz)
    chances = np.zeros(true.nnz)
    for position in range(lengths.max() - 1):
        rows = rows[lengths[rows] > position + 1]
        entries = order[true.indptr[rows] + position]
        trials[entries] = left[rows]
        chances[entries] = true.data[entries] / mass[rows]
        left[rows] -= counts[entries]
        mass[rows] -= true.data[entries]
    links = chances > 0
    trials = np.maximum(trials[links], 1e-9)
    chances = chances[links]
    distances = counts[links] - trials * chances
    sizes = np.abs(distances)
    towards_the_mean = np.sign(distances) * np.maximum(sizes - step, 0.0)
    far = 2 * special.ndtr(-np.abs(_z(towards_the_mean, trials, chances)))
    erfs = [special.erf(_z(side * (sizes + step), trials, chances) / np.sqrt(2)) for side in (1, -1)]
    return far, (erfs[0] - erfs[1]) / 2, true.data[links]


def _z(distances: Floats, trials: Floats, chances: Floats) -> Floats:
    """z(np + distance). It is infinite beyond 0 and n."""
    divergence = _excess(distances, trials * chances) + _excess(-distances, trials * (1 - chances))
    return np.asarray(np.sign(distances) * np.sqrt(2 * divergence))


def _excess(distances: Floats, means: Floats) -> Floats:
    """k·log(k/mean) − (k − mean) for k = mean + distance. A series keeps the digits where the two cancel."""
    ratios = (distances / np.maximum(means, 1e-100)).clip(-1e150, 1e150)
    near = ratios.clip(-1e-4, 1e-4)
    return np.asarray(means * np.where(ratios == near, near**2 / 2 - near**3 / 6, special.kl_div(1 + ratios, 1.0)))
