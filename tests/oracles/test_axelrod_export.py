"""Exported players in the parts of the axelrod library that identify a player by its name."""

import copy
import itertools
import pickle

import pytest

from evosoc.problems.dilemma import classics

axelrod = pytest.importorskip("axelrod")

LIBRARY_CLASSES = {
    "cooperator": axelrod.Cooperator,
    "defector": axelrod.Defector,
    "tit-for-tat": axelrod.TitForTat,
    "suspicious-tit-for-tat": axelrod.SuspiciousTitForTat,
}


def export_together():
    return classics(*LIBRARY_CLASSES).to_axelrod()


def export_separately():
    return [classics(name).to_axelrod()[0] for name in LIBRARY_CLASSES]


def create_library_players():
    return [player_class() for player_class in LIBRARY_CLASSES.values()]


def play_all_pairs(players):
    cache = axelrod.DeterministicCache()
    return [
        axelrod.Match(pair, turns=5, deterministic_cache=cache).play()
        for pair in itertools.permutations(players, 2)
    ]


def run_moran_process(players, seed):
    names = [str(player) for player in players]
    process = axelrod.MoranProcess(players, turns=10, seed=seed)
    counts = [[population[name] for name in names] for population in process.play()]
    return counts, process.score_history


@pytest.mark.parametrize("export", [export_together, export_separately])
def test_shared_cache_returns_the_matches_of_library_players(export):
    assert play_all_pairs(export()) == play_all_pairs(create_library_players())


@pytest.mark.parametrize("export", [export_together, export_separately])
@pytest.mark.parametrize("seed", range(3))
def test_moran_process_equals_that_of_library_players(export, seed):
    assert run_moran_process(export(), seed) == run_moran_process(create_library_players(), seed)


def test_name_survives_play_clone_copy_and_pickle():
    players = export_separately()
    expected_names = [player.name for player in players]
    play_all_pairs(players)
    for copies in (
        [player.clone() for player in players],
        copy.deepcopy(players),
        pickle.loads(pickle.dumps(players)),
    ):
        assert play_all_pairs(copies) == play_all_pairs(create_library_players())
        assert [player.name for player in copies] == expected_names
        assert [str(player) for player in copies] == expected_names


def test_transformed_player_does_not_share_a_name_with_the_original():
    (player,) = classics("cooperator").to_axelrod()
    flipped_class = axelrod.strategy_transformers.FlipTransformer()(type(player))
    assert flipped_class(**player.init_kwargs).name != player.name
