"""The plot of a market's outputs."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.plots.style import COLOURS, LINE_STYLES


def draw_outputs(
    figure: Figure, outputs: Floats, capacity: float, equilibria: Mapping[str, float], x_label: str
) -> None:
    """Draw each individual's output, and a labelled line at each of `equilibria`."""
    axes = figure.subplots()
    figure.set_size_inches(6, 4.3)
    axes.scatter(
        np.arange(1, len(outputs) + 1),
        outputs,
        s=np.clip(900 / len(outputs), 4, 70),
        color=COLOURS[0],
        zorder=3,
        clip_on=False,
    )
    for index, (name, output) in enumerate(equilibria.items(), 1):
        axes.axhline(output, color=COLOURS[index], linestyle=LINE_STYLES[index], label=name)
    axes.set(xlim=(0.4, len(outputs) + 0.6), ylim=(0, capacity), xlabel=x_label, ylabel="output")
    axes.locator_params(axis="x", integer=True)
    figure.legend(loc="outside lower center", ncols=2)
