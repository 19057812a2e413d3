"""AB-cycles, which alternate between the edges of tours A and B, and E-sets of such cycles.

A tour's links are an array of shape (cities, 2): each city's predecessor and successor.
"""

from typing import NamedTuple

import numpy as np

from evosoc.numerics.jit import jit_helper
from evosoc.numerics.splitmix import RngState, draw_integer, draw_word
from evosoc.numerics.types import Genomes

MAX_CYCLES = 256


class Cycles(NamedTuple):
    """The AB-cycles of two tours. Cycle i is `cities[starts[i] : starts[i + 1]]`."""

    cities: Genomes
    """All cycles, concatenated. Each goes along an edge of A, and then back along one of B."""
    starts: Genomes
    # The other fields are scratch buffers.
    differing: Genomes
    untraced: Genomes
    path: Genomes
    visits: Genomes
    contacts: Genomes
    search_buffers: Genomes


def allocate_cycles(city_count: int) -> Cycles:
    """Allocate a `Cycles` for tours of `city_count` cities."""
    shapes = [
        (2 * city_count + 2,),
        (MAX_CYCLES + 1,),
        (city_count + 1,),
        (city_count, 2, 2),
        (2 * city_count + 2,),
        (city_count, 2),
        (MAX_CYCLES, MAX_CYCLES),
        (5, MAX_CYCLES),
    ]
    return Cycles(*(np.zeros(shape, np.int32) for shape in shapes))


@jit_helper(inline=True)
def _find_differing_edges(first: Genomes, second: Genomes, symmetric: bool, cycles: Cycles) -> int:
    count = 0
    for city in range(len(first)):
        is_same = (first[city, 0] == second[city, 0]) & (first[city, 1] == second[city, 1])
        is_reversed = (first[city, 0] == second[city, 1]) & (first[city, 1] == second[city, 0])
        cycles.differing[np.uint32(count)] = city
        count += not (is_same | (is_reversed & symmetric))
    for city in cycles.differing[:count]:
        for side in range(2):
            first_neighbour, second_neighbour = first[city, side], second[city, side]
            is_shared, opposite_side = first_neighbour == second_neighbour, 1 - side
            is_usable = first_neighbour != second[city, opposite_side] if symmetric else side == 1
            cycles.untraced[city, 0, side] = first_neighbour if is_usable & ~is_shared else -1
            is_usable = second_neighbour != first[city, opposite_side] if symmetric else side == 0
            cycles.untraced[city, 1, side] = second_neighbour if is_usable & ~is_shared else -1
            cycles.visits[city, side] = -1
    return count


@jit_helper
def trace_cycles(
    first: Genomes,
    second: Genomes,
    symmetric: bool,
    max_count: int,
    cycles: Cycles,
    rng_state: RngState,
) -> tuple[int, bool]:
    """Decompose the edges that the tours do not share into up to `max_count` AB-cycles.

    Return the number of cycles, and whether the decomposition is complete.
    """
    untraced, path, visits = cycles.untraced, cycles.path, cycles.visits
    remaining_count = _find_differing_edges(first, second, symmetric, cycles)
    cycle_count = stored_count = step = 0
    while remaining_count:
        if step == 0:
            index = draw_integer(rng_state, remaining_count)
            path[0] = cycles.differing[index]
            if max(untraced[path[0], 0, 0], untraced[path[0], 0, 1]) < 0:
                remaining_count -= 1
                cycles.differing[index] = cycles.differing[remaining_count]
                continue
        if cycle_count == max_count:
            return cycle_count, False
        city, parent = path[step], step & 1
        visits[city, parent] = step
        side = int(draw_word(rng_state) & np.uint64(1))
        side ^= untraced[city, parent, side] < 0
        next_city, untraced[city, parent, side] = untraced[city, parent, side], -1
        if symmetric:
            untraced[next_city, parent, int(untraced[next_city, parent, 1] == city)] = -1
        step += 1
        path[step] = next_city
        start = visits[next_city, step & 1]
        if start >= 0:
            for position in range(start, step):
                cycles.cities[stored_count] = path[position + (start & 1)]
                visits[path[position], position & 1] = -1
                stored_count += 1
            cycle_count, step = cycle_count + 1, start
            cycles.starts[cycle_count] = stored_count
    return cycle_count, True


