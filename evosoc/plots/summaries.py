"""Box plots, heat maps and bar charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import cbook
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from evosoc.numerics.types import Floats
from evosoc.plots.style import (
    COLOURS,
    GREY,
    SeriesStyle,
    create_panels,
    format_column_name,
    get_series_colour,
    wrap_label,
)

_MAX_POINTS = 200
_MAX_TICKS = 12
_MAX_ANNOTATED_COLUMNS = 8
_MAX_UNROTATED_CHARACTERS = 50


@dataclass(frozen=True)
class Box:
    """One row of a box plot.

    Attributes
    ----------
    label
        The row's name.
    values
        The sample. Infinities count in the quartiles, and are drawn at the edge of the axis.
    style
        The indices of a colour and a line style. None is the grey of a control.
    without_outcome_count
        The number of runs that failed or gave no number, which the label states.
    """

    label: str
    values: Floats
    style: SeriesStyle = (0, 0)
    without_outcome_count: int = 0


def draw_boxes(figure: Figure, groups: Mapping[str, Sequence[Box]], xlabel: str) -> None:
    """Draw a box for each setting, over its runs as points.

    Parameters
    ----------
    figure
        The figure to draw in.
    groups
        The boxes of each panel, by its title.
    xlabel
        The name of the values.
    """
    height = 1.1 + 0.38 * max(map(len, groups.values()))
    for axes, boxes in zip(
        create_panels(figure, list(groups), height), groups.values(), strict=True
    ):
        values = np.concatenate([box.values for box in boxes])
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        padding = 0.1 * ((high - low) or abs(high) or 1)
        edges = (low - padding, high + padding)
        for index, box in enumerate(boxes):
            _draw_box(axes, box, index, edges)
        if np.isinf(values).any():
            _label_infinite_edges(axes, values, edges)
        axes.set_yticks(range(len(boxes)), [_get_box_label(box) for box in boxes])
        axes.set(xlabel=format_column_name(xlabel), ylim=(len(boxes) - 0.5, -0.5))
        axes.grid(axis="x")


def _get_box_label(box: Box) -> str:
    infinite_count = np.count_nonzero(np.isinf(box.values))
    remarks = []
    if infinite_count > box.without_outcome_count:
        remarks.append(f"{infinite_count} of {len(box.values)} infinite")
    if box.without_outcome_count:
        remarks.append(f"{box.without_outcome_count} without outcome")
    return f"{wrap_label(box.label)}\n({', '.join(remarks)})" if remarks else wrap_label(box.label)


def _draw_box(axes: Axes, box: Box, index: int, edges: tuple[float, float]) -> None:
    values = box.values[~np.isnan(box.values)]
    if not len(values):
        return
    clipped = np.clip(values, *edges)
    (box_statistics,) = cbook.boxplot_stats(clipped)
    for name, probability in (("q1", 0.25), ("med", 0.5), ("q3", 0.75)):
        # A quartile between a finite and an infinite value is infinite.
        for method in ("lower", "higher"):
            neighbour = np.quantile(clipped, probability, method=method)
            if neighbour in edges:
                box_statistics[name] = neighbour
    axes.bxp(
        [box_statistics],
        positions=[index],
        orientation="horizontal",
        widths=0.6,
        showfliers=False,
        manage_ticks=False,
        medianprops={"color": "black", "linewidth": 1.8},
        boxprops={"color": GREY},
        whiskerprops={"color": GREY},
        capprops={"color": GREY},
    )
    colour = get_series_colour(box.style)
    points, is_finite = clipped[:_MAX_POINTS], np.isfinite(values[:_MAX_POINTS])
    heights = index + np.linspace(-0.2, 0.2, len(points) + 2)[1:-1]
    axes.plot(
        points[is_finite],
        heights[is_finite],
        "o",
        color=colour,
        markersize=3,
        alpha=0.6,
        markeredgewidth=0,
    )
    if not is_finite.all():
        axes.plot(points[~is_finite], heights[~is_finite], "x", color=colour, markersize=4)


def _label_infinite_edges(axes: Axes, values: Floats, edges: tuple[float, float]) -> None:
    """Replace the ticks near each edge that holds infinite values with one that names them."""
    low, high = edges
    clearance = 0.06 * (high - low)
    ticks = {
        tick: f"{tick:g}"
        for tick in np.asarray(axes.get_xticks()).tolist()
        if low + clearance < tick < high - clearance and np.isfinite(values).any()
    }
    for edge, infinity in ((low, -np.inf), (high, np.inf)):
        if infinity in values:
            ticks[edge] = str(infinity)
    axes.set_xticks(list(ticks), list(ticks.values()))


def draw_heatmaps(
    figure: Figure,
    groups: Mapping[str, Floats],
    rows: tuple[str, Sequence[object]],
    columns: tuple[str, Sequence[object]],
    label: str,
) -> None:
    """Draw a heat map for each group.

    Parameters
    ----------
    figure
        The figure to draw in.
    groups
        The values of each panel, with shape (rows, columns), by its title.
    rows, columns
        The name of each axis, and its tick labels.
    label
        The name of the values.
    """
    height = min(5.2, 1.6 + 0.5 * len(rows[1]))
    panels = create_panels(figure, list(groups), height)
    for axes, values in zip(panels, groups.values(), strict=True):
        image = axes.imshow(np.ma.masked_invalid(values), aspect="auto", interpolation="nearest")
        figure.colorbar(image, ax=axes, label=wrap_label(format_column_name(label), 28))
        for axis, (name, ticks) in ((axes.yaxis, rows), (axes.xaxis, columns)):
            step = _compute_tick_step(len(ticks))
            labels = [wrap_label(tick, 22) for tick in ticks[::step]]
            axis.set_ticks(range(0, len(ticks), step), labels)
            axis.set_label_text(format_column_name(name))
        row_count, column_count = values.shape
        character_count = column_count * max(len(str(tick)) for tick in columns[1])
        if character_count > _MAX_UNROTATED_CHARACTERS and column_count <= _MAX_TICKS:
            axes.tick_params(axis="x", labelrotation=45)
        if row_count <= _MAX_TICKS and column_count <= _MAX_ANNOTATED_COLUMNS:
            _annotate_cells(axes, image, values)


def _compute_tick_step(label_count: int) -> int:
    if label_count <= _MAX_TICKS:
        return 1
    return 2 if label_count <= 2 * _MAX_TICKS + 1 else 5 * -(-label_count // (5 * _MAX_TICKS))


def _annotate_cells(axes: Axes, image: AxesImage, values: Floats) -> None:
    low, high = image.get_clim()
    for (row, column), value in np.ndenumerate(values):
        text = f"{value:.0f}" if abs(value) >= 1e4 else f"{value:.4g}"
        is_dark = np.isfinite(value) and value < 0.45 * low + 0.55 * high
        axes.text(
            column,
            row,
            "" if np.isnan(value) else text,
            ha="center",
            va="center",
            color="white" if is_dark else "black",
        )


def draw_bars(
    figure: Figure,
    names: Sequence[str],
    series: Mapping[str, tuple[Floats, Floats | None]],
    xlabel: str,
) -> None:
    """Draw a group of horizontal bars for each name.

    Parameters
    ----------
    figure
        The figure to draw in.
    names
        The label of each group.
    series
        The values and their margins of error, each of shape (names,), by their legend entry.
    xlabel
        The name of the values.
    """
    (axes,) = create_panels(figure, [""], 1.4 + 0.5 * len(names))
    thickness = 0.8 / len(series)
    for index, (label, (values, margins)) in enumerate(series.items()):
        positions = np.arange(len(names)) - 0.4 + thickness * (index + 0.5)
        axes.barh(
            positions,
            values,
            thickness * 0.9,
            xerr=margins,
            color=COLOURS[index],
            label=label,
            capsize=2,
        )
    axes.set_yticks(range(len(names)), [wrap_label(name) for name in names])
    axes.invert_yaxis()
    axes.set_xlabel(xlabel)
    axes.grid(axis="x")
    figure.legend(loc="outside lower center", ncols=len(series))
