"""The contract of the `evaluate` slot."""

import contextlib
import functools
from collections.abc import Callable, Collection, Sequence
from inspect import Parameter
from typing import TYPE_CHECKING, Any, Literal, get_args, overload

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.individuals import to_genome_array
from evosoc.core.objectives import Objectives, validate_scores
from evosoc.core.operators.operator import CodecFactory, ConfiguredOperator, Keywords, Operator
from evosoc.core.population import create_object_array, get_read_only_view, validate_representation
from evosoc.core.rng import create_rng_from_global_state, preserve_global_state, seed_global_rngs
from evosoc.core.settings import PositiveInt, validate_arguments
from evosoc.errors import ContractError, create_unknown_name_error
from evosoc.numerics.types import Genomes

FitnessKind = Literal["deterministic", "noisy", "relative"]

DEFAULT_TRIALS = 5


class Evaluation[**P = ...](Operator):
    """An operator that scores genomes. `evosoc.fitness` describes its function and options."""

    __slots__ = ("kind", "size_independent", "weights")

    slot = "evaluate"
    _input_names = ("genomes",)
    _input_keywords = frozenset({"genomes", "individual"})

    def __init__(
        self,
        function: Callable[..., Any],
        kind: FitnessKind | None = None,
        weights: Sequence[float] | None = None,
        accepts: Collection[str] | None = None,
        codec: CodecFactory | None = None,
        size_independent: bool = False,
    ) -> None:
        super().__init__(function, accepts, codec)
        if kind is not None and kind not in get_args(FitnessKind):
            raise create_unknown_name_error("kind of fitness", kind, get_args(FitnessKind))
        self.kind = kind
        self.weights = None if weights is None else Objectives(weights).weights
        self.size_independent = size_independent

    if TYPE_CHECKING:

        @overload  # type: ignore[no-overload-impl,override]
        def __call__(self, *args: P.args, **settings: P.kwargs) -> ConfiguredOperator: ...
        @overload
        def __call__(
            self, genomes: ArrayLike, rng: Generator, /, *args: P.args, **settings: P.kwargs
        ) -> Any: ...
        @overload
        def __call__(self, genomes: ArrayLike, rng: Generator, **settings: Any) -> Any: ...
        @overload
        def __call__(self, individual: Any, **settings: Any) -> tuple[float, ...]: ...
        @overload
        def __call__(self, *, trials: int, **settings: Any) -> ConfiguredOperator: ...

    def compute_scores(self, genomes: Genomes, rng: Generator, settings: Keywords) -> Any:
        """Return the function's unvalidated scores. `settings` must have been validated."""
        if genomes.dtype == object:
            codec = self.get_codec(settings)
            genomes = (codec.pack if codec else to_genome_array)(genomes.tolist())
        validate_representation(self.__name__, self.accepts, genomes)
        return self.function(get_read_only_view(self.convert_input(genomes)), rng, **settings)

    def validate_direction(self, weights: Sequence[float]) -> None:
        """Raise `IncompatibleError` if the signs of `weights` differ from the declared ones."""
        if self.weights and np.sign(self.weights).tolist() != np.sign(weights).tolist():
            raise IncompatibleError(
                f"{self.__name__} has weights={self.weights}, but the individuals have "
                f"weights={tuple(weights)}. Give the population the same weights."
            )

    def _apply_to_arrays(self, genomes: Any, *, rng: Generator, **settings: Any) -> Any:
        genomes = np.ascontiguousarray(genomes)
        return self.compute_scores(genomes, rng, self.validate_settings(settings))

    def _apply_to_individuals(self, individual: Any, **settings: Any) -> tuple[float, ...]:
        if self.kind == "relative":
            raise ContractError(
                f"{self.__name__} scores each genome against the rest of the population, so it "
                "cannot score one individual alone. Use evosoc.run, or pass all genomes and a "
                "numpy Generator."
            )
        if hasattr(individual, "fitness"):
            self.validate_direction(individual.fitness.weights)
        genomes, rng = create_object_array([individual]), create_rng_from_global_state()
        values = self.compute_scores(genomes, rng, self.validate_settings(settings))
        return tuple(validate_scores(values, genomes, np.size(values))[0].tolist())


class SimulatedEvaluation[**P = ...](Evaluation[P]):
    """A noisy fitness that averages a simulation. `evosoc.simulated` describes its options."""

    __slots__ = ("simulation", "trials")

    def __init__(
        self,
        function: Callable[..., Any],
        weights: Sequence[float] | None = None,
        trials: int = DEFAULT_TRIALS,
    ) -> None:
        super().__init__(function, "noisy", weights)
        self.simulation = function
        self.trials = _validate_trials(trials)

    @property
    def arguments(self) -> tuple[str, ...]:
        """The positional parameters that the simulation takes before its settings."""
        return "genome", "seed"

    def validate_settings(self, settings: Keywords, *, is_partial: bool = False) -> dict[str, Any]:
        """Return the simulation's validated settings, plus `trials`."""
        validated = super().validate_settings(_drop_trials(settings), is_partial=is_partial)
        return validated | {"trials": _validate_trials(settings.get("trials", self.trials))}

    def bind_seeds(self, rng: Generator, settings: Keywords) -> Callable[[Genomes], Any]:
        """Draw the trials' seeds, and return a scoring function that workers can share."""
        # Many simulations take only 32 bits.
        seeds = rng.integers(0, 2**32, int(settings["trials"])).tolist()
        return functools.partial(self._compute_means, seeds, _drop_trials(settings))

    def compute_scores(self, genomes: Genomes, rng: Generator, settings: Keywords) -> Any:
        """Return each genome's mean score over the trials, with shape (n, objectives)."""
        return np.array(self.bind_seeds(rng, settings)(genomes))

    def _compute_means(self, seeds: list[int], settings: Keywords, genomes: Genomes) -> list[Any]:
        means = []
        with contextlib.nullcontext() if self.is_builtin else preserve_global_state():
            for genome in get_read_only_view(self.convert_input(genomes)):
                values = []
                for seed in seeds:
                    if not self.is_builtin:
                        seed_global_rngs(seed)
                    values.append(self.simulation(genome, seed, **settings))
                scores = validate_scores(values, [genome] * len(seeds), np.size(values[0]))
                means.append(scores.mean(axis=0))
        return means

    def _list_keywords(self) -> list[Parameter]:
        trials = Parameter("trials", Parameter.KEYWORD_ONLY, default=self.trials, annotation="int")
        return [*(entry for entry in super()._list_keywords() if entry.name != "trials"), trials]


@validate_arguments("trials")
def _validate_trials(trials: PositiveInt) -> int:
    return trials


def _drop_trials(settings: Keywords) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name != "trials"}
