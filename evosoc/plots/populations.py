"""The plot of a whole population, for a problem that defines no plot."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evosoc.core.population import are_bits
from evosoc.numerics.types import Floats, Genomes
from evosoc.plots.style import COLOURS

_MAX_ROWS = 500


def draw_population(
    figure: Figure, genomes: Genomes, fitness: Floats, measure: str = "fitness"
) -> None:
    """Draw the genes as an image, sorted by fitness, or else a histogram of fitness.

    Parameters
    ----------
    figure
        The figure to draw in.
    genomes
        Numeric genomes of shape (individuals, genes) give the image, and any others the histogram.
    fitness
        Shape (individuals,).
    measure
        The name of the quantity in `fitness`.
    """
    axes = figure.subplots()
    figure.set_size_inches(6, 4.3)
    if genomes.ndim != 2 or genomes.dtype.kind not in "biuf":
        axes.hist(fitness[np.isfinite(fitness)], color=COLOURS[0])
        axes.set(title="The population", xlabel=measure, ylabel="individuals")
        return
    stride = -(-len(fitness) // _MAX_ROWS)
    indices = np.argsort(-fitness, kind="stable")[::stride]
    low, high = (0, 1) if are_bits(genomes) else (None, None)
    image = axes.imshow(
        genomes[indices], aspect="auto", interpolation="nearest", vmin=low, vmax=high
    )
    axes.set(title="The population, a genome to a row", xlabel="gene", ylabel=measure)
    ticks = np.unique([0, len(indices) // 2, len(indices) - 1])
    axes.set_yticks(ticks, [f"{value:.4g}" for value in fitness[indices[ticks]]])
    axes.locator_params(axis="x", integer=True)
    figure.colorbar(image, aspect=30, ticks=MaxNLocator(integer=genomes.dtype.kind != "f"))
