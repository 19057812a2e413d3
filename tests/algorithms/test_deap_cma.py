"""The assumptions about the internals of DEAP's `cma.Strategy`."""

import copy

import numpy as np
import toolboxes
from deap import cma

from evosoc.algorithms.deap_cma import (
    RankedPoints,
    export_strategy,
    restore_strategy,
    sample_points,
    update_strategy,
)


def test_restored_strategy_updates_like_deap_and_leaves_the_export_unchanged(rng):
    individual_class = toolboxes.create_individual_class(weights=(-1.0,))
    expected = cma.Strategy([1.0, 2.0, 3.0], 0.5, lambda_=8)
    memory = copy.deepcopy(export_strategy(expected))
    for _ in range(5):
        points = sample_points(memory, rng)
        errors = (points**2).sum(axis=1)
        individuals = list(map(individual_class, points.tolist()))
        for individual, error in zip(individuals, errors, strict=True):
            individual.fitness.values = (error,)
        expected.update(individuals)
        strategy, snapshot = restore_strategy(memory), copy.deepcopy(memory)
        assert update_strategy(strategy, RankedPoints(points[errors.argsort()]))
        np.testing.assert_equal(memory, snapshot)
        memory = export_strategy(strategy)
    assert memory.keys() == export_strategy(expected).keys()
    for name, value in export_strategy(expected).items():
        np.testing.assert_allclose(memory[name], value, atol=1e-12, err_msg=name)


def test_sample_has_the_distribution_of_deap_generate(rng):
    covariance = np.array([[2.0, 0.8], [0.8, 1.0]])
    strategy = cma.Strategy([1.0, -2.0], 0.5, lambda_=20_000, cmatrix=covariance)
    points = sample_points(export_strategy(strategy), rng)
    np.testing.assert_allclose(points.mean(axis=0), [1, -2], atol=0.03)
    np.testing.assert_allclose(np.cov(points.T), 0.25 * covariance, atol=0.03)
