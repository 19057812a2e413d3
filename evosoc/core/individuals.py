"""Conversion between rows of an array and DEAP's individuals."""

import array
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from deap import base, creator

from evosoc.core.population import create_object_array
from evosoc.core.serialization import get_fitness_attributes
from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Floats, Genomes

NUMBER_TYPES = frozenset({bool, int, float, *(np.dtype(code).type for code in "?bBhHiIlLqQfd")})
_BLOCK_SIZE = 32


class WeightedFitness(base.Fitness):  # type: ignore[misc]
    """A DEAP fitness that carries its weights, so that no class has to be made at run time."""

    def __init__(self, weights: Sequence[float]) -> None:
        self.weights = weights

    def __deepcopy__(self, memo: dict[int, Any]) -> WeightedFitness:
        clone = WeightedFitness(self.weights)
        clone.wvalues = self.wvalues
        return clone


class Individual(list[Any]):
    """A row of genes as DEAP expects it: a list with a `fitness`."""

    fitness: Any


class Vector(Individual):
    """An individual that tells operators its bounds, when DEAP's loops call them."""

    # A slot is no attribute of the individual's own, so it stays out of rows and files.
    __slots__ = ("shared",)
    shared: Mapping[str, Any]


class Record(dict[str, Any]):
    """A row of a structured array as DEAP expects it: its fields by name, with a `fitness`."""

    fitness: Any


class ObjectFallbackRequired(Exception):
    """User code changed an individual in a way that its row in a typed array would lose."""


class Codec(Protocol):
    """Converts a representation whose individuals are not lists of the numbers in its array."""

    @property
    def individual_class(self) -> type:
        """The class of its individuals."""

    def unpack(self, genomes: Genomes) -> list[Any]:
        """Return the list of genes of each genome."""

    def pack(self, individuals: Sequence[Any], capacity: int = 0) -> Genomes:
        """Return the individuals as an array, with space for at least `capacity` genes each."""

    def compute_diversity(self, genomes: Genomes) -> float:
        """Return the diversity of the genomes, from 0 to 1."""


