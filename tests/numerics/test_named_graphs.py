"""The named graphs, against networkx."""

import networkx as nx
import pytest

from evosoc.numerics.graphs import GRAPHS, get_network


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ring", nx.cycle_graph(12)),
        ("star", nx.star_graph(11)),
        ("complete", nx.complete_graph(12)),
        ("torus", nx.grid_2d_graph(3, 4, periodic=True)),
    ],
)
def test_named_graphs_match_networkx(name, expected):
    graph, numbered = get_network(name, 12), nx.convert_node_labels_to_integers(expected)
    assert [graph.get_neighbours(node).tolist() for node in range(12)] == [
        sorted(numbered[node]) for node in range(12)
    ]


@pytest.mark.parametrize("name", GRAPHS)
def test_named_graphs_support_any_size(name):
    assert [len(get_network(name, nodes)) for nodes in (1, 2, 7)] == [1, 2, 7]
