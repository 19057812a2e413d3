"""The two-party crowd as a simulation, and its recorded episodes."""

import functools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
lazy from matplotlib.figure import Figure

from evosoc.agents.simulation import Metrics, Simulation
from evosoc.core.rng import create_rng, resolve_seed
from evosoc.core.settings import NonNegativeInt, PositiveInt, validate_arguments
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.problems._shared.plotting import PopulationPlotProblem
from evosoc.problems.crowd import motion
from evosoc.problems.crowd.scene import KINDS, CellMask, Scene, move_agents, sum_by_kind
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result
lazy from evosoc.plots.animation import write_gif
lazy from evosoc.plots.style import Frame, render_figure
lazy from evosoc.problems.crowd.plots import (
    draw_episode,
    draw_grid,
    render_grid,
    render_grid_frame,
)

_MAX_FRAMES = 100


@dataclass(frozen=True)
class Episode:
    """One run of a crowd, as `Crowd.simulate` returns it."""

    crowd: Crowd
    seed: int
    blocked: CellMask
    """Whether each cell, [y, x], has an obstacle."""
    rules: motion.Rules
    agents: Genomes
    """The agents after the last step."""
    fights: Indices
    """The number of fights that started in each step."""
    clustering: Floats
    """The clustering index at the start, and after every `stride` steps."""

    def draw(self, figure: Figure) -> None:
        """Draw the final grid, the clustering index and the fights on an empty figure."""
        steps = np.minimum(np.arange(len(self.clustering)) * self.crowd.stride, len(self.fights))
        draw_episode(figure, self.agents, self.blocked, steps, self.clustering, self.fights)

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return the figure of `draw`, and save it if a `path` is given."""
        return render_figure(self.draw, path)

    def animate(self, path: str | os.PathLike[str]) -> None:
        """Run the crowd again from its seed, and save the grid as a GIF at `path`."""
        crowd = self.crowd.replace(stride=-(-self.crowd.steps // _MAX_FRAMES))
        frames = (
            (render_grid(agents, self.blocked), f"step {len(fights)}: {sum(fights)} fights so far")
            for agents, fights in crowd._iterate_strides(self.seed, self.blocked, self.rules)
        )
        write_gif(Path(path), frames)


class Crowd(Scene, Simulation, PopulationPlotProblem):
    """Two parties move on a grid, cluster, grow aggressive where they are many, and fight.

    Examples
    --------
    >>> result = evosoc.run(problems.Crowd(agents=20, side=15, steps=40), seed=1)
    >>> result.measure, result.generations
    ('aggression', 2)
    """

    measure = "aggression"
    lab_settings: ClassVar[Mapping[str, str]] = {"stride": "1"}

    stride: PositiveInt = 20
    """The number of steps in a generation, and between values of the clustering index."""

    def create_agents(self, count: int, rng: Generator) -> Genomes:
        """Return `count` agents with zero aggression, on free cells."""
        return self.place_agents(count, rng, self.create_obstacle_mask())

    def step(self, agents: Genomes, rng: Generator) -> None:
        """Take `stride` steps. Each agent has its own random stream, so `rng` is not used."""
        move_agents(agents, self.create_obstacle_mask(), self.create_rules(), self.stride)

    def measure_agents(self, agents: Genomes) -> Genomes:
        """Return each agent's aggression."""
        if agents.dtype != motion.AGENT_DTYPE:
            raise SettingError(
                "population must be the agents of a crowd, such as result.genomes, got dtype "
                f"{agents.dtype}."
            )
        return agents["aggression"]

    def compute_diversity(self, agents: Genomes) -> float:
        """Return the standard deviation of aggression, as a fraction of its maximum."""
        return float(agents["aggression"].std()) / motion.MAX_AGGRESSION

    def get_metrics(self) -> Metrics:
        """Return the fights, the clustering index, and the attacks by and on each kind of agent."""
        metrics: Metrics = {
            "fights": _count_fights,
            "clustering": functools.partial(_compute_clustering, self),
        }
        for kind, name in enumerate(KINDS):
            for field in ("attacks", "attacked"):
                metrics[f"{name}_{field}"] = functools.partial(_sum_for_kind, kind, field)
        return metrics

    def get_defaults(self) -> dict[str, Any]:
        """Return the run settings that follow from `agents`, `steps` and `stride`."""
        if self.steps % self.stride:
            raise SettingError(f"steps={self.steps} must be a multiple of stride={self.stride}.")
        return {
            "population": self.agents,
            "sized_by": "agents",
            "generations": self.steps // self.stride,
            "metrics": ["fights", "clustering"],
            "outcome": "fights",
            "costs": [name for name in self.get_metrics() if name != "clustering"],
        }

    @validate_arguments("seed")
    def simulate(
        self,
        seed: NonNegativeInt | None = None,
        blocked: ArrayLike | None = None,
        rules: motion.Rules | None = None,
    ) -> Episode:
        """Return the episode that `evosoc.run` gives with this seed.

        Parameters
        ----------
        seed
            The random seed. By default, a new one.
        blocked
            Shape (side, side). Whether each cell, [y, x], has a further obstacle.
        rules
            Rules in place of those that follow from the settings.

        Examples
        --------
        >>> problems.Crowd(agents=20, side=15, steps=40).simulate(seed=1).fights.shape
        (40,)
        """
        seed, obstacle_mask = resolve_seed(seed), self.create_obstacle_mask()
        if blocked is not None:
            if np.shape(blocked) != obstacle_mask.shape:
                raise SettingError(
                    f"blocked must have shape {obstacle_mask.shape}, got {np.shape(blocked)}."
                )
            obstacle_mask |= np.asarray(blocked, bool)
        clustering, rules = [], rules or self.create_rules()
        for agents, fights in self._iterate_strides(seed, obstacle_mask, rules):  # noqa: B007
            clustering.append(self.compute_clustering(agents, obstacle_mask))
        return Episode(
            self, seed, obstacle_mask, rules, agents, np.array(fights), np.array(clustering)
        )

    def _iterate_strides(
        self, seed: int, obstacle_mask: CellMask, rules: motion.Rules
    ) -> Iterator[tuple[Genomes, list[int]]]:
        """Yield the agents and the fights per step, at the start and after each stride."""
        agents = self.place_agents(self.agents, create_rng(seed, 0), obstacle_mask)
        fights: list[int] = []
        yield agents, fights
        for first_step in range(0, self.steps, self.stride):
            step_count = min(self.stride, self.steps - first_step)
            fights += move_agents(agents, obstacle_mask, rules, step_count).tolist()
            yield agents, fights

    def describe(self, genome: Any) -> str:
        """Return an agent's party and kind as text."""
        party = ("majority", "minority")[genome["party"]]
        return f"one of the {party}'s {KINDS[genome['kind']].replace('_', '-')}"

    def format_summary(self, result: Result) -> list[str]:
        """Return the mean aggression, and the attackers and victims of each kind."""
        agents = result.genomes
        lines = [
            f"After {result.generations * self.stride:,} steps of {len(agents):,} agents:",
            f"Mean {self.measure}: {result.record['mean']:.4g}",
        ]
        for title, field in (("Attackers", "attacks"), ("Victims", "attacked")):
            counts = (
                f"{count:,.0f} {kind.replace('_', '-')}"
                for count, kind in zip(sum_by_kind(agents, field), KINDS, strict=True)
            )
            lines.append(f"{title}: {', '.join(counts)}")
        return lines

    def show(self, generation: Generation | Result, figure: Figure) -> None:
        """Draw the agents on the grid."""
        figure.set_size_inches(5.6, 6)
        draw_grid(figure.subplots(), generation.genomes, self.create_obstacle_mask())

    def render_frame(self, generation: Generation | Result) -> Frame:
        """Return the grid as pixels."""
        return render_grid_frame(generation.genomes, self.create_obstacle_mask())

    def save(self, result: Result, directory: Path) -> None:
        """Write the figure and the animation of the run's episode to `directory`."""
        if result.generations:
            crowd = self.replace(agents=len(result.genomes), steps=result.generations * self.stride)
            episode = crowd.simulate(result.seed)
            episode.plot(directory / "crowd.png")
            episode.animate(directory / "crowd.gif")


def _count_fights(generation: Generation) -> float:
    return float(generation.genomes["attacks"].sum())


def _compute_clustering(crowd: Crowd, generation: Generation) -> float:
    return crowd.compute_clustering(generation.genomes, crowd.create_obstacle_mask())


def _sum_for_kind(kind: int, field: str, generation: Generation) -> float:
    return float(sum_by_kind(generation.genomes, field)[kind])
