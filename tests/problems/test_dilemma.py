"""The prisoner's dilemma, against a slow reference implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc import problems
from evosoc.problems.dilemma import CLASSICS, Game, classics, create_profile, lookup_players

# Each rule is a function of its own moves and the other's, written apart from the state machines.
RULES = {
    "cooperator": lambda own, other: 1,
    "defector": lambda own, other: 0,
    "tit-for-tat": lambda own, other: other[-1] if other else 1,
    "suspicious-tit-for-tat": lambda own, other: other[-1] if other else 0,
    "tit-for-two-tats": lambda own, other: int(other[-2:] != [0, 0]),
    "two-tits-for-tat": lambda own, other: int(0 not in other[-2:]),
    "grudger": lambda own, other: int(0 not in other),
    "win-stay-lose-shift": lambda own, other: int(own[-1:] == other[-1:]),
    "alternator": lambda own, other: 1 - own[-1] if own else 1,
    "bully": lambda own, other: 1 - other[-1] if other else 0,
}


def create_table_rule(genome, memory):
    def strategy(own, other):
        bits = genome[4**memory :] + [
            move for pair in zip(own, other, strict=True) for move in pair
        ]
        return genome[int("0" + "".join(map(str, bits[len(bits) - 2 * memory :])), 2)]

    return strategy


def play_reference_game(game, first, second, rng=None):
    payoff = {
        (1, 1): game.reward,
        (1, 0): game.sucker,
        (0, 1): game.temptation,
        (0, 0): game.punishment,
    }
    first_moves, second_moves = [], []
    for _ in range(game.rounds):
        is_flipped = rng.random(2) < game.noise if rng else (0, 0)
        moves = (
            first(first_moves, second_moves) ^ int(is_flipped[0]),
            second(second_moves, first_moves) ^ int(is_flipped[1]),
        )
        first_moves.append(moves[0])
        second_moves.append(moves[1])
    return sum(payoff[pair] for pair in zip(first_moves, second_moves, strict=True))


@given(st.integers(0, 4), st.integers(1, 60), st.integers(2, 6), st.booleans(), st.integers(0, 999))
def test_round_robin_equals_a_slow_reference(memory, rounds, player_count, self_play, seed):
    rng = np.random.default_rng(seed)
    payoffs = dict(
        zip(("reward", "sucker", "temptation", "punishment"), rng.normal(size=4), strict=True)
    )
    game = Game(rounds=rounds, **payoffs)
    genomes = rng.integers(0, 2, (player_count, 4**memory + 2 * memory))
    rules = [create_table_rule(genome, memory) for genome in genomes.tolist()]
    expected = [
        np.mean(
            [
                play_reference_game(game, strategy, other)
                for other in rules
                if self_play or other is not strategy
            ]
        )
        for strategy in rules
    ]
    assert game.play_round_robin(lookup_players(genomes), self_play=self_play) == pytest.approx(
        expected
    )


def test_large_round_robin_plays_each_pair_once(rng):
    players, game = lookup_players(rng.integers(0, 2, (101, 70))), Game()
    assert game.play_round_robin(players, self_play=True) == pytest.approx(
        game.against(players, players)
    )


@pytest.mark.parametrize("name", CLASSICS)
def test_classics_match_their_reference_rules(name, rng):
    game, genomes = Game(), rng.integers(0, 2, (8, 70))
    rules = [create_table_rule(genome, 3) for genome in genomes.tolist()]
    assert game.against(lookup_players(genomes), classics(name)).tolist() == [
        play_reference_game(game, strategy, RULES[name]) for strategy in rules
    ]
    assert game.against(classics(), classics(name)).tolist() == [
        play_reference_game(game, RULES[other_name], RULES[name]) for other_name in CLASSICS
    ]
    assert create_profile(classics(name)).nearest == name


@pytest.mark.parametrize("noise", [0.05, 0.5, 1])
@pytest.mark.parametrize("name", ["tit-for-tat", "grudger", "win-stay-lose-shift", "alternator"])
def test_noisy_games_match_a_slow_reference(name, noise, rng):
    game = Game(noise=noise, rounds=20)
    reference_scores = [
        play_reference_game(game, RULES[name], RULES["tit-for-tat"], rng) for _ in range(500)
    ]
    scores = game.against(classics(*[name] * 20_000), classics("tit-for-tat"), rng)
    assert scores.mean() == pytest.approx(
        np.mean(reference_scores), abs=4 * np.std(reference_scores) / 500**0.5
    )
    assert scores.std() == pytest.approx(np.std(reference_scores), rel=0.15)


def test_billion_rounds_are_summed_exactly():
    game = Game(rounds=10**9)
    assert game.against(classics("tit-for-tat"), classics("suspicious-tit-for-tat")).item() == 2.5e9


@pytest.mark.parametrize(
    ("name", "traits"),
    [
        ("tit-for-tat", (True, True, True)),
        ("grudger", (True, True, False)),
        ("tit-for-two-tats", (True, False, True)),
        ("defector", (False, False, False)),
        ("suspicious-tit-for-tat", (False, True, True)),
    ],
)
def test_profile_reports_traits(name, traits):
    profile = create_profile(classics(name))
    assert (profile.nice, profile.provocable, profile.forgiving) == traits


def test_describe_identifies_tit_for_tat():
    assert "tit-for-tat, with 100%" in problems.Axelrod().describe([0, 1] * 32 + [1] * 6)


def test_fitness_type_depends_on_opponents_and_noise():
    fitness_types = [
        evosoc.run(problems.Axelrod(**settings), generations=1, seed=1).plan.fitness
        for settings in ({}, {"opponents": "panel"}, {"opponents": "panel", "noise": 0.1})
    ]
    assert fitness_types == ["relative", "deterministic", "noisy"]


def test_relative_fitness_rejects_a_single_individual():
    toolbox = problems.Axelrod().toolbox()
    with pytest.raises(evosoc.EvosocError, match="against the rest of the population"):
        toolbox.evaluate(toolbox.population(n=1)[0])
