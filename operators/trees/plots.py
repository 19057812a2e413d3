"""The diagram of a formula's tree."""

import networkx as nx
from matplotlib.figure import Figure

from evosoc.plots.style import GREY


def draw_tree(figure: Figure, graph: nx.DiGraph[int]) -> None:
    """Draw `graph`, whose root is node 0, with each parent centred above its children."""
    labels = nx.get_node_attributes(graph, "label")
    depths = nx.shortest_path_length(graph, 0)
    x_positions: dict[int, float] = {}
    width = 0.0
    for node in nx.dfs_postorder_nodes(graph, 0):
        children = [x_positions[child] for child in graph.successors(node)]
        if children:
            x_positions[node] = (children[0] + children[-1]) / 2
        else:
            leaf_width = 0.3 + 0.085 * len(labels[node])
            x_positions[node], width = width + leaf_width / 2, width + leaf_width
    level_count = max(depths.values()) + 1
    figure.set_size_inches(min(max(width + 0.6, 2), 60), 0.3 + 0.6 * level_count)
    axes = figure.subplots()
    positions = {node: (x_positions[node], -depths[node]) for node in graph}
    nx.draw_networkx_edges(graph, positions, ax=axes, arrows=False, edge_color=GREY)
    for is_leaf, fill in ((False, "#DCECF6"), (True, "white")):
        selected_labels = {
            node: label
            for node, label in labels.items()
            if (graph.out_degree(node) == 0) == is_leaf
        }
        box = {"boxstyle": "round,pad=0.3", "facecolor": fill, "edgecolor": GREY}
        nx.draw_networkx_labels(
            graph, positions, selected_labels, font_size=9, bbox=box, ax=axes, clip_on=False
        )
    axes.set(xlim=(-0.3, width + 0.3), ylim=(0.5 - level_count, 0.5))
    axes.set_axis_off()
