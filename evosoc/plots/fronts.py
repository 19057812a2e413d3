"""The plot of a Pareto front."""

import numpy as np
from matplotlib.axes import Axes

from evosoc.numerics.types import Floats
from evosoc.plots.style import COLOURS, GREY


def draw_front(axes: Axes, scores: Floats, front: Floats) -> None:
    """Draw a Pareto front: a scatter plot for two objectives, and parallel coordinates for more.

    Parameters
    ----------
    axes
        The axes to draw in.
    scores, front
        The scores of the population and of its front, each of shape (individuals, objectives).
    """
    objective_count = scores.shape[1]
    if objective_count == 2:
        axes.scatter(
            scores[:, 0],
            scores[:, 1],
            s=9,
            color=GREY,
            alpha=0.5,
            linewidth=0,
            label="last generation",
        )
        axes.scatter(
            front[:, 0], front[:, 1], s=12, color=COLOURS[1], linewidth=0, label="its front"
        )
        axes.set(xlabel="objective 1", ylabel="objective 2")
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
        return
    front = front[np.isfinite(front).all(axis=1)]
    if len(front):
        spans = np.ptp(front, axis=0)
        scaled = (front - front.min(axis=0)) / np.where(spans > 0, spans, 1)
        axes.plot(
            np.arange(1, objective_count + 1), scaled.T, color=COLOURS[1], linewidth=0.6, alpha=0.5
        )
    axes.set(xlabel="objective", ylabel="lowest to highest on the front")
    axes.set_xticks(np.arange(1, objective_count + 1, -(-objective_count // 10)))
