"""Differential evolution (Storn and Price, 1997)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from evosoc.algorithms.continuous import ContinuousOptimizer
from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.survival import select_pairwise_survivors
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import Probability
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats
from evosoc.operators.reals.space import broadcast_bounds

_MIN_POPULATION_SIZE = 4
_RANDOM_BASE = -1


class DifferentialEvolution(ContinuousOptimizer):
    """Differential evolution: a trial vector adds the difference of two individuals to a third.

    Examples
    --------
    >>> result = evosoc.run(problems.Sphere(length=3), algorithm="de", weight=0.6, seed=1)
    >>> result.best_fitness < 1e-6
    True
    """

    base: Literal["random", "best", "current-to-best"] = "random"
    """The base vector, to which the difference is added."""
    weight: Annotated[float, Field(gt=0, le=2)] = 0.5
    """The scale factor F of the difference."""
    mixing: Probability = 0.9
    """The crossover rate CR: the probability that a gene comes from the mutant. One always does."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require three other individuals for each one."""
        super().validate_problem(context, size)
        if size < _MIN_POPULATION_SIZE:
            raise IncompatibleError(
                f"Differential evolution needs a population of {_MIN_POPULATION_SIZE} or more, "
                f"got population={size}."
            )

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the parents, followed by a trial vector for each."""
        population = state.population
        vectors = context.to_array(population)
        size, gene_count = vectors.shape
        base_index = _RANDOM_BASE
        if self.base != "random":
            base_index = int(context.objectives.compute_sort_keys(population.scores).argmax())
        trials = _create_trial_vectors(
            vectors,
            context.rng.random((size, gene_count + 4)),
            base_index,
            self.weight if self.base == "current-to-best" else 1.0,
            self.weight,
            self.mixing,
            *broadcast_bounds(length=gene_count, **context.bounds),
        )
        return context.prepend_parents(population, context.create_offspring_from_array(trials))

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the better of each parent and its trial vector."""
        return offspring.take(select_pairwise_survivors(offspring, context)), state.memory


@jit_kernel
def _create_trial_vectors(
    vectors: Floats,
    draws: Floats,
    base_index: int,
    base_weight: float,
    scale_factor: float,
    crossover_rate: float,
    low: Floats,
    high: Floats,
) -> Floats:
    """`draws` has a uniform number for each gene, three for the donors and one for a position."""
    size, length = vectors.shape
    trials = np.empty((size, length))
    for row in range(size):
        # Three different offsets from this row, each drawn from those that are left.
        first = int(draws[row, length] * (size - 1))
        second = int(draws[row, length + 1] * (size - 2))
        second += second >= first
        third = int(draws[row, length + 2] * (size - 3))
        third += third >= min(first, second)
        third += third >= max(first, second)
        target = vectors[row]
        base = vectors[(row + 1 + third) % size if base_index < 0 else base_index]
        plus, minus = vectors[(row + 1 + first) % size], vectors[(row + 1 + second) % size]
        forced_gene = int(draws[row, length + 3] * length)
        for gene in range(length):
            mutant = (
                base_weight * base[gene]
                + (1 - base_weight) * target[gene]
                + scale_factor * (plus[gene] - minus[gene])
            )
            # Halfway to a bound, since a population that lay on it could never leave.
            mutant = (target[gene] + low[gene]) / 2 if mutant < low[gene] else mutant
            mutant = (target[gene] + high[gene]) / 2 if mutant > high[gene] else mutant
            is_crossed = (draws[row, gene] < crossover_rate) | (gene == forced_gene)
            trials[row, gene] = mutant if is_crossed else target[gene]
    return trials
