"""NSGA-II (Deb, Pratap, Agarwal and Meyarivan, 2002)."""

from typing import ClassVar

import numpy as np

from evosoc.algorithms.genetic import GeneticAlgorithm
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import Probability
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.splitmix import RngState, create_rng_state, shuffle_in_place
from evosoc.numerics.types import Floats, Indices


class NSGA2(GeneticAlgorithm):
    """NSGA-II, for several objectives: survival is by Pareto front, then by crowding distance.

    Examples
    --------
    >>> result = evosoc.run(problems.ZDT1(), algorithm="nsga2", generations=5, seed=1)
    >>> result.front_scores.shape[1]
    2
    """

    slots: ClassVar[tuple[str, ...]] = ("mate", "mutate")

    cxpb: Probability = 0.9
    """The probability that a pair of parents is crossed."""
    mutpb: Probability = 1.0
    """The probability that a child is passed to the mutation operator."""

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return all the parents, and as many children."""
        return size, size

    def argsort_by_fitness(self, scores: Floats, context: AlgorithmContext) -> Indices:
        """Return the indices front by front, and within a front the least crowded first."""
        return context.objectives.argsort_by_front(scores)

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Sort the population, as `ask` expects."""
        return population.take(self.argsort_by_fitness(population.scores, context)), {}

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the parents, followed by the children of the winners of binary tournaments."""
        parents = _run_binary_tournaments(len(state.population), create_rng_state(context.rng))
        children = self.vary_parents(state.population, EMPTY_INDICES, parents, context)
        return context.prepend_parents(state.population, children)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the better half, in sorted order."""
        order = self.argsort_by_fitness(offspring.scores, context)
        return offspring.take(order[: len(state.population)]), state.memory


@jit_kernel
def _run_binary_tournaments(size: int, rng_state: RngState) -> Indices:
    """Each individual enters twice. The population is sorted, so the lower index wins."""
    entrants = np.arange(2 * size) >> 1
    shuffle_in_place(rng_state, entrants)
    winners: Indices = np.minimum(entrants[:size], entrants[size:])
    return winners
