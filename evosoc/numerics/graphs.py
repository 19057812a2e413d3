"""Adjacency arrays of any networkx graph, or of a named topology."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator
lazy import networkx

from evosoc.errors import SettingError, format_value, look_up
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Indices


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A graph in compressed sparse row form, without loops, parallel edges or weights.

    Nodes are numbered in the original graph's order.

    Attributes
    ----------
    starts
        Shape (nodes + 1,). Offsets into `neighbours`.
    neighbours
        Those of node i are `neighbours[starts[i] : starts[i + 1]]`. In a directed graph they are
        its successors.
    labels
        The nodes' original names, if they have any.
    """

    starts: Indices
    neighbours: Indices
    labels: tuple[Any, ...] = ()

    @classmethod
    def from_edges(
        cls, node_count: int, sources: Any, targets: Any, directed: bool = False
    ) -> Network:
        """Return the network with an edge from each of `sources` to that element of `targets`."""
        sources, targets = np.asarray(sources, np.intp), np.asarray(targets, np.intp)
        keys = sources * node_count + targets
        if not directed:
            keys = np.concatenate([keys, targets * node_count + sources])
        keys.sort()
        sources, targets = np.divmod(keys, node_count)
        is_kept = (sources != targets) & (np.diff(keys, prepend=-1) != 0)
        return cls(sources[is_kept].searchsorted(np.arange(node_count + 1)), targets[is_kept])

    @classmethod
    def from_networkx(cls, graph: Any) -> Network:
        """Return the network of a networkx graph, with its nodes as labels."""
        if len(graph) == 0:
            raise SettingError("The graph has no nodes.")
        node_indices = {node: index for index, node in enumerate(graph)}
        endpoints = np.fromiter(
            (node_indices[endpoint] for edge in graph.edges() for endpoint in edge), np.intp
        )
        unlabelled = cls.from_edges(
            len(graph), endpoints[::2], endpoints[1::2], graph.is_directed()
        )
        return cls(unlabelled.starts, unlabelled.neighbours, tuple(node_indices))

    @property
    def sources(self) -> Indices:
        """The source node of each edge in `neighbours`."""
        return np.arange(len(self)).repeat(np.diff(self.starts))

    def reverse_edges(self) -> Network:
        """Return the network with the direction of each edge reversed."""
        return Network.from_edges(len(self), self.neighbours, self.sources, directed=True)

    def renumber_like(self, other: Network) -> Network:
        """Return this network, with each node at the index that its label has in `other`."""
        if not (self.labels and other.labels) or self.labels == other.labels:
            return self
        node_indices = {label: index for index, label in enumerate(other.labels)}
        if unknown_labels := [label for label in self.labels if label not in node_indices]:
            raise SettingError(
                f"The node {format_value(unknown_labels[0])} is in one graph, but not in the other."
            )
        indices = np.array([node_indices[label] for label in self.labels])
        return Network.from_edges(len(self), indices[self.sources], indices[self.neighbours], True)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __repr__(self) -> str:
        return f"<graph of {len(self):,} nodes>"

    def get_neighbours(self, node: int) -> Indices:
        """Return the indices of a node's neighbours."""
        return self.neighbours[self.starts[node] : self.starts[node + 1]]

    def sample_neighbours(self, nodes: Indices, rng: Generator) -> Indices:
        """Return a random neighbour of each of `nodes`, or the node itself if it is isolated."""
        first_edges = self.starts[nodes]
        degrees = self.starts[nodes + 1] - first_edges
        edge_indices = first_edges + (rng.random(nodes.shape) * degrees).astype(np.intp)
        if len(self.neighbours) == 0:
            return nodes
        return np.where(degrees > 0, self.neighbours.take(edge_indices, mode="clip"), nodes)


def compute_lattice_shape(node_count: int) -> tuple[int, int]:
    """Return the rows and columns of the squarest grid with exactly `node_count` cells."""
    rows = next(rows for rows in range(math.isqrt(node_count), 0, -1) if node_count % rows == 0)
    return rows, node_count // rows


def _create_lattice(node_count: int, steps: tuple[tuple[int, int], ...]) -> Network:
    cells = np.arange(node_count).reshape(compute_lattice_shape(node_count))
    targets = [np.roll(cells, step, (0, 1)).ravel() for step in steps]
    return Network.from_edges(
        node_count, np.tile(cells.ravel(), len(steps)), np.concatenate(targets)
    )


def _create_complete_graph(node_count: int) -> Network:
    check_memory(60 * node_count**2, f"A complete graph of {node_count:,} nodes")
    return Network.from_edges(node_count, *np.triu_indices(node_count))


def _generate_random_graph(node_count: int, name: str, *settings: Any) -> Network:
    if node_count < 5:
        return _create_complete_graph(node_count)
    labelled = Network.from_networkx(getattr(networkx, name)(node_count, *settings, seed=0))
    return Network(labelled.starts, labelled.neighbours)


GRAPHS: dict[str, Callable[[int], Network]] = {
    "ring": lambda node_count: Network.from_edges(
        node_count, np.arange(node_count), np.arange(1, node_count + 1) % node_count
    ),
    "star": lambda node_count: Network.from_edges(
        node_count, np.zeros(node_count), np.arange(node_count)
    ),
    "complete": _create_complete_graph,
    "torus": lambda node_count: _create_lattice(node_count, ((0, 1), (1, 0))),
    "moore": lambda node_count: _create_lattice(node_count, ((0, 1), (1, 0), (1, 1), (1, -1))),
    "small-world": lambda node_count: _generate_random_graph(
        node_count, "watts_strogatz_graph", 4, 0.1
    ),
    "scale-free": lambda node_count: _generate_random_graph(node_count, "barabasi_albert_graph", 2),
}


def _parse_graph(choice: Any) -> str | Network:
    if isinstance(choice, str):
        return look_up("graph", choice, {name: name for name in GRAPHS})
    if isinstance(choice, Network):
        return choice
    if not hasattr(choice, "is_directed"):
        raise ValueError(
            f"Give a networkx graph or one of {', '.join(GRAPHS)}, not {format_value(choice)}"
        )
    return Network.from_networkx(choice)


Graph = Annotated[Any, BeforeValidator(_parse_graph)]
"""A setting that takes a networkx graph, or the name of one whose size is set elsewhere."""


def get_node_count(graph: str | Network | None) -> int | None:
    """Return the number of nodes of a given graph, or None for a name or no graph."""
    return len(graph) if isinstance(graph, Network) else None


@functools.lru_cache(maxsize=8)
def get_network(
    graph: str | Network, node_count: int, node_description: str = "members"
) -> Network:
    """Return the network for a `Graph` setting, with `node_count` nodes.

    `node_description` names what the nodes stand for, in the error for a graph of another size.
    """
    if isinstance(graph, str):
        return GRAPHS[graph](node_count)
    if len(graph) != node_count:
        raise SettingError(
            f"The graph has {len(graph):,} nodes, but there are {node_count:,} {node_description}. "
            "Omit their number, and it is taken from the graph."
        )
    return graph
