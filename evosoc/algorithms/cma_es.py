"""CMA-ES (Hansen and Ostermeier, 2001), on DEAP's implementation of the update."""

import math
from typing import Any

import numpy as np
from deap import cma

from evosoc.algorithms.base import Metrics
from evosoc.algorithms.continuous import ContinuousOptimizer
from evosoc.algorithms.deap_cma import (
    RankedPoints,
    export_strategy,
    get_max_step_size,
    restore_strategy,
    sample_points,
    update_strategy,
)
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import PositiveFloat, PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats
from evosoc.operators.reals.space import broadcast_bounds

_MIN_CHILD_COUNT = 4
_BYTES_PER_COVARIANCE_ENTRY = 80
_MAX_CONDITION_NUMBER = 1e14
_MAX_BOUNDED_STEP_SIZE, _MAX_UNBOUNDED_STEP_SIZE = 1e3, 1e100


def _compute_step_size(generation: Any) -> float:
    return float(get_max_step_size(generation.memory) * generation.memory["ranges"].mean())


def _reflect_into_bounds(vectors: Floats, low: Floats, high: Floats) -> Floats:
    period = 2 * (high - low)
    offsets = (vectors - low) % np.maximum(period, 1e-300)
    reflected = low + np.minimum(offsets, period - offsets)
    return np.where((vectors < low) | (vectors > high), reflected, vectors)


class CMA(ContinuousOptimizer):
    """CMA-ES, which adapts a covariance matrix of the genes. It restarts after it converges.

    Examples
    --------
    >>> result = evosoc.run(problems.Sphere(length=3), algorithm="cma", generations=60, seed=1)
    >>> result.best_fitness < 1e-4
    True
    """

    lambda_: PositiveInt | None = None
    """The number of children: by default 4 + 3 ln(genes), or the population if that is more."""
    step_size: PositiveFloat = 0.3
    """The initial standard deviation, as a fraction of each gene's range."""

    @property
    def samples_from_centroid(self) -> bool:
        """True."""
        return True

    def get_default_population_size(self) -> int:
        """Return 1, since only the best initial genome is used."""
        return 1

    def get_metrics(self) -> Metrics:
        """Return the column "step_size"."""
        return {"step_size": _compute_step_size}

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return no parents, and `lambda_` children."""
        return 0, self.lambda_ or max(size, int(4 + 3 * math.log(context.gene_count)))

    def compute_evaluation_bound(self, state: State, context: AlgorithmContext) -> int:
        """Return the strategy's `lambda_`, which may have come from another island."""
        return int(state.memory["lambda_"])

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require enough memory for the covariance matrix, and enough children to rank."""
        super().validate_problem(context, max(size, self.lambda_ or 0))
        gene_count = context.gene_count
        check_memory(_BYTES_PER_COVARIANCE_ENTRY * gene_count**2, f"CMA-ES on {gene_count:,} genes")
        if self.lambda_ is not None and self.lambda_ < _MIN_CHILD_COUNT:
            raise SettingError(
                f"CMA-ES needs lambda_ of {_MIN_CHILD_COUNT} or more, got lambda_={self.lambda_}."
            )

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Centre the distribution on the best initial genome."""
        vectors = context.to_array(population)
        ranges = context.estimate_gene_ranges(vectors)
        child_count = self.get_offspring_counts(len(vectors), context)[1]
        best = vectors[context.objectives.compute_sort_keys(population.scores).argmax()]
        centroid = best / np.where(ranges > 0, ranges, 1)
        return population, self._create_memory(centroid, ranges, child_count)

    def _create_memory(self, centroid: Floats, ranges: Floats, child_count: int) -> StrategyState:
        """The strategy works in units of each gene's range."""
        strategy = cma.Strategy(centroid, self.step_size, lambda_=child_count)
        return export_strategy(strategy) | {"ranges": ranges}

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[Floats]:
        """Return a sample. Its `ask_context` has the points in the strategy's own units."""
        points = sample_points(state.memory, context.rng)
        vectors = points * state.memory["ranges"]
        if context.bounds:
            # Clipping would show the strategy a flat landscape outside the bounds.
            low, high = broadcast_bounds(length=points.shape[1], **context.bounds)
            vectors = _reflect_into_bounds(vectors, low, high)
        offspring = context.create_offspring_from_array(vectors)
        offspring.ask_context = points
        return offspring

    def update_state(
        self, state: State, offspring: Offspring[Floats], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Update the distribution, or restart it nearby if it has degenerated."""
        strategy = restore_strategy(state.memory)
        order = context.objectives.argsort_by_fitness(offspring.scores)
        is_valid = update_strategy(strategy, RankedPoints(offspring.ask_context[order]))
        memory = export_strategy(strategy)
        resolution = 1e-15 * np.abs(strategy.centroid).max() + 1e-100
        max_step_size = _MAX_BOUNDED_STEP_SIZE if context.bounds else _MAX_UNBOUNDED_STEP_SIZE
        if (
            is_valid
            and strategy.cond < _MAX_CONDITION_NUMBER
            and resolution < get_max_step_size(memory) < max_step_size
        ):
            return offspring, memory
        centroid = strategy.centroid + context.rng.uniform(-0.5, 0.5, strategy.dim)
        return offspring, self._create_memory(centroid, memory["ranges"], strategy.lambda_)
