"""Randomized searches that turn a tour over closed roads into a tour of open ones.

Local search and crossover get no guidance from a closed road, since all of them cost the same.
These searches move along the open roads only, and ignore distances.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, create_rng_state, draw_integer, draw_uniform
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations.crossover import copy_genes, index_positions
from evosoc.operators.tours.distances import Distances
from evosoc.operators.tours.local_search import get_adjacent_city, reverse_path

_MOVES_PER_CITY = 100
_MAX_WORK = 200_000_000
_UPHILL_PROBABILITY = 0.1
_ROTATIONS_PER_GAP = 30


class _OpenRoads(NamedTuple):
    """City i has open roads to `targets[offsets[i] : offsets[i + 1]]`."""

    matrix: Floats
    offsets: Indices
    targets: Indices


def get_repair_work(city_count: int) -> int:
    """Return the most moves times cities that `repair_tours` spends on one tour."""
    return min(_MOVES_PER_CITY * city_count**2, _MAX_WORK)


def repair_tours(tours: Genomes, distances: Distances, rng: Generator) -> None:
    """Try to remove the closed roads from each tour, in place. No tour gains a closed road.

    Parameters
    ----------
    tours
        Shape (tour_count, city_count), as `Distances.tours` returns them.
    distances
        A matrix in which closed roads are infinite.
    rng
        The source of the random moves.
    """
    matrix, city_count = distances.space.table, len(distances)
    sources, targets = np.nonzero(np.isfinite(matrix) & ~np.eye(city_count, dtype=bool))
    roads = _OpenRoads(matrix, sources.searchsorted(np.arange(city_count + 1)), targets.copy())
    if np.diff(roads.offsets).min() == 0:
        return
    search = _rotate_paths if distances.symmetric else _merge_cycles
    for row in np.flatnonzero(np.isinf(distances.compute_tour_lengths(tours))):
        search(tours[row], roads, get_repair_work(city_count) // city_count, create_rng_state(rng))


@jit_helper(inline=True)
def _sample_target(roads: _OpenRoads, city: int, rng_state: RngState) -> int:
    first, stop = roads.offsets[city], roads.offsets[city + 1]
    return int(roads.targets[first + draw_integer(rng_state, stop - first)])


@jit_kernel
def _rotate_paths(tour: Genomes, roads: _OpenRoads, max_moves: int, rng_state: RngState) -> None:
    """Pósa's rotations, for two-way roads: a 2-opt move gives one end of a closed road an open
    one. That moves the closed road elsewhere in the tour, or removes it."""
    positions = np.empty(len(tour), np.int32)
    index_positions(tour, positions)
    for _ in range(max_moves):
        check_signals()
        position = _find_closed_road(tour, roads.matrix, draw_integer(rng_state, len(tour)))
        if position < 0:
            return
        city, other_end = int(tour[position - 1]), int(tour[position])
        for _ in range(_ROTATIONS_PER_GAP):
            if draw_integer(rng_state, 2):
                city, other_end = other_end, city
            direction = 1 if get_adjacent_city(tour, positions, city, 1) == other_end else -1
            target = _sample_target(roads, city, rng_state)
            displaced = get_adjacent_city(tour, positions, target, direction)
            if displaced != city:
                reverse_path(tour, positions, city, other_end, target)
                city = displaced
                if roads.matrix[city, other_end] < np.inf:
                    break


@jit_helper
def _find_closed_road(tour: Genomes, matrix: Floats, start: int) -> int:
    """Return the first position from `start` on that a closed road leads to, or -1."""
    for offset in range(len(tour)):
        position = (start + offset) % len(tour)
        if matrix[tour[position - 1], tour[position]] == np.inf:
            return position
    return -1


@jit_kernel
def _merge_cycles(tour: Genomes, roads: _OpenRoads, max_moves: int, rng_state: RngState) -> None:
    """For one-way roads. A perfect matching of cities to successors covers the cities with open
    cycles. A Metropolis walk over such matchings looks for one that is a single cycle."""
    city_count = len(tour)
    # Row 0 holds each city's successor and row 1 its predecessor, or -1.
    links, trial_links = np.full((2, city_count), -1), np.empty((2, city_count), np.int64)
    scratch = np.empty((2, city_count), np.int64)
    for position in range(city_count):
        source, target = tour[position - 1], tour[position]
        if roads.matrix[source, target] < np.inf:
            links[0, source], links[1, target] = target, source
    for city in range(city_count):
        check_signals()
        if links[0, city] < 0 and not _augment(links, roads, city, -1, scratch, rng_state):
            return
    cycle_count = _count_cycles(links[0], scratch[0])
    for _ in range(max_moves):
        if cycle_count == 1:
            break
        check_signals()
        city = draw_integer(rng_state, city_count)
        successor = _sample_target(roads, city, rng_state)
        displaced = links[1, successor]
        if displaced == city:
            continue
        copy_genes(links[0], trial_links[0])
        copy_genes(links[1], trial_links[1])
        trial_links[1, links[0, city]] = trial_links[0, displaced] = -1
        trial_links[0, city], trial_links[1, successor] = successor, city
        if _augment(trial_links, roads, displaced, successor, scratch, rng_state):
            trial_count = _count_cycles(trial_links[0], scratch[0])
            if draw_uniform(rng_state) < _UPHILL_PROBABILITY ** max(trial_count - cycle_count, 0):
                links, trial_links, cycle_count = trial_links, links, trial_count
    if cycle_count == 1:
        for position in range(1, city_count):
            tour[position] = links[0, tour[position - 1]]


@jit_helper
def _augment(
    links: Indices,
    roads: _OpenRoads,
    start: int,
    excluded: int,
    scratch: Indices,
    rng_state: RngState,
) -> bool:
    """Give `start` a successor along a shortest augmenting path that avoids the target
    `excluded`. Return whether there is such a path."""
    queue, reached_from = scratch[0], scratch[1]
    reached_from[:] = -1
    queue[0], head, tail = start, 0, 1
    while head < tail:
        source, head = queue[head], head + 1
        first, degree = roads.offsets[source], roads.offsets[source + 1] - roads.offsets[source]
        shift = draw_integer(rng_state, degree)
        for index in range(shift - degree, shift):
            target = roads.targets[first + index + degree * (index < 0)]
            if target == excluded or reached_from[target] >= 0:
                continue
            reached_from[target] = source
            if links[1, target] >= 0:
                queue[tail], tail = links[1, target], tail + 1
                continue
            while target >= 0:
                source = reached_from[target]
                links[1, target] = source
                links[0, source], target = target, links[0, source]
            return True
    return False


@jit_helper
def _count_cycles(successors: Indices, is_visited: Indices) -> int:
    is_visited[:] = 0
    cycle_count = 0
    for start in range(len(successors)):
        cycle_count += 1 - is_visited[start]
        city = start
        while not is_visited[city]:
            is_visited[city], city = 1, successors[city]
    return cycle_count
