"""Time stepping of persistent agents."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.state import State
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Genomes


class TimeStepping(Algorithm):
    """Advance the same agents by one time step in each generation, with no selection or variation.

    It runs every `evosoc.Simulation`, which is the class to derive a model from.
    """

    slots: ClassVar[tuple[str, ...]] = ()
    is_model_specific: ClassVar[bool] = True

    # Excluded from stored descriptions, where `storage.simulations` gives it a key of its own.
    step_function: Callable[[Genomes, Generator], Genomes | None] = Field(exclude=True)
    """Modifies a copy of the agents in place, or returns the new agents."""

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the agents after one time step."""
        agents = context.to_array(state.population)
        # `take` copies a structured array as bytes, which is faster than `copy`.
        agents = agents.take(np.arange(len(agents)), axis=0)
        new_agents = self.step_function(agents, context.rng)
        if new_agents is not None:
            _validate_step_result(new_agents, agents)
            agents = np.ascontiguousarray(new_agents)
        return context.create_offspring_from_array(agents)


def _validate_step_result(new_agents: object, agents: Genomes) -> None:
    if not isinstance(new_agents, np.ndarray):
        actual = format_value(new_agents)
    elif new_agents.shape != agents.shape or new_agents.dtype != agents.dtype:
        actual = f"shape {new_agents.shape} and dtype {new_agents.dtype}"
    else:
        return
    raise ContractError(
        f"step must return None, or an array with the shape {agents.shape} and dtype "
        f"{agents.dtype} of the agents, got {actual}."
    )
