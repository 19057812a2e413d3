"""A compiled equivalent of DEAP's `selNSGA2` that selects the same individuals in its order."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import selection
from evosoc.core.pareto import compute_front_indices
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices


@selection(sees="objectives")
def select_nsga2_like_deap(
    fitness: Floats, k: int, rng: Generator, *, weights: Sequence[float] = (1.0,)
) -> Indices:
    """Return whole fronts in DEAP's order, and then the least crowded of the last.

    Parameters
    ----------
    fitness
        Shape (individuals, objectives). Larger is better.
    weights
        DEAP's weights. They decide which of two equal members counts as the end of a front.
    """
    if k > len(fitness):
        raise SettingError(
            f"selNSGA2 cannot select k={k} of {len(fitness)} individuals. Use a tournament."
        )
    weighted = fitness * np.abs(weights)
    fronts = compute_front_indices(weighted)
    order, last_start = _order_fronts(weighted, fronts, np.lexsort(weighted.T), k)
    last_front = order[last_start:]
    distances = _compute_crowding_distances(weighted[last_front] / weights)
    order[last_start:] = last_front[np.argsort(-distances, kind="stable")]
    return order[:k]


@jit_kernel
def _order_fronts(
    fitness: Floats, fronts: Indices, sorted_members: Indices, count: int
) -> tuple[Indices, int]:
    """Return the fronts that hold `count` members, and the position at which the last starts.

    DEAP lists a member when its last dominator in the front before is listed. Members with equal
    fitness stay together, at the position of the first of them.
    """
    size = len(fitness)
    keys = np.empty(size, np.int64)
    group_start = sorted_members[0]
    for member in sorted_members:
        if not _is_no_worse(fitness, member, group_start) or fronts[member] != fronts[group_start]:
            group_start = member
        keys[member] = group_start * size + member
    order = np.argsort(fronts, kind="mergesort")
    previous_start = start = end = 0
    while end < count:
        previous_start, start = start, end
        while end < size and fronts[order[end]] == fronts[order[start]]:
            member, position = order[end], start - 1
            while position >= previous_start and not _is_no_worse(fitness, order[position], member):
                position -= 1
            keys[member] += (position + 1) * size * size
            end += 1
        members = order[start:end].copy()
        for offset, index in enumerate(np.argsort(keys[members], kind="mergesort")):
            order[start + offset] = members[index]
    return order[:end], start


@jit_kernel
def _is_no_worse(fitness: Floats, first: int, second: int) -> bool:
    for objective in range(fitness.shape[1]):
        if fitness[first, objective] < fitness[second, objective]:
            return False
    return True


def _compute_crowding_distances(values: Floats) -> Floats:
    """Ties in one objective stay in the order that the earlier objectives gave them."""
    member_count, objective_count = values.shape
    distances, order = np.zeros(member_count), np.arange(member_count)
    for column in values.T:
        order = order[np.argsort(column[order], kind="stable")]
        ordered = column[order]
        distances[order[0]] = distances[order[-1]] = np.inf
        if span := ordered[-1] - ordered[0]:
            distances[order[1:-1]] += (ordered[2:] - ordered[:-2]) / (objective_count * span)
    return distances
