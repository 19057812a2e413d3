"""Termination criteria. A run ends as soon as any one of them is met."""

import math
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import Field

from evosoc.core.settings import Arguments, NonNegativeInt, PositiveFloat, PositiveInt

DEFAULT_GENERATIONS = 100
"""The number of generations if neither the call nor the toolbox gives a criterion."""
_MAX_UNBUDGETED_GENERATIONS = 10_000


class TerminationCriteria(Arguments):
    """The conditions that end a run. None disables a criterion."""

    generations: NonNegativeInt | None = None
    """The number of generations after generation 0."""
    evaluations: PositiveInt | None = None
    """The evaluation budget. A generation that might exceed it is not started."""
    seconds: PositiveFloat | None = None
    """The time limit, which is checked between generations."""
    target: Annotated[float, Field(allow_inf_nan=False)] | None = None
    """The best fitness at which to stop."""
    stall: PositiveInt | None = None
    """Generations without a better best fitness, or a better mean unless it is deterministic."""

    @property
    def has_budget(self) -> bool:
        """Whether `generations`, `evaluations` or `seconds` guarantees that the run ends."""
        return self.generations is not None or bool(self.evaluations or self.seconds)

    @property
    def is_empty(self) -> bool:
        """Whether no criterion is set."""
        return not self.has_budget and self.target is None and self.stall is None

    def ensure_budget(self) -> Self:
        """Return these criteria, with a generation limit if they might never be met."""
        return self if self.has_budget else self.replace(generations=_MAX_UNBUDGETED_GENERATIONS)

    def get_stop_reason(
        self,
        generation: int,
        next_evaluation_count: int,
        seconds: float,
        stall_count: int,
        has_reached_target: bool,
    ) -> str | None:
        """Return the name of the first criterion that is met, or None.

        `next_evaluation_count` is the largest possible count after one more generation.
        """
        if has_reached_target:
            return "target"
        if self.generations is not None and generation >= self.generations:
            return "generations"
        if self.evaluations is not None and next_evaluation_count > self.evaluations:
            return "evaluations"
        if self.stall is not None and stall_count >= self.stall:
            return "stall"
        if self.seconds is not None and seconds >= self.seconds:
            return "seconds"
        return None

    def compute_progress(self, generation: int, evaluation_count: int, seconds: float) -> float:
        """Return the largest fraction of any budget that has been used."""
        usage = (generation, evaluation_count, seconds)
        limits = (self.generations, self.evaluations, self.seconds)
        return max(used / (limit or math.inf) for used, limit in zip(usage, limits, strict=True))


class StallCounter:
    """Counts the generations since any objective last improved.

    Attributes
    ----------
    count : int
        The current number of generations without an improvement.
    """

    def __init__(self, objective_count: int) -> None:
        self._best_values = [-math.inf] * objective_count
        # Generation 0 makes it 0, even if no score in it is finite.
        self.count = -1

    def update(self, values: Sequence[float]) -> None:
        """Count a generation, given a value for each objective in which larger is better."""
        best_values = list(map(max, self._best_values, values, strict=True))
        self.count = self.count + 1 if best_values == self._best_values else 0
        self._best_values = best_values
