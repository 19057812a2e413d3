"""Playing an agent, from code and from the terminal."""

import subprocess
import sys

import numpy as np
import pytest

import evosoc
from evosoc import problems
from evosoc.problems.dilemma import classics


def play_tit_for_tat(seat):
    return seat.history[-1]["rival"] if seat.history else "cooperate"


@pytest.mark.parametrize("representation", ["table", "machine", "tree", "network"])
@pytest.mark.parametrize("seed", range(4))
def test_player_total_matches_tournament_score(representation, seed):
    problem = problems.Axelrod(representation=representation, rounds=40)
    game = evosoc.play(problem, play_tit_for_tat, turns=40, seed=seed, generations=1)
    rival = problem.players(evosoc.run(problem, seed=seed, generations=1).best)
    classic = classics("tit-for-tat")
    assert game["your total"].iloc[-1] == problem.against(classic, rival)[0]
    assert game["its total"].iloc[-1] == problem.against(rival, classic)[0]


@pytest.mark.slow
def test_noisy_player_total_matches_tournament_score(rng):
    problem = problems.Axelrod(noise=0.1, misperception=0.15, rounds=40_000)
    settings = {"seed": 2, "generations": 0, "population": 2}
    game = evosoc.play(problem, play_tit_for_tat, turns=problem.rounds, **settings)
    rival = problem.players(evosoc.run(problem, **settings).best)
    expected = problem.against(classics("tit-for-tat"), rival, rng)[0]
    assert game["your total"].iloc[-1] == pytest.approx(expected, rel=0.03)


def test_player_output_changes_price_and_rival_output():
    low, high = (
        evosoc.play(problems.Cournot(firms=3), lambda seat, output=output: output, turns=30, seed=1)
        for output in (1, 36)
    )
    price = np.maximum(100 - 36 - high["their output"], 0)
    assert np.allclose(high["your total"], ((price - 10) * 36).cumsum())
    assert low["their output"][0] == high["their output"][0]
    assert not low["their output"].equals(high["their output"])


def test_invalid_moves_and_unplayable_problems_are_rejected():
    for problem, move in ((problems.Axelrod, "maybe"), (problems.Cournot, np.nan)):
        with pytest.raises(evosoc.EvosocError, match="is not a move"):
            evosoc.play(problem, lambda seat, move=move: move, generations=0, seed=1)
    with pytest.raises(evosoc.EvosocError, match="no agent to play"):
        evosoc.play(problems.OneMax, seed=1)
    with pytest.raises(evosoc.EvosocError, match="community"):
        evosoc.play(problems.Cobweb, generations=0, seed=1)


@pytest.mark.slow
def test_terminal_game_repeats_prompt_and_ends_at_eof():
    command = [sys.executable, "-m", "evosoc", "play", "axelrod", "--seed", "1"]
    process = subprocess.run(
        command, input="C\nwhat\n d \n", capture_output=True, text=True, check=True
    )
    assert "'what' is not a move" in process.stdout
    assert [
        line.split("you: ")[1][0] for line in process.stdout.splitlines() if "you: " in line
    ] == [
        "c",
        "d",
    ]
