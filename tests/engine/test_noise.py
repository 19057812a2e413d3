"""Noise is detected, and does not bias the reported fitness."""

import itertools
import random

import numpy as np
import pytest
from scipy import stats
from toolboxes import create_bit_toolbox

import evosoc
from evosoc import problems


def add_noise(individual):
    return (sum(individual) + random.gauss(0, 10),)


@evosoc.fitness(kind="noisy")
def add_noise_to_all(genomes, rng):
    return genomes.sum(axis=1) + rng.normal(0, 10, len(genomes))


@evosoc.simulated(trials=1)
def simulate_noise(genome, seed):
    return add_noise(genome)


NOISY_FUNCTIONS = pytest.mark.parametrize("evaluate", [add_noise, add_noise_to_all, simulate_noise])


@NOISY_FUNCTIONS
@pytest.mark.slow
def test_best_fitness_is_an_unbiased_mean_of_fresh_scores(evaluate):
    settings = {"fitness": "noisy", "population": 30, "generations": 1}
    results = [
        evosoc.run(create_bit_toolbox(evaluate), seed=seed, **settings) for seed in range(40)
    ]
    errors = [(result.best_fitness - sum(result.best)) / (10 / 30**0.5) for result in results]
    assert stats.kstest(errors, "norm").pvalue > 1e-3
    assert {(result.fresh_scores, result.evaluations) for result in results} == {(30, 60)}
    assert all(result.best_observed == result.scores.max() for result in results)


def test_run_and_study_give_the_same_fresh_scores():
    toolbox, settings = create_bit_toolbox(add_noise_to_all), {"generations": 3, "population": 10}
    runs = evosoc.sweep(toolbox, {}, replicates=2, seed=1, workers=1, **settings).runs
    result = evosoc.run(toolbox, seed=int(runs["seed"][1]), **settings)
    assert result.best_fitness == runs["best_fitness"][1]


def test_fresh_scores_run_no_local_search():
    toolbox = create_bit_toolbox(lambda individual: (random.gauss(0, 1),))
    settings = {"local_search": "lamarck", "population": 4, "generations": 1, "rescores": 400}
    result = evosoc.run(toolbox, fitness="noisy", seed=1, **settings)
    assert abs(result.best_fitness) < 4 / 400**0.5


@NOISY_FUNCTIONS
def test_outlier_score_does_not_reach_target(evaluate):
    toolbox, settings = create_bit_toolbox(evaluate), {"fitness": "noisy", "seed": 1}
    result = evosoc.run(toolbox, target=28, generations=60, population=40, **settings)
    assert result.history["best"].max() > 28
    assert result.stopped_by == "generations"
    # The allowance, one confirmation that it lets begin, and the final sample.
    assert result.fresh_scores <= 100 + 0.1 * result.evaluations + 60 + 30


@NOISY_FUNCTIONS
def test_expected_score_reaches_target(evaluate):
    result = evosoc.run(create_bit_toolbox(evaluate, 100), target=70, fitness="noisy", seed=1)
    assert result.stopped_by == "target"
    assert result.best_fitness >= 70
    assert sum(result.best) >= 70 - 3 * 10 / 30**0.5


def create_late_noise(draw):
    return lambda individual: (sum(individual) + (draw() if sum(individual) > 30 else 0),)


@pytest.mark.parametrize(
    "draw",
    [
        random.Random(0).random,
        np.random.default_rng(0).random,
        np.random.RandomState(0).rand,
        stats.uniform().rvs,
        random.SystemRandom().random,
        lambda counter=itertools.count(): next(counter) % 7 / 7,  # noqa: B008
    ],
)
@pytest.mark.parametrize("is_vectorised", [False, True])
def test_late_noise_is_detected(draw, is_vectorised):
    score_one = create_late_noise(draw)
    evaluate = evosoc.fitness(lambda genomes, rng: list(map(score_one, genomes)))
    toolbox = create_bit_toolbox(evaluate if is_vectorised else score_one, 40)
    with pytest.warns(evosoc.EvosocWarning, match="scored again"):
        result = evosoc.run(toolbox, population=30, generations=40, seed=1)
    assert result.history["best"][0] <= 30
    assert (result.plan.fitness, result.fresh_scores > 0) == ("noisy", True)


def test_periodic_audit_detects_late_noise_before_the_run_ends():
    # SystemRandom is invisible to the check of generator states, and `evolve` has no final audit.
    toolbox = create_bit_toolbox(create_late_noise(random.SystemRandom().random), 40)
    with pytest.warns(evosoc.EvosocWarning, match="other scores in generation (4|8|16|32) "):
        generations = list(evosoc.evolve(toolbox, population=30, generations=40, seed=1))
    assert generations[0].scores.max() <= 30


