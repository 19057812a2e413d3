"""Nearest-neighbour construction of tours, and local search with 2-opt and Or-opt moves."""

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, draw_integer, draw_uniform, shuffle_in_place
from evosoc.numerics.types import Genomes
from evosoc.operators.permutations.crossover import index_positions, swap_into_position
from evosoc.operators.tours.distances import Neighbourhood, get_distance

GAIN_TOLERANCE = 1e-12
"""A gain below this fraction of the distances involved may be rounding error, and could cycle."""


@jit_kernel
def build_nearest_neighbour_tours(
    tour_count: int, cities: Neighbourhood, skip_probability: float, rng_state: RngState
) -> Genomes:
    """Return greedy tours from random starts, skipping each neighbour with `skip_probability`."""
    city_count = len(cities.neighbours)
    tours, positions = np.empty((tour_count, city_count), np.int32), np.empty(city_count, np.int32)
    for tour in tours:
        check_signals()
        for city in range(city_count):
            tour[city] = positions[city] = city
        swap_into_position(tour, positions, draw_integer(rng_state, city_count), 0)
        for step in range(1, city_count):
            current, next_city = tour[step - 1], -1
            for city in cities.neighbours[current]:
                if positions[city] >= step:
                    next_city = city
                    if draw_uniform(rng_state) >= skip_probability:
                        break
            if next_city < 0:
                check_signals()
                min_length = np.inf
                # A sample of the unvisited cities, since many coinciding ones would cost O(n^2).
                for city in tour[step :: 1 + (city_count - step) // 2000]:
                    length = get_distance(cities.space, current, city)
                    if length < min_length:
                        next_city, min_length = city, length
            swap_into_position(tour, positions, next_city, step)
    return tours


@jit_helper(inline=True)
def get_adjacent_city(tour: Genomes, positions: Genomes, city: int, direction: int) -> int:
    """Return the successor of `city` if `direction` is 1, or its predecessor if it is -1."""
    position = positions[city] + direction
    return int(tour[0 if position == len(tour) else position])


@jit_helper(inline=True)
def _count_steps(positions: Genomes, start: int, city: int, direction: int) -> int:
    steps = (positions[city] - positions[start]) * direction
    return int(steps + len(positions) if steps < 0 else steps)


@jit_helper
def reverse_path(tour: Genomes, positions: Genomes, outside: int, first: int, last: int) -> None:
    """Reverse the path from `first`, which is adjacent to `outside`, to `last`.

    If the rest of the tour is shorter, that is reversed instead. The result is the same cycle, but
    may have the opposite orientation.
    """
    city_count = len(tour)
    is_forward = get_adjacent_city(tour, positions, outside, 1) == first
    start, stop = (
        (positions[first], positions[last]) if is_forward else (positions[last], positions[first])
    )
    length = (stop - start) % city_count + 1
    if 2 * length > city_count:
        start, stop, length = stop + 1, start - 1, city_count - length
    for _ in range(length // 2):
        start, stop = 0 if start == city_count else start, city_count - 1 if stop < 0 else stop
        start_city, stop_city = tour[np.uint32(start)], tour[np.uint32(stop)]
        tour[np.uint32(start)], tour[np.uint32(stop)] = stop_city, start_city
        positions[np.uint32(stop_city)], positions[np.uint32(start_city)] = start, stop
        start, stop = start + 1, stop - 1


@jit_helper
def _apply_improving_move(
    tour: Genomes,
    positions: Genomes,
    cities: Neighbourhood,
    move_limits: tuple[bool, int, int],
    anchor: int,
    direction: int,
) -> tuple[int, int, int, int, int]:
    """Apply the first improving move that gives `anchor` a nearer successor.

    Return the other endpoints of the changed edges, the new successor first, or all -1.
    """
    use_two_opt, max_segment_length, neighbour_count = move_limits
    space, city_count = cities.space, len(tour)
    head = get_adjacent_city(tour, positions, anchor, direction)
    first_removed = get_distance(space, anchor, head)
    for rank in range(neighbour_count):
        neighbour, gain = (
            int(cities.neighbours[anchor, rank]),
            first_removed - cities.neighbour_distances[anchor, rank],
        )
        if gain <= 0:
            break
        if use_two_opt:
            after = get_adjacent_city(tour, positions, neighbour, direction)
            last_removed = get_distance(space, neighbour, after)
            if gain + last_removed - get_distance(space, head, after) > GAIN_TOLERANCE * (
                first_removed + last_removed
            ):
                reverse_path(tour, positions, anchor, head, neighbour)
                return neighbour, head, after, after, after
        if max_segment_length == 0:
            continue
        # The segment from `head` to `tail` is reinserted next to a neighbour of `tail`.
        tail, segment_length = (
            get_adjacent_city(tour, positions, neighbour, -direction),
            _count_steps(positions, anchor, neighbour, direction) - 1,
        )
        second_removed = get_distance(space, tail, neighbour)
        for second_rank in range(neighbour_count):
            target, partial_gain = (
                int(cities.neighbours[tail, second_rank]),
                gain + second_removed - cities.neighbour_distances[tail, second_rank],
            )
            if partial_gain <= 0:
                break
            target_offset = _count_steps(positions, anchor, target, direction) or city_count
            if target_offset <= segment_length + 1:
                continue
            if (
                min(
                    segment_length,
                    target_offset - segment_length - 1,
                    city_count + 1 - target_offset,
                )
                <= max_segment_length
            ):
                before = get_adjacent_city(tour, positions, target, -direction)
                last_removed = get_distance(space, before, target)
                if partial_gain + last_removed - get_distance(
                    space, before, head
                ) > GAIN_TOLERANCE * (first_removed + second_removed + last_removed):
                    reverse_path(tour, positions, anchor, head, before)
                    reverse_path(tour, positions, anchor, before, neighbour)
                    reverse_path(tour, positions, before, tail, head)
                    return neighbour, head, tail, target, before
            if cities.symmetric and segment_length <= max_segment_length and target != anchor:
                after = get_adjacent_city(tour, positions, target, direction)
                last_removed = get_distance(space, target, after)
                if partial_gain + last_removed - get_distance(
                    space, head, after
                ) > GAIN_TOLERANCE * (first_removed + second_removed + last_removed):
                    reverse_path(tour, positions, anchor, head, target)
                    reverse_path(tour, positions, anchor, target, neighbour)
                    return neighbour, head, tail, target, after
    return -1, -1, -1, -1, -1


@jit_kernel
def run_local_search(
    tours: Genomes, cities: Neighbourhood, move_limits: tuple[bool, int, int], rng_state: RngState
) -> None:
    """Improve each tour in place until no queued city has an improving move.

    `move_limits` holds whether to use 2-opt, the maximum segment length for Or-opt, and the number
    of neighbours to try.
    """
    city_count = tours.shape[1]
    positions, queue = np.empty(city_count, np.int32), np.empty(city_count, np.int32)
    is_queued, work = np.empty(city_count, np.bool_), 0
    for tour in tours:
        index_positions(tour, positions)
        for city in range(city_count):
            queue[city], is_queued[city] = city, True
        shuffle_in_place(rng_state, queue)
        # Don't-look bits: a city is queued again only after one of its edges has changed.
        front, queue_length, direction = 0, city_count, 1
        while queue_length:
            work = check_signals(work + move_limits[2] ** 2)
            anchor = int(queue[front])
            endpoints = _apply_improving_move(
                tour, positions, cities, move_limits, anchor, direction
            )
            if endpoints[0] < 0 and cities.symmetric:
                endpoints = _apply_improving_move(
                    tour, positions, cities, move_limits, anchor, -direction
                )
            if endpoints[0] < 0:
                front, queue_length, is_queued[anchor] = (
                    (front + 1) % city_count,
                    queue_length - 1,
                    False,
                )
                continue
            direction = 1 if get_adjacent_city(tour, positions, anchor, 1) == endpoints[0] else -1
            for city in endpoints:
                if not is_queued[city]:
                    queue[(front + queue_length) % city_count], is_queued[city] = city, True
                    queue_length += 1
        for city in range(city_count if direction < 0 else 0):
            tour[city_count - 1 - positions[city]] = city
