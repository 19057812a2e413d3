"""The travelling salesman: its files, and its solver against known optima."""

import contextlib
import csv
import itertools
import math
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc.problems import TSP

TSPLIB = Path(__file__).parents[3] / "shared/data/tsplib"
MATRIX = np.array([[0, 3, 5, 9], [3, 0, 4, 7], [5, 4, 0, 6], [9, 7, 6, 0]])
SQUARE = """NAME: square
TYPE : TSP (by nobody)
COMMENT: one
COMMENT : two
DIMENSION: 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
3 2.5e0 -10
2 2.5 0
4 0 -10
  EOF
"""


def load_problem(text, directory, name="cities.tsp", **settings):
    (directory / name).write_text(text, encoding="utf-8")
    problem = TSP(data=directory / name, **settings)
    problem.toolbox()
    return problem


def run_solver(problem, **settings):
    return evosoc.run(problem, seed=1, **settings)


@pytest.mark.skipif(not TSPLIB.exists(), reason="TSPLIB is not beside the project")
@pytest.mark.slow
def test_solver_reaches_published_optima():
    rows = csv.DictReader((TSPLIB / "optima.csv").read_text().splitlines())
    optima = {row["name"]: int(row["optimum"]) for row in rows}
    for tour in TSPLIB.glob("*.opt.tour"):
        name = tour.name.partition(".")[0]
        assert TSP(data=TSPLIB / f"{name}.tsp", tour=tour).compute_given_length() == optima[name]
    for name in ("burma14.tsp", "gr17.tsp", "si175.tsp", "att532.tsp", "ftv33.atsp", "br17.atsp"):
        assert run_solver(TSP(data=TSPLIB / name)).best_fitness == optima[Path(name).stem]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 9])
def test_solver_matches_brute_force(size, directed, rng):
    matrix = rng.integers(0, 100, (size, size)) * (1 - np.eye(size))
    matrix = matrix if directed else matrix + matrix.T
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, size))])
    shortest = matrix[tours, np.roll(tours, -1, axis=1)].sum(axis=1).min()
    result = run_solver(TSP(data=matrix))
    assert (result.best_fitness, result.stopped_by) == (shortest, "converged")
    assert (
        run_solver(TSP(data=matrix, preset="textbook"), generations=200).best_fitness
        <= 1.2 * shortest
    )


def test_solver_finds_the_optimum_of_a_grid_with_coinciding_cities(rng):
    grid = np.array(list(itertools.product(range(20), range(18))))
    points = rng.permutation(np.concatenate([grid, grid[:1].repeat(60, 0), grid[::7]]))
    assert run_solver(TSP(data=evosoc.operators.Distances.of_points(points))).best_fitness == 360


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 1e-4])
def test_clustered_tour_is_near_the_tour_of_its_centres(spread, rng):
    centres, create_distances = rng.random((60, 2)), evosoc.operators.Distances.of_points
    points = rng.permutation(centres.repeat(50, 0)) + spread * rng.random((3000, 2))
    tour_length = run_solver(TSP(data=create_distances(points)), generations=10).best_fitness
    assert tour_length < 1.02 * run_solver(TSP(data=create_distances(centres))).best_fitness


@pytest.mark.parametrize(
    "text",
    [
        ",A,B,C,D\nA,0,0,0,0\nB,3,0,0,0\nC,5,4,0,0\nD,9,7,6,0\n",
        ",A,B,C,D\nA,0,,,\nB,3,0,,\nC,5,4,0,\nD,9,7,6,0\n",
        ",A,B,C,D\nA,-,3,5,9\nB,,-,4,7\nC,,,-,6\nD,,,,0\n",
        "id,1,2,3,4\n1,0,3,5,9\n2,3,0,4,7\n3,5,4,0,6\n4,9,7,6,0\n",
        ",1,2,3,4\n1,0,3,5,9\n2,3,0,4,7\n3,5,4,0,6\n4,9,7,6,0\n",
        "0;3;5;9\n3;0;4;7\n5;4;0;6\n9;7;6;0\n",
    ],
)
def test_csv_matrix_layouts(text, tmp_path):
    assert (load_problem(text, tmp_path, "roads.csv").places.distances.space.table == MATRIX).all()


def test_point_in_degrees_is_a_decimal_mark(tmp_path):
    text = "capacity;Stop;Customer Lat;Customer Long\n9;A;50.000;10.000\n9;B;51.000;10.000\n"
    problem = load_problem(text, tmp_path, "stops.csv")
    assert (problem.route([0, 1]), round(problem.length([0, 1]))) == (["A", "B"], 222)


def test_solver_resumes_across_epochs(tmp_path):
    problem = TSP(cities=150)
    run_solver(problem, generations=7, out=tmp_path)
    resumed = run_solver(problem, generations=40, out=tmp_path)
    assert resumed.memory["epoch"] > 1
    assert resumed.history.equals(run_solver(problem, generations=40).history)


