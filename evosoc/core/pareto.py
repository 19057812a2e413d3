"""Fronts, crowding and hypervolume. Fitness has shape (n, objectives), and larger is better."""

from collections.abc import Sequence

import moocore
import numpy as np

from evosoc.core.compatibility import IncompatibleError
from evosoc.errors import format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices

# Up to this size, counting the smaller keys in vector registers is faster than sorting.
_MAX_COUNTING_SORT_SIZE = 400


def compute_front_indices(fitness: Floats) -> Indices:
    """Return each row's front: 0 if no row dominates it, 1 if only front 0 does, and so on."""
    if fitness.shape[1] <= 2:
        return _sweep_fronts(fitness, _argsort_objectives(fitness)[0])
    if not np.isfinite(fitness).all():
        # Dominance depends only on order, and moocore keeps infinities for its own use.
        fitness = np.column_stack(
            [np.unique(column, return_inverse=True)[1] for column in fitness.T]
        )
    return np.asarray(moocore.pareto_rank(-fitness), np.intp)


def argsort_by_crowding(fitness: Floats, fronts: Indices | None = None) -> Indices:
    """Return the rows by front, and in a front the least crowded first (Deb et al., 2002)."""
    orders = _argsort_objectives(fitness)
    if fronts is None:
        fronts = (
            _sweep_fronts(fitness, orders[0])
            if fitness.shape[1] <= 2
            else compute_front_indices(fitness)
        )
    return _sort_by_front_and_crowding(fitness, fronts, orders)


@jit_kernel
def _sort_indices(values: Floats, order: Indices) -> Indices:
    """Return the indices in `order`, stably sorted by their `values`."""
    keys = values[order]
    if len(keys) > _MAX_COUNTING_SORT_SIZE:
        return order[np.argsort(keys, kind="mergesort")]
    ranked = np.empty_like(order)
    for position, key in enumerate(keys):
        earlier, later, rank = keys[:position], keys[position:], 0
        for other in range(len(earlier)):
            rank += earlier[other] <= key
        for other in range(len(later)):
            rank += later[other] < key
        ranked[rank] = order[position]
    return ranked


@jit_kernel
def _argsort_objectives(fitness: Floats) -> Indices:
    """Return the rows in ascending order of each objective, with ties in the order of the next."""
    count, objective_count = fitness.shape
    orders, order = np.empty((objective_count, count), np.intp), np.arange(count)
    for objective in range(objective_count - 1, -1, -1):
        order = _sort_indices(fitness[:, objective].copy(), order)
        for position in range(count):
            orders[objective, position] = order[position]
    return orders


@jit_kernel
def _sweep_fronts(fitness: Floats, order: Indices) -> Indices:
    """Return the fronts for one or two objectives.

    In descending order, a member is dominated by a front if and only if the last to join that
    front is as good in the last objective.
    """
    fronts, last_values, count = np.empty(len(order), np.intp), np.empty(len(order)), 0
    previous = -1
    for member in order[::-1]:
        first, last = fitness[member, 0], fitness[member, -1]
        if previous >= 0 and first == fitness[previous, 0] and last == fitness[previous, -1]:
            fronts[member] = fronts[previous]
            continue
        low, high = 0, count
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if last_values[middle] >= last else (low, middle)
        fronts[member], last_values[low], count, previous = low, last, max(count, low + 1), member
    return fronts


@jit_kernel
def _sort_by_front_and_crowding(fitness: Floats, fronts: Indices, orders: Indices) -> Indices:
    distances, starts = np.zeros(len(fitness)), np.zeros(len(fitness) + 1, np.intp)
    for objective in range(fitness.shape[1]):
        _accumulate_crowding_distance(fitness[:, objective], fronts, orders[objective], distances)
    for member in range(len(distances)):
        distances[member] = -distances[member]
        starts[fronts[member] + 1] += 1
    for front in range(len(distances)):
        starts[front + 1] += starts[front]
    order = np.empty(len(distances), np.intp)
    for member in _sort_indices(distances, np.arange(len(distances))):
        order[starts[fronts[member]]] = member
        starts[fronts[member]] += 1
    return order


@jit_kernel
def _accumulate_crowding_distance(
    values: Floats, fronts: Indices, order: Indices, distances: Floats
) -> None:
    """Add the gap between each member's neighbours in its front, as a fraction of its range."""
    count = fronts.max() + 1
    low, high = np.full(count, np.inf), np.full(count, -np.inf)
    for member in range(len(values)):
        if np.isfinite(values[member]):
            low[fronts[member]] = min(low[fronts[member]], values[member])
            high[fronts[member]] = max(high[fronts[member]], values[member])
    last, previous = np.full(count, -1), np.full(count, -1)
    for member in order:
        front = fronts[member]
        if last[front] < 0:
            distances[member] = np.inf
        elif previous[front] >= 0 and values[member] > values[previous[front]]:
            distances[last[front]] += (values[member] - values[previous[front]]) / max(
                high[front] - low[front], 1e-300
            )
        previous[front], last[front] = last[front], member
    for member in last:
        distances[member] = np.inf


def compute_hypervolume(scores: Floats, signs: Floats, reference: Sequence[float]) -> float:
    """Return the volume that `scores` dominate up to `reference`, both in the problem's sign."""
    validate_reference_point(reference, len(signs))
    costs, corner = _compute_dominating_costs(scores, signs, np.array(reference, float))
    if len(costs) == 0 or len(corner) == 0:
        return np.inf if len(costs) else 0.0
    return float(moocore.hypervolume(costs, ref=corner))


@jit_kernel
def _compute_dominating_costs(
    scores: Floats, signs: Floats, reference: Floats
) -> tuple[Floats, Floats]:
    """Return the points that dominate the reference point, and that point, with lower as better.

    If one of the points is infinitely good, the reference point is returned empty.
    """
    costs, corner, count, is_finite = np.empty(scores.shape), -signs * reference, 0, True
    for row in range(len(scores)):
        is_inside, is_unbounded = True, False
        for objective in range(len(signs)):
            costs[count, objective] = cost = -signs[objective] * scores[row, objective]
            is_inside, is_unbounded = (
                is_inside & (cost < corner[objective]),
                is_unbounded | (cost == -np.inf),
            )
        count, is_finite = count + is_inside, is_finite and not (is_inside and is_unbounded)
    return costs[:count], corner[: len(corner) * is_finite]


def validate_reference_point(reference: Sequence[float], objective_count: int) -> None:
    """Raise `IncompatibleError` unless `reference` has a value for each of several objectives."""
    if objective_count < 2 or len(reference) != objective_count:
        raise IncompatibleError(
            f"reference={format_value(reference)} does not fit {objective_count} objectives. A "
            "hypervolume needs two or more, and the worst value of interest for each."
        )
