"""Questions about which states lead to which, whatever the probabilities."""

from functools import cached_property

import numpy as np
from scipy import sparse

from cmdp_lp.numbers.arrays import Bools, Floats, Ints, Scalars, Sparse, owners


def state_graph(kernel: Sparse, first_pair: Ints) -> Sparse:
    """(S, S), with an entry wherever some action leads. It shares the kernel's memory."""
    size = kernel.shape[1]
    return sparse.csr_array((kernel.data, kernel.indices, kernel.indptr[first_pair]), shape=(size, size))


def graph_of(kernel: Sparse, first_pair: Ints, allowed: Bools) -> Sparse:
    """The same, for the `allowed` pairs alone."""
    if allowed.all():
        return state_graph(kernel, first_pair)
    pairs = np.flatnonzero(allowed)
    return state_graph(kernel[pairs], pairs.searchsorted(first_pair))


def reversed_edges(graph: Sparse) -> Sparse:
    """Each edge once, the other way round, with a length of 1. A product merges repeats without sorting them."""
    backwards = (sparse.eye_array(graph.shape[0], format="csr") @ graph).T.tocsr()
    backwards.data[:] = 1.0
    return backwards


def any_per_row(table: Sparse, by_entry: Bools) -> Bools:
    marked = np.logical_or.reduceat(np.append(by_entry, False), table.indptr[:-1])
    return np.asarray(marked & (np.diff(table.indptr) > 0))


def per_entry(table: Sparse, by_row: Scalars) -> Scalars:
    return np.repeat(by_row, np.diff(table.indptr))


def reachable(graph: Sparse, sources: Bools) -> Bools:
    if sources.all() or not sources.any():
        return sources
    from scipy.sparse.csgraph import breadth_first_order

    size = len(sources)
    roots = np.flatnonzero(sources)
    if len(roots) > 1:  # search from an extra state that leads to every source
        indices = np.concatenate([graph.indices, roots.astype(graph.indices.dtype)])
        indptr = np.append(graph.indptr, len(indices)).astype(indices.dtype)
        graph = sparse.csr_array((np.ones(len(indices)), indices, indptr), shape=(size + 1, size + 1))
    found = np.zeros(size + 1, bool)
    found[breadth_first_order(graph, size if len(roots) > 1 else roots[0], return_predecessors=False)] = True
    return found[:size]


def leading_to(graph: Sparse, targets: Bools) -> Bools:
    return reachable(graph.T.tocsr(), targets)


def strong_components(graph: Sparse) -> Ints:
    """A label for each state, which it shares with those that it leads to and that lead back to it."""
    from scipy.sparse.csgraph import connected_components

    edges = graph if graph.has_canonical_format else reversed_edges(graph)  # a repeated edge can hang the search
    labels: Ints = connected_components(edges, connection="strong")[1]
    return labels


def weak_components(graph: Sparse) -> Ints:
    """The same, where an edge may be followed either way."""
    from scipy.sparse.csgraph import connected_components

    labels: Ints = connected_components(graph.copy(), directed=False)[1]
    return labels


def recurrent_classes(chain: Sparse) -> Ints:
    """For the graph of one policy, a label for each state of a class that is never left, and −1 for the rest."""
    labels = strong_components(chain)
    sources = per_entry(chain, labels)
    is_left = np.zeros(len(labels), bool)
    is_left[sources[sources != labels[chain.indices]]] = True
    return np.where(is_left[labels], -1, labels)


class Routes:
    """Shortest ways along the `allowed` pairs, by the fewest steps and whatever they cost."""

    def __init__(self, kernel: Sparse, first_pair: Ints, allowed: Bools | None = None) -> None:
        self._kernel = kernel
        self._first_pair = first_pair
        self._allowed = np.ones(kernel.shape[0], bool) if allowed is None else allowed
        self._state = owners(first_pair)

    @cached_property
    def _backwards(self) -> Sparse:
        return reversed_edges(graph_of(self._kernel, self._first_pair, self._allowed))

    def _distances(self, targets: Ints) -> Ints:
        """It is S where there is no way."""
        from scipy.sparse.csgraph import dijkstra

        distances: Floats = dijkstra(self._backwards, indices=targets, min_only=True)
        return distances.clip(max=len(distances)).astype(np.int32)

    def towards(self, final: Ints, surely: bool = True) -> Ints:
        """For each state, a pair that heads for the `final` pairs, or −1 where there is no way.

        It is the one that gets nearest on average. To arrive `surely`, only those count that may get nearer.
        """
        kernel = self._kernel
        state = self._state
        choice = np.full(len(self._first_pair) - 1, -1)
        if not len(final):
            return choice
        distance = self._distances(state[final])
        is_useful = self._allowed & ((distance > 0) & (distance < len(distance)))[state]
        if surely:
            is_useful &= any_per_row(kernel, distance[kernel.indices] < per_entry(kernel, distance[state]))
        is_useful[final] = True
        ahead = np.where(is_useful, kernel @ (distance + 1.0), np.inf)
        least = np.minimum.reduceat(ahead, self._first_pair[:-1])
        best = np.flatnonzero(is_useful & (ahead == least[state]))[::-1]  # the first of equals is written last
        choice[state[best]] = best
        return choice

    def cycle_through(self, pair: int) -> list[int]:
        """The states of a shortest way round from `pair` back to its state, which the allowed pairs must offer."""
        from scipy.sparse.csgraph import dijkstra

        home = int(self._state[pair])
        distance, following = dijkstra(self._backwards, indices=home, return_predecessors=True)
        successors = self._kernel[[pair]].indices
        cycle = [home, int(successors[distance[successors].argmin()])]
        while cycle[-1] != home:
            cycle.append(int(following[cycle[-1]]))
        return cycle


def local_maxima(chain: Sparse, values: Floats) -> Ints:
    """For each state, where the path to ever better successors ends."""
    best = values.copy()
    sources = owners(chain.indptr)
    np.maximum.at(best, sources, values[chain.indices])
    rising = (values[chain.indices] == best[sources]) & (best > values)[sources]
    ends = np.arange(len(values))
    ends[sources[rising]] = chain.indices[rising]
    for _ in range(len(values).bit_length()):
        ends = ends[ends]
    return ends
