"""The plot of an agent's model of its utility."""

import numpy as np
from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.plots.style import COLOURS, GREY


def draw_learned_utility(
    figure: Figure,
    spending: Floats,
    true_utilities: Floats,
    predicted_utilities: Floats,
    observations: tuple[Floats, Floats],
) -> None:
    """Draw both curves over `spending`, and `observations`, which are (spending, utility)."""
    axes = figure.subplots()
    figure.set_size_inches(6, 4.3)
    axes.plot(spending, true_utilities, color=GREY, linewidth=2.4, label="true utility")
    axes.plot(spending, predicted_utilities, color=COLOURS[0], linestyle="--", label="best model")
    axes.scatter(*observations, s=16, color=COLOURS[1], zorder=3, label="stored observations")
    # Fixed limits, since extreme predictions would otherwise flatten the true curve.
    margin = 0.25 * (np.ptp(true_utilities) or 1)
    limits = true_utilities.min() - margin, true_utilities.max() + margin
    axes.set(ylim=limits, xlabel="spent on good 1", ylabel="utility")
    figure.legend(loc="outside lower center", ncols=3)
