"""Builds one EAX child in its parent's links, at a cost proportional to the changed edges."""

from typing import NamedTuple

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper
from evosoc.numerics.types import Genomes
from evosoc.operators.tours.cycles import Cycles
from evosoc.operators.tours.distances import Neighbourhood, get_distance

_DEFAULT_NEIGHBOUR_COUNT = 10
# A merge rarely makes a longer child shorter, so such a child is abandoned at larger subtours.
_MAX_SUBTOUR_SIZE_WITHOUT_GAIN = 50


class Parent(NamedTuple):
    """A tour, the position of each city in it, and each city's predecessor and successor."""

    tour: Genomes
    positions: Genomes
    links: Genomes
    """The child's links while it is being built. `tour` and `positions` remain the parent's."""


class ChildWorkspace(NamedTuple):
    """Scratch buffers. The cuts split the parent into segments, which join into subtours.

    `subtours` and `sizes` are a union-find structure over the segments.
    """

    counts: Genomes
    """The number of modified cities, and the last value used in `marks`."""
    modified: Genomes
    is_modified: Genomes
    cuts: Genomes
    endpoint_segments: Genomes
    subtours: Genomes
    sizes: Genomes
    members: Genomes
    marks: Genomes


def allocate_child_workspace(city_count: int) -> ChildWorkspace:
    """Allocate a `ChildWorkspace` for tours of `city_count` cities."""
    return ChildWorkspace(*(np.zeros(city_count + 2, np.int32) for _ in ChildWorkspace._fields))


@jit_helper(inline=True)
def _mark_modified(workspace: ChildWorkspace, city: int) -> None:
    workspace.modified[workspace.counts[0]] = city
    workspace.counts[0] += 1 - workspace.is_modified[city]
    workspace.is_modified[city] = 1


@jit_helper(inline=True)
def _relink(
    links: Genomes, start: int, end: int, old: tuple[int, int], new: tuple[int, int]
) -> None:
    """Replace one link of each city. In a directed tour, column 1 remains the successor."""
    links[start, int(links[start, 1] == old[0])] = new[0]
    links[end, int(links[end, 0] != old[1])] = new[1]


@jit_helper(inline=True)
def _remove_edge(links: Genomes, start: int, end: int, workspace: ChildWorkspace) -> None:
    _relink(links, start, end, (int(end), int(start)), (-1, -1))
    _mark_modified(workspace, start)
    _mark_modified(workspace, end)


@jit_helper(inline=True)
def _add_edge(links: Genomes, start: int, end: int) -> None:
    _relink(links, start, end, (-1, -1), (int(end), int(start)))


@jit_helper(inline=True)
def get_parent_neighbours(parent: Parent, city: int) -> tuple[int, int]:
    """Return the predecessor and successor of `city` in the unmodified parent."""
    position = parent.positions[city]
    return parent.tour[position - 1], parent.tour[position + 1 - len(parent.tour)]


@jit_helper(inline=True)
def restore_parent(parent: Parent, workspace: ChildWorkspace) -> None:
    """Restore the parent's links of all modified cities."""
    for city in workspace.modified[: workspace.counts[0]]:
        parent.links[city, 0], parent.links[city, 1] = get_parent_neighbours(parent, city)
        workspace.is_modified[city] = 0
    workspace.counts[0] = 0


@jit_helper(inline=True)
def _find_root(subtours: Genomes, segment: int) -> int:
    while subtours[segment] != segment:
        subtours[segment] = segment = subtours[subtours[segment]]
    return segment


@jit_helper(inline=True)
def _unite_subtours(workspace: ChildWorkspace, first: int, second: int) -> bool:
    first, second = _find_root(workspace.subtours, first), _find_root(workspace.subtours, second)
    if first != second:
        workspace.subtours[first] = second
        workspace.sizes[second] += workspace.sizes[first]
    return first != second


@jit_helper(inline=True)
def _shell_sort(values: Genomes) -> None:
    """Sort in place. There are usually few values, and numpy's sort takes seconds to compile."""
    for gap in (301, 57, 10, 1):
        for position in range(gap, len(values)):
            value = values[position]
            while position >= gap and values[position - gap] > value:
                values[position] = values[position - gap]
                position -= gap
            values[position] = value


