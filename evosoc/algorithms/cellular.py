"""The cellular genetic algorithm: one individual on each node of a graph."""

from typing import Literal

import numpy as np

from evosoc import operators
from evosoc.algorithms.genetic import GeneticAlgorithm, sample_bernoulli_indices
from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.survival import select_pairwise_survivors
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import Probability
from evosoc.numerics.graphs import Graph, get_network, get_node_count
from evosoc.numerics.types import Indices


class Cellular(GeneticAlgorithm):
    """A cellular genetic algorithm: each node mates with a neighbour, and the child may replace it.

    Examples
    --------
    >>> result = evosoc.run(problems.OneMax(length=10), algorithm="cellular", graph="ring", seed=1)
    >>> result.best_fitness
    10.0
    """

    graph: Graph = "torus"
    """A networkx graph, or ring, torus, moore, star, complete, small-world or scale-free."""
    replacement: Literal["better", "always"] = "better"
    """Whether a child must be at least as good as the individual that it replaces."""
    cxpb: Probability = 0.9
    """The crossover probability. Otherwise the child is a copy of the selected neighbour."""

    def get_default_population_size(self) -> int | None:
        """Return the number of nodes of a user's graph."""
        return get_node_count(self.graph)

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the parents if they compete, and one child for each node."""
        return (0 if self.replacement == "always" else size), size

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require one individual for each node."""
        super().validate_problem(context, size)
        get_network(self.graph, size)

    def _select_mates(self, population: Population, context: AlgorithmContext) -> Indices:
        size = len(population)
        graph, nodes = get_network(self.graph, size), np.arange(size)
        settings = context.find_operator_settings("select", operators.tournament)
        if settings is not None:
            # All the tournaments at once. Other operators are called for one node at a time.
            tournaments = nodes[:, None].repeat(settings.get("size", 2), 1)
            entrants = graph.sample_neighbours(tournaments, context.rng)
            sort_keys = context.objectives.compute_sort_keys(population.scores)
            winners: Indices = entrants[nodes, sort_keys[entrants].argmax(1)]
            return winners
        mates = nodes
        for node in range(size):
            if len(neighbours := graph.get_neighbours(node)):
                mates[node] = neighbours[context.select(population.take(neighbours), 1)[0]]
        return mates

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the parents if they compete, followed by a child for each node."""
        population = state.population
        size, mates = len(population), self._select_mates(population, context)
        crossed = sample_bernoulli_indices(size, self.cxpb, context.rng)
        mutants = sample_bernoulli_indices(size, self.mutpb, context.rng)
        # The second child of each pair goes last, where it is dropped.
        pairs = (crossed, size + np.arange(len(crossed)))
        parents = np.concatenate([mates, crossed])
        # Crossover need not be symmetric, so the order of the two parents is random.
        swapped = sample_bernoulli_indices(len(crossed), 0.5, context.rng)
        first, second = pairs[0][swapped], pairs[1][swapped]
        parents[first], parents[second] = parents[second], parents[first]
        children = context.create_offspring(population, parents, pairs, mutants).take_first(size)
        if self.replacement == "always":
            return children
        return context.prepend_parents(population, children)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Apply `replacement` at each node."""
        if self.replacement == "always":
            return offspring, state.memory
        return offspring.take(select_pairwise_survivors(offspring, context)), state.memory