def test_run_rejects_late_noise_in_function_declared_deterministic():
    @evosoc.fitness(kind="deterministic")
    def evaluate(genomes, rng):
        scores = genomes.sum(axis=1)
        return scores + (rng.random() if scores.max() > 30 else 0)

    with pytest.raises(evosoc.EvosocError, match="draws random numbers"):
        evosoc.run(create_bit_toolbox(evaluate, 40), population=30, seed=1)


def test_rounding_error_is_not_classified_as_noise():
    matrix = np.random.default_rng(0).normal(size=(10, 40)).astype(np.float32)

    @evosoc.fitness(weights=(-1.0,))
    def evaluate(points, rng):
        return np.square((points.astype(np.float32) + 1) @ matrix - matrix.sum(axis=0)).sum(axis=1)

    result = evosoc.run(
        problems.Sphere(), evaluate=evaluate, algorithm="cma", generations=300, seed=1
    )
    assert result.plan.fitness == "deterministic"


def test_evaluate_that_modifies_its_individual_is_not_classified_as_noisy():
    def evaluate(individual):
        if 0 in individual:
            individual[individual.index(0)] = 1
        return (sum(individual),)

    result = evosoc.run(create_bit_toolbox(evaluate, 60), population=10, generations=4, seed=1)
    assert (result.plan.fitness, result.best_fitness) == ("deterministic", sum(result.best))


def test_market_with_random_shocks_is_classified_as_relative():
    @evosoc.fitness
    def compute_profit(genomes, rng):
        outputs = genomes.sum(axis=1)
        return outputs * (400 - outputs.sum() + rng.normal())

    with pytest.warns(evosoc.EvosocWarning, match="depend on the other genomes"):
        result = evosoc.run(
            create_bit_toolbox(compute_profit), population=20, generations=2, seed=1
        )
    assert result.plan.fitness == "relative"


def test_random_pairing_is_reevaluated_with_whole_population():
    @evosoc.fitness
    def play_random_partner(genomes, rng):
        strengths = genomes.sum(axis=1)
        return strengths - rng.permutation(strengths)

    with pytest.warns(evosoc.EvosocWarning):
        result = evosoc.run(create_bit_toolbox(play_random_partner), generations=0, seed=1)
    strengths = result.genomes.sum(axis=1)
    assert result.best_fitness == pytest.approx(sum(result.best) - strengths.mean(), abs=1.5)


@pytest.mark.slow
def test_hypervolume_of_pure_noise_does_not_grow_with_the_population():
    @evosoc.fitness(kind="noisy", weights=(-1.0, -1.0))
    def draw_noise(genomes, rng):
        return rng.normal(0.5, 0.1, (len(genomes), 2))

    settings = {"generations": 0, "reference": (1, 1), "replicates": 100, "workers": 1, "seed": 1}
    factors = {"population": [4, 200]}
    study = evosoc.compare(problems.ZDT1(), factors, evaluate=draw_noise, **settings)
    assert study.values.mean(axis=0) == pytest.approx([0.25, 0.25], abs=0.006)


def test_hitting_time_is_the_exact_evaluation():
    scores = []

    def evaluate(individual):
        scores.append(sum(individual))
        return (sum(individual),)

    settings = {"fitness": "deterministic", "population": 25, "generations": 8, "workers": 1}
    for extra in ({}, {"local_search": "baldwin", "tries": 3}, {"algorithm": "steady-state"}):
        scores.clear()
        toolbox = create_bit_toolbox(evaluate)
        study = evosoc.sweep(toolbox, {}, replicates=1, seed=1, **settings | extra)
        for target in range(12, max(scores) + 1):
            expected = 1 + np.argmax(np.array(scores) >= target)
            assert study.success(target)["expected_evaluations"].item() == expected


def test_budget_counts_simulations_where_trials_differ():
    calls = []

    @evosoc.simulated(trials=1)
    def simulate(genome, seed, *, label=0):
        calls.append(label)
        return add_noise(genome)

    levels = {trials: {"evaluate.trials": trials, "evaluate.label": trials} for trials in (1, 10)}
    settings = {"population": 10, "evaluations": 500, "replicates": 1, "workers": 1, "rescores": 2}
    study = evosoc.compare(create_bit_toolbox(simulate), {"case": levels}, seed=1, **settings)
    assert [calls.count(trials) - 2 * trials for trials in levels] == [500, 500]
    assert study.runs["evaluations"].tolist() == [500, 500]
    assert "simulations 500" in str(study)
