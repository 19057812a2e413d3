"""Genetic algorithms. The algorithm applies the probabilities; the operators only vary genomes."""

import math
from typing import ClassVar, Self

import numpy as np
from numpy.random import Generator
from pydantic import model_validator

from evosoc.algorithms.base import Algorithm, advance_in_rounds
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import BREEDING_SLOTS, EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import NonNegativeInt, PositiveInt, Probability
from evosoc.numerics.indexing import find_indices_below
from evosoc.numerics.types import Indices


def sample_bernoulli_indices(count: int, probability: float, rng: Generator) -> Indices:
    """Return the indices below `count` that are each chosen with that `probability`."""
    if probability == 1:
        return np.arange(count)
    return find_indices_below(rng.random(count), probability)


class GeneticAlgorithm(Algorithm):
    """The base of algorithms that call the toolbox's `select`, `mate` and `mutate`."""

    slots: ClassVar[tuple[str, ...]] = BREEDING_SLOTS

    cxpb: Probability = 0.5
    """The crossover probability: the fraction of children that come from crossover."""
    mutpb: Probability = 0.2
    """The probability that a child is passed to the mutation operator."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require each slot whose probability is not zero."""
        probabilities = {"select": 1, "mate": self.cxpb, "mutate": self.mutpb}
        context.require_slots(*(slot for slot in self.slots if probabilities[slot] > 0))

    def _sample_mating_pairs(self, child_count: int, rng: Generator) -> Indices:
        return sample_bernoulli_indices(child_count // 2, self.cxpb, rng)

    def vary_parents(
        self,
        population: Population,
        unchanged_indices: Indices,
        parent_indices: Indices,
        context: AlgorithmContext,
    ) -> Offspring:
        """Return copies of `unchanged_indices`, followed by one child for each of `parent_indices`.

        Adjacent parents are mated with probability `cxpb`, and each child is then mutated with
        probability `mutpb`.
        """
        child_count, offset = len(parent_indices), len(unchanged_indices)
        first = 2 * self._sample_mating_pairs(child_count, context.rng)
        mutants = sample_bernoulli_indices(child_count, self.mutpb, context.rng)
        if offset:
            parent_indices = np.concatenate([unchanged_indices, parent_indices])
            first, mutants = first + offset, mutants + offset
        return context.create_offspring(population, parent_indices, (first, first + 1), mutants)


class GenerationalGA(GeneticAlgorithm):
    """A generational genetic algorithm, as DEAP's eaSimple: children replace all the parents.

    Examples
    --------
    >>> evosoc.run(problems.OneMax(length=10), algorithm="simple", elite=1, seed=1).best_fitness
    10.0
    """

    elite: NonNegativeInt = 0
    """Elitism: how many of the best individuals pass unchanged into the next generation."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require at least one child beside the elite."""
        super().validate_problem(context, size)
        if self.elite >= size:
            raise IncompatibleError(
                f"elite={self.elite} leaves no children in a population of {size}."
            )
        context.check_selection_pressure()

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the numbers of elite individuals and of children."""
        return self.elite, size - self.elite

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the elite, followed by the children of selected parents."""
        population, elite = state.population, EMPTY_INDICES
        if self.elite:
            elite = context.objectives.argsort_by_fitness(population.scores)[: self.elite]
        parents = context.select(population, len(population) - self.elite)
        return self.vary_parents(population, elite, parents, context)


class Textbook(GenerationalGA):
    """Gilbert and Troitzsch's GA (Fig. 10.7): a fixed fraction is crossed and the rest copied."""

    cxpb: Probability = 0.6
    """The exact fraction of children that come from crossover."""
    mutpb: Probability = 1.0
    """The probability that a child is passed to the mutation operator."""

    def _sample_mating_pairs(self, child_count: int, rng: Generator) -> Indices:
        return np.arange(min(math.floor(self.cxpb * child_count / 2 + 0.5), child_count // 2))


class SteadyState(GeneticAlgorithm):
    """A steady-state genetic algorithm: a few children at a time replace the worst individuals.

    A generation is as many children as the population has individuals.
    """

    children: PositiveInt = 2
    """How many children are created in each round of replacement."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require a population of at least `children`."""
        super().validate_problem(context, size)
        if self.children > size:
            raise IncompatibleError(
                f"children={self.children} is more than the population of {size}."
            )

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the numbers of parents and of children in one round."""
        return size, self.children

    def get_round_count(self, size: int) -> int:
        """Return the number of rounds that creates `size` children."""
        return size // self.children

    def advance_generation(self, state: State, context: AlgorithmContext) -> State:
        """Return the state after all the rounds of a generation."""
        return advance_in_rounds(self, state, context)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the children of one round, after the population if it needs new scores."""
        population = state.population
        # An even number is created, so that a single child can come from crossover too.
        parents = context.select(population, self.children + self.children % 2)
        unchanged = np.arange(len(population)) if context.reevaluates_parents else EMPTY_INDICES
        offspring = self.vary_parents(population, unchanged, parents, context)
        return offspring.take_first(len(unchanged) + self.children)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Replace the worst individuals in place, since a copy would cost more than the round."""
        population = state.population
        if len(offspring) > self.children:
            size = len(population)
            population = Population(offspring.genomes[:size], offspring.scores[:size])
        sort_keys = context.objectives.compute_sort_keys(population.scores)
        worst = sort_keys.argpartition(self.children - 1)[: self.children]
        population.genomes[worst] = offspring.genomes[-self.children :]
        population.scores[worst] = offspring.scores[-self.children :]
        return population, state.memory


class MuCommaLambda(GeneticAlgorithm):
    """DEAP's eaMuCommaLambda: random parents create `lambda_` children, and `select` keeps `mu`.

    A child comes from crossover, or mutation, or neither, but never both.
    """

    mu: PositiveInt | None = None
    """The number of survivors. By default, the size of the initial population."""
    lambda_: PositiveInt | None = None
    """The number of children. By default, twice `mu`."""

    @model_validator(mode="after")
    def _validate_probabilities(self) -> Self:
        if self.cxpb + self.mutpb > 1 + 1e-12:
            raise ValueError(
                f"cxpb={self.cxpb} and mutpb={self.mutpb} add up to more than 1, but a child "
                "comes from only one of the two operators. Lower one."
            )
        return self

    def get_default_population_size(self) -> int | None:
        """Return `mu`."""
        return self.mu

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return no parents, and `lambda_` children."""
        return 0, self.lambda_ or 2 * (self.mu or size)

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require enough candidates for `mu` survivors, and two parents for crossover."""
        super().validate_problem(context, size)
        parent_count, child_count = self.get_offspring_counts(size, context)
        survivor_count = self.mu or size
        if parent_count + child_count < survivor_count:
            raise IncompatibleError(
                f"lambda_={self.lambda_} is too few to select mu={survivor_count} from."
            )
        if self.cxpb > 0 and min(size, survivor_count) < 2:
            raise IncompatibleError(
                f"Crossover needs two parents, got mu={survivor_count} and population={size}. "
                "Raise them, or set cxpb=0."
            )
        context.check_memory(size + child_count)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return any competing parents, followed by the children of random parents."""
        size = len(state.population)
        parent_count, child_count = self.get_offspring_counts(size, context)
        operator_draws, parent_draws, partner_draws = context.rng.random((3, child_count))
        mated = (operator_draws < self.cxpb).nonzero()[0]
        is_mutant = (operator_draws >= self.cxpb) & (operator_draws < self.cxpb + self.mutpb)
        parents = (parent_draws * size).astype(np.intp)
        partners = (parents[mated] + 1 + (partner_draws[mated] * (size - 1)).astype(np.intp)) % size
        # The partners' children go last, where they are dropped.
        indices = np.concatenate([np.arange(parent_count), parents, partners])
        pairs = (parent_count + mated, np.arange(parent_count + child_count, len(indices)))
        mutants = parent_count + is_mutant.nonzero()[0]
        offspring = context.create_offspring(state.population, indices, pairs, mutants)
        return offspring.take_first(parent_count + child_count)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the `mu` individuals that `select` chooses."""
        survivors = context.select(offspring, self.mu or len(state.population))
        return context.gather_individuals(offspring, survivors), state.memory


class MuPlusLambda(MuCommaLambda):
    """DEAP's eaMuPlusLambda: as (mu,lambda), but the parents compete with their children."""

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return all the parents, and `lambda_` children."""
        return size, super().get_offspring_counts(size, context)[1]