class IndividualFactory:
    """Creates unevaluated individuals from genomes. Their only attribute is `fitness`.

    Parameters
    ----------
    individual_class
        A subclass of `list`, `array.array` or `numpy.ndarray`, or the codec's class.
    new_fitness
        Returns an empty DEAP fitness.
    codec
        The representation's codec, if it has one.
    """

    def __init__(
        self, individual_class: Any, new_fitness: Callable[[], Any], codec: Codec | None = None
    ) -> None:
        self.codec = codec
        self.individual_class = individual_class
        self.new_fitness = new_fitness
        self.shared: Mapping[str, Any] = {}

    @classmethod
    def from_weights(
        cls,
        weights: Sequence[float],
        codec: Codec | None = None,
        shared: Mapping[str, Any] | None = None,
    ) -> IndividualFactory:
        """Return a factory of evosoc's own individuals. `shared` holds bounds for operators."""
        individual_class = codec.individual_class if codec else Vector if shared else Individual
        factory = cls(individual_class, functools.partial(WeightedFitness, weights), codec)
        factory.shared = shared or {}
        return factory

    @classmethod
    def from_example(cls, example: Any) -> IndividualFactory:
        """Return a factory of individuals with the class and the fitness class of `example`."""
        fitness_class = type(example.fitness)
        if fitness_class is WeightedFitness:
            return cls.from_weights(example.fitness.weights, None, getattr(example, "shared", None))
        # The constructors only check what they checked for the example, at more than the cost
        # of a cheap evaluation.
        has_stock_constructor = all(
            "__init__" not in vars(ancestor) or isinstance(ancestor, creator.MetaCreator)
            for ancestor in fitness_class.__mro__[:-2]
        ) and not vars(fitness_class())
        return cls(
            type(example),
            functools.partial(object.__new__, fitness_class)
            if has_stock_constructor
            else fitness_class,
        )

    def __call__(self, genomes: Genomes) -> list[Any]:
        individuals: list[Any]
        if self.codec is not None:
            individuals = list(map(self.individual_class, self.codec.unpack(genomes)))
        elif genomes.dtype.names:
            individuals = [Record(_copy_fields(row)) for row in genomes]
        elif issubclass(self.individual_class, list):
            return self._create_lists(genomes.tolist())
        elif issubclass(self.individual_class, np.ndarray):
            individuals = [row.copy().view(self.individual_class) for row in genomes]
        else:
            typecode = self.individual_class.typecode
            individuals = [
                array.array.__new__(self.individual_class, typecode, row.tobytes())
                for row in genomes
            ]
        for individual in individuals:
            individual.fitness = self.new_fitness()
        return individuals

    def are_unmodified(self, individuals: list[Any], genomes: Any) -> bool:
        """Return whether individuals made from `genomes` still hold those genes and no more."""
        return are_unmodified(individuals, self.codec.unpack(genomes) if self.codec else genomes)

    def have_new_fitness(self, individuals: list[Any]) -> bool:
        """Return whether no attribute has been set on the fitness of any of the individuals."""
        new_fitness = self.new_fitness()
        try:
            states = [individual.fitness.__dict__ for individual in individuals]
            if states.count(vars(new_fitness)) == len(states):
                return True
            states = [get_fitness_attributes(individual.fitness) for individual in individuals]
            return states.count(get_fitness_attributes(new_fitness)) == len(states)
        except ValueError:
            # An attribute that has become an array has no single truth value.
            return False

    def _create_lists(self, rows: list[list[Any]]) -> list[Any]:
        individual_class, create_list, new_fitness, individuals = (
            self.individual_class,
            list.__new__,
            self.new_fitness,
            [],
        )
        for row in rows:
            individual: Any = create_list(individual_class)
            individual += row
            individual.fitness = new_fitness()
            individuals.append(individual)
        if self.shared:
            for individual in individuals:
                individual.shared = self.shared
        return individuals


class LazyIndividualSequence:
    """Genomes as a sequence of individuals, which are created in small blocks.

    Few exist at once, so they stay in the cache and never trigger the garbage collector. Iteration
    raises `ObjectFallbackRequired` if one is modified, or with `checks_fitness` if an attribute is
    set on its fitness.
    """

    def __init__(self, genomes: Genomes, factory: IndividualFactory, checks_fitness: bool) -> None:
        self._checks_fitness = checks_fitness
        self._genomes = genomes
        self._factory = factory

    def __len__(self) -> int:
        return len(self._genomes)

    def __getitem__(self, rows: Any) -> Any:
        return (
            self._factory(self._genomes[rows]) if isinstance(rows, slice) else self._genomes[rows]
        )

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(self._iterate_blocks())

    def _iterate_blocks(self) -> Iterator[list[Any]]:
        are_flat_lists = self._genomes.ndim == 2 and issubclass(
            self._factory.individual_class, list
        )
        for start in range(0, len(self), _BLOCK_SIZE):
            block: Any = self._genomes[start : start + _BLOCK_SIZE]
            if are_flat_lists:
                block = block.tolist()
            individuals = (
                self._factory._create_lists(block) if are_flat_lists else self._factory(block)
            )
            yield individuals
            if not self._factory.are_unmodified(individuals, block) or (
                self._checks_fitness and not self._factory.have_new_fitness(individuals)
            ):
                raise ObjectFallbackRequired


def _copy_fields(row: Any) -> dict[str, Any]:
    return {name: row[name].copy() for name in row.dtype.names}


