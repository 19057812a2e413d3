"""Re-evaluates a noisy run's best genomes, whose scores are biased by having been selected."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosoc.core.pareto import compute_hypervolume
from evosoc.core.population import Population
from evosoc.engine.context import Engine
from evosoc.numerics.types import Floats

FINAL_STREAM, TARGET_STREAM, FRONT_STREAM, AUDIT_STREAM = range(1, 5)
"""The side streams of a run, for evaluations that do not count."""
_DERIVATIVE_STEP = 1e-6


@dataclass(frozen=True)
class Estimate:
    """The estimated fitness of a noisy run's best genome.

    Attributes
    ----------
    scores
        The mean of its fresh scores, with shape (columns,). NaN if there are none.
    evaluation_count
        All the fresh scores that the run has taken, those to confirm a target too.
    """

    scores: Floats
    evaluation_count: int


def compute_fresh_means(
    engine: Engine, population: Population, indices: list[int], sample_count: int
) -> tuple[Floats, int]:
    """Score some members again, without local search. Call it on a side stream.

    Returns
    -------
    means
        Shape (len(indices), columns). Failures are left out, unless they are the majority.
    evaluation_count
        How many genomes were scored.
    """
    assert engine.evaluator is not None
    if engine.evaluator.operator is None:
        repeated = population.genomes.take(np.tile(indices, sample_count), 0)
        samples = engine.evaluate_copies(repeated).reshape(sample_count, len(indices), -1)
        evaluation_count = len(repeated)
    else:
        # A call for each sample: a simulation gives all the genomes of a call the same draws.
        needs_population = engine.evaluator.needs_population
        genomes = population.genomes if needs_population else population.genomes.take(indices, 0)
        samples = np.array([engine.evaluate_copies(genomes) for _ in range(sample_count)])
        samples = samples[:, indices] if needs_population else samples
        evaluation_count = sample_count * len(genomes)
    has_failed = np.isnan(samples).any(axis=2, keepdims=True)
    success_counts = sample_count - has_failed.sum(axis=0)
    with np.errstate(invalid="ignore"):
        means = np.where(has_failed, 0, samples).sum(axis=0) / np.maximum(success_counts, 1)
    objectives = engine.objectives
    means[2 * success_counts[:, 0] < sample_count, : objectives.count] = -np.inf * objectives.signs
    if objectives.custom_fitness is not None:
        means[:, -1] = 0
    return means, evaluation_count


def compute_fresh_hypervolume(
    engine: Engine, population: Population, reference: Sequence[float], sample_count: int
) -> float:
    """Estimate the true hypervolume of the population's front from fresh scores.

    The volume of noisy points grows with their number, even if all are truly equal. So one half of
    the scores decides which point bounds each part of the volume, and the other half measures it.
    """
    objectives = engine.objectives
    feasible = np.flatnonzero(objectives.get_violations(population.scores) == 0)
    if len(feasible) == 0:
        return 0.0
    front = feasible[objectives.compute_fronts(population.scores[feasible]) == 0]
    with engine.streams.use_side_stream(FRONT_STREAM):
        first_half, second_half = (
            compute_fresh_means(engine, population, front.tolist(), -(-sample_count // 2))[0]
            for _ in range(2)
        )
    first_half, second_half = map(objectives.get_reported_scores, (first_half, second_half))
    is_finite = np.isfinite(first_half).all(axis=1) & np.isfinite(second_half).all(axis=1)
    first_half, second_half = first_half[is_finite], second_half[is_finite]
    volume, moved_volume = (
        compute_hypervolume(
            first_half + step * (second_half - first_half), objectives.signs, reference
        )
        for step in (0, _DERIVATIVE_STEP)
    )
    return volume + (moved_volume - volume) / _DERIVATIVE_STEP
