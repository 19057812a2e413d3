"""The optional members through which a problem is drawn.

A subclass of `evosoc.Problem` only defines them. It does not import or inherit these protocols.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray
lazy from matplotlib.figure import Figure


@runtime_checkable
class SupportsPopulationPlot(Protocol):
    """A problem that draws a whole generation.

    Examples
    --------
    >>> class PlottedOneMax(problems.OneMax):
    ...     def show(self, generation, figure):
    ...         figure.subplots().plot(generation.genomes.mean(axis=0))
    """

    def show(self, generation: Any, figure: Figure) -> None:
        """Draw an `evosoc.Generation` or an `evosoc.Result` on an empty matplotlib figure."""


@runtime_checkable
class SupportsGenomePlot(Protocol):
    """A problem that draws one genome. Unless it also has `show`, the lab draws the best genome.

    Examples
    --------
    >>> class PlottedSphere(problems.Sphere):
    ...     def draw(self, genome, figure):
    ...         figure.subplots().bar(range(len(genome)), genome)
    """

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw `genome` on an empty matplotlib figure."""


@runtime_checkable
class SupportsFrame(Protocol):
    """A problem that renders a generation as pixels, which the lab animates faster than figures.

    Examples
    --------
    >>> class AnimatedOneMax(problems.OneMax):
    ...     def render_frame(self, generation):
    ...         pixels = np.dstack([255 * generation.genomes] * 3).astype(np.uint8)
    ...         return pixels, {"one": "white", "zero": "black"}
    """

    def render_frame(self, generation: Any) -> tuple[NDArray[np.uint8], Mapping[str, str]] | None:
        """Render an `evosoc.Generation`, or return None to have the figure drawn instead.

        Returns
        -------
        pixels : ndarray of uint8, shape (rows, columns, 3)
            The RGB values.
        legend : mapping of str to str
            The CSS colour of each label.
        """


@runtime_checkable
class SupportsLabSettings(Protocol):
    """A problem that starts in the lab with settings other than its defaults."""

    lab_settings: ClassVar[Mapping[str, str]]
    """The initial value of each control, as `--set` takes it, such as `{"population": "20"}`."""


def get_draw_function(problem: object, generation: Any) -> Callable[[Figure], None] | None:
    """Return a function that draws `generation` on a figure, or None if `problem` has no plot."""
    # A setting may be called `show` or `draw` too.
    if isinstance(problem, SupportsPopulationPlot) and callable(problem.show):
        return functools.partial(problem.show, generation)
    if isinstance(problem, SupportsGenomePlot) and callable(problem.draw):
        return functools.partial(problem.draw, generation.best)
    return None
