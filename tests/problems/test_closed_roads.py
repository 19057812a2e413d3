"""Tours where some roads are closed: detection, search and reporting."""

import itertools
import json
import sys

import networkx as nx
import numpy as np
import pytest

import evosoc
from evosoc.cli.main import main
from evosoc.operators import Distances
from evosoc.operators.tours.repair import repair_tours
from evosoc.problems import TSP


def create_planted_matrix(city_count, extra_degree, symmetric, closed=np.inf, seed=0):
    """A random open tour, and about `extra_degree` more open roads for each city."""
    rng = np.random.default_rng(seed)
    tour = rng.permutation(city_count)
    costs = rng.integers(1, 100, (city_count, city_count))
    is_open = rng.random(costs.shape) < extra_degree / city_count / (1 + symmetric)
    is_open[tour, np.roll(tour, -1)] = True
    if symmetric:
        is_open, costs = is_open | is_open.T, np.maximum(costs, costs.T)
    matrix = np.where(is_open, costs, float(closed))
    np.fill_diagonal(matrix, 0)
    return matrix


def create_star_matrix(closed):
    """Only city 0 has open roads, so each tour of the five cities has three closed ones."""
    matrix = np.full((5, 5), float(closed))
    matrix[0] = matrix[:, 0] = 7
    np.fill_diagonal(matrix, 0)
    return matrix


def sum_legs(matrix, tours):
    return matrix[tours, np.roll(tours, -1, axis=-1)].sum(axis=-1)


@pytest.mark.parametrize("closed", [999, 1e4, 1e7, 2**31 - 1, 1e30, 1e308, np.inf])
def test_sentinel_is_read_as_infinity(closed):
    distances = Distances.of_matrix(create_planted_matrix(20, 1, False, closed))
    np.testing.assert_array_equal(distances.space.table, create_planted_matrix(20, 1, False))


@pytest.mark.parametrize(
    "matrix",
    [
        [[0, 1, 1000], [1, 0, 1000], [1000, 1000, 0]],
        [[0, 1, 1e6], [1, 0, 1e6 + 1], [1e6, 1e6 + 1, 0]],
        [[0, 1e-9, 5], [1e-9, 0, 5], [5, 5, 0]],
        [[0, 0, 1e7], [0, 0, 1e7], [1e7, 1e7, 0]],
        [[0, 30, 3500], [10_000, 0, 30], [30, 10_000, 0]],
        np.full((4, 4), 1e7),
        [[0]],
    ],
)
def test_far_clusters_are_not_closed_roads(matrix):
    assert "constraints" not in TSP(data=matrix).toolbox().defaults


def test_several_sentinels_are_read_as_infinity():
    expected = create_planted_matrix(20, 1, False)
    matrix = np.where(np.isinf(expected), 1e7 + np.arange(20), expected)
    np.testing.assert_array_equal(Distances.of_matrix(matrix).space.table, expected)


def test_closed_threshold_overrides_inference():
    matrix = create_star_matrix(1e7)
    all_open = TSP(data=Distances.of_matrix(matrix, closed_threshold=np.inf))
    assert evosoc.run(all_open, generations=2, seed=1).best_fitness == 3e7 + 14
    assert Distances.of_matrix(create_star_matrix(8), closed_threshold=8).has_closed_roads


def test_csv_and_complete_graph_have_closed_roads(tmp_path):
    expected = create_planted_matrix(6, 1, True)
    matrix = create_planted_matrix(6, 1, True, 1e7)
    np.savetxt(tmp_path / "triangle.csv", np.tril(matrix), delimiter=",")
    for data in (tmp_path / "triangle.csv", np.tril(matrix), nx.from_numpy_array(matrix)):
        np.testing.assert_array_equal(TSP(data=data).places.distances.space.table, expected)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("closed", [1e30, np.inf])
