"""The plot of the frequencies of strategies over time."""

from matplotlib.figure import Figure, FigureBase
lazy import pandas as pd

from evosoc.plots.style import COLOURS, wrap_label


def draw_mixture(figure: FigureBase, fractions: pd.DataFrame) -> None:
    """Draw `fractions`, which has a column for each strategy, most frequent first."""
    if isinstance(figure, Figure):
        figure.set_size_inches(7, 4.2)
    axes, top_fractions = figure.subplots(), fractions.iloc[:, : len(COLOURS)]
    layers = [*top_fractions.to_numpy().T, 1 - top_fractions.sum(axis=1).to_numpy()]
    colours = [*COLOURS[: top_fractions.shape[1]], "#E4E4E4"]
    labels = [*(wrap_label(name, 40) for name in top_fractions.columns), "all others"]
    axes.stackplot(fractions.index, layers, colors=colours, labels=labels)
    axes.set(
        xlim=(0, max(len(fractions) - 1, 1)),
        ylim=(0, 1),
        xlabel="generation",
        ylabel="fraction of agents",
    )
    figure.legend(loc="outside lower center", ncols=2, prop={"family": "monospace", "size": 8})
