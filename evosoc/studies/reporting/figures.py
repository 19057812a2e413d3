"""Selection of the figures that suit a study, and preparation of their data."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from evosoc.numerics.types import Floats
from evosoc.plots.curves import Curve, create_median_curve, draw_curves, draw_run_history
from evosoc.plots.style import COLOURS, LINE_STYLES, DrawFunction, SeriesStyle, format_column_name
from evosoc.plots.summaries import Box, draw_boxes, draw_heatmaps
from evosoc.studies.analysis import statistics, targets
from evosoc.studies.design import Design, Label
from evosoc.studies.reporting.content import FigureSpec, format_outcome
lazy from evosoc.studies.study import Study

_MAX_LINES = len(COLOURS) * len(LINE_STYLES)
_MAX_BOXES = 60
_MAX_PANELS = 12
_MAX_CURVE_POINTS = 200
_BAND_CAPTION = "Bands hold the middle half of the runs."


def select_figures(study: Study) -> dict[str, FigureSpec]:
    """Return the figures that the study's design supports, by name, with the main one first."""
    design, figures = study.design, {}
    if not study.successful_records:
        return {}
    outcome, omissions = format_column_name(_get_outcome_label(study)), _describe_omissions(study)
    if design.run_count == 1 and design.maximise:
        record = study.records[0]
        table = dict(zip(record.columns, record.history, strict=True))
        draw = functools.partial(draw_run_history, table=table, measure=study.measure)
        return {"history": FigureSpec("The run by generation.", draw)}

    def add_figure(name: str, caption: str, draw: DrawFunction) -> None:
        figures[name] = FigureSpec(" ".join([caption, *omissions]), draw)

    cell_count = max(map(len, design.group_cells_by_block().values()))
    varied = [name for name in design.compared_factors if len(_list_levels(design, name)) > 1]
    if factor := _choose_response_factor(design, varied, cell_count):
        add_figure(
            "response",
            f"The median of {outcome} against {factor}. {_BAND_CAPTION}",
            functools.partial(_draw_response, study, factor),
        )
    if design.maximise and cell_count <= _MAX_LINES:
        column = _choose_convergence_column(study)
        add_figure(
            "convergence",
            f"The median of {_get_column_label(study, column)} as {study.budget_unit} are spent. "
            + _BAND_CAPTION,
            functools.partial(_draw_convergence, study, column),
        )
    if cell_count <= _MAX_BOXES:
        add_figure(
            "box",
            f"Each run's {outcome}. Boxes hold the middle half, and the heavy line is the median.",
            functools.partial(_draw_box_plot, study),
        )
    if len(varied) > 1:
        pooling = ", over the other factors" if len(varied) > 2 else ""
        add_figure(
            "heat",
            f"The median of {outcome}{pooling}.",
            functools.partial(_draw_median_heatmap, study, varied[0], varied[1]),
        )
    if design.target is not None and cell_count <= _MAX_LINES:
        add_figure(
            "ecdf",
            f"The fraction of all runs that have reached {design.target:g}. Runs that never do "
            "still count.",
            functools.partial(_draw_ecdf, study, design.target),
        )
    return figures


def _choose_response_factor(design: Design, factors: list[str], cell_count: int) -> str | None:
    """Return the numeric factor with the most levels, if it can be the x axis of a line plot."""
    levels_by_factor = {name: _list_levels(design, name) for name in factors}
    level_counts = {
        name: len(levels)
        for name, levels in levels_by_factor.items()
        if all(type(label) in (int, float) for label in levels)
    }
    factor = max(level_counts, key=level_counts.__getitem__, default=None)
    if factor is None or level_counts[factor] <= 2:
        return None
    return factor if cell_count // level_counts[factor] <= _MAX_LINES else None


def _choose_convergence_column(study: Study) -> str:
    """Return the column of the history that leads to the outcome."""
    columns = set.intersection(*(set(record.columns) for record in study.successful_records))
    if study.outcome in columns - {"evaluations"}:
        return study.outcome
    return "best_ever" if "best_ever" in columns else "mean"


