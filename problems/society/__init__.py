"""A 2 x 2 game on a graph, whose strategies spread by imitation."""

import functools
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field, model_validator
lazy from matplotlib.figure import Figure

from evosoc.agents.simulation import Metrics, Simulation
from evosoc.core.population import BITS, validate_representation
from evosoc.core.rng import create_rng, resolve_seed
from evosoc.core.settings import Probability
from evosoc.errors import SettingError, format_value
from evosoc.numerics.graphs import (
    Graph,
    Network,
    compute_lattice_shape,
    get_network,
    get_node_count,
)
from evosoc.numerics.splitmix import create_rng_state
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.problems._shared.plotting import PopulationPlotProblem
from evosoc.problems.dilemma.games import Payoffs
from evosoc.problems.society import updating
from evosoc.runner.api import evolve
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.plots.animation import write_gif
lazy from evosoc.plots.style import Frame
lazy from evosoc.problems.society.plots import draw_society, render_lattice, render_lattice_frame
lazy from evosoc.studies.analysis.statistics import estimate_proportion

_DEFAULT_AGENT_COUNT = 10_000
_MAX_FRAMES = 200
_FRAME_DURATION_MS = 120
_MAX_ANIMATED_AGENTS = 250_000
_MAX_FIXATION_GENERATIONS = 100_000
_MAX_EXPONENT = 700
"""The exponential of more than this overflows a float."""
_PAYOFF_NAMES = ("reward", "sucker", "temptation", "punishment")


