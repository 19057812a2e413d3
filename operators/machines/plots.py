"""The state diagram of a finite-state machine, in a circular layout."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.bezier import BezierSegment
from matplotlib.figure import Figure
from matplotlib.patches import Circle, FancyArrowPatch
from matplotlib.path import Path

from evosoc.plots.style import COLOURS, GREY, wrap_label

_NODE_RADIUS = 0.3


def draw_machine(
    figure: Figure,
    states: Sequence[Any],
    labels: Mapping[tuple[Any, Any], Sequence[str]],
    start: Any,
    first_output: str,
) -> None:
    """Draw `states`, and an arrow for each (source, target) in `labels`, on `figure`.

    Points are represented as complex numbers, in inches.
    """
    layout_radius = 0.0 if len(states) == 1 else max(1.0, 0.3 * len(states))
    directions = {
        state: -np.exp(-2j * np.pi * index / len(states)) for index, state in enumerate(states)
    }
    width, height = layout_radius + 1.4, (layout_radius + 1.4 if len(states) > 2 else 0.9)
    figure.set_size_inches(min(max(2 * width, 4.6), 30), min(2 * height + 0.4, 30))
    axes = figure.subplots()
    for state, direction in directions.items():
        fill = "#F9DFC5" if state == start else "#DCECF6"
        axes.add_patch(
            Circle(
                _to_coordinates(layout_radius * direction),
                _NODE_RADIUS,
                facecolor=fill,
                edgecolor=GREY,
            )
        )
        axes.text(*_to_coordinates(layout_radius * direction), str(state), ha="center", va="center")
    for (source, target), texts in labels.items():
        source_centre, target_centre = (
            layout_radius * directions[source],
            layout_radius * directions[target],
        )
        if source == target:
            left, right = directions[source] * np.exp([0.55j, -0.55j])
            points = source_centre + np.array(
                [_NODE_RADIUS * left, left, right, _NODE_RADIUS * right]
            )
        else:
            # Each edge bends to its left, so that it does not overlap the reverse edge.
            normal = 0.35j * (target_centre - source_centre) / abs(target_centre - source_centre)
            control_points = [
                source_centre + fraction * (target_centre - source_centre) + normal
                for fraction in (1 / 3, 2 / 3)
            ]
            ends = [
                end + _NODE_RADIUS * (control_point - end) / abs(control_point - end)
                for end, control_point in zip(
                    (source_centre, target_centre), control_points, strict=True
                )
            ]
            points = np.array([ends[0], *control_points, ends[1]])
        curve = Path(list(map(_to_coordinates, points)), [Path.MOVETO, *[Path.CURVE4] * 3])
        colour = COLOURS[states.index(source) % len(COLOURS)]
        axes.add_patch(
            FancyArrowPatch(path=curve, arrowstyle="-|>", mutation_scale=13, color=colour)
        )
        # Near the source, where fewer arrows cross.
        label_fraction = 0.5 if source == target or len(states) < 4 else 0.25
        label_position = complex(*BezierSegment(curve.vertices)(label_fraction))
        if source == target:
            label_position += 0.22 * directions[source]
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": "none"}
        axes.text(
            *_to_coordinates(label_position),
            wrap_label(", ".join(texts), 10 if source == target else 18),
            ha="center",
            va="center",
            bbox=box,
        )
    axes.set(xlim=(-width, width), ylim=(-height, height), aspect="equal")
    axes.set_axis_off()
    figure.supxlabel(
        f"Starts in state {start} with {first_output}. Arrows read input/output.", size=9.5
    )


def _to_coordinates(point: complex) -> tuple[float, float]:
    return point.real, point.imag
