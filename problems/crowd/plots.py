"""Plots of the crowd: the grid, the clustering index and the fights."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray

from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.plots.style import COLOURS, GREY, Frame
from evosoc.problems.crowd.scene import CellMask

_LEGEND = {
    "majority": "#8FC3E6",
    "its hardcore and hangers-on": "#005A94",
    "minority": "#F5B66B",
    "its hardcore and hangers-on ": "#C24A00",
    "fighting": "#000000",
    "obstacle": "#9A9A9A",
}
_FIGHTING, _OBSTACLE, _EMPTY = 4, 5, 6
"""Indices into `_PALETTE`."""
_PALETTE = (np.array([*map(to_rgb, _LEGEND.values()), (1, 1, 1)]) * 255).round().astype(np.uint8)


def render_grid(agents: Genomes, obstacle_mask: CellMask) -> NDArray[np.uint8]:
    """Return the RGB colour of each cell, with shape (side, side, 3)."""
    colour_indices = np.where(obstacle_mask, np.uint8(_OBSTACLE), np.uint8(_EMPTY))
    agent_colours = 2 * agents["party"] + (agents["kind"] < 2)
    colour_indices[agents["y"], agents["x"]] = np.where(
        agents["fighting"] > 0, _FIGHTING, agent_colours
    )
    pixels: NDArray[np.uint8] = _PALETTE[colour_indices]
    return pixels


def render_grid_frame(agents: Genomes, obstacle_mask: CellMask) -> Frame:
    """Return the pixels and the legend of the grid."""
    return Frame(render_grid(agents, obstacle_mask), _LEGEND)


def draw_grid(axes: Axes, agents: Genomes, obstacle_mask: CellMask) -> None:
    """Draw the agents and the obstacles, with a legend."""
    axes.imshow(render_grid(agents, obstacle_mask))
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(True)
    patches = [Patch(color=colour, label=name) for name, colour in _LEGEND.items()]
    axes.legend(
        handles=patches,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        ncols=3,
        fontsize=8,
        columnspacing=1,
        handlelength=1,
    )


def draw_episode(
    figure: Figure,
    agents: Genomes,
    obstacle_mask: CellMask,
    steps: Indices,
    clustering: Floats,
    fights: Indices,
) -> None:
    """Draw the grid, `clustering` at each of `steps`, and the `fights` that start in each step."""
    figure.set_size_inches(10, 5.4)
    axes = figure.subplot_mosaic(
        [["grid", "clustering"], ["grid", "fights"]], width_ratios=[1.2, 1]
    )
    draw_grid(axes["grid"], agents, obstacle_mask)
    axes["grid"].set_title(f"Step {len(fights):,}")
    axes["clustering"].plot(steps, clustering, color=COLOURS[2])
    axes["clustering"].axhline(1, color=GREY, linestyle=":")
    axes["clustering"].set(title="Clustering index (1 is random)", ylim=(0, None))
    axes["fights"].sharex(axes["clustering"])
    fight_steps = np.flatnonzero(fights)
    axes["fights"].vlines(fight_steps + 1, 0, fights[fight_steps], color=COLOURS[1], linewidth=0.7)
    axes["fights"].set(title=f"Fights started ({fights.sum():,} in all)", xlabel="step")
    axes["fights"].set_ylim(0, fights.max(initial=0) + 0.5)
    axes["fights"].locator_params(axis="y", integer=True)
