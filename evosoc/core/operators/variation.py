"""The contract of the `mate` and `mutate` slots."""

import contextvars
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, overload

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.individuals import (
    coerce_to_numeric,
    pack_individuals,
    to_genome_array,
    write_genes,
)
from evosoc.core.operators.operator import CodecFactory, ConfiguredOperator, Keywords, Operator
from evosoc.core.population import validate_representation
from evosoc.core.rng import create_rng_from_global_state
from evosoc.core.settings import get_signature
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Genomes, Indices

ACTIVE_BOUNDS: contextvars.ContextVar[Keywords | None] = contextvars.ContextVar(
    "active_bounds", default=None
)
"""The sampler's `low` and `high` while a run calls a user's operator, for those that it wraps."""


class Variation(Operator):
    """The base class of crossover and mutation. `evosoc.mutation` describes the options.

    Attributes
    ----------
    parents : tuple[str, ...]
        The names of the parameters that take parents: two for crossover, one for mutation.
    needs_population : bool
        Whether the function has a keyword parameter `population`.
    """

    __slots__ = ("in_place", "needs_population", "required")

    parents: ClassVar[tuple[str, ...]]

    def __init__(
        self,
        function: Callable[..., Any],
        accepts: Collection[str] | None = None,
        in_place: bool = False,
        codec: CodecFactory | None = None,
        required: Collection[str] = (),
    ) -> None:
        self.in_place = in_place
        super().__init__(function, accepts, codec)
        self.required = required
        self.needs_population = "population" in get_signature(function).parameters

    @property
    def arguments(self) -> tuple[str, ...]:
        """The positional parameters that `function` takes before its settings."""
        return ("all_genomes", *super().arguments) if self.in_place else super().arguments

    def validate_required(self, settings: Keywords) -> None:
        """Raise `IncompatibleError` if `settings` lacks a value for a name in `required`."""
        if missing_names := [name for name in self.required if settings.get(name) is None]:
            raise IncompatibleError(
                f"{self.__name__} needs the setting {missing_names[0]!r}, since the sampler has "
                "none."
            )

    def vary(
        self, genomes: Genomes, rows: Sequence[Indices], rng: Generator, settings: Keywords
    ) -> None:
        """Replace parents in `genomes` by their children.

        Parameters
        ----------
        genomes
            The array that holds the parents. It is modified in place.
        rows
            An array of row indices for each name in `parents`. All have the same length.
        rng
            The source of random numbers.
        settings
            Validated settings.
        """
        if self.needs_population and "population" not in settings:
            if len(genomes) < 2:
                raise ContractError(
                    f"{self.__name__} reads the whole population, so it cannot vary one "
                    "individual alone. Use evosoc.run, or pass all genomes and a numpy Generator."
                )
            settings = {**settings, "population": genomes.copy()}
        if self.needs_population and not self.is_builtin:
            settings = {**settings, "population": self.convert_input(settings["population"])}
        if self.in_place:
            self.function(genomes, *rows, rng, **settings)
            return
        outputs = self.function(
            *(self.convert_input(genomes[indices]) for indices in rows), rng, **settings
        )
        if len(rows) == 1:
            outputs = (outputs,)
        elif not isinstance(outputs, tuple | list) or len(outputs) != len(rows):
            raise ContractError(f"{self.__name__} must return two arrays of children.")
        for indices, children in zip(rows, map(np.asarray, outputs), strict=True):
            expected_shape = (len(indices), *genomes.shape[1:])
            if children.shape != expected_shape:
                raise ContractError(
                    f"{self.__name__} returned shape {children.shape}. It must return the children "
                    f"in the shape of the parents, {expected_shape}."
                )
            genomes[indices] = children
            is_cast = children.dtype != genomes.dtype and genomes.dtype.kind in "biu"
            if is_cast and (genomes[indices] != children).any():
                raise ContractError(
                    f"{self.__name__} returned {children.dtype} genes that do not fit the genomes' "
                    f"{genomes.dtype}. Start from genomes of a dtype that can hold them."
                )

    def vary_individuals(
        self, parent_groups: Sequence[Sequence[Any]], rng: Generator, settings: Keywords
    ) -> None:
        """Vary DEAP individuals in place. There is one group for each name in `parents`."""
        individuals = [individual for group in parent_groups for individual in group]
        if codec := self.get_codec(settings):
            # Without `max_size`, the capacity suffices for any child of these parents.
            capacity = settings.get("max_size") or 2 * max(map(len, individuals)) + 64
            children = self._vary_stacked(codec.pack(individuals, capacity), rng, settings)
            for individual, genes in zip(individuals, codec.unpack(children), strict=True):
                list.__setitem__(individual, slice(None), genes)
            return
        genomes = pack_individuals(individuals)
        if genomes.dtype != object or genomes.ndim == 2:
            write_genes(individuals, self._vary_stacked(genomes, rng, settings))
        elif len(parent_groups[0]) > 1:
            for parents in zip(*parent_groups, strict=True):
                self.vary_individuals([[parent] for parent in parents], rng, settings)
        else:
            raise IncompatibleError(
                f"{self.__name__} needs sequences of one length, but got "
                f"{format_value(individuals)}. Use one of DEAP's operators, or your own."
            )

    def _vary_stacked(self, genomes: Genomes, rng: Generator, settings: Keywords) -> Genomes:
        """Return the children of an array that holds one group of parents after the other."""
        self.validate_required(settings)
        rows = list(np.arange(len(genomes)).reshape(len(self.parents), -1))
        if self.accepts is not None and "symbols" in self.accepts and genomes.dtype.kind in "OSU":
            # An operator that accepts any symbols only moves genes, so it can move their indices.
            validate_representation(self.__name__, self.accepts, genomes)
            gene_indices = np.arange(genomes.size).reshape(genomes.shape)
            self.vary(gene_indices, rows, rng, settings)
            return genomes.reshape(-1)[gene_indices]
        genomes = coerce_to_numeric(genomes)
        validate_representation(self.__name__, self.accepts, genomes)
        if len(genomes):
            self.vary(genomes, rows, rng, settings)
        return genomes

    def _apply_to_arrays(self, *parents: Any, rng: Generator, **settings: Any) -> Any:
        self._validate_parent_count(parents)
        shapes = [np.shape(group) for group in parents]
        if len(set(shapes)) > 1:
            raise SettingError(
                f"{self.__name__} needs two arrays of parents of the same shape, got "
                f"{shapes[0]} and {shapes[1]}."
            )
        genomes = np.ascontiguousarray(np.concatenate(parents))
        settings = self.validate_settings(self._add_active_bounds(settings, genomes))
        children = np.split(self._vary_stacked(genomes, rng, settings), len(parents))
        return children[0] if len(parents) == 1 else tuple(children)

    def _apply_to_individuals(self, *parents: Any, **settings: Any) -> tuple[Any, ...]:
        self._validate_parent_count(parents)
        settings = dict(self.fill_default_settings(settings, getattr(parents[0], "shared", {})))
        if ACTIVE_BOUNDS.get():
            settings = self._add_active_bounds(settings, to_genome_array(parents))
        parent_groups, rng = [[parent] for parent in parents], create_rng_from_global_state()
        self.vary_individuals(parent_groups, rng, self.validate_settings(settings))
        return parents

    def _add_active_bounds(self, settings: Keywords, genomes: Genomes) -> dict[str, Any]:
        """Return `settings` with `ACTIVE_BOUNDS`, if those apply to `genomes`.

        They may not: a user's wrapper can pass on a slice of the genomes, or their logarithms.
        """
        bounds = ACTIVE_BOUNDS.get()
        with_bounds = dict(self.fill_default_settings(settings, bounds or {}))
        if not bounds or with_bounds.keys() == settings.keys() or genomes.dtype.kind not in "iuf":
            return dict(settings)
        low, high = np.asarray(bounds["low"]), np.asarray(bounds["high"])
        needs_range = "sigma" in self.settings_class.model_fields and settings.get("sigma") is None
        if {low.size, high.size} <= {1, genomes.shape[-1]}:
            is_inside = ((low <= genomes) & (genomes <= high)).all()
            return with_bounds if is_inside or needs_range else dict(settings)
        if needs_range:
            raise SettingError(
                f"{self.__name__} got {genomes.shape[-1]} genes, but the sampler's bounds are for "
                f"{max(low.size, high.size)}. Give it `sigma`, or `low` and `high`."
            )
        return dict(settings)

    def _validate_parent_count(self, parents: Sequence[Any]) -> None:
        if len(parents) != len(self.parents):
            raise SettingError(
                f"{self.__name__} takes ({', '.join(self.parents)}), but got {len(parents)} "
                "arguments. Give its settings by name."
            )


