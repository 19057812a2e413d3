"""The settings of a run that belong to no problem, algorithm or termination criterion."""

from collections.abc import Callable
from operator import methodcaller
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evosoc.adapter.bounds import parse_bounds
from evosoc.core.operators import FitnessKind
from evosoc.core.settings import (
    AddedSetting,
    Arguments,
    BoundedCount,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    convert_array_to_list,
)
from evosoc.engine.local_search import LocalSearch
from evosoc.runner.generation import Generation, Metric

OPTION_PREREQUISITES = {"penalty": "constraints", "tries": "local_search"}
"""For an option that has no effect alone, the option that it requires."""
_DEFAULT_IMPROVE_STEPS, _DEFAULT_MUTATE_STEPS = 1, 10


class RunOptions(Arguments):
    """The settings that affect the result of a run under any algorithm."""

    population: PositiveInt | None = None
    """The population size."""
    fitness: FitnessKind | None = None
    """Whether scores are deterministic, noisy or relative, if `evaluate` does not declare it."""
    accelerate: bool = True
    """Whether DEAP's operators are replaced by their compiled equivalents."""
    repeats: bool = False
    """Whether genomes that start as permutations may later contain an item twice."""
    constraints: Callable[..., Any] | None = None
    """A function that returns True, or numbers of at most 0, for a feasible individual."""
    penalty: PositiveFloat | None = None
    """The cost of each unit of violation. Without it, feasible individuals rank first."""
    local_search: Literal["lamarck", "baldwin"] | None = None
    """Whether each new genome keeps the result of its hill climbing, or only the score."""
    tries: BoundedCount | None = None
    """Steps of local search: by default 1 of `improve`, or without that slot 10 of `mutate`."""
    reference: Annotated[tuple[float, ...], BeforeValidator(convert_array_to_list)] | None = None
    """The reference point, with a value for each objective. It adds the metric `hypervolume`."""
    bounds: Annotated[Any, BeforeValidator(parse_bounds), AddedSetting(None)] = None
    """The (low, high) of real genes, overriding the sampler's. None declares them unbounded."""
    rescores: Annotated[BoundedCount, AddedSetting(30)] = 30
    """Under noisy fitness, how many fresh scores of the best genome give `best_fitness`."""
    budget_unit: Annotated[Literal["evaluations", "simulations"], AddedSetting("evaluations")] = (
        "evaluations"
    )
    """What `evaluations` counts. One evaluation of `@simulated` is `trials` simulations."""
    # These two change no generation that could be finished without them, so they are not stored.
    on_error: Literal["raise", "worst"] = Field("raise", exclude=True)
    """Whether an exception or a NaN in `evaluate` ends the run, or gives the worst score."""
    size_independent: bool = Field(False, exclude=True)
    """Whether a relative score is independent of the number of genomes that are scored together."""

    @model_validator(mode="after")
    def _validate_prerequisites(self) -> Self:
        for name, prerequisite in OPTION_PREREQUISITES.items():
            if getattr(self, name) and not getattr(self, prerequisite):
                raise ValueError(f"{name} has no effect without {prerequisite}.")
        return self

    def get_bounds(self) -> dict[str, Any] | None:
        """Return `bounds` by name: empty for `bounds=None`, and None if it was not given."""
        if "bounds" not in self.model_fields_set:
            return None
        return dict(zip(("low", "high"), self.bounds or (), strict=False))

    def create_local_search(self, has_improve_slot: bool) -> LocalSearch | None:
        """Return the configured local search, or None if there is none."""
        if self.local_search is None:
            return None
        default_steps = _DEFAULT_IMPROVE_STEPS if has_improve_slot else _DEFAULT_MUTATE_STEPS
        return LocalSearch(self.local_search == "lamarck", self.tries or default_steps)

    def get_metrics(self) -> dict[str, Metric]:
        """Return the history columns that `constraints` and `reference` add."""
        metrics: dict[str, Metric] = {}
        if self.constraints:
            metrics["feasible"] = _compute_feasible_fraction
        if self.reference is not None:
            metrics["hypervolume"] = methodcaller("hypervolume", self.reference)
        return metrics


def _compute_feasible_fraction(generation: Generation) -> float:
    return float((generation.violations == 0).mean())


class ExecutionOptions(Arguments):
    """The arguments that may differ between two runs of one configuration."""

    seed: NonNegativeInt | None = None
    workers: PositiveInt = 1
    progress: bool | None = None


CALL_ONLY_SETTINGS = ("out", *ExecutionOptions.model_fields)
"""The arguments of `run` that are no part of a run's configuration."""
