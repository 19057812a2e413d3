"""The contract of the `population` slot."""

from collections.abc import Callable, Sequence
from inspect import Parameter
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.random import Generator

from evosoc.core.individuals import IndividualFactory
from evosoc.core.objectives import Objectives
from evosoc.core.operators.operator import CodecFactory, ConfiguredOperator, Keywords, Operator
from evosoc.core.population import widen_integers
from evosoc.core.rng import create_rng_from_global_state
from evosoc.errors import ContractError
from evosoc.numerics.types import Genomes

BoundsFunction = Callable[[Keywords], Keywords]
"""Returns a mapping with `low` and `high`, or an empty one, given a sampler's settings."""
DiversityFunction = Callable[[Genomes, Keywords], float]
"""Returns the diversity of genomes, given them and a sampler's settings."""

_DEFAULT_WEIGHTS = (1.0,)


class Sampler[**P = ...](Operator):
    """An operator that creates genomes. `evosoc.sampler` describes its function and options."""

    __slots__ = ("_bounds", "_integer_range", "diversity")

    slot = "population"
    _input_names = ("n",)
    _input_keywords = frozenset({"n"})

    def __init__(
        self,
        function: Callable[..., Any],
        codec: CodecFactory | None = None,
        bounds: BoundsFunction | None = None,
        diversity: DiversityFunction | None = None,
        integer_range: BoundsFunction | None = None,
    ) -> None:
        super().__init__(function, None, codec)
        self._bounds, self._integer_range = bounds, integer_range
        self.diversity = diversity

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl,override]
        def __call__(self, *args: P.args, **settings: P.kwargs) -> ConfiguredOperator: ...
        @overload
        def __call__(
            self, n: int, rng: Generator, /, *args: P.args, **settings: P.kwargs
        ) -> Genomes: ...
        @overload
        def __call__(self, n: int, rng: Generator, **settings: Any) -> Genomes: ...
        @overload
        def __call__(self, n: int, **settings: Any) -> list[Any]: ...
        @overload
        def __call__(self, *, weights: Sequence[float], **settings: Any) -> ConfiguredOperator: ...

    def get_bounds(self, settings: Keywords) -> Keywords:
        """Return the `low` and `high` that real genes are clipped to, or an empty mapping."""
        return self._bounds(settings) if self._bounds else {}

    def get_operator_bounds(self, settings: Keywords) -> Keywords:
        """Return the `low` and `high` that operators take by default, for any type of gene."""
        return self._integer_range(settings) if self._integer_range else self.get_bounds(settings)

    def create_individual_factory(
        self, weights: Sequence[float], settings: Keywords
    ) -> IndividualFactory:
        """Return the factory that converts this sampler's genomes to DEAP individuals."""
        bounds = self.get_operator_bounds(settings)
        return IndividualFactory.from_weights(weights, self.get_codec(settings), bounds)

    def validate_settings(self, settings: Keywords, *, is_partial: bool = False) -> dict[str, Any]:
        """Return the validated settings of the function, which exclude `n` and `weights`."""
        if is_partial and "weights" in settings:
            Objectives(settings["weights"])
        function_settings = {
            name: value for name, value in settings.items() if name not in ("n", "weights")
        }
        return super().validate_settings(function_settings, is_partial=is_partial)

    def sample(self, count: int, rng: Generator, settings: Keywords) -> Genomes:
        """Return `count` new genomes. `settings` must have been validated."""
        genomes = np.ascontiguousarray(self.function(count, rng, **settings))
        has_rows = genomes.ndim > 1 or genomes.dtype.names
        if len(genomes) != count or not has_rows:
            raise ContractError(
                f"{self.__name__} returned shape {genomes.shape} of {genomes.dtype} for "
                f"n={count}. It must return a row of genes, or a record, for each individual."
            )
        return genomes

    def _list_keywords(self) -> list[Parameter]:
        weights = Parameter(
            "weights",
            Parameter.KEYWORD_ONLY,
            default=_DEFAULT_WEIGHTS,
            annotation="Sequence[float]",
        )
        return [*(entry for entry in super()._list_keywords() if entry.name != "weights"), weights]

    def _apply_to_arrays(self, n: int, *, rng: Generator, **settings: Any) -> Genomes:
        return widen_integers(self.sample(n, rng, self.validate_settings(settings)))

    def _apply_to_individuals(self, n: int, **settings: Any) -> list[Any]:
        weights = Objectives(settings.get("weights", _DEFAULT_WEIGHTS)).weights
        factory = self.create_individual_factory(weights, self.validate_settings(settings))
        return factory(self._apply_to_arrays(n, rng=create_rng_from_global_state(), **settings))
