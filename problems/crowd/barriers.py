"""The crowd as a fitness environment for the positions of fences."""

from typing import Annotated, Any, Literal

import numpy as np
from deap.base import Toolbox
from numpy.typing import ArrayLike
from pydantic import Field
lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from scipy import ndimage

from evosoc import operators
from evosoc.core.operators import simulated
from evosoc.core.rng import create_rng, draw_seeds
from evosoc.core.settings import BoundedCount
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats
from evosoc.problems.crowd.environment import Environment
from evosoc.problems.crowd.scene import CellMask


@simulated(weights=(-1.0,))
def simulate_fight_count(genome: ArrayLike, seed: int, *, problem: Barriers) -> float:
    """Return the number of fights in one run with the fences of `genome`."""
    return float(
        problem.simulate_final_agents(seed, problem.decode_obstacle_mask(genome))["attacks"].sum()
    )


class Barriers(Environment):
    """Evolve where to put fences so that fights are fewest, and the grid stays connected.

    Examples
    --------
    >>> problems.Barriers(fences=1).describe([0.5, 0.5, 0.5])
    'fences at (30, 30) turned 90 degrees'
    """

    measure = "fights"
    figure_name = "barriers"

    start: Literal["mixed", "sides"] = "sides"
    """Whether all are scattered, or the parties start left and right at equal density."""
    fences: Annotated[int, Field(ge=1, le=1000)] = 3
    """The number of straight fences. The genes are each one's centre and angle."""
    length: BoundedCount = 20
    """The length of a fence, in cells."""

    def decode_obstacle_mask(self, genome: ArrayLike) -> CellMask:
        """Return whether each cell, [y, x], has a fence or an obstacle."""
        obstacle_mask = self.create_obstacle_mask()
        x, y, angle = np.reshape(genome, (-1, 3, 1)).swapaxes(0, 1)
        offsets = np.linspace(-self.length / 2, self.length / 2, 2 * self.length + 1)
        xs, ys = (
            np.floor(centre * self.side + offsets * projection(np.pi * angle)).astype(int)
            for centre, projection in ((x, np.cos), (y, np.sin))
        )
        # With the corner cells filled in, no agent can cross a slanting fence diagonally.
        xs, ys = np.hstack([xs, xs[:, 1:]]), np.hstack([ys, ys[:, :-1]])
        is_inside = (np.minimum(xs, ys) >= 0) & (np.maximum(xs, ys) < self.side)
        obstacle_mask[ys[is_inside], xs[is_inside]] = True
        return obstacle_mask

    def count_unreachable_cells(self, genome: ArrayLike) -> int:
        """Return the number of free cells outside the largest connected component."""
        component_sizes = np.bincount(
            ndimage.label(~self.decode_obstacle_mask(genome), np.ones((3, 3)))[0].ravel()
        )[1:]
        return int(component_sizes.sum() - component_sizes.max(initial=0))

    def toolbox(self) -> Toolbox:
        """Create the toolbox, with connectivity as a constraint."""
        if self.count_unreachable_cells([]):
            raise SettingError(
                f"obstacles={self.obstacles} disconnect the grid even without fences."
            )
        sampler_settings = {"length": 3 * self.fences, "low": 0, "high": 1}
        toolbox = self._create_toolbox(simulate_fight_count, **sampler_settings)
        toolbox.register("mate", operators.blend, alpha=0.2)
        toolbox.defaults["constraints"] = self.count_unreachable_cells
        return toolbox

    def assess(self, genome: Any, runs: int = 100, seed: int = 0) -> pd.DataFrame:
        """Compare the fences of `genome` with none and with random ones, on `runs` new seeds.

        Returns
        -------
        pandas.DataFrame
            The mean `fights`, and the number `saved` by `genome`, paired by seed, with its 95%
            confidence interval from `low` to `high`.
        """
        rng = create_rng(seed, 9)
        random_layouts: list[Floats] = []
        for _ in range(100 * runs):
            if len(random_layouts) < runs and not self.count_unreachable_cells(
                candidate := rng.random(np.size(genome))
            ):
                random_layouts.append(candidate)
        layouts: dict[str, Any] = {
            "evolved": [genome] * runs,
            "none": [[]] * runs,
            "random": np.resize(random_layouts, (runs, np.size(genome))),
        }
        seeds = draw_seeds(rng, runs)
        return self._tabulate_savings(
            {
                name: [
                    simulate_fight_count.simulation(*pair, problem=self)
                    for pair in zip(genomes, seeds, strict=True)
                ]
                for name, genomes in layouts.items()
            }
        )

    def describe(self, genome: Any) -> str:
        """Return the positions and angles of the fences as text."""
        return "fences " + "; ".join(
            f"at ({x * self.side:.0f}, {y * self.side:.0f}) turned {angle * 180:.0f} degrees"
            for x, y, angle in np.reshape(genome, (-1, 3))
        )

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw one episode of the crowd under `genome`."""
        self.create_crowd().simulate(0, self.decode_obstacle_mask(genome)).draw(figure)
