"""Game scores against the axelrod library. It imports slowly, so run this directory by name."""

import itertools

import numpy as np
import pytest

from evosoc import problems
from evosoc.operators.machines import Machine
from evosoc.problems.dilemma import CLASSICS, Game, classics, lookup_players, machine_players

axelrod = pytest.importorskip("axelrod")

MOVES = (axelrod.Action.D, axelrod.Action.C)
LIBRARY_CLASSES = dict(
    zip(
        CLASSICS,
        [
            axelrod.Cooperator,
            axelrod.Defector,
            axelrod.TitForTat,
            axelrod.SuspiciousTitForTat,
            axelrod.TitFor2Tats,
            axelrod.TwoTitsForTat,
            axelrod.Grudger,
            axelrod.WinStayLoseShift,
            axelrod.Alternator,
            axelrod.Bully,
        ],
        strict=True,
    )
)


def create_library_player(genome, memory):
    """Return a finite-state player whose state is the history before its last move."""
    state_count = 4**memory
    start = int("".join(map(str, genome[state_count:])), 2)
    transitions, reachable = [], [start]
    for state in reachable:
        for opponent_move in (0, 1):
            next_state = (4 * state + 2 * genome[state] + opponent_move) % state_count
            transitions.append((state, MOVES[opponent_move], next_state, MOVES[genome[next_state]]))
            if next_state not in reachable:
                reachable.append(next_state)
    # The library's constructor rejects a state that is never entered again, as the first may be.
    player = axelrod.FSMPlayer()
    player.fsm._state_transitions = {
        (s, opponent_move): (n, move) for s, opponent_move, n, move in transitions
    }
    player.fsm._state, player.initial_action = start, MOVES[genome[start]]
    return player


def play_library_match(first, second, **options):
    match = axelrod.Match((first, second), turns=151, reset=False, **options)
    match.play()
    return match.final_score()[0]


@pytest.mark.parametrize("memory", [1, 2, 3])
def test_lookup_tables_match_the_library(memory, rng):
    genomes = rng.integers(0, 2, (8, 4**memory + 2 * memory)).tolist()
    game, payoffs = (
        Game(reward=4, sucker=-1, temptation=7, punishment=0.5),
        axelrod.Game(r=4, s=-1, t=7, p=0.5),
    )
    for first, second in itertools.permutations(genomes, 2):
        actual = game.against(lookup_players(first), lookup_players(second)).item()
        assert actual == play_library_match(
            create_library_player(first, memory),
            create_library_player(second, memory),
            game=payoffs,
        )
    for genome, name in itertools.product(genomes, CLASSICS):
        assert Game().against(lookup_players(genome), classics(name)).item() == play_library_match(
            create_library_player(genome, memory), LIBRARY_CLASSES[name]()
        )


def test_classics_match_the_library():
    for first, second in itertools.product(CLASSICS, repeat=2):
        assert Game().against(classics(first), classics(second)).item() == play_library_match(
            LIBRARY_CLASSES[first](), LIBRARY_CLASSES[second]()
        )


@pytest.mark.parametrize("name", CLASSICS)
def test_noisy_scores_match_the_library(name, rng):
    library_scores = [
        play_library_match(LIBRARY_CLASSES[name](), axelrod.TitForTat(), noise=0.05, seed=seed)
        for seed in range(200)
    ]
    actual = Game(noise=0.05).against(classics(*[name] * 10_000), classics("tit-for-tat"), rng)
    assert actual.mean() == pytest.approx(
        np.mean(library_scores), abs=4 * np.std(library_scores) / 200**0.5
    )


def test_library_machines_have_equal_scores():
    player_classes = [
        player for player in axelrod.all_strategies if player.strategy is axelrod.FSMPlayer.strategy
    ]
    players = [
        machine_players(
            Machine(
                {
                    (s, str(m)): (n, str(a))
                    for (s, m), (n, a) in player.fsm.state_transitions.items()
                },
                str(player.initial_action),
                player.initial_state,
            )
        )
        for player in (player_class() for player_class in player_classes)
    ]
    assert len(player_classes) > 10
    for first, second in itertools.combinations(range(len(player_classes)), 2):
        actual = Game().against(players[first], players[second]).item()
        assert actual == play_library_match(player_classes[first](), player_classes[second]())


@pytest.mark.parametrize("representation", ["table", "machine", "tree", "network"])
def test_exported_players_have_equal_scores(representation, rng):
    problem = problems.Axelrod(representation=representation)
    players = problem.players(problem.toolbox().population(6, rng))
    exported = players.to_axelrod()
    for row, name in itertools.product(range(6), CLASSICS):
        actual = Game().against(players[row], classics(name)).item()
        assert actual == play_library_match(exported[row].clone(), LIBRARY_CLASSES[name]())
    results = axelrod.Tournament(exported, turns=151, repetitions=1).play(progress_bar=False)
    assert np.ravel(results.scores) == pytest.approx(5 * Game().play_round_robin(players))
