"""The models and tasks that are built on networks."""

import random

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import evosoc
from evosoc import operators, problems
from evosoc.problems import altruism, lexicon
from evosoc.problems.digits.glyphs import generate_glyphs


@pytest.mark.parametrize("method", ["backpropagation", "evolution", "lamarck", "baldwin"])
def test_every_method_learns_xor(method):
    problem = problems.XOR(method=method)
    assert problem.compute_accuracies(evosoc.run(problem, generations=100, seed=1).best) == (1, 1)


def test_only_lamarckian_training_is_inherited():
    def compute_untrained_accuracy(method):
        problem = problems.Digits(method=method, rate=0.2)
        genomes = evosoc.run(problem, generations=5, seed=1).genomes
        return problem.create_network().accuracy(genomes, *problem.examples.test).mean()

    assert compute_untrained_accuracy("baldwin") < 0.2 < 0.5 < compute_untrained_accuracy("lamarck")


@pytest.mark.parametrize("algorithm", ["simple", "es", "cma", "de"])
def test_continuous_optimizers_balance_the_pole(algorithm):
    result = evosoc.run(problems.Pole(), algorithm=algorithm, evaluations=4000, target=500, seed=1)
    assert result.best_fitness > 400 > result.history["mean"][0]


def test_digit_label_column_can_be_first_or_last(tmp_path, rng):
    pixels, labels = generate_glyphs(400, rng)
    table = pd.DataFrame(pixels * 16).add_prefix("cell").assign(Label=labels)
    table.to_csv(tmp_path / "last.csv", index=False)
    table[["Label", *table.columns[:-1]]].to_csv(tmp_path / "first.csv", index=False, sep=";")
    last, first = (
        evosoc.run(problems.Digits(data=tmp_path / name, hidden=12), population=1, seed=1)
        for name in ("last.csv", "first.csv")
    )
    assert last.metrics == first.metrics
    assert last.metrics["test_accuracy"] > 0.8


@pytest.mark.slow
def test_hyperparameter_search_reduces_the_error():
    history = evosoc.run(problems.DigitsDesign(), generations=5, seed=1).history
    assert history["mean"].iloc[-1] < history["mean"][0] / 2


def test_lexicon_converges_only_within_graph_components():
    model = problems.Lexicon(graph=nx.Graph([("a", "b"), ("c", "d")]))
    words = model.words(evosoc.run(model, generations=200, seed=1).genomes)
    within = max(lexicon.compute_disagreement(words[:2]), lexicon.compute_disagreement(words[2:]))
    assert within < lexicon.compute_disagreement(words[1:3]) / 2


def test_altruism_fitness_sums_kept_and_received_food(rng):
    givers = problems.Altruism().create_network().random(100, rng, 3)
    to_sister, to_stranger = altruism.decide_giving(givers).sum(axis=0)
    for kin, gifts in ((1, to_sister), (0, to_stranger)):
        food = altruism.evaluate_food(givers, rng, model=problems.Altruism(kin=kin, gift=3))
        assert food.sum() == 100 * 100 + (3 - 1) * 100 * gifts
    kept = altruism.evaluate_food(givers, rng, model=problems.Altruism(kin=1, gift=1))
    assert (kept.reshape(20, 5).sum(axis=1) == 500).all()


@pytest.mark.slow
def test_simulated_fitness_uses_common_random_numbers():
    @evosoc.simulated(weights=(-1.0,), trials=3)
    def evaluate_with_noise(genome, seed):
        return float((genome**2).sum()) + 100 * random.random()

    toolbox = problems.Sphere(length=3).toolbox()
    toolbox.register("evaluate", evaluate_with_noise)
    toolbox.register("mutate", operators.gaussian)
    serial, parallel = (
        evosoc.run(toolbox, generations=8, seed=1, workers=worker_count) for worker_count in (1, 2)
    )
    assert serial.history.equals(parallel.history)
    assert np.ptp(serial.scores - (serial.genomes**2).sum(axis=1)) < 1e-9
    assert serial.history["best"].diff().abs().max() > 5
