"""The toolbox of the problems whose genomes are GP trees."""

from typing import Any

from deap.base import Toolbox
from deap.gp import PrimitiveSetTyped

from evosoc import operators

_REQUIRED_PRIMITIVES = {"average": "average", "generalise": "when", "specialise": "when"}
"""The primitive that each operator inserts, by the operator's name."""


def create_tree_toolbox(
    pset: PrimitiveSetTyped,
    max_depth: int,
    max_size: int,
    *,
    weights: tuple[float, ...],
    **defaults: Any,
) -> Toolbox:
    """Create a genetic programming toolbox, without `evaluate`.

    A tree operator that is chosen later receives the same `pset`, `max_depth` and `max_size`.

    Parameters
    ----------
    pset
        The primitive set.
    max_depth, max_size
        The limits on a tree's depth and node count.
    weights
        The fitness weights.
    **defaults
        Entries of `toolbox.defaults`.
    """
    toolbox = Toolbox()
    toolbox.shared = {"pset": pset, "max_depth": max_depth, "max_size": max_size}
    toolbox.register(
        "population",
        operators.random_trees,
        pset=pset,
        max_size=max_size,
        depths=(min(2, max_depth), min(4, max_depth)),
        weights=weights,
    )
    toolbox.register("select", operators.tournament, size=5)
    toolbox.register("mate", operators.subtree_crossover, **toolbox.shared)
    toolbox.register("mutate", operators.mixed_mutation, **toolbox.shared)
    toolbox.unfit = [
        name for name, primitive in _REQUIRED_PRIMITIVES.items() if primitive not in pset.mapping
    ]
    toolbox.defaults = {"cxpb": 0.9, "mutpb": 0.25} | defaults
    return toolbox
