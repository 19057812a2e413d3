"""The two storage formats of genomes: rows of a typed array, and DEAP individuals."""

import copy
from abc import ABC, abstractmethod
from typing import Any, override

import numpy as np

from evosoc.core.context import Offspring
from evosoc.core.fitness_classes import CustomFitness
from evosoc.core.individuals import (
    LazyIndividualSequence,
    ObjectFallbackRequired,
    set_fitness_values,
)
from evosoc.core.population import Population, create_object_array, infer_representation
from evosoc.engine.conversion import Clone, IndividualConverter, pack_losslessly
from evosoc.numerics.types import Floats, Genomes, Indices

_DESCRIBED_ROW_COUNT = 64


class Backend(ABC):
    """The operations on genomes that depend on their storage format."""

    template: Genomes | None
    """An array with no rows in the dtype and shape of the genomes, or None for objects."""
    description: str
    """The format, as `result.plan` reports it."""
    clone: Clone

    @abstractmethod
    def gather(self, population: Population, indices: Indices, writable: Indices) -> Population:
        """Return the rows `indices`. The positions `writable` do not alias `population`."""

    @abstractmethod
    def import_computed(self, rows: Genomes) -> Genomes:
        """Convert a typed array that an algorithm has computed to this format."""

    @abstractmethod
    def import_sampled(self, genomes: Genomes) -> Genomes:
        """Convert a sampler's genomes to this format, or raise `ObjectFallbackRequired`."""

    @abstractmethod
    def get_individuals(self, genomes: Genomes) -> list[Any]:
        """Return DEAP individuals for user code. If it may modify them, call `commit` after it."""

    @abstractmethod
    def commit(self, individuals: list[Any], genomes: Genomes, checks_fitness: bool) -> None:
        """Store any changes to `individuals` in `genomes`, or raise `ObjectFallbackRequired`.

        If `checks_fitness`, an attribute that was set on a fitness counts as a change.
        """

    @abstractmethod
    def store_fitness(self, offspring: Offspring, scores: Floats) -> None:
        """Copy the scores of the unevaluated offspring to wherever this format repeats them."""

    @abstractmethod
    def index_fitness_attributes(self, genomes: Genomes, custom_fitness: CustomFitness) -> Any:
        """Return for each genome the index of its fitness attributes in `custom_fitness`."""


class ArrayBackend(Backend):
    """Stores genomes as the rows of a typed array, and creates individuals only on demand.

    Parameters
    ----------
    converter
        Creates the individuals.
    rows
        The initial genomes.
    individual_class
        The class of the toolbox's individuals, if the sampler returns any.
    """

    template: Genomes

    def __init__(
        self, converter: IndividualConverter, rows: Genomes, individual_class: type | None
    ) -> None:
        self.template = rows[:0].copy()
        representation = infer_representation(rows[:_DESCRIBED_ROW_COUNT])
        self.description = f"{representation} in an array of {rows.dtype}"
        self.clone = converter.user_clone or copy.deepcopy
        self._factory = converter.factory
        self._individual_class = individual_class

    @override
    def gather(self, population: Population, indices: Indices, writable: Indices) -> Population:
        return population.take(indices)

    @override
    def import_computed(self, rows: Genomes) -> Genomes:
        return rows.astype(self.template.dtype, copy=False)

    @override
    def import_sampled(self, genomes: Genomes) -> Genomes:
        if genomes.dtype == self.template.dtype:
            return genomes
        rows = pack_losslessly(genomes, self._individual_class)
        if rows is None or rows.shape[1:] != self.template.shape[1:]:
            raise ObjectFallbackRequired
        converted = rows.astype(self.template.dtype)
        if not np.array_equal(converted, rows):
            raise ObjectFallbackRequired
        return converted

    @override
    def get_individuals(self, genomes: Genomes) -> list[Any]:
        return self._factory(genomes)

    def iterate_individuals(self, genomes: Genomes, checks_fitness: bool) -> LazyIndividualSequence:
        """Return individuals that are created and committed in small blocks, which is faster."""
        return LazyIndividualSequence(genomes, self._factory, checks_fitness)

    @override
    def commit(self, individuals: list[Any], genomes: Genomes, checks_fitness: bool) -> None:
        if not self._factory.are_unmodified(individuals, genomes):
            raise ObjectFallbackRequired
        if checks_fitness and not self._factory.have_new_fitness(individuals):
            raise ObjectFallbackRequired

    @override
    def store_fitness(self, offspring: Offspring, scores: Floats) -> None:
        pass

    @override
    def index_fitness_attributes(self, genomes: Genomes, custom_fitness: CustomFitness) -> Any:
        # Setting an attribute causes the fallback to objects, so these genomes have none.
        return np.zeros(len(genomes))


class ObjectBackend(Backend):
    """Stores genomes as DEAP individuals in a one-dimensional array of objects.

    Parameters
    ----------
    converter
        Creates and clones the individuals.
    example
        One individual.
    clones_duplicates
        Whether `select` may write to individuals, as `selNSGA2` does, so that no individual may
        occupy two positions.
    """

    template = None

    def __init__(
        self, converter: IndividualConverter, example: Any, clones_duplicates: bool = False
    ) -> None:
        self.description = f"{type(example).__name__} objects"
        self.clone = converter.get_clone_function(example)
        self._factory, self._weights = converter.factory, converter.weights
        self._clones_duplicates = clones_duplicates

    @override
    def gather(self, population: Population, indices: Indices, writable: Indices) -> Population:
        gathered = population.take(indices)
        needs_clone = np.zeros(len(indices), bool)
        needs_clone[writable] = True
        if self._clones_duplicates and not needs_clone.all():
            uncloned_positions = np.empty(len(population), np.intp)
            uncloned_positions[indices] = positions = np.arange(len(indices))
            needs_clone |= uncloned_positions[indices] != positions
        clones = list(map(self.clone, gathered.genomes[needs_clone].tolist()))
        gathered.genomes[needs_clone] = create_object_array(clones)
        return gathered

    @override
    def import_computed(self, rows: Genomes) -> Genomes:
        return create_object_array(self._factory(rows))

    @override
    def import_sampled(self, genomes: Genomes) -> Genomes:
        return genomes if genomes.dtype == object else self.import_computed(genomes)

    @override
    def get_individuals(self, genomes: Genomes) -> list[Any]:
        return list(genomes.tolist())

    @override
    def commit(self, individuals: list[Any], genomes: Genomes, checks_fitness: bool) -> None:
        # A worker process returns new objects for the individuals that it has modified.
        genomes[:] = create_object_array(individuals)

    @override
    def store_fitness(self, offspring: Offspring, scores: Floats) -> None:
        set_fitness_values(offspring.genomes[offspring.unevaluated_indices], scores, self._weights)

    @override
    def index_fitness_attributes(self, genomes: Genomes, custom_fitness: CustomFitness) -> Any:
        return custom_fitness.index_attributes(genomes)
