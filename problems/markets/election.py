"""Arifovic's election operator."""

from collections.abc import Callable

import numpy as np

from evosoc.algorithms.genetic import GeneticAlgorithm
from evosoc.algorithms.state import State
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.individuals import to_genome_array
from evosoc.numerics.types import Floats, Genomes


class Election(GeneticAlgorithm):
    """Of each two parents and their two children, keep the two with the highest expected score."""

    expected: Callable[[Genomes, Genomes], Floats]
    """`expected(candidates, population)` returns the scores expected in the current population."""

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the elected individuals."""
        population = state.population
        size = len(population)
        parent_indices = context.select(population, size + size % 2)
        # The first half holds the unchanged parents, and the second half their children.
        candidates = self.vary_parents(population, parent_indices, parent_indices, context)
        genome_arrays = [
            genomes if genomes.dtype != object else to_genome_array(genomes.tolist())
            for genomes in (candidates.genomes, population.genomes)
        ]
        families = np.arange(len(candidates)).reshape(2, -1, 2).swapaxes(0, 1).reshape(-1, 4)
        ranking = np.argsort(-self.expected(*genome_arrays)[families], axis=1, kind="stable")
        elected = candidates.take(
            np.take_along_axis(families, ranking[:, :2], axis=1).reshape(-1)[:size]
        )
        return Offspring(elected.genomes, elected.scores, np.arange(size))