@pytest.mark.parametrize("ending", ["  EOF\n", "EOF", "", "\n\n"])
def test_tsplib_rounds_half_up_and_sorts_cities_by_number(ending, tmp_path):
    assert load_problem(SQUARE.replace("  EOF\n", ending), tmp_path).length([0, 1, 2, 3]) == 26


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "99 3 5 9 3 99 4\n7 5 4 99 6 9 7 6 99"),
        *((layout_name, "3 5 9 4 7 6") for layout_name in ("UPPER_ROW", "LOWER_COL")),
        *((layout_name, "3 5\n4 9 7 6") for layout_name in ("LOWER_ROW", "UPPER_COL")),
        *(
            (layout_name, "0 3 5 9 0 4 7 0 6 0")
            for layout_name in ("UPPER_DIAG_ROW", "LOWER_DIAG_COL")
        ),
        *(
            (layout_name, "0 3 0 5 4 0 9 7 6 0")
            for layout_name in ("LOWER_DIAG_ROW", "UPPER_DIAG_COL")
        ),
    ],
)
def test_matrix_formats(layout, numbers, tmp_path):
    text = (
        f"TYPE: TSP\nDIMENSION: 4\nEDGE_WEIGHT_TYPE: EXPLICIT\nEDGE_WEIGHT_FORMAT: {layout}\n"
        f"EDGE_WEIGHT_SECTION\n{numbers}\nEOF\n"
    )
    assert (load_problem(text, tmp_path).places.distances.space.table == MATRIX).all()
    for wrong_dimension, message in (
        ("DIMENSION: 5", "ends after"),
        ("DIMENSION: 3", "goes on after"),
    ):
        with pytest.raises(evosoc.DataError, match=rf"line \d: .*{message}"):
            load_problem(text.replace("DIMENSION: 4", wrong_dimension), tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("DIMENSION: 4", "DIMENSION: 5", "line 11: .*without city 5"),
        ("DIMENSION: 4", "DIMENSION: 3", "line 11: city 4 is not from 1 to DIMENSION"),
        ("DIMENSION: 4", "DIMENSION: 99999999999", "line 5: DIMENSION"),
        ("2 2.5 0", "2 2.5", "line 10: expected"),
        ("2 2.5 0", "2 2.5 nan", "line 10: .*finite"),
        ("2 2.5 0", "1 2.5 0", "line 10: city 1 is listed twice"),
        ("-10\n  EOF\n", "-1", "line 11: .*cut off"),
        ("  EOF", "FIXED_EDGES_SECTION\n1 3\n-1", "line 12: fixed edges"),
        ("  EOF", "DEMAND_SECTION", "line 12: .*not supported"),
        ("TSP (by nobody)", "HCP", "line 2: TYPE is HCP"),
        ("EUC_2D", "XRAY1", "line 6: .*not supported"),
        ("EDGE_WEIGHT_TYPE : EUC_2D\n", "", "without EDGE_WEIGHT_TYPE"),
    ],
)
def test_invalid_tsplib_error_names_the_line(old, new, message, tmp_path):
    with pytest.raises(evosoc.DataError, match=message):
        load_problem(SQUARE.replace(old, new), tmp_path)


def test_truncated_tsplib_is_rejected_or_complete(tmp_path):
    for stop in range(len(SQUARE)):
        with contextlib.suppress(evosoc.EvosocError):
            assert load_problem(SQUARE[:stop], tmp_path).length([0, 1, 2, 3]) == 26


@given(
    position=st.integers(0, len(SQUARE)),
    deleted_count=st.integers(0, 9),
    inserted_text=st.text("0-e.:\n AEOF_", max_size=4),
)
def test_corrupted_tsplib_is_read_or_rejected(
    position, deleted_count, inserted_text, tmp_path_factory
):
    with contextlib.suppress(evosoc.EvosocError):
        problem = load_problem(
            SQUARE[:position] + inserted_text + SQUARE[position + deleted_count :],
            tmp_path_factory.mktemp("t"),
        )
        assert math.isfinite(problem.length([0, 1, 2, 3]))


@pytest.mark.parametrize(
    "text",
    [
        "name;x;y\nDepot;1.200,5;\u22124\n007;1.204;-4\nNA;1 204;0\n",
        "name,x,y\nDepot,0,0\n007,3.5,0\nNA,3.5,4\n",
        "\ufeffRound 7, 2024\n\n Y ;Notes;X (km);Stop;Who\n0;;0;Depot;a\n\n0;a "
        "b;3,5;007;b\n4;;3,5;NA;c\n;;;;\n",
        "\tName\tx_coord\ty_coord\n0\tDepot\t0\t0\n1\t007\t3.5\t0\n2\tNA\t3.5\t4",
        ",Depot,007,NA\nDepot,,3.5,5.315072906\n007,3.5,-,4\nNA,5.315072906,4,0\n",
    ],
)
def test_csv_stop_layouts(text, tmp_path):
    problem = load_problem(text, tmp_path, "stops.csv")
    assert problem.route([2, 1, 0]) == ["Depot", "007", "NA"]
    assert problem.length([0, 1, 2]) == pytest.approx(7.5 + math.hypot(3.5, 4))


def test_save_writes_the_route_files(tmp_path):
    problem = load_problem(
        "Stop,Longitude,Latitude\n=A(),0,0\nB,2,0\nC,1,0\n", tmp_path, "stops.csv"
    )
    result = run_solver(problem)
    problem.save(result, tmp_path)
    route = pd.read_csv(tmp_path / "route.csv")
    assert route["stop"].tolist() == ["'=A()", "B", "C", "'=A()"]
    assert route["total"].iloc[-1] == pytest.approx(result.best_fitness) == 4 * 111.19508
    assert problem.replace(tour=tmp_path / "route.tour").compute_given_length() == pytest.approx(
        result.best_fitness
    )
    assert (tmp_path / "route.png").stat().st_size > 5000


def test_directed_graph_keeps_labels_and_direction():
    problem = TSP(data=nx.cycle_graph(["a", (1, 2), 3, "d"], nx.DiGraph))
    result = run_solver(problem)
    assert (problem.route(result.best), result.best_fitness) == (["a", (1, 2), 3, "d"], 4)


def test_positions_are_recovered_from_a_matrix(rng):
    points = rng.random((80, 2))
    matrix = np.linalg.norm(points[:, None] - points, axis=2)
    positions = TSP(data=matrix).places.compute_positions()
    assert np.linalg.norm(positions[:, None] - positions, axis=2) == pytest.approx(matrix, abs=1e-6)