@jit_helper
def build_child(
    parent: Parent,
    e_set: Genomes,
    cycles: Cycles,
    cities: Neighbourhood,
    workspace: ChildWorkspace,
    max_subtour_size: int,
) -> float:
    """Replace the parent's edges in the cycles of `e_set` by B's, and merge the subtours.

    Return the reduction in length, or -inf if a subtour to merge exceeds `max_subtour_size`.
    """
    tour, positions, links = parent
    gain, segment_count, city_count = 0.0, 0, len(tour)
    for cycle in e_set:
        for position in range(cycles.starts[cycle], cycles.starts[cycle + 1], 2):
            start, end = cycles.cities[position], cycles.cities[position + 1]
            is_forward = get_parent_neighbours(parent, start)[1] == end
            workspace.cuts[segment_count] = positions[start if is_forward else end]
            segment_count += 1
            gain += get_distance(cities.space, start, end)
            _remove_edge(links, start, end, workspace)
    cuts = workspace.cuts[:segment_count]
    _shell_sort(cuts)
    for segment in range(segment_count):
        # A segment ends at its cut. The first starts after the last cut, at a negative position.
        before = cuts[segment - 1] - city_count * (segment == 0)
        workspace.endpoint_segments[tour[before + 1]] = workspace.endpoint_segments[
            tour[cuts[segment]]
        ] = segment
        workspace.subtours[segment], workspace.sizes[segment] = segment, cuts[segment] - before
    subtours = segment_count
    for cycle in e_set:
        start = cycles.cities[cycles.starts[cycle]]
        for position in range(cycles.starts[cycle + 1] - 1, cycles.starts[cycle], -2):
            end = cycles.cities[position]
            gain -= get_distance(cities.space, start, end)
            _add_edge(links, start, end)
            subtours -= _unite_subtours(
                workspace, workspace.endpoint_segments[start], workspace.endpoint_segments[end]
            )
            start = cycles.cities[position - 1]
    for _ in range(subtours - 1):
        check_signals()
        gain -= _merge_smallest_subtour(
            parent,
            cuts,
            cities,
            workspace,
            max_subtour_size if gain > 0 else _MAX_SUBTOUR_SIZE_WITHOUT_GAIN,
        )
        if gain == -np.inf:
            break
    return gain


@jit_helper
def _merge_smallest_subtour(
    parent: Parent,
    cuts: Genomes,
    cities: Neighbourhood,
    workspace: ChildWorkspace,
    max_subtour_size: int,
) -> float:
    """Merge the smallest subtour with another by a 2-exchange, and return the added length."""
    tour, positions, links = parent
    smallest = -1
    for segment in range(len(cuts)):
        if workspace.subtours[segment] == segment and (
            smallest < 0 or workspace.sizes[segment] < workspace.sizes[smallest]
        ):
            smallest = segment
    if workspace.sizes[smallest] > max_subtour_size:
        return np.inf
    workspace.counts[1] += 1
    count = 0
    for segment in range(len(cuts)):
        if _find_root(workspace.subtours, segment) == smallest:
            for position in range(
                cuts[segment - 1] + 1 - len(tour) * (segment == 0), cuts[segment] + 1
            ):
                workspace.members[np.uint32(count)] = tour[position]
                workspace.marks[np.uint32(tour[position])] = workspace.counts[1]
                count += 1
    members, neighbour_count = workspace.members[:count], cities.neighbours.shape[1]
    cost, ends = _find_cheapest_exchange(
        links, members, cities, workspace, min(_DEFAULT_NEIGHBOUR_COUNT, neighbour_count)
    )
    if cost == np.inf:
        cost, ends = _find_cheapest_exchange(links, members, cities, workspace, neighbour_count)
    if cost == np.inf:
        cost, ends = _find_cheapest_exchange(links, members[:1], cities, workspace, 0)
    inner, inner_next, outer, outer_last = ends
    _remove_edge(links, inner, inner_next, workspace)
    _remove_edge(links, outer_last, outer, workspace)
    _add_edge(links, inner, outer)
    _add_edge(links, outer_last, inner_next)
    segment = 0
    while segment < len(cuts) and cuts[segment] < positions[outer]:
        segment += 1
    _unite_subtours(workspace, smallest, segment % len(cuts))
    return cost


@jit_helper
def _find_cheapest_exchange(
    links: Genomes,
    members: Genomes,
    cities: Neighbourhood,
    workspace: ChildWorkspace,
    neighbour_count: int,
) -> tuple[float, tuple[int, int, int, int]]:
    """Return the cost and cities of the best 2-exchange. `neighbour_count` 0 tries all cities."""
    space, marks, mark = cities.space, workspace.marks, workspace.counts[1]
    min_cost, ends, sides = np.inf, (0, 0, 0, 0), 1 + cities.symmetric
    for inner in members:
        neighbours, is_interior = cities.neighbours[np.uint32(inner)], neighbour_count > 0
        for rank in range(neighbour_count):
            is_interior &= marks[np.uint32(neighbours[rank])] == mark
        if is_interior:
            continue
        removed_lengths = (
            get_distance(space, inner, links[inner, 1]),
            get_distance(space, links[inner, 0], inner),
        )
        for rank in range(neighbour_count or len(links)):
            outer = int(neighbours[rank]) if neighbour_count else rank
            if marks[outer] == mark:
                continue
            added_length = (
                cities.neighbour_distances[inner, rank]
                if neighbour_count
                else get_distance(space, inner, outer)
            )
            if neighbour_count and added_length - max(removed_lengths) >= min_cost:
                # A more distant neighbour rarely gives a cheaper exchange.
                break
            for far_side in range(sides):
                outer_last = links[outer, far_side]
                partial = added_length - get_distance(space, outer_last, outer)
                for side in range(sides):
                    inner_next = links[inner, 1 - side]
                    cost = (
                        partial
                        - removed_lengths[side]
                        + get_distance(space, outer_last, inner_next)
                    )
                    if cost < min_cost:
                        min_cost, ends = cost, (int(inner), int(inner_next), outer, int(outer_last))
    return min_cost, ends