def test_solver_matches_brute_force_on_open_roads(closed, symmetric):
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, 8))])
    for seed in range(3):
        matrix = create_planted_matrix(8, 3, symmetric, closed, seed)
        result = evosoc.run(TSP(data=matrix), generations=5, seed=1)
        assert result.best_fitness == sum_legs(matrix, tours).min()


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("extra_degree", [0.5, 1, 2])
def test_solver_finds_a_planted_tour(extra_degree, symmetric):
    matrix = create_planted_matrix(300, extra_degree, symmetric, 1e7)
    result = evosoc.run(TSP(data=matrix), generations=1, seed=1)
    assert result.best_fitness == sum_legs(matrix, np.asarray(result.best)) < 1e7


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("city_count", [2, 3, 4, 7, 20])
def test_repair_keeps_permutations_and_adds_no_closed_road(city_count, symmetric, rng):
    for _ in range(10):
        is_closed = rng.random((city_count, city_count)) < 0.6
        is_closed = (is_closed | is_closed.T if symmetric else is_closed) & ~np.eye(
            city_count, dtype=bool
        )
        tours = rng.random((4, city_count)).argsort().astype(np.int32)
        initial_counts = sum_legs(is_closed, tours)
        repair_tours(tours, Distances.of_matrix(np.where(is_closed, np.inf, 1)), rng)
        assert (np.sort(tours) == np.arange(city_count)).all()
        assert (sum_legs(is_closed, tours) <= initial_counts).all()


@pytest.mark.parametrize("closed", [1e7, np.inf])
@pytest.mark.parametrize("preset", ["solver", "textbook"])
def test_run_reports_that_no_open_tour_was_found(preset, closed):
    problem = TSP(data=create_star_matrix(closed), preset=preset)
    with pytest.warns(evosoc.EvosocWarning, match="constraints"):
        result = evosoc.run(problem, generations=12, seed=1)
    assert (result.best_fitness, result.violation) == (np.inf, 3)
    assert len(problem.find_closed_roads(result.best)) == 3


def test_closed_roads_apply_beside_user_constraints():
    problem = TSP(data=create_star_matrix(1e7))
    settings = {"constraints": lambda tour: True, "generations": 1, "seed": 1}
    assert evosoc.run(problem, algorithm="simple", **settings).best_fitness == np.inf
    with pytest.raises(evosoc.EvosocError, match="takes no constraints"):
        evosoc.run(problem, **settings)


@pytest.mark.filterwarnings("ignore:No genome met")
def test_command_line_writes_no_route_without_an_open_tour(tmp_path, capsys, monkeypatch):
    def run_command(*arguments):
        monkeypatch.setattr(sys, "argv", ["evosoc", *arguments])
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out

    np.savetxt(tmp_path / "roads.csv", create_star_matrix(1e7), delimiter=",")
    arguments = ["run", "tsp", "--data", str(tmp_path / "roads.csv"), "--generations", "2"]
    arguments += ["--seed", "1"]
    output = json.loads(run_command(*arguments, "--json", "--out", str(tmp_path / "run")))
    assert (output["best_fitness"], output["route"], len(output["closed_roads"])) == (None, None, 3)
    assert {path.name for path in (tmp_path / "run").glob("*route.*")} == {
        "infeasible_route.csv",
        "route.png",
    }
    assert "not a solution" in run_command(*arguments)


@pytest.mark.filterwarnings("ignore:No genome met")
def test_study_ranks_a_run_without_an_open_tour_last():
    problem = TSP(data=create_planted_matrix(40, 1, False, 1e7))
    factors = {"algorithm": ["eax", "random"]}
    runs = evosoc.compare(problem, factors, replicates=2, generations=2, seed=1, workers=1).runs
    assert (np.isfinite(runs["best_fitness"]) == (runs["algorithm"] == "eax")).all()


def test_run_with_closed_roads_resumes(tmp_path):
    problem = TSP(data=create_planted_matrix(40, 2, False))
    evosoc.run(problem, generations=2, seed=1, out=tmp_path)
    resumed = evosoc.run(problem, generations=15, seed=1, out=tmp_path)
    assert resumed.history.equals(evosoc.run(problem, generations=15, seed=1).history)
