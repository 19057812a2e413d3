"""Stop lists, distance matrices, knapsack instances and the other problems' tables."""

import contextlib
import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc import problems
from evosoc.errors import EvosocWarning

MATRIX = [[0, 3, 5, 9], [3, 0, 4, 7], [5, 4, 0, 6], [9, 7, 6, 0]]


def write_file(text: str, directory: Path) -> Path:
    (directory / "data.txt").write_text(text, encoding="utf-8")
    return directory / "data.txt"


@pytest.mark.parametrize(
    "text",
    [
        ",A,B,C,D\nA,,,,\nB,3,,,\nC,5,4,,\nD,9,7,6,\n",
        ",A,B,C,D\nA,,3,5,9\nB,,,4,7\nC,,,,6\nD,,,,\n",
        ",A,B,C\nB,3\nC,5,4\nD,9,7,6\n",
        ",B,C,D\nA,3,5,9\nB,,4,7\nC,,,6\n",
        ",A,B,C,D\nA,X,3,5,9\nB,3,X,4,7\nC,5,4,X,6\nD,9,7,6,X\n",
        ",B,A,C,D\nA,3,0,5,9\nB,0,3,4,7\nC,4,5,0,6\nD,7,9,6,0\n",
        "A,B,C,D\n0,3,5,9\n3,0,4,7\n5,4,0,6\n9,7,6,0\n",
        "A B C D\nA 0 3 5 9\nB 3 0 4 7\nC 5 4 0 6\nD 9 7 6 0\n",
        ",0,1,2,3\n0,0,3,5,9\n1,3,0,4,7\n2,5,4,0,6\n3,9,7,6,0\n",
        "A\nB,3\nC,5,4\nD,9,7,6\n",
        "4\n0 3 5 9\n3 0 4 7\n5 4 0 6\n9 7 6 0\n",
        "0\n3 0\n5 4 0\n9 7 6 0\n",
        "3\n5 4\n9 7 6\n",
        "0 3 5 9\n0 4 7\n0 6\n0\n",
        "3 5 9\n4 7\n6\n",
        ",3,5,9\n,,4,7\n,,,6\n,,,\n",
    ],
)
def test_matrix_layouts(text: str, tmp_path: Path) -> None:
    problem = problems.TSP(data=write_file(text, tmp_path))
    assert problem.places.distances.space.table.tolist() == MATRIX


def test_inf_in_a_file_closes_a_road(tmp_path: Path) -> None:
    text = ",A,B,C,D\nA,0,inf,5,9\nB,Inf,0,4,7\nC,5,4,0,6\nD,9,7,6,0\n"
    problem = problems.TSP(data=write_file(text, tmp_path))
    assert problem.find_closed_roads([0, 1, 2, 3]) == [("A", "B")]
    assert evosoc.run(problem, seed=1).best_fitness == 25


@pytest.mark.parametrize(
    ("text", "expected_names"),
    [
        ("0 0\n0 4\n3 4\n", [1, 2, 3]),
        ("3\n0 0\n0 4\n3 4\nEOF\n", [1, 2, 3]),
        ("0.5 0.5\n0.5 4.5\n3.5 4.5\n", [1, 2, 3]),
        ("1 0 0\n2 0 4\n3 3 4\n", ["1", "2", "3"]),
        ("A,0,0\nB,0,4\nC,3,4\n", ["A", "B", "C"]),
        ("x,y,hours\n0,0,1.5\n0,4,2.5\n3,4,7\n", [1, 2, 3]),
        ("id,x,y\n007,0,0\n008,0,4\n009,3,4\n", ["007", "008", "009"]),
        ("stop_id,stop_name,x,y\na,Mill,0,0\nb,Mill,0,4\nc,NA,3,4\n", ["Mill", "Mill", "NA"]),
        ("x error,x,y,City\n1,0,0,A\n1,0,4,B\n1,3,4,C\n", ["A", "B", "C"]),
        ("name,x,y\nA,0,0\nB,0,4\nC,3,4\nTotal,3,8\n", ["A", "B", "C"]),
    ],
)
def test_point_lists(text: str, expected_names: list[Any], tmp_path: Path) -> None:
    problem = problems.TSP(data=write_file(text, tmp_path))
    assert (problem.route([0, 1, 2]), problem.length([0, 1, 2])) == (expected_names, 12)


