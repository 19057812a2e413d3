"""The settings of a run that the engine needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evosoc.adapter.bounds import Bounds
from evosoc.core.context import BREEDING_SLOTS
from evosoc.core.operators import FitnessKind
from evosoc.engine.local_search import LocalSearch


@dataclass(frozen=True, kw_only=True)
class EngineOptions:
    """Validated settings for `create_engine`."""

    breeding_slots: Sequence[str] = BREEDING_SLOTS
    """The slots that the algorithm calls. Other operators in the toolbox are ignored."""
    accelerate: bool = True
    """Whether compiled equivalents replace DEAP's operators."""
    fitness_type: FitnessKind | None = None
    """The declared type of the fitness, or None to detect it."""
    workers: int = 1
    """The number of processes for `evaluate`."""
    allows_repeats: bool = False
    """Whether operators may turn permutations into genomes with repeated items."""
    local_search: LocalSearch | None = None
    constraints: Callable[..., Any] | None = None
    penalty: float | None = None
    """The cost of one unit of violation, or None to rank feasible genomes first."""
    bounds: Bounds | None = None
    """None if the user gave no `bounds`, and empty if they declared that there are none."""
    tolerates_errors: bool = False
    """Whether a genome on which `evaluate` fails gets the worst score."""
    counts_simulations: bool = False
    """Whether each trial of a simulated fitness counts as one evaluation."""
    is_size_independent: bool = False
    """Whether a relative fitness allows the number of evaluated genomes to change."""
    is_evaluated_externally: bool = False
    """Whether the caller supplies the scores, so that `evaluate` is never called."""
