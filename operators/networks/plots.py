"""The diagram of a neural network's units and weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from evosoc.numerics.types import Floats
from evosoc.plots.style import COLOURS

_MAX_LINE_COUNT = 3000


def draw_network(figure: Figure, matrices: Sequence[Floats]) -> None:
    """Draw a network from its weight matrices, which have a row for each unit and its bias last."""
    sizes = [matrices[0].shape[1] - 1, *map(len, matrices)]
    heights = [(np.arange(size)[::-1] + 0.5) / size for size in sizes]
    figure.set_size_inches(7, min(3 + max(sizes) / 12, 8))
    axes = figure.subplots()
    max_magnitude = max(np.abs(matrix).max() for matrix in matrices) or 1
    for layer, matrix in enumerate(matrices):
        weights = matrix[:, :-1]
        drawn_indices = np.abs(weights).ravel().argsort()[-_MAX_LINE_COUNT:]
        target_units, source_units = np.unravel_index(drawn_indices, weights.shape)
        segments = np.empty((len(drawn_indices), 2, 2))
        segments[:, :, 0] = layer, layer + 1
        segments[:, 0, 1], segments[:, 1, 1] = (
            heights[layer][source_units],
            heights[layer + 1][target_units],
        )
        relative_weights = weights.ravel()[drawn_indices] / max_magnitude
        colours = [COLOURS[int(weight < 0)] for weight in relative_weights]
        widths = np.abs(relative_weights) * min(5, 40 / len(drawn_indices) ** 0.5)
        axes.add_collection(
            LineCollection(list(segments), colors=colours, linewidths=widths, alpha=0.75)
        )
    for layer, unit_heights in enumerate(heights):
        biases = (
            matrices[layer - 1][:, -1] / max_magnitude if layer else np.zeros(len(unit_heights))
        )
        area = min(260, 60_000 / len(unit_heights) ** 2)
        marker_style: dict[str, Any] = {
            "cmap": "RdBu",
            "vmin": -1.5,
            "vmax": 1.5,
            "edgecolors": "black",
            "zorder": 3,
        }
        axes.scatter(
            np.full(len(unit_heights), layer),
            unit_heights,
            area,
            biases,
            linewidths=0.6,
            **marker_style,
        )
    names = ["input", *["hidden"] * (len(sizes) - 2), "output"]
    axes.set_xticks(
        range(len(sizes)), [f"{size} {name}" for size, name in zip(sizes, names, strict=True)]
    )
    axes.set(yticks=[], ylim=(0, 1), xlim=(-0.15, len(sizes) - 0.85))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    figure.legend(
        [Line2D([], [], color=colour) for colour in COLOURS[:2]],
        ["positive", "negative"],
        loc="outside lower center",
        ncols=2,
        title=f"Lines are weights, and shades biases. The strongest is {max_magnitude:.3g}.",
    )
