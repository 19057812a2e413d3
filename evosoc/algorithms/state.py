"""The state of an algorithm between two generations."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from evosoc.core.context import AlgorithmContext
from evosoc.core.objectives import Objectives
from evosoc.core.operators import FitnessKind
from evosoc.core.population import Population

StrategyState = Mapping[str, Any]
"""An algorithm's variables other than the population: numbers, strings and arrays by name."""


class RankingContext(Protocol):
    """The part of an `AlgorithmContext` that determines the best individual."""

    @property
    def objectives(self) -> Objectives:
        """The direction and the constraints by which scores are ranked."""

    @property
    def fitness_type(self) -> FitnessKind:
        """One of "deterministic", "noisy" and "relative"."""


@dataclass(slots=True)
class State:
    """All that an algorithm carries from one generation to the next. Checkpoints store it."""

    population: Population
    """The current `genomes`, shape (n, gene_count), and their `scores`, shape (n, columns)."""
    best_so_far: Population
    """The best individual ever evaluated. Under noisy or relative fitness it is out of date."""
    evaluations: int
    """The number of evaluations so far."""
    memory: StrategyState
    """The algorithm's own variables. Users see them as `generation.memory`."""
    reports_best_so_far: bool = False
    """Whether `best_so_far` is maintained, and is the run's result, under noisy fitness too."""

    def get_best_index(self, context: RankingContext) -> int:
        """Return the index of `get_best` in the population followed by `best_so_far`."""
        fitness_type = context.fitness_type
        if fitness_type == "deterministic" or (
            self.reports_best_so_far and fitness_type == "noisy"
        ):
            return len(self.population)
        return context.objectives.find_best_index(self.population.scores)

    def get_best(self, context: RankingContext) -> Population:
        """Return the best individual ever, or that of this generation if scores expire."""
        index = self.get_best_index(context)
        if index == len(self.population):
            return self.best_so_far
        return self.population.take(np.array([index]))

    def copy(self) -> State:
        """Return a state with its own copy of the population's arrays."""
        population = Population(self.population.genomes.copy(), self.population.scores.copy())
        return replace(self, population=population)

    def convert_to_objects(self, context: AlgorithmContext) -> State:
        """Return this state with its genomes stored as DEAP individuals."""
        return replace(
            self,
            population=context.convert_to_objects(self.population),
            best_so_far=context.convert_to_objects(self.best_so_far),
        )
