"""Algorithms on real vectors, against theory and scipy."""

import math
import random

import numpy as np
import pytest
import toolboxes
from deap import tools
from scipy import integrate, optimize, stats

import evosoc
from evosoc import problems

CONTINUOUS_ALGORITHMS = [
    "one-fifth",
    "es",
    "es(plus=True, steps=each)",
    "ep",
    "de",
    "cma",
    "cultural",
]


def measure_progress_rate(length, generations, **settings):
    """Return the decrease per generation of the log distance to the optimum, times `length`."""
    result = evosoc.run(problems.Sphere(length=length), generations=generations, seed=1, **settings)
    logs = np.log(result.history["best"].to_numpy()[generations // 5 :]) / 2
    return -length * np.polyfit(np.arange(len(logs)), logs, 1)[0]


def compute_order_statistic_moment(power, mu, children):
    """Return the mean power of the best `mu` of that many standard normals."""

    def compute_integrand(x):
        selection_probability = stats.binom.cdf(mu - 1, children - 1, stats.norm.sf(x))
        return x**power * stats.norm.pdf(x) * selection_probability

    return integrate.quad(compute_integrand, -8, 8)[0] * children / mu


@pytest.mark.slow
def test_one_fifth_rule_matches_theoretical_progress_rate():
    # A child succeeds with probability Phi(-step / 2), which fixes the step, and so the progress.
    step = -2 * stats.norm.ppf(0.2)
    theory = step * stats.norm.pdf(step / 2) - step**2 / 2 * 0.2
    assert measure_progress_rate(50, 8000, algorithm="one-fifth") == pytest.approx(theory, rel=0.12)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mu", "children", "squared_learning_rate"), [(1, 10, 1), (3, 10, 0.5), (10, 60, 0.5)]
)
def test_self_adaptation_matches_theoretical_progress_rate(mu, children, squared_learning_rate):
    """In the steady state the step shrinks as fast as the distance (Meyer-Nieberg and Beyer).

    `squared_learning_rate` is the length times the square of the learning rate.
    """
    gain, square = (
        compute_order_statistic_moment(1, mu, children),
        compute_order_statistic_moment(2, mu, children),
    )

    def compute_progress(step):
        return gain * step - step**2 / (2 * mu)

    step = optimize.brentq(
        lambda s: compute_progress(s) - squared_learning_rate * (gain * s + 0.5 - square), 1e-3, 99
    )
    # The theory is for infinitely long genomes, and its error grows with mu / length.
    rate = measure_progress_rate(150 * mu, 3000, algorithm="es", mu=mu, lambda_=children)
    assert rate == pytest.approx(compute_progress(step), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("islands", [None, 2])
@pytest.mark.parametrize("algorithm", CONTINUOUS_ALGORITHMS)
def test_strategies_converge_and_resume(algorithm, islands, tmp_path):
    problem = problems.Sphere(length=4, shifted=True)
    settings = {"algorithm": algorithm, "islands": islands, "seed": 1}
    evosoc.run(problem, generations=25, out=tmp_path, **settings)
    resumed = evosoc.run(problem, generations=300, out=tmp_path, **settings)
    assert resumed.history.equals(evosoc.run(problem, generations=300, **settings).history)
    assert resumed.best == pytest.approx(problem.get_optimum(), abs=0.02)


@pytest.mark.parametrize("algorithm", CONTINUOUS_ALGORITHMS)
def test_strategies_maximise_deap_toolbox_in_run_and_optimiser(algorithm):
    toolbox = toolboxes.create_string_toolbox(length=3, gene=(random.uniform, -100, 100))
    toolbox.register("evaluate", lambda genome: -sum((gene - 7) ** 2 for gene in genome))
    result = evosoc.run(toolbox, algorithm=algorithm, generations=300, seed=1)
    assert result.best == pytest.approx([7] * 3, abs=0.1)
    assert "mate" not in result.plan.paths
    optimiser = evosoc.Optimiser(toolbox, algorithm=algorithm, fitness="deterministic", seed=1)
    for _ in range(301):
        optimiser.tell(list(map(toolbox.evaluate, optimiser.ask().tolist())))
    assert optimiser.best == result.best


@pytest.mark.parametrize("algorithm", CONTINUOUS_ALGORITHMS)
def test_strategies_respect_bounds_of_deap_operators(algorithm):
    toolbox = toolboxes.create_string_toolbox(weights=(-1.0,), length=3, gene=(random.random,))
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, low=0, up=1, indpb=0.3)
    assert 0 <= evosoc.run(toolbox, algorithm=algorithm, generations=99, seed=1).best_fitness < 0.01


@pytest.mark.parametrize("algorithm", CONTINUOUS_ALGORITHMS)
def test_strategy_that_skips_user_mutate_requires_bounds(algorithm):
    toolbox, settings = (
        toolboxes.create_decorated_toolbox(),
        {"algorithm": algorithm, "generations": 150, "seed": 1},
    )
    with pytest.raises(evosoc.EvosocError, match=r"bounds=\(low, high\), or bounds=None"):
        evosoc.run(toolbox, **settings)
    assert 8 < evosoc.run(toolbox, bounds=(0, 1), **settings).best_fitness <= 10
    assert evosoc.run(toolbox, bounds=None, **settings).best_fitness > 10


def test_initial_population_may_mix_integers_and_floats():
    toolbox = toolboxes.create_string_toolbox(length=2, gene=(random.random,))
    assert evosoc.run(
        toolbox, algorithm="cma", population=[[3, 0.5]], generations=0, seed=1
    ).best == [
        3,
        0.5,
    ]


@pytest.mark.slow
def test_differential_evolution_converges_like_scipy():
    settings = {"strategy": "rand1bin", "mutation": 0.5, "recombination": 0.9, "popsize": 8}
    settings |= {"maxiter": 60, "tol": 0, "polish": False, "updating": "deferred", "init": "random"}
    scipy_results = [
        optimize.differential_evolution(
            lambda x: x @ x, [(-5.12, 5.12)] * 5, rng=seed, **settings
        ).fun
        for seed in range(15)
    ]
    evosoc_results = [
        evosoc.run(
            problems.Sphere(length=5), algorithm="de", population=40, generations=60, seed=seed
        ).best_fitness
        for seed in range(15)
    ]
    assert stats.mannwhitneyu(evosoc_results, scipy_results).pvalue > 1e-3


@pytest.mark.slow
def test_cma_solves_rotated_rosenbrock_and_restarts():
    problem = problems.Rosenbrock(length=5, shifted=True, rotated=True)
    result = evosoc.run(problem, algorithm="cma", generations=2500, seed=1)
    assert result.best_fitness < 1e-20
    assert (np.diff(np.log(result.history["step_size"])) > 10).any()


def test_cultural_norms_contain_accepted_individuals():
    for generation in evosoc.evolve(
        problems.Rastrigin(), algorithm="cultural", generations=30, seed=1
    ):
        beliefs, accepted = generation.memory, generation.genomes[generation.scores.argsort()[:20]]
        assert beliefs["exemplar"].tolist() == generation.best
        assert ((beliefs["norm_low"] <= accepted) & (accepted <= beliefs["norm_high"])).all()
    assert generation.record["norm_width"] < 10.24 / 2


@pytest.mark.parametrize(
    ("expected_message", "problem", "settings"),
    [
        ("vectors of floats", problems.OneMax, {"algorithm": "de"}),
        ("does not use 'mate'", problems.Sphere, {"algorithm": "de", "mate": "blend"}),
        ("4 or more", problems.Sphere, {"algorithm": "de", "population": 3}),
        ("too few", problems.Sphere, {"algorithm": "es", "mu": 5, "lambda_": 5}),
        ("only on the problem tsp", problems.Sphere, {"algorithm": "eax"}),
    ],
)
def test_invalid_settings_are_rejected(expected_message, problem, settings):
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(problem, seed=1, **settings)


def test_strategy_gets_default_evaluation_budget():
    result = evosoc.run(problems.Sphere(), algorithm="es", seed=1)
    assert math.isclose(result.evaluations, 100 * 201, rel_tol=0.01)