def set_fitness_values(
    individuals: Iterable[Any], scores: Floats, weights: Sequence[float]
) -> None:
    """Set each individual's fitness from its row of `scores`, of shape (n, objectives)."""
    individuals = list(individuals)
    if individuals and type(individuals[0].fitness).values is not base.Fitness.values:
        # A subclass's setter may derive attributes from the values.
        for individual, values in zip(individuals, scores[:, : len(weights)].tolist(), strict=True):
            individual.fitness.values = tuple(values)
        return
    weighted = (scores[:, : len(weights)] * weights).tolist()
    for individual, values in zip(individuals, weighted, strict=True):
        individual.fitness.wvalues = tuple(values)


def pack_individuals(individuals: Sequence[Any]) -> Genomes:
    """Return the individuals' genes as a new array.

    Genes that are not all of one numeric type stay objects, so that none changes its type.
    Genomes that are not sequences of one length give a flat array of objects.
    """
    if not individuals:
        return np.empty((0, 0))
    first = individuals[0]
    if isinstance(first, Record):
        dtype = [(name, np.asarray(part).dtype, np.shape(part)) for name, part in first.items()]
        return np.array([tuple(record.values()) for record in individuals], dtype=dtype)
    if (
        not isinstance(first, list | array.array | np.ndarray)
        or len(set(map(len, individuals))) > 1
    ):
        return create_object_array(individuals)
    if not isinstance(first, list):
        return np.array(individuals)
    genes = list(itertools.chain.from_iterable(individuals))
    gene_types = set(map(type, genes))
    if gene_types == {list}:
        nested_genomes = pack_individuals(genes)
        if nested_genomes.dtype != object:
            return nested_genomes.reshape(len(individuals), len(first), *nested_genomes.shape[1:])
    flat = (
        create_object_array(genes)
        if len(gene_types) > 1 or not gene_types <= NUMBER_TYPES
        else np.array(genes)
    )
    # Integers on both sides of the int64 limit come back as floats.
    if gene_types == {int} and flat.dtype.kind != "i":
        flat = create_object_array(genes)
    return flat.reshape(len(individuals), len(first))


def coerce_to_numeric(genomes: Genomes) -> Genomes:
    """Return packed genomes that mix ints and floats as one numeric type, and others as is."""
    if (
        genomes.dtype == object
        and genomes.ndim == 2
        and set(map(type, genomes.flat)) <= NUMBER_TYPES
    ):
        return np.array(genomes.tolist())
    return genomes


def to_genome_array(individuals: Sequence[Any]) -> Genomes:
    """Return the individuals as whole-population functions receive them."""
    return coerce_to_numeric(pack_individuals(individuals))


def write_genes(individuals: Sequence[Any], genomes: Genomes) -> None:
    """Write genomes into existing individuals, which keep their class and attributes."""
    for individual, row in zip(individuals, genomes, strict=True):
        if isinstance(individual, Record):
            individual.update(_copy_fields(row))
        elif isinstance(individual, array.array):
            individual[:] = array.array(individual.typecode, row.tolist())
        else:
            individual[:] = row if isinstance(individual, np.ndarray) else row.tolist()


def are_unmodified(individuals: list[Any], genomes: Any) -> bool:
    """Return whether individuals made from `genomes` still hold those genes and no more."""
    if sum(map(len, map(vars, individuals))) != len(individuals):
        return False
    if isinstance(genomes, list):
        return individuals == genomes
    if not individuals or isinstance(individuals[0], list):
        return bool(individuals == genomes.tolist())
    return np.array_equal(pack_individuals(individuals), genomes)


def get_fitness_weights(individual: Any) -> Any:
    """Return the weights of an individual's fitness, or raise `ContractError` if it has none."""
    fitness = vars(individual).get("fitness") if hasattr(individual, "__dict__") else None
    if not isinstance(fitness, base.Fitness):
        raise ContractError(
            f"The individual {format_value(individual)} has no fitness of its own. Make its "
            "class with creator.create(..., fitness=creator.Fitness), or use one of evosoc's "
            "samplers."
        )
    return fitness.weights
