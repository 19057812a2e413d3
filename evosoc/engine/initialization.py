"""Creates the initial population, and infers the objectives and the individuals' class from it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.core.individuals import IndividualFactory, get_fitness_weights, to_genome_array
from evosoc.core.objectives import Objectives
from evosoc.core.population import create_object_array
from evosoc.core.problem import DEFAULT_POPULATION_SIZE
from evosoc.core.serialization import StoredTree, create_individual
from evosoc.engine.conversion import get_genome_array
from evosoc.engine.sampling import GenomeSampler
from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Genomes
from evosoc.operators.reals.space import broadcast_bounds


@dataclass(frozen=True)
class InitialPopulation:
    """The first genomes, and the properties of a run that follow from them."""

    genomes: Genomes
    """A typed array if they were sampled or given as one, and otherwise DEAP individuals."""
    objectives: Objectives
    factory: IndividualFactory
    individual_class: type | None
    """The class of the individuals, or None if the genomes have only ever been rows."""

    def list_notes(self) -> list[str]:
        """Return a note for each mutable class attribute, which all individuals share."""
        attributes = vars(self.individual_class) if self.individual_class else {}
        return [
            f"All individuals share {name} = {format_value(value)}."
            for name, value in attributes.items()
            if isinstance(value, list | set | dict) and not name.startswith("_")
        ]


class PopulationInitializer:
    """Samples the initial population, or converts one that the user gave.

    Parameters
    ----------
    sampler
        The toolbox's sampler.
    primitive_sets
        The primitive sets in which to look up the nodes of stored trees.
    """

    def __init__(self, sampler: GenomeSampler, primitive_sets: Sequence[Any]) -> None:
        self._sampler = sampler
        self._primitive_sets = primitive_sets

    def create_population(self, population: Any, rng: Generator) -> InitialPopulation:
        """Return the initial population.

        Parameters
        ----------
        population
            Individuals or genomes, which are copied; a size; or None for the sampler's size.
        rng
            The generator for a whole-population sampler.
        """
        sampler = self._sampler
        if population is None or isinstance(population, int):
            size = population or sampler.spec.registered_size
            sampler.check_memory(size or DEFAULT_POPULATION_SIZE)
            genomes = sampler.sample_genomes(size, rng)
            _validate_not_empty(genomes)
        else:
            genomes = self._import_population(population)
        if genomes.dtype == object:
            example = genomes[0]
        elif sampler.spec.individual_class is not None:
            example = sampler.spec.individual_class()
        else:
            return InitialPopulation(genomes, Objectives(sampler.weights), sampler.factory, None)
        objectives = Objectives(get_fitness_weights(example), type(example.fitness))
        has_codec = sampler.codec is not None
        factory = sampler.factory if has_codec else IndividualFactory.from_example(example)
        return InitialPopulation(genomes, objectives, factory, type(example))

    def _import_population(self, population: Any) -> Genomes:
        if isinstance(population, np.ndarray) and population.dtype != object:
            genomes = np.array(population, order="C")
        else:
            genomes = create_object_array([copy.deepcopy(genome) for genome in population])
        _validate_not_empty(genomes)
        if self._sampler.codec is not None and genomes.dtype == object:
            genomes = self._pack_trees(genomes)
        else:
            genomes = self._wrap_as_individuals(genomes)
        if self._sampler.bounds.real_genes:
            self._validate_within_bounds(get_genome_array(genomes))
            return genomes if genomes.dtype == object else genomes.astype(float)
        return genomes

    def _validate_within_bounds(self, rows: Genomes) -> None:
        if rows.dtype.kind not in "iuf" or rows.ndim != 2:
            raise SettingError(
                "The genomes in population= must be real vectors, as the toolbox's are, got "
                f"{format_value(rows[0])}."
            )
        low, high = broadcast_bounds(length=rows.shape[1], **self._sampler.bounds.real_genes)
        is_within = ((low <= rows) & (rows <= high)).all(axis=1)
        if not is_within.all():
            genome = format_value(rows[is_within.argmin()])
            raise SettingError(f"The genome {genome} in population= is outside the bounds.")

    def _wrap_as_individuals(self, genomes: Genomes) -> Genomes:
        """Give bare genes the class, and so the weights, of the toolbox's individuals."""
        sampler = self._sampler
        individuals = (
            [genome for genome in genomes if hasattr(genome, "fitness")]
            if genomes.dtype == object
            else []
        )
        if len(individuals) == len(genomes):
            return genomes
        if not genomes.dtype.names and not all(
            hasattr(genome, "__len__") or hasattr(genome, "__dict__") for genome in genomes
        ):
            raise SettingError(
                "population= needs a row of genes for each individual, got "
                f"{format_value(genomes.tolist())}."
            )
        if not individuals and not sampler.has_direction:
            raise SettingError(
                "The genomes in population= have no fitness weights to define the direction. Pass "
                "DEAP individuals, or register a `population` or `individual`."
            )
        if individuals or sampler.spec.slot is None:
            examples = create_object_array(individuals)
        else:
            examples = sampler.sample_examples(1)
        if len(examples) and examples.dtype == object:
            return create_object_array(
                [self._convert_genome(genome, examples[0]) for genome in genomes]
            )
        individual_class = sampler.spec.individual_class
        if individual_class is not None and any(hasattr(genome, "__dict__") for genome in genomes):
            example = individual_class()
            return create_object_array(
                [create_individual(genome, example, ()) for genome in genomes]
            )
        return self._convert_to_rows(genomes, examples)

    def _convert_to_rows(self, genomes: Genomes, examples: Genomes) -> Genomes:
        rows = genomes if genomes.dtype != object else to_genome_array(list(map(list, genomes)))
        is_ragged = rows.dtype == object and rows.ndim == 1
        if is_ragged or (len(examples) and rows.shape[1:] != examples.shape[1:]):
            expected = f"of shape {examples.shape[1:]}" if len(examples) else "all of one length"
            actual = "several lengths" if is_ragged else f"shape {rows.shape[1:]}"
            raise SettingError(f"The genomes in population= must be {expected}, got {actual}.")
        return create_object_array(self._sampler.factory(rows)) if rows.dtype == object else rows

    def _convert_genome(self, genome: Any, example: Any) -> Any:
        if hasattr(genome, "fitness"):
            return genome
        if isinstance(genome, np.ndarray) and not isinstance(example, np.ndarray):
            genome = genome.tolist()
        individual = create_individual(genome, example, self._primitive_sets)
        # A genome that is written as [3, 0.5] is as real-valued as the toolbox's own genomes.
        if isinstance(example, list) and set(map(type, example)) == {float}:
            individual[:] = map(float, individual)
        return individual

    def _pack_trees(self, genomes: Genomes) -> Genomes:
        """Convert DEAP's trees to the sampler's records, with the same capacity."""
        sampler = self._sampler
        assert sampler.codec is not None
        sample = sampler.sample_examples(1)
        example = sampler.factory(sample)[0]
        trees = [
            create_individual(tree, example, self._primitive_sets)
            if isinstance(tree, StoredTree)
            else tree
            for tree in genomes
        ]
        capacity = max(sample.dtype[0].shape, default=0)
        records = sampler.codec.pack(trees, capacity)
        if records.dtype != sample.dtype:
            raise SettingError(
                f"A tree in population= has {max(map(len, trees))} nodes, but max_size={capacity}."
            )
        return records


def _validate_not_empty(genomes: Genomes) -> None:
    if len(genomes) == 0:
        raise SettingError("The population is empty. It needs at least one individual.")