def test_in_memory_points_and_triangles() -> None:
    frame = pd.DataFrame({"x": [0, 0, 3], "y": [0, 4, 4]}, index=list("ABC"))
    assert problems.TSP(data=frame).route([0, 1, 2]) == ["A", "B", "C"]
    assert problems.TSP(data=frame.to_numpy()).length([0, 1, 2]) == 12
    triangle = np.where(np.tri(4, k=-1), MATRIX, np.nan)
    for data in (triangle, pd.DataFrame(triangle, list("ABCD"), list("ABCD"))):
        assert problems.TSP(data=data).places.distances.space.table.tolist() == MATRIX


def test_an_unplaced_stop_is_named(tmp_path: Path) -> None:
    text = "stop_id,stop_name,stop_lat,stop_lon\n1,A,50,10\n2,B,51,10\nn1,Stairs,,\n"
    problem = problems.TSP(data=write_file(text, tmp_path))
    with pytest.warns(EvosocWarning, match=r"Stairs \(row 4\)"):
        result = evosoc.run(problem, seed=1)
    assert "Stairs (row 4)" in problem.describe(result.best)
    assert problem.get_json_fields(result.best)["unplaced_stops"] == ["Stairs (row 4)"]
    assert problem.replace(name_column="stop_id").route([0, 1]) == ["1", "2"]


@pytest.mark.parametrize(
    ("text", "message", "settings", "expected_length"),
    [
        ("50.5,10.5\n51.5,10.5\n51.5,10.5\n", "Set axes", {"axes": "latlon"}, 222),
        ("10.5,50.5\n10.5,51.5\n10.5,51.5\n", "Set axes", {"axes": "lonlat"}, 222),
        ("50.5,10.5\n51.5,10.5\n51.5,10.5\n", "Set axes", {"axes": "xy"}, 2),
        ("name,e,n\nA,0,0\nB,0,4\nC,3,4\n", "Set columns", {"columns": ["e", "n"]}, 12),
        ("0,1\n0,0\n0,4\n3,4\n", "header_row=1", {"header_row": 1, "axes": "xy"}, 12),
        ("0,1,2,3\n1,0,5,6\n2,5,0,7\n3,6,7,0\n", "header_row=1", {"header_row": 1}, 18),
        ("lat,lon\n120,0\n120,4\n123,4\n", "120 is no latitude", {"axes": "xy"}, 12),
        (
            "from_lat,from_lon,to_lat,to_lon\n0,0,50,9\n0,0,51,9\n0,0,51,9\n",
            "2 columns for latitude",
            {"columns": ["to_lon", "to_lat"]},
            222,
        ),
    ],
)
def test_the_named_setting_resolves_an_ambiguity(
    text: str, message: str, settings: dict[str, Any], expected_length: int, tmp_path: Path
) -> None:
    problem = problems.TSP(data=write_file(text, tmp_path))
    with pytest.raises(evosoc.EvosocError, match=message):
        problem.toolbox()
    assert round(problem.replace(**settings).length([0, 1, 2])) == expected_length


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,x,y\nA,1,1\nB,north,2,3\n", "row 3: column 4 has a value but no name"),
        ("name,x,y\nA,1,1\nB,north,2\nC,1,2\n", "row 3, column 'x' holds 'north'"),
        (",A,B,C\nA,0,1,2\nD,1,0,3\nE,2,3,0\n", "same stops"),
        (",A,B,C\nA,0,1,\nB,1,0,3\nC,2,3,0\n", "from 'A' to 'C' is empty"),
        ("0,1,2\n1,0,-3\n2,3,0\n", "row 2, column 3 is -3"),
        ("7,0,0\n2,5,0\n3,5,5\n", "diagonal varies"),
        ("name,x,y\n", "no stops"),
    ],
)
def test_invalid_stop_tables_are_rejected(text: str, message: str, tmp_path: Path) -> None:
    with pytest.raises(evosoc.EvosocError, match=message):
        problems.TSP(data=write_file(text, tmp_path)).toolbox()


