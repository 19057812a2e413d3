"""Operators on tours. The toolbox of a problem supplies their `distances`."""

import numpy as np
from numpy.random import Generator

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.operators import crossover, fitness, mutation, sampler
from evosoc.core.population import PERMUTATIONS
from evosoc.core.settings import PositiveInt, Probability
from evosoc.numerics.splitmix import create_rng_state
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations.labels import compute_edge_diversity
from evosoc.operators.tours import local_search
from evosoc.operators.tours.assembly import apply_edge_assembly
from evosoc.operators.tours.distances import Distances, find_nearest_neighbours

_MAX_LONG_EDGE_ROUNDS = 5
_MAX_LONG_EDGES = 500
_LONG_EDGE_RATIO = 3
"""A long edge exceeds this multiple of the distance to the last of its city's neighbours."""
_MIN_RELATIVE_GAIN = 0.005


@fitness(kind="deterministic", weights=(-1.0,), accepts=PERMUTATIONS)
def tour_length(genomes: Genomes, rng: Generator, *, distances: Distances) -> Floats:
    """Compute the length of each closed tour, to be minimised.

    It accepts permutations of the cities 0 to n - 1.

    Parameters
    ----------
    distances
        The `Distances` between the cities.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> square = operators.Distances.of_points([[0, 0], [0, 1], [1, 1], [1, 0]])
    >>> operators.tour_length([[0, 1, 2, 3]], rng, distances=square).tolist()
    [4.0]
    """
    return distances.compute_tour_lengths(genomes)


@fitness(kind="deterministic", weights=(-1.0,), accepts=PERMUTATIONS)
def count_closed_roads(genomes: Genomes, rng: Generator, *, distances: Distances) -> Floats:
    """Count the closed roads in each round trip, as the violation for `constraints`.

    Parameters
    ----------
    genomes
        Tours, of shape (tour_count, city_count).
    rng
        Not used.
    distances
        Closed roads are infinite in it.

    Returns
    -------
    numpy.ndarray
        Shape (tour_count,).
    """
    tours = distances.validate_tours(genomes, "count_closed_roads")
    edge_lengths = distances.compute_between(tours.ravel(), np.roll(tours, -1, axis=1).ravel())
    return np.asarray(np.isinf(edge_lengths).reshape(tours.shape).sum(axis=1), float)


@sampler(diversity=compute_edge_diversity)
def near_tours(
    n: int, rng: Generator, *, distances: Distances, detours: Probability = 0.1
) -> Genomes:
    """Sample tours by the randomised nearest-neighbour heuristic.

    Parameters
    ----------
    distances
        The `Distances` between the cities.
    detours
        The probability of skipping an unvisited city in favour of the next nearest.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> line = operators.Distances.of_points([[0, 0], [1, 0], [3, 0], [7, 0]])
    >>> operators.near_tours(2, rng, distances=line, detours=0).tolist()
    [[3, 2, 1, 0], [3, 2, 1, 0]]
    """
    if sites := distances.sites:
        return sites.expand(near_tours.function(n, rng, distances=sites.distances, detours=detours))
    return local_search.build_nearest_neighbour_tours(
        n, distances.penalized.neighbourhood, detours, create_rng_state(rng)
    )


def improve_tours(
    tours: Genomes,
    distances: Distances,
    use_two_opt: bool,
    max_segment_length: int,
    neighbour_count: int,
    rng: Generator,
) -> Genomes:
    """Return copies of `tours` that are improved by local search.

    Parameters
    ----------
    use_two_opt
        Whether to make 2-opt moves, which apply only to symmetric distances.
    max_segment_length
        The longest segment that an Or-opt move relocates. 0 turns Or-opt off.
    neighbour_count
        The number of nearest neighbours to try for each city.
    """
    tours, distances = distances.validate_tours(tours, "Local search").copy(), distances.penalized
    if sites := distances.sites:
        return sites.expand(
            improve_tours(
                sites.contract(tours),
                sites.distances,
                use_two_opt,
                max_segment_length,
                neighbour_count,
                rng,
            )
        )
    if len(distances) > 2 + distances.symmetric:
        cities = distances.neighbourhood
        move_limits = (
            use_two_opt and distances.symmetric,
            max_segment_length,
            min(neighbour_count, cities.neighbours.shape[1]),
        )
        local_search.run_local_search(tours, cities, move_limits, create_rng_state(rng))
        for row in range(len(tours)):
            _improve_long_edges(tours[row : row + 1], distances, move_limits, rng)
    return tours


