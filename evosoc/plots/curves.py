"""Line plots against time or against a setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, FigureBase
from matplotlib.ticker import MaxNLocator

from evosoc.numerics.types import Floats
from evosoc.plots.fronts import draw_front
from evosoc.plots.style import (
    COLOURS,
    GREY,
    LINE_STYLES,
    SeriesStyle,
    create_panels,
    format_column_name,
    get_series_colour,
    wrap_label,
)

_BAND_ALPHA = 0.14
_MAX_MARKED_POINTS = 20
_MAX_METRIC_PANELS = 6
_MIN_LOG_SCALE_RATIO = 1e4
_LEGEND_ROW_INCHES = 0.2


@dataclass(frozen=True)
class Curve:
    """One line of a plot.

    Attributes
    ----------
    label
        The entry in the legend.
    x, y
        The coordinates. Shape (points,).
    band
        The lower and upper limits of a shaded band, each of shape (points,). They may be infinite.
    style
        The indices of a colour and a line style. None is the dotted grey of a control.
    """

    label: str
    x: Floats
    y: Floats
    band: tuple[Floats, Floats] | None = None
    style: SeriesStyle = (0, 0)


def create_median_curve(label: str, x: Floats, runs: Floats, style: SeriesStyle = (0, 0)) -> Curve:
    """Return the median of several runs, with their interquartile range as the band.

    Parameters
    ----------
    label, x, style
        As for `Curve`.
    runs
        Shape (runs, points). NaN values are ignored, and infinite values count.
    """
    ordered = np.sort(runs, axis=0)
    last_ranks = np.maximum((~np.isnan(runs)).sum(axis=0) - 1, 0)
    point_indices = np.arange(len(x))

    def compute_quantile(probability: float) -> Floats:
        # The midpoint of two order statistics stays defined among infinities and gaps.
        lower = ordered[np.floor(probability * last_ranks).astype(int), point_indices]
        upper = ordered[np.ceil(probability * last_ranks).astype(int), point_indices]
        with np.errstate(invalid="ignore"):
            midpoint: Floats = lower / 2 + upper / 2
        return midpoint

    band = compute_quantile(0.25), compute_quantile(0.75)
    return Curve(label, x, compute_quantile(0.5), band, style)


def draw_curves(
    figure: Figure,
    groups: Mapping[str, Sequence[Curve]],
    xlabel: str,
    ylabel: str,
    is_ecdf: bool = False,
) -> None:
    """Draw a panel for each group of curves, and one legend for all panels.

    Parameters
    ----------
    figure
        The figure to draw in.
    groups
        The curves of each panel, by its title.
    xlabel, ylabel
        The names of the axes.
    is_ecdf
        Whether to draw step functions on a scale from 0 to 1.
    """
    lines = {}
    panels = create_panels(figure, list(groups), 4 if len(groups) == 1 else 3.2)
    for axes, curves in zip(panels, groups.values(), strict=True):
        for curve in curves:
            line_style = (
                ":" if curve.style is None else LINE_STYLES[curve.style[1] % len(LINE_STYLES)]
            )
            (lines[curve.label],) = axes.plot(
                curve.x,
                curve.y,
                color=get_series_colour(curve.style),
                linestyle=line_style,
                linewidth=1.6,
                marker="o" if len(curve.x) <= _MAX_MARKED_POINTS and not is_ecdf else "",
                markersize=3.5,
                drawstyle="steps-post" if is_ecdf else "default",
            )
            if curve.band is not None:
                band = np.array(curve.band)
                if np.isinf(band).any():
                    axes.update_datalim(np.column_stack([np.tile(curve.x, 2), band.ravel()]))
                else:
                    _fill_band(axes, curve, *band)
        axes.set(xlabel=format_column_name(xlabel), ylabel=format_column_name(ylabel))
        if curves and not is_ecdf:
            _set_log_scale_if_needed(axes, *(curve.y for curve in curves))
        _draw_unbounded_bands(axes, curves)
        axes.grid(axis="y")
        if is_ecdf:
            axes.set_ylim(-0.02, 1.02)
    if any(lines):
        labels = [wrap_label(label) for label in lines]
        column_count = min(len(labels), 2 if max(map(len, labels)) > 24 else 3)
        _add_legend(figure, list(lines.values()), labels, column_count)


def _add_legend(figure: Figure, lines: list[Any], labels: list[str], column_count: int) -> None:
    """Add a legend below the panels, and increase the figure's height to hold it."""
    figure.legend(lines, labels, loc="outside lower center", ncols=column_count, handlelength=2.6)
    row_count = -(-len(labels) // column_count)
    figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * row_count)


def _fill_band(axes: Axes, curve: Curve, low: Floats, high: Floats) -> None:
    colour = get_series_colour(curve.style)
    axes.fill_between(curve.x, low, high, color=colour, alpha=_BAND_ALPHA, linewidth=0)


def _draw_unbounded_bands(axes: Axes, curves: Sequence[Curve]) -> None:
    """Draw the bands with an infinite limit up to the edge of `axes`, whose limits they fix."""
    for curve in curves:
        if curve.band is not None and np.isinf(curve.band).any():
            axes.autoscale_view()
            limits = axes.set_ylim(axes.get_ylim())
            _fill_band(axes, curve, *np.clip(curve.band, *limits))


