"""The plot of a route."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.plots.style import COLOURS, wrap_label

_MAX_LABELED_STOPS = 60


def draw_route(
    figure: Figure,
    points: Floats,
    names: Sequence[object],
    title: str,
    is_geographic: bool,
    is_round_trip: bool = True,
) -> None:
    """Draw the stops and the route between them.

    `points` has shape (stops, 2): x and y, or longitude and latitude, in visiting order.
    """
    figure.set_size_inches(7, 6)
    axes = figure.subplots()
    if is_geographic and np.ptp(points[:, 0] % 360) < np.ptp(points[:, 0]) - 1e-6:
        # The stops lie on both sides of the date line.
        points = np.column_stack([points[:, 0] % 360, points[:, 1]])
    scale = min(1.0, 14 / len(points) ** 0.5)
    path = np.concatenate([points, points[:1]]) if is_round_trip else points
    axes.plot(*path.T, color=COLOURS[0], linewidth=0.25 + 1.1 * scale, zorder=1)
    axes.scatter(points[:, 0], points[:, 1], color="black", s=11 * scale**2, linewidth=0, zorder=2)
    axes.scatter(
        points[0, 0], points[0, 1], color=COLOURS[1], marker="s", s=36, zorder=3, label="start"
    )
    if len(points) > 1:
        arrow = {"arrowstyle": "-|>", "color": COLOURS[1], "shrinkB": 0}
        axes.annotate("", tuple(points[:2].mean(axis=0)), tuple(points[0]), arrowprops=arrow)
    if len(points) <= _MAX_LABELED_STOPS:
        for point, name in zip(points, names, strict=True):
            axes.annotate(
                wrap_label(name, 18), point, (4, 3), textcoords="offset points", fontsize=7
            )
    aspect_ratio = 1 / max(np.cos(np.radians(points[:, 1].mean())), 0.2) if is_geographic else 1
    axes.set_aspect(aspect_ratio, adjustable="datalim")
    axes.set_title(wrap_label(title, 80))
    if is_geographic:
        axes.set(xlabel="longitude", ylabel="latitude")
    figure.legend(loc="outside lower center")
