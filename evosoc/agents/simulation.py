"""`Simulation`, the base class of models in which the same agents persist through time."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from numpy.typing import ArrayLike

from evosoc.algorithms.simulation import TimeStepping
from evosoc.core.diversity import compute_diversity
from evosoc.core.individuals import Codec
from evosoc.core.operators import fitness, sampler
from evosoc.core.problem import Problem
from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Genomes

Metrics = dict[str, Callable[[Any], float]]
"""For each history column, a function of a `Generation`."""


class Simulation(Problem):
    """The base class of agent-based models: an initial state, a time step and a measure.

    Declare each setting as an annotated field, set `measure`, and override `create_agents`, `step`
    and `measure_agents`. The model then works wherever a `Problem` does, such as in `run`,
    `compare`, `sweep` and the lab. `population` is the number of agents, and a generation is one
    time step. `result.genomes` holds the agents, and `result.scores` their measure.

    The agents are one numpy array with a row or a record for each. Keep all that changes in that
    array, a clock too, so that a checkpoint holds the whole state.

    Examples
    --------
    >>> class Savings(evosoc.Simulation):
    ...     measure = "wealth"
    ...     interest: float = 0.5
    ...
    ...     def create_agents(self, count, rng):
    ...         return np.ones(count, [("wealth", float)])
    ...
    ...     def step(self, agents, rng):
    ...         agents["wealth"] *= 1 + self.interest
    ...
    ...     def measure_agents(self, agents):
    ...         return agents["wealth"]
    >>> evosoc.run(Savings(), population=3, generations=2, seed=1).history["mean"].tolist()
    [1.0, 1.5, 2.25]
    """

    measure: ClassVar[str] = "value"
    """The name, in plots and printed output, of the quantity that `measure_agents` returns."""
    is_minimized: ClassVar[bool] = False
    """Whether the best agent is the one with the lowest measure."""

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return the initial state of `count` agents.

        A run may also call it with a `count` of 1 or 2, to find the size of an agent.

        Returns
        -------
        numpy.ndarray
            A structured array of shape (count,), or an array of shape (count, variables).
        """
        raise self._create_missing_method_error("create_agents(self, count, rng)")

    def step(self, agents: Genomes, rng: Generator) -> Genomes | None:
        """Advance all agents by one time step.

        Parameters
        ----------
        agents
            A copy of the current state, to modify in place.
        rng
            The source of random numbers. It follows the seed and is checkpointed.

        Returns
        -------
        numpy.ndarray or None
            None after modifying `agents`, or else a new array of the same shape and dtype.
        """
        raise self._create_missing_method_error("step(self, agents, rng)")

    def measure_agents(self, agents: Genomes) -> ArrayLike:
        """Return the measure of each agent, with shape (count,). `agents` is read-only."""
        raise self._create_missing_method_error("measure_agents(self, agents)")

    def get_metrics(self) -> Metrics:
        """Return further history columns, each as a function of a `Generation`."""
        return {}

    def get_defaults(self) -> Mapping[str, Any]:
        """Return default run settings such as `population`, with the keys of `toolbox.defaults`."""
        return {}

    def compute_diversity(self, agents: Genomes) -> float:
        """Return the history column `diversity`, which is 0 if all agents are equal."""
        return compute_diversity(agents)

    def toolbox(self) -> Toolbox:
        """Create the toolbox that runs this simulation."""
        toolbox = Toolbox()
        weights = (-1.0 if self.is_minimized else 1.0,)
        toolbox.register("population", sample_agents, simulation=self, weights=weights)
        toolbox.register("evaluate", evaluate_agents, simulation=self)
        toolbox.metrics = self.get_metrics()
        toolbox.defaults = {
            "algorithm": TimeStepping(step_function=self.step),
            "measure": self.measure,
            "budget": "generations",
            "metrics": list(toolbox.metrics),
            "outcome": "mean",
            **self.get_defaults(),
        }
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return an agent's state as text."""
        if not isinstance(genome, Mapping):
            return f"an agent with the state {format_value(np.asarray(genome))}"
        fields = (f"{name}={format_value(value)}" for name, value in genome.items())
        return f"an agent with {', '.join(fields)}"

    def _get_codec(self) -> Codec | None:
        """Return the codec of `result.best`, if an agent is not presented as its own state."""
        return None

    def _create_missing_method_error(self, signature: str) -> ContractError:
        return ContractError(f"{type(self).__name__} must define the method {signature}.")


@sampler(
    codec=lambda settings: settings["simulation"]._get_codec(),
    diversity=lambda agents, settings: settings["simulation"].compute_diversity(agents),
)
def sample_agents(n: int, rng: Generator, *, simulation: Simulation) -> Genomes:
    """Return the initial state of `n` agents of `simulation`."""
    agents = np.asarray(simulation.create_agents(n, rng))
    has_rows = agents.ndim > 1 or agents.dtype.names is not None
    if agents.shape[:1] != (n,) or not has_rows or agents.dtype.hasobject:
        raise ContractError(
            f"create_agents must return numbers, as a structured array of shape ({n},) or an "
            f"array of shape ({n}, variables), got shape {agents.shape} and dtype {agents.dtype}."
        )
    return agents


@fitness(kind="relative")
def evaluate_agents(agents: Genomes, rng: Generator, *, simulation: Simulation) -> ArrayLike:
    """Return the measure of each agent of `simulation`."""
    values = np.asarray(simulation.measure_agents(agents))
    if values.shape != (len(agents),):
        raise ContractError(
            f"measure_agents must return shape ({len(agents)},), got shape {values.shape}."
        )
    return values