@jit_helper
def count_contacts(tour: Genomes, links: Genomes, cycle_count: int, cycles: Cycles) -> None:
    """Count how often the edges of each two cycles are consecutive among the removed edges of A."""
    owners, contacts = cycles.differing, cycles.contacts
    owners[:] = -1
    contacts[:cycle_count, :cycle_count] = 0
    for cycle in range(cycle_count):
        for position in range(cycles.starts[cycle], cycles.starts[cycle + 1], 2):
            start, end = cycles.cities[position], cycles.cities[position + 1]
            owners[start if links[start, 1] == end else end] = cycle
    last = -1
    for pass_index in range(2):
        for city in tour:
            if owners[city] >= 0:
                if pass_index and owners[city] != last:
                    contacts[last, owners[city]] += 1
                    contacts[owners[city], last] += 1
                last = owners[city]


@jit_helper(inline=True)
def count_edges(cycle: int, cycles: Cycles) -> int:
    """Return the number of edges in `cycle`."""
    return int(cycles.starts[cycle + 1] - cycles.starts[cycle])


@jit_helper(inline=True)
def _toggle_cycle(cycle: int, cycle_count: int, cycles: Cycles) -> int:
    """Add or remove `cycle`, and return the change in contacts between the E-set and the rest."""
    is_selected, costs = cycles.search_buffers[0], cycles.search_buffers[1]
    sign = 1 - 2 * is_selected[cycle]
    is_selected[cycle] += sign
    for other in range(cycle_count):
        costs[other] -= 2 * sign * cycles.contacts[cycle, other]
    return int(sign * costs[cycle])


@jit_helper
def select_e_set(
    centre: int, cycle_count: int, cycles: Cycles, e_set: Genomes, rng_state: RngState
) -> int:
    """Write an E-set around `centre` that leaves few subtours to `e_set`, and return its size.

    This is EAX's block2 strategy: a tabu search minimises the contacts with the other cycles. The
    set has at most half of the edges, since the full set has no contacts and gives a copy of B.
    """
    is_selected, costs, tabu_until = (
        cycles.search_buffers[0],
        cycles.search_buffers[1],
        cycles.search_buffers[2],
    )
    totals, best = cycles.search_buffers[3], cycles.search_buffers[4]
    for cycle in range(cycle_count):
        is_selected[cycle] = tabu_until[cycle] = totals[cycle] = 0
        for other in range(cycle_count):
            totals[cycle] += cycles.contacts[cycle, other]
        costs[cycle] = totals[cycle]
    contact_count, edge_budget = (
        _toggle_cycle(centre, cycle_count, cycles),
        cycles.starts[cycle_count] // 2 - count_edges(centre, cycles),
    )
    for cycle in range(cycle_count):
        is_smaller = count_edges(cycle, cycles) < min(count_edges(centre, cycles), edge_budget)
        if is_smaller and cycles.contacts[centre, cycle] and draw_integer(rng_state, 2):
            contact_count, edge_budget = (
                contact_count + _toggle_cycle(cycle, cycle_count, cycles),
                edge_budget - count_edges(cycle, cycles),
            )
    min_contacts, iteration, max_iteration = contact_count + 1, 0, 20
    while iteration < max_iteration:
        if contact_count < min_contacts:
            min_contacts, max_iteration = contact_count, iteration + 20
            for cycle in range(cycle_count):
                best[cycle] = is_selected[cycle]
        iteration += 1
        move, min_cost = -1, 2**30
        for cycle in range(cycle_count):
            cost = -costs[cycle] if is_selected[cycle] else costs[cycle]
            is_candidate = is_selected[cycle] or (
                costs[cycle] < totals[cycle] and count_edges(cycle, cycles) <= edge_budget
            )
            is_allowed = iteration > tabu_until[cycle] or contact_count + cost < min_contacts
            if cycle != centre and is_candidate and is_allowed and cost < min_cost:
                move, min_cost = cycle, cost
        if move >= 0:
            contact_count += _toggle_cycle(move, cycle_count, cycles)
            edge_budget += count_edges(move, cycles) * (1 - 2 * is_selected[move])
            tabu_until[move] = iteration + 1 + draw_integer(rng_state, 10)
    count = 0
    for cycle in range(cycle_count):
        e_set[count] = cycle
        count += best[cycle]
    return count
