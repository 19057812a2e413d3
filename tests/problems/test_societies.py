"""Societies on graphs and Lomborg's, against closed forms."""

import itertools

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import evosoc
from evosoc import problems
from evosoc.problems.dilemma import Game, classics


@pytest.mark.parametrize("update", ["moran", "fermi"])
@pytest.mark.parametrize(
    "payoffs", [[[1, 1], [1, 1]], [[3, 0], [5, 1]], [[4, 1], [2, 2]], [[2, 3], [4, -1]]]
)
def test_fixation_matches_the_closed_form(payoffs, update):
    size, strength, ((reward, sucker), (temptation, punishment)) = 11, 0.2, payoffs
    cooperator_counts = np.arange(1, size)
    cooperator_payoffs = (
        reward * (cooperator_counts - 1) + sucker * (size - cooperator_counts)
    ) / (size - 1)
    defector_payoffs = (
        temptation * cooperator_counts + punishment * (size - cooperator_counts - 1)
    ) / (size - 1)
    expected = 1 / (
        1 + np.cumprod(np.exp(strength * (defector_payoffs - cooperator_payoffs))).sum()
    )
    society = problems.Society(graph="complete", update=update, strength=strength, payoffs=payoffs)
    estimate, _, _ = society.fixation(size, trials=20_000, seed=1)
    assert estimate == pytest.approx(expected, abs=4 * (expected / 20_000) ** 0.5)


@pytest.mark.parametrize(("benefit", "is_favoured"), [(1.3, False), (6, True)])
def test_death_birth_on_a_ring_favours_cooperation_above_ohtsukis_threshold(benefit, is_favoured):
    payoffs = [[benefit - 1, -1], [benefit, 0]]
    society = problems.Society(graph="ring", update="death-birth", strength=0.1, payoffs=payoffs)
    _, low, high = society.fixation(12, seed=1)
    assert low > 1 / 12 if is_favoured else high < 1 / 12


def test_nowak_and_may_lattice_has_the_published_cooperator_fraction():
    society = problems.Society(temptation=1.85, self_play=True, scores="total", cooperators=0.9)
    history = evosoc.run(society, population=40_000, generations=200, seed=1).history
    assert history["cooperators"][100:].mean() == pytest.approx(12 * np.log(2) - 8, abs=0.01)


def test_best_rule_matches_a_networkx_reference():
    names = {number: f"agent {number}" for number in range(60)}
    game_graph = nx.relabel_nodes(nx.gnm_random_graph(60, 90, seed=1), names)
    imitation_graph = nx.gnm_random_graph(60, 120, seed=2, directed=True)
    imitation_graph = nx.relabel_nodes(
        imitation_graph, {number: names[59 - number] for number in imitation_graph}
    )
    assert list(nx.isolates(game_graph))
    payoffs = [[3.01, 0.13], [4.57, 1.09]]
    society = problems.Society(
        graph=game_graph, imitates=imitation_graph, scores="total", payoffs=payoffs
    )
    generations = list(evosoc.evolve(society, generations=3, seed=1))
    for before, after in itertools.pairwise(generations):
        strategies = dict(zip(game_graph, before.genomes[:, 0], strict=True))
        totals = {
            node: sum(
                payoffs[1 - strategies[node]][1 - strategies[partner]]
                for partner in game_graph[node]
            )
            for node in game_graph
        }
        assert before.scores == pytest.approx(list(totals.values()))
        role_models = [max([node, *imitation_graph[node]], key=totals.get) for node in game_graph]
        assert after.genomes[:, 0].tolist() == [strategies[node] for node in role_models]


def test_animate_accepts_a_networkx_grid(tmp_path):
    society = problems.Society(graph=nx.grid_2d_graph(9, 12), update="fermi", mutation=0.1)
    society.animate(tmp_path / "lattice.gif", generations=5, seed=1)
    with Image.open(tmp_path / "lattice.gif") as animation:
        assert animation.n_frames == 6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"graph": nx.DiGraph([(0, 1)])}, "cannot be directed"),
        ({"graph": nx.path_graph(3), "imitates": nx.path_graph("abc")}, "'a' is in one graph"),
        ({"graph": nx.path_graph(3), "imitates": nx.path_graph(4)}, "4 nodes"),
        ({"graph": nx.Graph()}, "no nodes"),
        ({"payoffs": [[1, 2, 3], [4, 5, 6]]}, "must be"),
        ({"payoffs": [[1, np.nan], [4, 5]]}, "finite"),
        ({"update": "moran", "strength": 1000}, "overflow"),
    ],
)
def test_society_rejects_invalid_settings(settings, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        evosoc.run(problems.Society(**settings), generations=1, seed=1)


def test_tit_for_tat_cooperation_decays_geometrically_under_misperception(rng):
    game, pairs = Game(misperception=0.05, rounds=20), classics("tit-for-tat")[[0] * 50_000]
    # Each move repeats the other's last with probability 0.95, so cooperation fades geometrically.
    expected = np.mean(0.5 + 0.5 * 0.9 ** np.arange(20))
    for side in game.create_cooperation_game().play_pairs(pairs, pairs, rng):
        assert side.mean() == pytest.approx(expected, abs=0.004)
    cooperators = classics("cooperator")[[0] * 100]
    assert (game.play_pairs(cooperators, cooperators, rng)[0] == 60).all()


def test_imitation_follows_the_replicator_equation():
    initial_genomes = np.arange(100_001)[:, None] % 2
    result = evosoc.run(
        problems.Lomborg(memory=0, innovation=0), population=initial_genomes, generations=1, seed=1
    )
    # A cooperator (3 or 0) sees a defector (5 or 1), or the reverse: leads of 2, 5, 1 against 2.
    flow = 0.25 * ((2 + 5 + 1) / 4 - 2 / 4) / 5
    assert result.genomes.mean() == pytest.approx(0.5 - flow, abs=0.004)


def test_mix_and_alone_tabulate_frequencies_and_payoffs():
    model = problems.Lomborg(memory=1, imitation=0)
    initial_genomes = np.array([[1, 1, 1, 1, 1, 1]] * 70 + [[0, 1, 0, 1, 1, 1]] * 30)
    result = evosoc.run(model, population=initial_genomes, generations=1, seed=1)
    assert model.mix(result).iloc[-1].to_dict() == {"CCCC": 0.7, "DCDC": 0.3}
    assert result.metrics["strategies"] == pytest.approx(1 / (0.7**2 + 0.3**2))
    table = model.alone(result).set_index("strategy")
    assert table.loc["CCCC", ["alone", "invader", "succeeds"]].tolist() == [3, 5, False]
    assert table.loc["DCDC", "alone"] < table.loc["DCDC", "in_mix"]
