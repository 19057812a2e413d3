"""Current individuals against ancestral opponents (CIAO): progress or cycling in coevolution."""

import os
from dataclasses import dataclass
from typing import Unpack

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc.core.population import Population
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats
from evosoc.runner.config import resolve_run_config
from evosoc.runner.run import Run
from evosoc.runner.settings import Evolvable, RunSettings
lazy from evosoc.plots.style import render_figure
lazy from evosoc.plots.summaries import draw_heatmaps

_MAX_SAMPLED_GENERATIONS = 60


@dataclass(frozen=True)
class Ancestry:
    """The result of `evosoc.against_ancestors`.

    Attributes
    ----------
    table : pandas.DataFrame
        The score of each generation's best individual (rows) in its own and each earlier
        population (columns). Later populations are NaN.
    seed : int
        The seed of the run.
    """

    table: pd.DataFrame
    seed: int

    def plot(self, path: str | os.PathLike[str] | None = None) -> Figure:
        """Draw `table` as a heat map.

        Progress shows as columns that improve downwards, and cycling as diagonal stripes.

        Parameters
        ----------
        path
            A PNG, SVG or PDF file to write. Without it the figure is left for `pyplot.show`.
        """
        rows = ("generation of the best individual", list(self.table.index))
        columns = ("generation of the population that it joins", list(self.table.columns))
        panels = {"": self.table.to_numpy()}
        return render_figure(
            lambda figure: draw_heatmaps(figure, panels, rows, columns, "its score"), path
        )


def against_ancestors(
    toolbox: Evolvable, *, seed: int | None = None, **settings: Unpack[RunSettings]
) -> Ancestry:
    """Run a coevolution, and evaluate each generation's best individual in each earlier one.

    Under relative fitness a rising mean does not show progress, but beating earlier populations
    does. The individual replaces the earlier population's own best. A long run is thinned to at
    most 60 evenly spaced generations.

    Parameters
    ----------
    toolbox
        A toolbox or a problem with relative fitness.
    seed
        With the same seed and settings, the run is the one that `evosoc.run` makes.
    **settings
        Settings of `evosoc.run` or of the problem, such as `generations`.

    Returns
    -------
    Ancestry

    Raises
    ------
    SettingError
        If fitness is deterministic.

    Examples
    --------
    >>> ancestry = evosoc.against_ancestors(problems.Axelrod(), generations=3, seed=1)
    >>> ancestry.table.shape
    (4, 4)
    """
    with Run(resolve_run_config(toolbox, settings), seed) as run:
        populations = _sample_populations(run)
        scores = _evaluate_in_ancestors(run, list(populations.values()))
    rows, columns = (
        pd.Index(populations, name="generation"),
        pd.Index(populations, name="ancestors"),
    )
    return Ancestry(pd.DataFrame(scores, rows, columns), run.seed)


def _sample_populations(run: Run) -> dict[int, Population]:
    """Complete `run`, and return evenly spaced populations by their generation number."""
    populations: dict[int, Population] = {}
    stride = 1
    for generation in run:
        if run.engine.fitness_type == "deterministic":
            raise SettingError(
                "against_ancestors requires relative fitness, got fitness='deterministic'. Scores "
                "do not depend on the population here, so the history already shows progress."
            )
        if generation % stride == 0:
            populations[generation] = run.state.population
        if len(populations) > _MAX_SAMPLED_GENERATIONS:
            stride *= 2
            populations = {
                number: population
                for number, population in populations.items()
                if number % stride == 0
            }
    return populations


def _evaluate_in_ancestors(run: Run, populations: list[Population]) -> Floats:
    engine = run.engine
    best_indices = [
        engine.objectives.compute_sort_keys(population.scores).argmax()
        for population in populations
    ]
    scores = np.full((len(populations), len(populations)), np.nan)
    for row, column in zip(*np.tril_indices(len(populations)), strict=True):
        ancestors = populations[column].take(np.arange(len(populations[column])))
        ancestors.genomes[best_indices[column]] = populations[row].genomes[best_indices[row]]
        reported = engine.objectives.get_reported_scores(engine.evaluate_copies(ancestors.genomes))
        scores[row, column] = reported[best_indices[column], 0]
    return scores