def draw_run_history(
    figure: Figure,
    table: Mapping[str, Floats],
    trade_offs: tuple[Floats, Floats] | None = None,
    others: Mapping[str, Mapping[str, Floats]] | None = None,
    measure: str = "fitness",
) -> None:
    """Draw the history of one run: its fitness, its diversity and its metrics.

    Parameters
    ----------
    figure
        The figure to draw in.
    table
        The columns of the history, each of shape (generations,). "diversity" and the columns after
        it get a panel each.
    trade_offs
        For several objectives, the scores of the last generation and of its Pareto front, each of
        shape (individuals, objectives).
    others
        Histories to draw behind this one, by label.
    measure
        The name of the quantity in the columns "best", "mean" and "worst".
    """
    columns = list(table)
    metric_names = [name for name in columns[columns.index("diversity") :] if name != "best_ever"]
    metric_names = metric_names[:_MAX_METRIC_PANELS]
    figure.set_size_inches(7 if trade_offs is None else 11, 3 + 1.3 * len(metric_names))
    left: FigureBase = figure
    if trade_offs is not None:
        left, right = map(figure.add_subfigure, figure.add_gridspec(1, 2))  # type: ignore[call-overload]
        draw_front(right.subplots(), *trade_offs)
    fitness_axes, *metric_axes = left.subplots(
        1 + len(metric_names), sharex=True, height_ratios=[2.4] + [1] * len(metric_names)
    )
    generations = table["generation"]
    marker = "o" if len(generations) == 1 else ""
    _draw_fitness_range(fitness_axes, table, marker)
    fitness_axes.set_ylabel(format_column_name(measure) if trade_offs is None else "objective 1")
    if trade_offs is None:
        _set_log_scale_if_needed(fitness_axes, table["best"], table["worst"])
    axes_by_column = dict(zip(metric_names, metric_axes, strict=True))
    for name, axes in axes_by_column.items():
        axes.plot(generations, table[name], color=COLOURS[2], linewidth=1.4, marker=marker)
        axes.set_ylabel(wrap_label(format_column_name(name), 16))
        if name != "diversity":
            _set_log_scale_if_needed(axes, table[name])
    if others:
        _draw_other_histories(
            figure, {"mean": fitness_axes, "best": fitness_axes, **axes_by_column}, others
        )
    metric_axes[0].set_ylim(bottom=0)
    if len(generations) == 1 and not others:
        fitness_axes.set_xlim(-0.1, 1)
    metric_axes[-1].set_xlabel("generation")
    metric_axes[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    for axes in (fitness_axes, *metric_axes):
        axes.grid(axis="y")


def _draw_fitness_range(axes: Axes, table: Mapping[str, Floats], marker: str) -> None:
    generations = table["generation"]
    axes.fill_between(
        generations,
        table["worst"],
        table["best"],
        color=COLOURS[0],
        alpha=0.12,
        linewidth=0,
        label="worst to best",
    )
    for name, colour, line_width in (("mean", COLOURS[0], 2.2), ("best", COLOURS[1], 1.1)):
        axes.plot(
            generations, table[name], color=colour, linewidth=line_width, marker=marker, label=name
        )
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)


def _draw_other_histories(
    figure: Figure, axes_by_column: Mapping[str, Axes], others: Mapping[str, Mapping[str, Floats]]
) -> None:
    lines = {}
    for index, (label, table) in enumerate(others.items()):
        for name in filter(table.__contains__, axes_by_column):
            (lines[wrap_label(label, 80)],) = axes_by_column[name].plot(
                table["generation"],
                table[name],
                color=COLOURS[6 - index % 4],
                linestyle="--",
                linewidth=0.8 if name == "best" else 1.4,
                zorder=1.5,
            )
    _add_legend(figure, list(lines.values()), list(lines), column_count=1)


def _set_log_scale_if_needed(axes: Axes, *series: Floats) -> None:
    """Use a log scale for values that span orders of magnitude, which a linear scale flattens."""
    values = np.concatenate(series)
    values = values[np.isfinite(values)]
    if len(values) and values.min() > 0 and values.max() > _MIN_LOG_SCALE_RATIO * values.min():
        axes.set_yscale("log")
        # The default tick labels use mathtext, which is disabled.
        axes.yaxis.set_major_formatter("{x:g}")


def draw_mean_with_bands(
    axes: Axes,
    runs: Floats,
    label: str,
    colour_index: int = 0,
    line_width: float = 2.4,
    example_count: int = 0,
) -> None:
    """Draw the mean of several runs, with bands that hold the central 50% and 90% of them.

    Parameters
    ----------
    axes
        The axes to draw in.
    runs
        Shape (runs, generations).
    label
        The mean's entry in the legend.
    colour_index
        An index into `COLOURS`.
    line_width
        The width of the mean's line, in points.
    example_count
        The number of individual runs to draw. If it is positive, the bands are labelled too.
    """
    generations, colour = np.arange(runs.shape[1]), COLOURS[colour_index]
    axes.plot(
        generations, runs.mean(axis=0), color=colour, linewidth=line_width, label=label, zorder=3
    )
    for coverage, alpha in ((0.5, 0.22), (0.9, 0.1)):
        low, high = np.quantile(runs, [0.5 - coverage / 2, 0.5 + coverage / 2], axis=0)
        band_label = f"middle {coverage:.0%} of runs" if example_count else None
        axes.fill_between(
            generations, low, high, color=colour, alpha=alpha, linewidth=0, label=band_label
        )
    if example_count:
        lines = axes.plot(generations, runs[:example_count].T, color=GREY, linewidth=0.5, alpha=0.6)
        lines[0].set_label(f"the first {len(lines)} runs")
    axes.set_xlim(0, generations[-1])
