"""The contract of the `select` slot."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.individuals import to_genome_array
from evosoc.core.objectives import Objectives, compute_lexicographic_ranks
from evosoc.core.operators.operator import ConfiguredOperator, Keywords, Operator
from evosoc.core.population import create_object_array, get_read_only_view, validate_representation
from evosoc.core.rng import create_rng_from_global_state
from evosoc.core.settings import get_signature
from evosoc.errors import ContractError, SettingError, create_unknown_name_error, format_value
from evosoc.numerics.indexing import are_all_within
from evosoc.numerics.types import Floats, Indices

FitnessInput = Literal["values", "order", "objectives", "cases"]


class Selection[**P = ...](Operator):
    """An operator that selects parents. `evosoc.selection` describes its function and options."""

    __slots__ = ("needs_genomes", "sees")

    slot = "select"
    _input_names = ("fitness", "k")
    _input_keywords = frozenset({"fitness", "individuals"})

    def __init__(
        self,
        function: Callable[..., Any],
        sees: FitnessInput = "values",
        accepts: Collection[str] | None = None,
    ) -> None:
        super().__init__(function, accepts)
        if sees not in get_args(FitnessInput):
            raise create_unknown_name_error("value of sees", sees, get_args(FitnessInput))
        self.sees = sees
        self.needs_genomes = "genomes" in get_signature(function).parameters

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl,override]
        def __call__(self, *args: P.args, **settings: P.kwargs) -> ConfiguredOperator: ...
        @overload
        def __call__(
            self, fitness: ArrayLike, k: int, rng: Generator, /, *args: P.args, **settings: P.kwargs
        ) -> Indices: ...
        @overload
        def __call__(
            self, fitness: ArrayLike, k: int, rng: Generator, **settings: Any
        ) -> Indices: ...
        @overload
        def __call__[T](self, individuals: Sequence[T], k: int, **settings: Any) -> list[T]: ...

    def select(
        self, fitness: Floats, count: int, rng: Generator, settings: Keywords, genomes: Any
    ) -> Indices:
        """Return the indices of `count` selected individuals.

        Parameters
        ----------
        fitness
            Shape (n,), or (n, objectives). Larger is better.
        count
            The number of indices to return.
        rng
            The source of random numbers.
        settings
            Validated settings.
        genomes
            The n genomes. They are read only if `needs_genomes`.
        """
        if self.sees in ("objectives", "cases"):
            fitness = fitness.reshape(len(fitness), -1)
        elif fitness.ndim > 1:
            self.validate_objective_count(fitness.shape[1])
            fitness = compute_lexicographic_ranks(fitness)
        if self.needs_genomes:
            if genomes.dtype == object and genomes.ndim == 1:
                genomes = to_genome_array(genomes.tolist())
            validate_representation(self.__name__, self.accepts, genomes)
            settings = {**settings, "genomes": get_read_only_view(self.convert_input(genomes))}
        indices = np.asarray(self.function(get_read_only_view(fitness), count, rng, **settings))
        if indices.shape == (count,) and indices.dtype.kind in "iu":
            indices = indices.astype(np.intp, copy=False)
            if are_all_within(indices, 0, len(fitness)):
                return indices
        raise ContractError(
            f"{self.__name__} returned {format_value(indices)}. It must return {count} integers "
            f"from 0 to {len(fitness) - 1}."
        )

    def validate_objective_count(self, count: int) -> None:
        """Raise `IncompatibleError` if the function cannot select by `count` objectives."""
        if count > 1 and self.sees == "values":
            raise IncompatibleError(
                f"{self.__name__} needs one objective, but there are {count}. Use tournament, "
                "rank, lexicase or nsga2."
            )

    def _apply_to_arrays(
        self, fitness: Any, k: int, *, rng: Generator, genomes: Any = None, **settings: Any
    ) -> Indices:
        fitness = np.array(fitness, dtype=np.float64, order="C")
        settings = self.validate_settings(settings)
        if k == 0:
            return np.empty(0, np.intp)
        if k < 0 or fitness.ndim not in (1, 2) or not fitness.size or np.isnan(fitness).any():
            raise SettingError(
                f"{self.__name__} cannot select k={k} by fitness={format_value(fitness)}. It "
                "needs k >= 0, at least one individual, and no NaN."
            )
        if self.needs_genomes and (genomes is None or len(genomes) != len(fitness)):
            raise SettingError(f"{self.__name__} needs genomes=, with a row for each fitness.")
        if fitness.shape[1:] == (1,):
            fitness = fitness[:, 0]
        return self.select(fitness, k, rng, settings, np.asarray(genomes))

    def _apply_to_individuals(
        self, individuals: Sequence[Any], k: int, **settings: Any
    ) -> list[Any]:
        if not all(individual.fitness.valid for individual in individuals):
            raise ContractError(
                f"{self.__name__} was given individuals that are not evaluated yet."
            )
        fitness = np.array([individual.fitness.values for individual in individuals])
        if len(individuals):
            first_fitness = individuals[0].fitness
            objectives = Objectives(first_fitness.weights, type(first_fitness))
            if objectives.custom_fitness is not None:
                attribute_indices = objectives.custom_fitness.index_attributes(individuals)
                fitness = np.column_stack([fitness, attribute_indices])
            fitness = objectives.compute_selection_fitness(fitness)
        rng, genomes = create_rng_from_global_state(), create_object_array(individuals)
        indices = self._apply_to_arrays(fitness, k, rng=rng, genomes=genomes, **settings)
        return [individuals[index] for index in indices.tolist()]
