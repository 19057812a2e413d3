"""Lossless conversion between DEAP individuals and the rows of a typed array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evosoc.adapter.samplers import is_plain_container_class
from evosoc.core.cloning import create_clone_function
from evosoc.core.individuals import (
    Individual,
    IndividualFactory,
    Record,
    Vector,
    are_unmodified,
    pack_individuals,
    set_fitness_values,
    to_genome_array,
)
from evosoc.core.population import Population
from evosoc.numerics.types import Genomes

Clone = Callable[[Any], Any]
"""Returns a deep copy of an individual."""

_NUMERIC_TYPE_CODES = "?bBhHiIlLqQfd"


@dataclass(frozen=True)
class IndividualConverter:
    """Turns a population in either storage format into DEAP individuals.

    It has no reference to the engine or to `evaluate`, so a result can keep it.
    """

    factory: IndividualFactory
    weights: Sequence[float]
    user_clone: Clone | None
    """The toolbox's `clone`, unless that is `copy.deepcopy`."""

    def __call__(self, population: Population, with_fitness: bool = True) -> list[Any]:
        """Return copies of the genomes, with the scores as their fitness if `with_fitness`."""
        individuals = self.copy_individuals(population.genomes)
        if with_fitness:
            set_fitness_values(individuals, population.scores, self.weights)
        return individuals

    def copy_individuals(self, genomes: Genomes) -> list[Any]:
        """Return DEAP individuals that share nothing with `genomes`."""
        if genomes.dtype != object:
            return self.factory(genomes)
        return list(map(self.get_clone_function(genomes[0]), genomes)) if len(genomes) else []

    def get_clone_function(self, example: Any) -> Clone:
        """Return the toolbox's `clone`, or else a fast one for individuals like `example`."""
        return self.user_clone or create_clone_function(example)


def get_genome_array(genomes: Genomes) -> Genomes:
    """Return genomes in either storage format as whole-population functions see them."""
    return to_genome_array(genomes.tolist()) if genomes.dtype == object else genomes


def pack_losslessly(genomes: Genomes, individual_class: type | None) -> Genomes | None:
    """Return genomes as a typed array, or None if that would lose information.

    Parameters
    ----------
    genomes
        A typed array, which is returned as it is, or DEAP individuals in an array of objects.
    individual_class
        The class that all individuals must have.
    """
    if genomes.dtype != object:
        return genomes
    individuals = genomes.tolist()
    is_builtin = individual_class in (Individual, Vector, Record)
    if not (is_builtin or is_plain_container_class(individual_class)):
        return None
    if set(map(type, individuals)) != {individual_class}:
        return None
    rows = pack_individuals(individuals)
    is_numeric = rows.dtype.char in _NUMERIC_TYPE_CODES and rows.size > 0
    is_lossless = (is_numeric or rows.dtype.names) and are_unmodified(individuals, rows)
    return rows if is_lossless else None
