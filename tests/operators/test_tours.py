"""Distances, local search and edge assembly, against brute force."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import evosoc
from evosoc import operators
from evosoc.operators import Distances
from evosoc.operators.tours.assembly import apply_edge_assembly
from evosoc.operators.tours.variation import improve_tours


def compute_reference_lengths(matrix, tours):
    return matrix[tours, np.roll(tours, -1, axis=-1)].sum(axis=-1)


def create_random_matrix(city_count, matrix_type, rng):
    """Return a distance matrix. Small integers give many ties, and coinciding cities."""
    matrix = rng.integers(0, 4 if matrix_type == "ties" else 1000, (city_count, city_count)).astype(
        float
    )
    if matrix_type == "plane":
        points = rng.integers(0, 6, (city_count, 2))
        matrix = cdist(points, points)
    np.fill_diagonal(matrix, 0)
    return matrix if matrix_type == "directed" else np.maximum(matrix, matrix.T)


CASES = {
    "city_count": st.integers(1, 70),
    "matrix_type": st.sampled_from(["plane", "ties", "random", "directed"]),
    "seed": st.integers(0, 999),
}


@pytest.mark.parametrize("use_blocks", [False, True])
@given(**CASES)
def test_edge_assembly_reports_actual_gains(use_blocks, city_count, matrix_type, seed):
    rng = np.random.default_rng(seed)
    matrix, tours = (
        create_random_matrix(city_count, matrix_type, rng),
        operators.random_permutations(5, rng, length=city_count),
    )
    tours, before = tours.astype(np.int32), compute_reference_lengths(matrix, tours)
    pairs = rng.integers(0, 5, (30, 2))
    gains = apply_edge_assembly(tours, pairs, Distances.of_matrix(matrix), 30, use_blocks, rng)
    assert (np.sort(tours) == np.arange(city_count)).all()
    assert gains == pytest.approx(before - compute_reference_lengths(matrix, tours))
    assert gains.min() >= 0
    assert city_count < 20 or gains.max() > 0


@given(**CASES)
def test_local_search_never_lengthens_a_tour(city_count, matrix_type, seed):
    rng = np.random.default_rng(seed)
    matrix, tours = (
        create_random_matrix(city_count, matrix_type, rng),
        operators.random_permutations(3, rng, length=city_count),
    )
    for max_segment_length in (1, 3, city_count):
        improved = improve_tours(
            tours, Distances.of_matrix(matrix), max_segment_length > 1, max_segment_length, 8, rng
        )
        assert (np.sort(improved) == np.arange(city_count)).all()
        assert (
            compute_reference_lengths(matrix, improved)
            <= compute_reference_lengths(matrix, tours) + 1e-9
        ).all()


def search_until_converged(operator, matrix, rng):
    tours = operators.random_permutations(10, rng, length=len(matrix))
    for _ in range(6):
        tours = operator(tours, rng, distances=Distances.of_matrix(matrix), neighbours=30)
    return tours.tolist()


def test_two_opt_reaches_a_local_optimum(rng):
    matrix = create_random_matrix(20, "random", rng)
    for tour in search_until_converged(operators.two_opt, matrix, rng):
        neighbouring_tours = [
            tour[:a] + tour[a:b][::-1] + tour[b:] for a, b in itertools.combinations(range(21), 2)
        ]
        assert compute_reference_lengths(
            matrix, neighbouring_tours
        ).min() == compute_reference_lengths(matrix, tour)


@pytest.mark.parametrize("matrix_type", ["random", "directed"])
def test_or_opt_reaches_a_local_optimum(matrix_type, rng):
    matrix = create_random_matrix(16, matrix_type, rng)
    for tour in search_until_converged(operators.or_opt, matrix, rng):
        rotations = [tour[start:] + tour[:start] for start in range(16)]
        neighbouring_tours = [
            t[n:to] + t[:n] + t[to:] for t in rotations for n in (1, 2, 3) for to in range(n, 16)
        ]
        assert compute_reference_lengths(
            matrix, neighbouring_tours
        ).min() == compute_reference_lengths(matrix, tour)


def test_two_opt_rejects_asymmetric_distances(rng):
    with pytest.raises(evosoc.EvosocError, match="Use or_opt"):
        search_until_converged(operators.two_opt, create_random_matrix(5, "directed", rng), rng)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("euclidean", lambda p: cdist(p, p)),
        ("EUC_3D", lambda p: np.floor(cdist(p, p) + 0.5)),
        ("CEIL_2D", lambda p: np.ceil(cdist(p, p))),
        ("MAN_3D", lambda p: np.floor(cdist(p, p, "cityblock") + 0.5)),
        ("MAX_2D", lambda p: np.floor(cdist(p, p, "chebyshev") + 0.5)),
    ],
)
@pytest.mark.parametrize("city_count", [40, 400])
def test_distance_rules_and_neighbour_lists_equal_scipy(rule, expected, city_count, rng):
    points = rng.integers(-20, 20, (city_count, 3 if "3D" in rule else 2)) / 2
    distances, matrix = Distances.of_points(points, rule), expected(points)
    tours = operators.near_tours(4, rng, distances=distances)
    assert distances.compute_tour_lengths(tours) == pytest.approx(
        compute_reference_lengths(matrix, tours)
    )
    neighbourhood = distances.neighbourhood
    assert neighbourhood.neighbour_distances == pytest.approx(np.sort(matrix)[:, 1:33])
    assert (neighbourhood.neighbours != np.arange(city_count)[:, None]).all()


def test_earth_rule_gives_great_circle_distances():
    distances = Distances.of_points([[0, 179], [0, -179], [90, 0]], "earth")
    assert distances.compute_between([0, 0], [1, 2]) == pytest.approx([222.39, 10007.56], abs=0.01)


def test_incomplete_graph_gives_shortest_paths():
    graph = nx.gnm_random_graph(12, 30, seed=1)
    nx.set_edge_attributes(graph, {edge: sum(edge) % 5 for edge in graph.edges}, "weight")
    assert (Distances.of_graph(graph).space.table == nx.floyd_warshall_numpy(graph)).all()
    graph.add_node("island")
    with pytest.raises(evosoc.EvosocError, match="no path from 0 to 'island'"):
        Distances.of_graph(graph)


@pytest.mark.parametrize("tour", [[0, 1, 1], [0, 1, 3], [0, 1], [0.5, 1, 2], [-1, 0, 1]])
def test_tour_lengths_reject_invalid_tours(tour):
    with pytest.raises(evosoc.EvosocError, match=r"permutations|tours of 3"):
        Distances.of_matrix(np.ones((3, 3))).compute_tour_lengths([tour])