class Crossover[**P = ...](Variation):
    """An operator that recombines pairs. `evosoc.crossover` describes its function."""

    __slots__ = ()

    slot = "mate"
    parents = _input_names = ("first", "second")

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl,override]
        def __call__(self, *args: P.args, **settings: P.kwargs) -> ConfiguredOperator: ...
        @overload
        def __call__(
            self,
            first: ArrayLike,
            second: ArrayLike,
            rng: Generator,
            /,
            *args: P.args,
            **settings: P.kwargs,
        ) -> tuple[Genomes, Genomes]: ...
        @overload
        def __call__(
            self, first: ArrayLike, second: ArrayLike, /, rng: Generator, **settings: Any
        ) -> tuple[Genomes, Genomes]: ...
        @overload
        def __call__[T](self, first: T, second: T, /, **settings: Any) -> tuple[T, T]: ...


class Mutation[**P = ...](Variation):
    """An operator that changes single genomes. `evosoc.mutation` describes its function."""

    __slots__ = ()

    slot = "mutate"
    parents = _input_names = ("genomes",)

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl,override]
        def __call__(self, *args: P.args, **settings: P.kwargs) -> ConfiguredOperator: ...
        @overload
        def __call__(
            self, genomes: ArrayLike, rng: Generator, /, *args: P.args, **settings: P.kwargs
        ) -> Genomes: ...
        @overload
        def __call__(self, genomes: ArrayLike, /, rng: Generator, **settings: Any) -> Genomes: ...
        @overload
        def __call__[T](self, individual: T, /, **settings: Any) -> tuple[T]: ...
