"""The style of all figures, which suits colour-blind readers and greyscale print."""

import io
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
lazy from matplotlib import pyplot

from evosoc.errors import create_unknown_name_error
from evosoc.io.files import write_atomically

# Okabe and Ito's palette, without the yellow that is faint on white.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
LINE_STYLES = ("-", "--", ":", "-.")
GREY = "#666666"
FIGURE_FORMATS = ("png", "svg", "pdf")
PRINT_DPI = 200

_RC_PARAMS: Any = {
    "figure.figsize": (7, 4),
    "figure.constrained_layout.use": True,
    "savefig.dpi": PRINT_DPI,
    "font.size": 9.5,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E4E4E4",
    "legend.frameon": False,
    "image.cmap": "cividis",
    # Labels come from users, and a dollar sign in one does not start mathtext.
    "text.parse_math": False,
    "text.usetex": False,
    # Journals reject the default Type 3 fonts.
    "pdf.fonttype": 42,
    "svg.hashsalt": "evosoc",
}

DrawFunction = Callable[[Figure], None]
"""Draws into an empty figure."""

type SeriesStyle = tuple[int, int] | None
"""Indices into `COLOURS` and `LINE_STYLES`. None is the dotted grey of a control."""


class Frame(NamedTuple):
    """A raster image, which needs no figure and so can be shown many times per second."""

    pixels: NDArray[np.uint8]
    """RGB values of shape (rows, columns, 3)."""
    key: Mapping[str, str]
    """The colour key: the CSS colour of each label."""


def get_series_colour(style: SeriesStyle) -> str:
    """Return the colour of a series with the given `style`."""
    return GREY if style is None else COLOURS[style[0] % len(COLOURS)]


def render_figure(draw: DrawFunction, path: str | os.PathLike[str] | None = None) -> Figure:
    """Draw a figure in evosoc's style, and save it or register it with pyplot.

    Parameters
    ----------
    draw
        Draws into the new figure.
    path
        The file to write, whose suffix is one of `FIGURE_FORMATS`. If None, the figure is
        registered for `pyplot.show`.
    """
    suffix = None if path is None else Path(path).suffix.lower().lstrip(".")
    if suffix is not None and suffix not in FIGURE_FORMATS:
        raise create_unknown_name_error("figure format", suffix, FIGURE_FORMATS)
    with matplotlib.rc_context(_RC_PARAMS):
        figure = pyplot.figure() if path is None else Figure()
        draw(figure)
        if path is not None and suffix is not None:
            write_atomically(Path(path), _save_to_bytes(figure, suffix))
    return figure


def encode_figure(
    draw: DrawFunction, formats: Sequence[str], dpi: int = PRINT_DPI
) -> dict[str, bytes]:
    """Draw a figure once, and return its file contents for each of `formats`."""
    with matplotlib.rc_context(_RC_PARAMS | {"savefig.dpi": dpi}):
        figure = Figure()
        draw(figure)
        contents = {}
        for suffix in formats:
            contents[suffix] = _save_to_bytes(figure, suffix)
            # The layout takes as long as the drawing, so it is computed only once.
            matplotlib.rcParams["figure.constrained_layout.use"] = False
            figure.set_layout_engine(None)
        return contents


def _save_to_bytes(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=suffix)
    return buffer.getvalue()


def create_panels(figure: Figure, titles: Sequence[str], height: float) -> list[Axes]:
    """Add an axes for each title, two per row, in rows that are `height` inches high."""
    column_count = min(len(titles), 2)
    row_count = -(-len(titles) // column_count)
    figure.set_size_inches(7 if column_count == 1 else 9, row_count * height)
    panels = [
        figure.add_subplot(row_count, column_count, index + 1) for index in range(len(titles))
    ]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(wrap_label(title, 60))
    return panels


def wrap_label(label: object, width: int = 36) -> str:
    """Wrap `label` into at most three lines of `width` characters."""
    return textwrap.fill(str(label), width, max_lines=3, placeholder="...", break_on_hyphens=False)


def format_column_name(column: str) -> str:
    """Return a column's name as a label, with spaces for its underscores."""
    return column.replace("_", " ")
