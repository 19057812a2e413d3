"""The plot of a strategy's moves in several games."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Patch

from evosoc.numerics.types import Genomes
from evosoc.plots.style import COLOURS


def draw_games(figure: Figure, opponents: Sequence[str], moves: Genomes) -> None:
    """Draw each game as a row. `moves` has shape (opponents, rounds, 2), with 1 to cooperate."""
    figure.set_size_inches(6.5, 1.2 + 0.36 * len(opponents))
    axes = figure.subplots()
    for side, (offset, height) in enumerate(((-0.14, 0.46), (0.25, 0.2))):
        for row, game_moves in enumerate(moves[..., side]):
            cells = [(round_index + 0.55, 0.9) for round_index in range(len(game_moves))]
            colours = [COLOURS[1 - move] for move in game_moves]
            axes.broken_barh(cells, (row + offset - height / 2, height), facecolors=colours)
    axes.set_yticks(range(len(opponents)), opponents)
    axes.set(ylim=(len(opponents) - 0.5, -0.5), xlim=(0.4, moves.shape[1] + 0.6), xlabel="round")
    axes.set_title("The strategy's moves (thick) above each opponent's (thin)")
    axes.locator_params(axis="x", integer=True)
    patches = [
        Patch(color=COLOURS[0], label="cooperates"),
        Patch(color=COLOURS[1], label="defects"),
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=2)
