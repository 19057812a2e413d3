"""Evolutionary programming (Fogel, Owens and Walsh, 1966), for any representation."""

from typing import ClassVar

import numpy as np

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.survival import select_best_survivors, select_tournament_survivors
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import BoundedCount


class EvolutionaryProgramming(Algorithm):
    """Evolutionary programming: each parent has one mutated child, and the better half survives."""

    slots: ClassVar[tuple[str, ...]] = ("mutate",)

    opponents: BoundedCount | None = None
    """If given, survival is by most wins against this many random opponents, not by rank."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require `mutate`."""
        context.require_slots("mutate")

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return all the parents, and one child for each."""
        return size, size

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the parents, followed by a mutant of each."""
        all_indices = np.arange(len(state.population))
        children = context.create_offspring(
            state.population, all_indices, (EMPTY_INDICES, EMPTY_INDICES), all_indices
        )
        return context.prepend_parents(state.population, children)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep half of the parents and children."""
        if self.opponents is None:
            survivors = select_best_survivors(offspring, len(state.population), context)
        else:
            survivors = select_tournament_survivors(offspring, self.opponents, context)
        return offspring.take(survivors), state.memory
