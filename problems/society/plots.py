"""Plots of agents' strategies, on a lattice or on any graph."""

import functools
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray
lazy import networkx as nx

from evosoc.numerics.graphs import Network
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.plots.style import COLOURS, Frame

_COLOURS = (COLOURS[1], "#F5C98F", "#9AD1F0", COLOURS[0])
"""Indexed by 2 x strategy + the previous strategy, so that agents that just changed are pale."""
_PALETTE = (np.array(list(map(to_rgb, _COLOURS))) * 255).round().astype(np.uint8)
_LEGEND = {"cooperates": _COLOURS[3], "defects": _COLOURS[0]}
_MAX_LAYOUT_NODES = 499


def render_lattice(strategies: Genomes, previous_strategies: Genomes) -> NDArray[np.uint8]:
    """Return the RGB colour of each agent, along a new last axis."""
    pixels: NDArray[np.uint8] = _PALETTE[2 * strategies + previous_strategies]
    return pixels


def render_lattice_frame(strategies: Genomes) -> Frame:
    """Return the pixels and the legend for `strategies` of shape (rows, columns)."""
    return Frame(render_lattice(strategies, strategies), _LEGEND)


@functools.lru_cache(maxsize=4)
def _compute_layout(graph: Network) -> Floats:
    nx_graph: Any = nx.empty_graph(len(graph))
    nx_graph.add_edges_from(zip(graph.sources.tolist(), graph.neighbours.tolist(), strict=True))
    return np.array(list(nx.spring_layout(nx_graph, seed=0).values()))


def draw_society(
    figure: Figure, strategies: Genomes, lattice_indices: Indices | None, graph: Network
) -> None:
    """Draw the strategies on a lattice, or on `graph` if `lattice_indices` is None."""
    figure.set_size_inches(5.4, 5.8)
    axes, title = figure.subplots(), f"{strategies.mean():.1%} cooperate"
    if lattice_indices is None and len(graph) <= _MAX_LAYOUT_NODES:
        positions = _compute_layout(graph)
        edges = positions[np.column_stack([graph.sources, graph.neighbours])]
        axes.add_collection(LineCollection(list(edges), colors="#CCCCCC", linewidths=0.5, zorder=0))
        colours = render_lattice(strategies, strategies) / 255
        axes.scatter(
            positions[:, 0], positions[:, 1], s=min(6000 / len(graph) + 10, 150), c=colours
        )
    else:
        if lattice_indices is None:
            side = int(np.ceil(len(graph) ** 0.5))
            lattice_indices = np.minimum(np.arange(side**2), len(graph) - 1).reshape(side, side)
            title += ". Agents are ordered by index, not by edges"
        axes.imshow(render_lattice(strategies[lattice_indices], strategies[lattice_indices]))
    axes.set_title(title)
    axes.set_axis_off()
    patches = [Patch(color=colour, label=name) for name, colour in _LEGEND.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=2)