def _get_outcome_label(study: Study) -> str:
    if study.outcome in ("evaluations", targets.HITTING_TIME):
        return study.outcome.replace("evaluations", study.budget_unit)
    return format_outcome(study)


def _get_column_label(study: Study, column: str) -> str:
    if column == "best_ever":
        return f"best {study.measure} so far"
    if column in ("best", "mean", "worst"):
        return f"{column} {study.measure}"
    return format_column_name(column)


def _describe_omissions(study: Study) -> list[str]:
    """Return the sentences that every caption ends with."""
    sentences = []
    if study.unranked.any():
        sentences.append("Runs without an outcome are counted in the labels, and have no rank.")
    elif study.without_outcome.any():
        sentences.append("Runs without an outcome rank last, as infinitely bad.")
    if len(study.design.group_cells_by_block()) > _MAX_PANELS:
        sentences.append(f"Only the first {_MAX_PANELS} problems are shown.")
    return sentences


def _annotate_label(study: Study, label: str, factors: list[str] | None = None) -> str:
    """Return a legend's `label`, with the number of its runs that have no outcome, if any."""
    counts = study.without_outcome.sum(axis=0)
    count = sum(
        counts[cell]
        for cell in np.flatnonzero(counts).tolist()
        if study.design.get_cell_name(cell, factors) == label
    )
    return f"{label} ({count:,} without outcome)".strip() if count else label


def _list_levels(design: Design, factor: str) -> list[Label]:
    cells = design.exclude_controls(range(len(design.cells)))
    return list(dict.fromkeys(design.get_label(cell, factor) for cell in cells))


def _assign_styles(design: Design, cells: list[int], factors: list[str]) -> dict[int, SeriesStyle]:
    """Map the first factor to colours and the others to line styles, if there are enough."""
    factorial_cells = design.exclude_controls(cells)

    def index_names(name_factors: list[str]) -> list[int]:
        indices: dict[str, int] = {}
        names = (design.get_cell_name(cell, name_factors) for cell in factorial_cells)
        return [indices.setdefault(name, len(indices)) for name in names]

    colours, line_styles = index_names(factors[:1]), index_names(factors[1:])
    if len(set(colours)) > len(COLOURS) or not 1 < len(set(line_styles)) <= len(LINE_STYLES):
        # With one factor the line style varies too, for greyscale print.
        positions = [divmod(index, len(COLOURS)) for index in index_names(factors)]
        colours = [colour for _, colour in positions]
        line_styles = [(cycle + colour) % len(LINE_STYLES) for cycle, colour in positions]
    styles: dict[int, SeriesStyle] = dict.fromkeys(cells)
    styles.update(zip(factorial_cells, zip(colours, line_styles, strict=True), strict=True))
    return styles


def _map_blocks[Panel](
    study: Study, create_panel: Callable[[list[int]], Panel]
) -> dict[str, Panel]:
    blocks = list(study.design.group_cells_by_block().items())[:_MAX_PANELS]
    return {title: create_panel(cells) for title, cells in blocks}


def _map_cells[Series](
    study: Study, create_series: Callable[[int, str, SeriesStyle], Series | None]
) -> dict[str, list[Series]]:
    """Return `create_series(cell, label, style)` for each cell, grouped into panels by block."""
    design = study.design

    def create_panel(cells: list[int]) -> list[Series]:
        return [
            series
            for cell, style in _assign_styles(design, cells, design.compared_factors).items()
            if (series := create_series(cell, design.get_cell_name(cell), style)) is not None
        ]

    return _map_blocks(study, create_panel)


