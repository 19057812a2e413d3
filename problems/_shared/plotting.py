"""Base classes of the built-in problems that draw a figure and save it with a run."""

import os
from pathlib import Path
from typing import Any, ClassVar

lazy from matplotlib.figure import Figure

from evosoc.core.problem import Problem
lazy from evosoc.plots.style import render_figure


class PopulationPlotProblem(Problem):
    """A problem whose figure shows a whole generation. Subclasses implement `show`."""

    figure_name: ClassVar[str] = "best"
    """The stem of the PNG file that `save` writes."""

    def show(self, generation: Any, figure: Figure) -> None:
        """Draw a `Generation` or a `Result` on an empty figure."""
        raise NotImplementedError

    def save(self, result: Any, directory: Path) -> None:
        """Write the figure of `result` to `directory`."""
        render_figure(
            lambda figure: self.show(result, figure), directory / f"{self.figure_name}.png"
        )


class GenomePlotProblem(PopulationPlotProblem):
    """A problem whose figure shows one genome. Subclasses implement `draw`."""

    def show(self, generation: Any, figure: Figure) -> None:
        """Draw the best genome of a `Generation` or a `Result` on an empty figure."""
        self.draw(generation.best, figure)

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw `genome` on an empty figure."""
        raise NotImplementedError

    def plot(self, genome: Any, path: str | os.PathLike[str] | None = None) -> Figure:
        """Return the figure of `genome`.

        Parameters
        ----------
        genome
            A genome of this problem, such as `result.best`.
        path
            A PNG, SVG or PDF file to write. Without it, the figure is left for `pyplot.show`.
        """
        return render_figure(lambda figure: self.draw(genome, figure), path)