def _improve_long_edges(
    tour: Genomes, distances: Distances, move_limits: tuple[bool, int, int], rng: Generator
) -> None:
    """Improve the edges between clusters, whose alternatives are in no neighbour list.

    The search is repeated with the endpoints of those edges as each other's neighbours.
    """
    cities, neighbour_count = distances.neighbourhood, move_limits[2]
    for _ in range(_MAX_LONG_EDGE_ROUNDS):
        starts, ends = tour[0], np.roll(tour[0], -1)
        edge_lengths = distances.compute_between(starts, ends)
        long_edges = np.flatnonzero(
            edge_lengths > _LONG_EDGE_RATIO * cities.neighbour_distances[starts, -1]
        )
        long_edges = long_edges[edge_lengths[long_edges].argsort(kind="stable")[-_MAX_LONG_EDGES:]]
        endpoints = np.union1d(starts[long_edges], ends[long_edges])
        if len(endpoints) <= neighbour_count:
            return
        endpoint_distances = distances.compute_between(
            endpoints, np.broadcast_to(endpoints, (len(endpoints),) * 2)
        )
        closest = find_nearest_neighbours(endpoint_distances, neighbour_count)
        neighbours, lengths = (
            cities.neighbours[:, :neighbour_count].copy(),
            cities.neighbour_distances[:, :neighbour_count].copy(),
        )
        neighbours[endpoints], lengths[endpoints] = (
            endpoints[closest],
            np.take_along_axis(endpoint_distances, closest, 1),
        )
        local_search.run_local_search(
            tour,
            cities._replace(neighbours=neighbours, neighbour_distances=lengths),
            move_limits,
            create_rng_state(rng),
        )
        local_search.run_local_search(tour, cities, move_limits, create_rng_state(rng))
        if distances.compute_tour_lengths(tour)[0] > edge_lengths.sum() * (1 - _MIN_RELATIVE_GAIN):
            return


@mutation(accepts=PERMUTATIONS)
def two_opt(
    genomes: Genomes, rng: Generator, *, distances: Distances, neighbours: PositiveInt = 10
) -> Genomes:
    """Reverse segments while that shortens the tour (2-opt local search).

    It accepts permutations of the cities 0 to n - 1, and needs symmetric distances.

    Parameters
    ----------
    distances
        The `Distances` between the cities.
    neighbours
        The size of the candidate list: a move must join a city to one of this many nearest cities.

    References
    ----------
    Croes, G. A. (1958). A method for solving traveling-salesman problems. Operations Research 6(6).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> square = operators.Distances.of_points([[0, 0], [0, 1], [1, 1], [1, 0]])
    >>> tours = operators.two_opt([[0, 2, 1, 3]], rng, distances=square)
    >>> square.compute_tour_lengths(tours).tolist()
    [4.0]
    """
    if not distances.symmetric:
        raise IncompatibleError(
            "two_opt needs symmetric distances, since it reverses segments. Use or_opt."
        )
    return improve_tours(genomes, distances, True, 0, neighbours, rng)


@mutation(accepts=PERMUTATIONS)
def or_opt(
    genomes: Genomes,
    rng: Generator,
    *,
    distances: Distances,
    longest: PositiveInt = 3,
    neighbours: PositiveInt = 10,
) -> Genomes:
    """Relocate segments while that shortens the tour (Or-opt local search).

    It accepts permutations of the cities 0 to n - 1, with symmetric or asymmetric distances.

    Parameters
    ----------
    distances
        The `Distances` between the cities.
    longest
        The maximum number of cities in a relocated segment.
    neighbours
        The size of the candidate list: a move must join a city to one of this many nearest cities.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> square = operators.Distances.of_points([[0, 0], [0, 1], [1, 1], [1, 0]])
    >>> tours = operators.or_opt([[0, 2, 1, 3]], rng, distances=square)
    >>> square.compute_tour_lengths(tours).tolist()
    [4.0]
    """
    return improve_tours(genomes, distances, False, longest, neighbours, rng)


@crossover(accepts=PERMUTATIONS, in_place=True)
def edge_assembly(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    distances: Distances,
    children: PositiveInt = 30,
) -> None:
    """Improve each parent with the other's edges (edge assembly crossover, EAX).

    A parent is replaced only by a shorter tour that is not a copy of the other parent. It accepts
    permutations of the cities 0 to n - 1.

    Parameters
    ----------
    distances
        The `Distances` between the cities.
    children
        The maximum number of candidate children for each parent, each from one AB-cycle.

    References
    ----------
    Nagata, Y. and Kobayashi, S. (2013). A powerful genetic algorithm using edge assembly crossover
    for the traveling salesman problem. INFORMS Journal on Computing 25(2).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> distances = operators.Distances.of_points(rng.random((30, 2)))
    >>> parents = operators.random_permutations(2, rng, length=30)
    >>> children = operators.edge_assembly(parents[:1], parents[1:], rng, distances=distances)
    >>> lengths = distances.compute_tour_lengths(np.concatenate([parents, *children]))
    >>> lengths.round(1).tolist()
    [16.5, 14.8, 15.6, 14.5]
    """
    rows = np.concatenate([first, second])
    tours = distances.validate_tours(genomes[rows], "edge_assembly")
    tour_indices = np.arange(len(rows))
    apply_edge_assembly(
        tours,
        np.column_stack([tour_indices, np.roll(tour_indices, len(first))]),
        distances,
        children,
        False,
        rng,
    )
    genomes[rows] = tours
