"""Edge assembly crossover (Nagata and Kobayashi, 2013), for a whole population.

Each child of tour A has some of tour B's edges. A is replaced by the child with the greatest
reduction in length relative to the loss of edge entropy in the population.
"""

import numpy as np
from numpy.random import Generator

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, create_rng_state
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.tours.cycles import (
    MAX_CYCLES,
    Cycles,
    allocate_cycles,
    count_contacts,
    count_edges,
    select_e_set,
    trace_cycles,
)
from evosoc.operators.tours.distances import Distances, Neighbourhood
from evosoc.operators.tours.local_search import GAIN_TOLERANCE
from evosoc.operators.tours.subtours import (
    ChildWorkspace,
    Parent,
    allocate_child_workspace,
    build_child,
    get_parent_neighbours,
    restore_parent,
)

_MAX_SUBTOUR_SIZE_AFTER_GAIN = 100


def apply_edge_assembly(
    tours: Genomes,
    pairs: Indices,
    distances: Distances,
    child_count: int,
    use_blocks: bool,
    rng: Generator,
) -> Floats:
    """Cross the rows (A, B) in `pairs` in order, in place. Return each tour's length reduction.

    Each of `child_count` candidates takes one AB-cycle from B, or with `use_blocks` an E-set.
    """
    (tour_count, city_count), distances = tours.shape, distances.penalized
    lengths = distances.compute_tour_lengths(tours)
    if distances.sites is not None:
        site_tours = distances.sites.contract(tours)
        apply_edge_assembly(
            site_tours, pairs, distances.sites.distances, child_count, use_blocks, rng
        )
        tours[:] = distances.sites.expand(site_tours)
        return lengths - distances.compute_tour_lengths(tours)
    new_lengths = lengths.copy()
    if city_count > 2 + distances.symmetric:
        frequencies = np.arange(tour_count + 2) / tour_count
        entropy = -frequencies * np.log(np.maximum(frequencies, 1e-300))
        workspaces = allocate_cycles(city_count), allocate_child_workspace(city_count)
        options = min(child_count, MAX_CYCLES), use_blocks
        _cross_pairs(
            tours,
            new_lengths,
            pairs,
            distances.neighbourhood,
            options,
            entropy,
            *workspaces,
            create_rng_state(rng),
        )
    return lengths - new_lengths


@jit_kernel
def _cross_pairs(
    tours: Genomes,
    lengths: Floats,
    pairs: Indices,
    cities: Neighbourhood,
    options: tuple[int, bool],
    entropy: Floats,
    cycles: Cycles,
    workspace: ChildWorkspace,
    rng_state: RngState,
) -> None:
    (tour_count, city_count), (child_count, use_blocks) = tours.shape, options
    positions, links = (
        np.empty((tour_count, city_count), np.int32),
        np.empty((tour_count, city_count, 2), np.int32),
    )
    # The links transposed, so that an edge's frequency is counted over contiguous memory.
    links_by_city = np.empty((city_count, 2, tour_count), np.int32)
    best_links, e_set = np.empty((city_count, 3), np.int32), np.empty(MAX_CYCLES + 1, np.int32)
    centres = np.empty(MAX_CYCLES, np.int32)
    for member in range(tour_count):
        _index_tour(Parent(tours[member], positions[member], links[member]))
    for start in range(0, city_count, 64):
        for member in range(tour_count):
            for city in range(start, min(start + 64, city_count)):
                links_by_city[city, 0, member], links_by_city[city, 1, member] = (
                    links[member, city, 0],
                    links[member, city, 1],
                )
    for pair in range(len(pairs)):
        check_signals()
        first, second = pairs[pair, 0], pairs[pair, 1]
        parent = Parent(tours[first], positions[first], links[first])
        max_cycle_count = MAX_CYCLES if use_blocks else child_count
        cycle_count, is_complete = trace_cycles(
            parent.links, links[second], cities.symmetric, max_cycle_count, cycles, rng_state
        )
        if use_blocks and cycle_count:
            count_contacts(parent.tour, parent.links, cycle_count, cycles)
        _order_cycles(centres[:cycle_count], cycles)
        best_score, best_gain, modified_count = 0.0, 0.0, 0
        margin = GAIN_TOLERANCE * lengths[first]
        for centre in centres[: min(child_count, cycle_count)]:
            e_set[0] = centre
            e_set_size = (
                select_e_set(centre, cycle_count, cycles, e_set, rng_state) if use_blocks else 1
            )
            # Merging is linear in the subtour's size, so limit it once a child has improved.
            max_subtour_size = _MAX_SUBTOUR_SIZE_AFTER_GAIN if modified_count else city_count
            gain = build_child(
                parent, e_set[:e_set_size], cycles, cities, workspace, max_subtour_size
            )
            # A copy of B would only reduce diversity.
            is_copy = abs(lengths[first] - gain - lengths[second]) <= margin and (
                is_complete and 4 * workspace.counts[0] >= cycles.starts[cycle_count]
            )
            if gain > margin and not is_copy:
                loss = _compute_entropy_loss(
                    parent, workspace, links_by_city, entropy, cities.symmetric
                )
                score = gain / max(loss, 1e-9)
                if score > best_score:
                    best_score, best_gain, modified_count = score, gain, workspace.counts[0]
                    for position, city in enumerate(workspace.modified[:modified_count]):
                        best_links[position, 0] = city
                        best_links[position, 1], best_links[position, 2] = (
                            parent.links[city, 0],
                            parent.links[city, 1],
                        )
            restore_parent(parent, workspace)
        for position in range(modified_count):
            for side in range(2):
                links_by_city[best_links[position, 0], side, first] = best_links[position, 1 + side]
                parent.links[best_links[position, 0], side] = best_links[position, 1 + side]
        if modified_count:
            lengths[first] -= best_gain
            _follow_links(parent)