@pytest.mark.parametrize(("first", "last"), [(5, 2), (2, 5), (0, 7), (3, 3)])
@pytest.mark.parametrize("is_directed", [False, True])
def test_fixed_ends_match_brute_force(
    first: int, last: int, is_directed: bool, rng: np.random.Generator, tmp_path: Path
) -> None:
    matrix = rng.integers(1, 100, (8, 8))
    matrix = matrix if is_directed else matrix + matrix.T
    middles = itertools.permutations(set(range(8)) - {first, last})
    routes = np.array([(first, *middle, last) for middle in middles])
    problem = problems.TSP(data=matrix, first_stop=first, last_stop=last)
    result = evosoc.run(problem, seed=1)
    assert result.best_fitness == matrix[routes[:, :-1], routes[:, 1:]].sum(axis=1).min()
    problem.save(result, tmp_path)
    saved = pd.read_csv(tmp_path / "route.csv")
    assert saved["stop"].iloc[[0, -1]].tolist() == [first, last]
    assert (saved["stop"].nunique(), saved["total"].iloc[-1]) == (8, result.best_fitness)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("\n3\n10\n\n6 5\n5 5\n8 9\n", {}),
        ("3 10\r\n6 5\r\n5 5\r\n8 9\r\n1 1 0 \r\n", {}),
        ("3,10\n6,5\n5,5\n8,9", {}),
        ("3\n0 6 5\n1 5 5\n2 8 9\n10\n", {}),
        ("1\n3 1 11\n6 5 8\n5 5 9\n10\n", {}),
        (
            "a\nn 1\nc 1\nz 1\ntime 0.00\n1,1,1,1\n-----\n\n"
            "b\nn 3\nc 10\nz 11\ntime 0.00\n1,6,5,1\n2,5,5,1\n3,8,9,0\n-----\n",
            {"instance": 1},
        ),
        ("Capacity;10\n\nItem;Weight (kg);Value\nA;5;6\nB;5,0;5\nC;9;8\n", {}),
        ("id,weights,profits,capacity\n1,5,6,10\n2,5,5,\n3,9,8,\n", {}),
        ("b,a\n5,6\n5,5\n9,8\n", {"columns": ["a", "b"], "capacity": 10}),
        ("6 5\n5 5\n8 9\n", {"header_row": 0, "capacity": 10}),
    ],
)
def test_knapsack_formats(text: str, settings: dict[str, Any], tmp_path: Path) -> None:
    problem = problems.Knapsack(data=write_file(text, tmp_path), **settings)
    assert (problem.get_items().tolist(), problem.get_capacity()) == ([[6, 5, 8], [5, 5, 9]], 10)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 10\n6 5\n5 5\n8 9\n", "item count 4.*header_row=0"),
        ("2 2 0\n6 5\n1 2\n3 4\n5 5\n", "2 constraints"),
        ("value,weight\n1,-2\n", "item 1 has the weight -2"),
        ("value,weight\n1,2\n3,\n", "row 3, column 'weight' is empty"),
    ],
)
def test_invalid_knapsack_files_are_rejected(text: str, message: str, tmp_path: Path) -> None:
    with pytest.raises(evosoc.EvosocError, match=message):
        problems.Knapsack(data=write_file(text, tmp_path)).toolbox()


def test_digits_ignore_a_saved_index(rng: np.random.Generator, tmp_path: Path) -> None:
    frame = pd.DataFrame(rng.integers(0, 9, (12, 3)), columns=["label", "p0", "p1"])
    frame.to_csv(tmp_path / "indexed.csv")
    frame.to_excel(tmp_path / "clean.xlsx", index=False)
    indexed, clean = (
        problems.Digits(data=tmp_path / name)._load_dataset()
        for name in ("indexed.csv", "clean.xlsx")
    )
    np.testing.assert_array_equal(indexed.train[0], clean.train[0])
    assert clean.train[0].shape == (9, 2)


def test_calibration_averages_the_observed_cells(tmp_path: Path) -> None:
    path = write_file("Match;Fights;Aggression\nA;3;1,5\nB;NA;2,5\nC;5;2\n", tmp_path)
    with pytest.warns(EvosocWarning, match="fights is the mean of 2 of 3 rows"):
        observed = problems.Calibration(data=path).observed
    assert {name: values.mean() for name, values in observed.items()} == {
        "fights": 4,
        "aggression": 2,
    }


@given(text=st.text("0123, \n\nAxy-.", max_size=40))
def test_arbitrary_text_is_read_or_rejected(text: str, tmp_path_factory: Any) -> None:
    path = write_file(text, tmp_path_factory.getbasetemp())
    with contextlib.suppress(evosoc.EvosocError):
        places = problems.TSP(data=path).places
        assert len(places.names) == len(places.distances)
    with contextlib.suppress(evosoc.EvosocError):
        assert np.isfinite(problems.Knapsack(data=path).get_items()).all()