class Society(Payoffs, Simulation, PopulationPlotProblem):
    """Neighbours on a graph play a 2 x 2 game, and copy the strategies with higher payoffs.

    Examples
    --------
    >>> society = problems.Society(temptation=2, start="one-defector")
    >>> evosoc.run(society, population=25, generations=1, seed=1).metrics
    {'cooperators': 0.64}
    """

    measure = "payoff"
    figure_name = "society"

    reward: float = 1
    """Each player's payoff when both cooperate."""
    temptation: float = 1.4
    """The payoff for defecting on a cooperator."""
    punishment: float = 0
    """Each player's payoff when both defect."""
    graph: Graph = "moore"
    """The pairs that play: a networkx graph or a named one. Its nodes are the population."""
    imitates: Graph | None = None
    """The graph of imitation, if it is not `graph`. A directed edge leads to the agent imitated."""
    update: Literal["best", "fermi", "moran", "death-birth"] = "best"
    """The rule by which strategies are copied."""
    timing: Literal["together", "in-turn"] | None = None
    """Synchronous updates (by default under best only), or one random agent at a time."""
    strength: Annotated[float, Field(ge=0)] = 5.0
    """The intensity of selection, for all rules but best: fitness is exp(strength x payoff)."""
    scores: Literal["mean", "total"] = "mean"
    """Whether a payoff is the mean over an agent's games, or their total."""
    self_play: bool = False
    """Whether each agent also plays itself."""
    mutation: Probability = 0
    """The probability that an update gives the opposite strategy."""
    start: Literal["random", "one-defector", "one-cooperator"] = "random"
    """The initial strategies. A single defector or cooperator starts in the centre."""
    cooperators: Probability = 0.5
    """The probability that an agent cooperates, with start=random."""

    @model_validator(mode="before")
    @classmethod
    def _expand_payoff_matrix(cls, settings: Any) -> Any:
        if "payoffs" not in settings:
            return settings
        matrix = np.array(settings["payoffs"], object)
        if matrix.shape not in ((2, 2), (4,)) or settings.keys() & set(_PAYOFF_NAMES):
            raise ValueError(
                f"payoffs={format_value(matrix)} must be [[reward, sucker], [temptation, "
                "punishment]], and given without those four."
            )
        other_settings = {name: value for name, value in settings.items() if name != "payoffs"}
        return other_settings | dict(zip(_PAYOFF_NAMES, matrix.ravel(), strict=True))

    def build_kernel_arguments(
        self, agent_count: int
    ) -> tuple[updating.Adjacency, updating.UpdateParameters]:
        """Return the graphs and the parameters that the kernels in `updating` take."""
        is_moran, is_total = self.update == "moran", self.scores == "total"
        adjacency = _build_adjacency(self.graph, self.imitates or self.graph, agent_count, is_moran)
        payoffs = np.array([[self.punishment, self.temptation], [self.sucker, self.reward]], float)
        max_games = np.diff(adjacency.partner_starts).max() + self.self_play if is_total else 1
        max_payoff = max_games * max(payoffs.max(), 0)
        payoff_range = max_payoff - max_games * min(payoffs.min(), 0)
        is_synchronous = self.timing == "together" if self.timing else self.update == "best"
        if is_moran and is_synchronous:
            raise SettingError("update='moran' has one birth at a time, so omit timing='together'.")
        if is_moran and self.strength * payoff_range > _MAX_EXPONENT:
            raise SettingError(
                f"Fitness would overflow with strength={self.strength:g}. Keep strength below "
                f"{_MAX_EXPONENT / payoff_range:.3g}."
            )
        return adjacency, updating.UpdateParameters(
            payoffs,
            updating.RULES.index(self.update),
            is_synchronous,
            float(self.strength),
            float(self.mutation),
            is_total,
            int(self.self_play),
            float(max_payoff),
        )

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return the initial strategies, with shape (count, 1): 1 to cooperate and 0 to defect."""
        if self.start == "random":
            return np.asarray(rng.random((count, 1)) < self.cooperators, np.int8)
        row_count, column_count = compute_lattice_shape(count)
        is_centre = np.arange(count)[:, None] == row_count // 2 * column_count + column_count // 2
        return np.asarray(is_centre == (self.start == "one-cooperator"), np.int8)

    def step(self, agents: Genomes, rng: Generator) -> None:
        """Make as many updates as there are agents."""
        strategies = _copy_strategies(agents)
        arguments = self.build_kernel_arguments(len(agents))
        updating.advance_generations(*arguments, strategies, 1, create_rng_state(rng))
        agents[:, 0] = strategies

    def measure_agents(self, agents: Genomes) -> Floats:
        """Return each agent's payoff from the games with its neighbours."""
        strategies = _copy_strategies(agents)
        arguments = self.build_kernel_arguments(len(agents))
        return updating.create_node_state(*arguments, strategies).payoffs

    def get_metrics(self) -> Metrics:
        """Return the fraction of cooperators."""
        return {"cooperators": _compute_cooperator_fraction}

    def get_defaults(self) -> dict[str, Any]:
        """Return the default run settings, with an agent for each node of the graph."""
        return {"population": self._get_agent_count(), "generations": 100, "outcome": "cooperators"}

    def _get_agent_count(self) -> int:
        return get_node_count(self.graph) or get_node_count(self.imitates) or _DEFAULT_AGENT_COUNT

    def fixation(
        self, population: int | None = None, trials: int = 10_000, seed: int | None = None
    ) -> tuple[float, float, float]:
        """Estimate the fixation probability of one cooperator on a random node.

        Parameters
        ----------
        population
            The number of agents. By default, that of a run.
        trials
            The number of independent invasions.
        seed
            The random seed. By default, a new one.

        Returns
        -------
        tuple of float
            The estimate, and the ends of its 95% confidence interval.

        Examples
        --------
        >>> society = problems.Society(graph="complete", update="moran", strength=0)
        >>> estimate, low, high = society.fixation(4, trials=400, seed=1)
        >>> 0.15 < estimate < 0.35
        True
        """
        agent_count, rng = population or self._get_agent_count(), create_rng(resolve_seed(seed))
        if self.mutation or trials < 1:
            raise SettingError(
                f"fixation requires mutation=0 and at least 1 trial, got mutation={self.mutation} "
                f"and trials={trials}."
            )
        arguments, rng_state = self.build_kernel_arguments(agent_count), create_rng_state(rng)
        fixation_count = 0
        for node in rng.integers(0, agent_count, trials):
            strategies = (np.arange(agent_count) == node).astype(np.int8)
            cooperator_count = updating.advance_generations(
                *arguments, strategies, _MAX_FIXATION_GENERATIONS, rng_state
            )
            if cooperator_count % agent_count:
                raise SettingError(
                    f"Neither strategy reached fixation in {_MAX_FIXATION_GENERATIONS:,} "
                    "generations. They may coexist, or graph may be disconnected."
                )
            fixation_count += cooperator_count == agent_count
        return estimate_proportion(fixation_count, trials)

    def describe(self, genome: Any) -> str:
        """Return an agent's strategy as text."""
        return "a cooperator" if genome[0] else "a defector"

    def _find_lattice_indices(self, agent_count: int) -> Indices | None:
        """Return the index of the agent in each cell, or None if `graph` is not a lattice."""
        if isinstance(self.graph, str):
            if self.graph not in ("torus", "moore"):
                return None
            return np.arange(agent_count).reshape(compute_lattice_shape(agent_count))
        labels = self.graph.labels
        if not all(
            isinstance(label, tuple) and tuple(map(type, label)) == (int, int) for label in labels
        ):
            return None
        coordinates = np.array(labels) - np.min(labels, axis=0)
        shape = coordinates.max(axis=0) + 1
        if shape.prod() != agent_count:
            return None
        return np.lexsort(coordinates.T[::-1]).reshape(shape)

    def show(self, generation: Generation | Result, figure: Figure) -> None:
        """Draw the agents' strategies on the lattice or the graph."""
        strategies = generation.genomes[:, 0]
        graph = get_network(self.graph, len(strategies), "agents")
        draw_society(figure, strategies, self._find_lattice_indices(len(strategies)), graph)

    def render_frame(self, generation: Generation | Result) -> Frame | None:
        """Return the lattice as pixels, or None if `graph` is not a lattice."""
        indices = self._find_lattice_indices(len(generation.genomes))
        return None if indices is None else render_lattice_frame(generation.genomes[indices, 0])

    def animate(self, path: str | os.PathLike[str], **settings: Any) -> None:
        """Run the society, and save its lattice as a GIF.

        Parameters
        ----------
        path
            The file to write.
        **settings
            Those of `evosoc.run`, such as `population`, `generations` and `seed`.
        """
        frame_interval = max(-(-(settings.get("generations") or 1) // _MAX_FRAMES), 1)
        frames, previous_strategies = [], None
        for generation in evolve(self, **settings):
            strategies = generation.genomes[:, 0]
            if (indices := self._find_lattice_indices(len(strategies))) is None:
                raise SettingError(
                    "animate requires graph='torus' or 'moore', or a full grid of (row, column) "
                    f"nodes, got graph={self.graph!r}."
                )
            if previous_strategies is None:
                previous_strategies = strategies
            if generation.number % frame_interval == 0:
                pixels = render_lattice(strategies[indices], previous_strategies[indices])
                caption = f"generation {generation.number}: {strategies.mean():.0%} cooperate"
                frames.append((pixels, caption))
            previous_strategies = strategies
        write_gif(Path(path), frames, _FRAME_DURATION_MS)

    def save(self, result: Result, directory: Path) -> None:
        """Write the figure to `directory`, and an animation if `graph` is a lattice."""
        super().save(result, directory)
        count = len(result.genomes)
        if self._find_lattice_indices(count) is not None and count <= _MAX_ANIMATED_AGENTS:
            settings = {"seed": result.seed, "population": count, "generations": result.generations}
            self.animate(directory / "society.gif", **settings)


def _copy_strategies(agents: Genomes) -> Genomes:
    # The kernels use a strategy as an index, without a bounds check.
    validate_representation("Society", BITS, agents)
    if agents.shape[1] != 1:
        raise SettingError(
            "population must have one bit per agent, 1 to cooperate and 0 to defect, got shape "
            f"{agents.shape}."
        )
    return agents[:, 0].astype(np.int8)


@functools.lru_cache(maxsize=4)
def _build_adjacency(
    graph: str | Network, imitates: str | Network, agent_count: int, reverses_imitation: bool
) -> updating.Adjacency:
    partners = get_network(graph, agent_count, "agents")
    if partners.labels and not np.array_equal(
        partners.reverse_edges().neighbours, partners.neighbours
    ):
        raise SettingError(
            "graph cannot be directed, since games are symmetric. Pass graph.to_undirected()."
        )
    role_models = get_network(imitates, agent_count, "agents").renumber_like(partners)
    if reverses_imitation:
        role_models = role_models.reverse_edges()
    return updating.Adjacency(
        partners.starts, partners.neighbours, role_models.starts, role_models.neighbours
    )


def _compute_cooperator_fraction(generation: Generation) -> float:
    return float(generation.genomes.mean())