def _draw_convergence(study: Study, column: str, figure: Figure) -> None:
    directions = study.get_directions(column)

    def create_curve(cell: int, label: str, style: SeriesStyle) -> Curve | None:
        label, all_records = _annotate_label(study, label), study.records_by_cell[cell]
        records = [record for record in all_records if not record.error]
        if not records:
            return Curve(label, np.empty(0), np.empty(0), style=style) if all_records else None
        counts_by_run = [record.get_column("evaluations") for record in records]
        longest = max(counts_by_run, key=lambda counts: counts[-1])
        grid = longest[np.unique(np.linspace(0, len(longest) - 1, _MAX_CURVE_POINTS).astype(int))]
        # A run that has stopped keeps its last value, so the median is always over all runs.
        runs = [
            record.get_column(column)[np.maximum(counts.searchsorted(grid, "right") - 1, 0)]
            for record, counts in zip(records, counts_by_run, strict=True)
        ]
        failed_runs = np.full((len(all_records) - len(records), len(grid)), np.nan)
        values = np.vstack([runs, failed_runs])
        if directions[cell]:
            values[np.isnan(values)] = -np.inf * directions[cell]
        return create_median_curve(label, grid, values, style)

    panels = _map_cells(study, create_curve)
    draw_curves(figure, panels, study.budget_unit, _get_column_label(study, column))


def _draw_box_plot(study: Study, figure: Figure) -> None:
    def create_box(cell: int, label: str, style: SeriesStyle) -> Box:
        return Box(label, study.get_sample(cell), style, int(study.without_outcome[:, cell].sum()))

    draw_boxes(figure, _map_cells(study, create_box), _get_outcome_label(study))


def _draw_ecdf(study: Study, target: float, figure: Figure) -> None:
    max_count = max(record.values["evaluations"] for record in study.successful_records)

    def create_curve(cell: int, label: str, style: SeriesStyle) -> Curve:
        counts, fractions = targets.compute_ecdf(
            study.records_by_cell[cell], target, study.design.maximise[cell]
        )
        x, y = np.append(counts, max_count), np.append(fractions, fractions[-1])
        return Curve(label, x, y, style=style)

    panels = _map_cells(study, create_curve)
    draw_curves(figure, panels, study.budget_unit, "fraction of runs at the target", is_ecdf=True)


def _draw_response(study: Study, factor: str, figure: Figure) -> None:
    design = study.design
    other_factors = [name for name in design.compared_factors if name != factor]

    def get_level(cell: int) -> float:
        return float(design.get_label(cell, factor))

    def create_panel(cells: list[int]) -> list[Curve]:
        lines: dict[str, list[int]] = {}
        for cell in sorted(design.exclude_controls(cells), key=get_level):
            lines.setdefault(design.get_cell_name(cell, other_factors), []).append(cell)
        styles = _assign_styles(design, [line[0] for line in lines.values()], other_factors)
        return [
            create_median_curve(
                _annotate_label(study, label, other_factors),
                np.array(list(map(get_level, line))),
                study.ranked_values[:, line],
                styles[line[0]],
            )
            for label, line in lines.items()
        ]

    draw_curves(figure, _map_blocks(study, create_panel), factor, _get_outcome_label(study))


def _draw_median_heatmap(study: Study, row_factor: str, column_factor: str, figure: Figure) -> None:
    design = study.design
    rows, columns = _list_levels(design, row_factor), _list_levels(design, column_factor)

    def create_panel(cells: list[int]) -> Floats:
        samples: dict[tuple[Label, Label], list[Floats]] = {}
        for cell in design.exclude_controls(cells):
            key = design.get_label(cell, row_factor), design.get_label(cell, column_factor)
            samples.setdefault(key, []).append(study.get_sample(cell))
        medians = {
            key: statistics.compute_median(np.concatenate(parts)) for key, parts in samples.items()
        }
        return np.array([[medians[row, column] for column in columns] for row in rows])

    label = f"median {_get_outcome_label(study)}"
    if study.unranked.any():
        label += f" ({study.unranked.sum():,} runs without outcome left out)"
    panels = _map_blocks(study, create_panel)
    draw_heatmaps(figure, panels, (row_factor, rows), (column_factor, columns), label)
