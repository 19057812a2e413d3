"""Sequence prediction, and the strategy representations of the prisoner's dilemma."""

import numpy as np
import pytest

import evosoc
from evosoc import problems
from evosoc.operators import trees
from evosoc.operators.machines import Machine
from evosoc.problems import dilemma
from evosoc.problems.dilemma.representations import create_primitive_set, create_strategy_network


def test_tit_for_tat_is_equivalent_in_every_representation(rng):
    weights = np.zeros(create_strategy_network(1).size)
    weights[[1, 12]] = 1
    machine = Machine({(0, "C"): (0, "C"), (0, "D"): (0, "D")}, "C")
    players = (
        dilemma.lookup_players([0, 1, 0, 1, 1, 1])
        + dilemma.machine_players(machine)
        + dilemma.tree_players(trees.parse("other1", create_primitive_set(2)).to_genomes(), 2)
        + dilemma.network_players(weights, 1)
        + dilemma.classics("tit-for-tat")
    )
    opponents = dilemma.lookup_players(rng.integers(0, 2, (50, 70)))
    assert np.ptp(dilemma.Game().against(players, opponents)) == 0
    for row in range(len(players)):
        assert dilemma.as_machine(players[row]).transitions == machine.transitions


def test_tournament_returns_mean_scores():
    entrants = {name: dilemma.classics(name) for name in ("cooperator", "defector", "grudger")}
    table = dilemma.Game(rounds=10).tournament(entrants)
    assert table.loc["grudger"].to_dict() == {"defector": 9, "grudger": 30, "cooperator": 30}


@pytest.mark.slow
def test_compare_reports_cooperation_by_representation():
    representations = ["table", "machine", "tree", "network"]
    study = evosoc.compare(
        problems.Axelrod(),
        {"representation": representations},
        outcome="cooperation",
        replicates=3,
        workers=1,
        seed=1,
    )
    assert study.runs["cooperation"].between(0, 1 + 1e-12).all()
    assert len(study.runs) == 12


def test_primes_baseline_matches_the_published_value():
    metrics = evosoc.run(problems.Primes(), generations=0, seed=1).metrics
    assert metrics["baseline"] == pytest.approx(1 - 128 / 719)


def test_periodic_sequence_is_predicted_and_random_sequence_is_not(rng):
    cycle = problems.Sequence(symbols="sun sun rain fog " * 30)
    result = evosoc.run(cycle, generations=100, seed=1)
    assert result.metrics["test_accuracy"] == pytest.approx(1)
    assert cycle.predict_next_symbol(result.best) == "sun"
    noise = evosoc.run(problems.Sequence(symbols=rng.integers(0, 2, 2000)), generations=100, seed=1)
    assert noise.metrics["test_accuracy"] == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("up, up, down, up\n", None),
        ("up\n\nUP\ndown\nup\n", None),
        ("Prices\nday;Move\n1;up\n2;up\n;\n3;down\n4;up", "move"),
    ],
)
def test_sequence_file_layouts(text, column, tmp_path):
    (tmp_path / "moves.csv").write_text(text)
    problem = problems.Sequence(data=tmp_path / "moves.csv", column=column)
    assert problem._load_symbols()[0] == ["up", "up", "down", "up"]


def test_possible_header_is_rejected(tmp_path):
    (tmp_path / "moves.csv").write_text("move\nup\nup\ndown\nup")
    with pytest.raises(evosoc.DataError, match="column="):
        problems.Sequence(data=tmp_path / "moves.csv").toolbox()