@jit_helper(inline=True)
def _order_cycles(centres: Genomes, cycles: Cycles) -> None:
    """Fill `centres` with the cycle indices, longest cycle first."""
    for cycle in range(len(centres)):
        position = cycle
        while position and count_edges(centres[position - 1], cycles) < count_edges(cycle, cycles):
            centres[position] = centres[position - 1]
            position -= 1
        centres[position] = cycle


@jit_helper
def _index_tour(parent: Parent) -> None:
    tour, positions, links = parent
    before = np.uint32(tour[-1])
    for position in range(len(tour)):
        city = np.uint32(tour[position])
        positions[city], links[city, 0], links[before, 1] = position, before, city
        before = city


@jit_helper
def _follow_links(parent: Parent) -> None:
    """Rebuild the tour and its positions from its links."""
    tour, positions, links = parent
    before, city = links[tour[0], 0], tour[0]
    for position in range(len(tour)):
        row = np.uint32(city)
        next_city = links[row, 0] ^ links[row, 1] ^ before
        tour[position], positions[row] = city, position
        links[row, 0], links[row, 1] = before, next_city
        before, city = city, next_city


@jit_helper(inline=True)
def _count_edge_frequency(links_by_city: Genomes, start: int, end: int, symmetric: bool) -> int:
    before, after, count = links_by_city[start, 0], links_by_city[start, 1], np.int32(0)
    for member in range(len(after)):
        count = np.int32(count + ((after[member] == end) | ((before[member] == end) & symmetric)))
    return int(count)


@jit_helper
def _compute_entropy_loss(
    parent: Parent,
    workspace: ChildWorkspace,
    links_by_city: Genomes,
    entropy: Floats,
    symmetric: bool,
) -> float:
    loss = 0.0
    for city in workspace.modified[: workspace.counts[0]]:
        old, new = (
            get_parent_neighbours(parent, city),
            (parent.links[city, 0], parent.links[city, 1]),
        )
        for side in range(1 - symmetric, 2):
            for neighbours, other_neighbours, change in ((old, new, -1), (new, old, 1)):
                end = neighbours[side]
                # An undirected edge is counted from its lower end.
                if end != other_neighbours[side] and not (
                    symmetric and (end < city or end == other_neighbours[1 - side])
                ):
                    frequency = _count_edge_frequency(links_by_city, city, end, symmetric)
                    loss += entropy[frequency] - entropy[frequency + change]
    return loss
