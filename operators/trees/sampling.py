"""The sampler of GP trees."""

from typing import Any, Literal

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import sampler
from evosoc.errors import SettingError
from evosoc.numerics.types import Genomes
from evosoc.operators.trees.grammar import get_grammar, get_tree_codec, get_tree_dtype
from evosoc.operators.trees.growth import draw_kernel_seed, generate_trees
from evosoc.operators.trees.interpreter import get_tree_fields
from evosoc.operators.trees.limits import TreeDepth, TreeSize

_FULL_PROBABILITIES = {"ramped": 0.5, "full": 1, "grow": 0}


@sampler(codec=get_tree_codec)
def random_trees(
    n: int,
    rng: Generator,
    *,
    pset: Any,
    method: Literal["ramped", "full", "grow"] = "ramped",
    depths: tuple[TreeDepth, TreeDepth] = (2, 4),
    max_size: TreeSize = 64,
) -> Genomes:
    """Sample random GP trees by the full, grow or ramped half-and-half method.

    Parameters
    ----------
    pset
        A DEAP `PrimitiveSet` or `PrimitiveSetTyped`, for example from `trees.primitive_set`.
    method
        "full" puts all leaves at the drawn depth, where types and `max_size` allow. "grow" also
        allows shallower leaves. "ramped" uses each for about half of the trees.
    depths
        The inclusive range from which each tree's depth is drawn. A single leaf has depth 0.
    max_size
        The capacity of a genome in nodes, which also limits all later trees.

    References
    ----------
    Koza, J. R. (1992). Genetic Programming. MIT Press.

    Examples
    --------
    >>> pset, rng = operators.trees.primitive_set(["x"]), np.random.default_rng(1)
    >>> operators.random_trees(2, rng, pset=pset, method="full", depths=(2, 2))["size"].tolist()
    [7, 7]
    """
    grammar = get_grammar(pset)
    min_height, min_size = grammar.minimal_trees[0]
    if depths[0] > depths[1] or min_size > max_size:
        raise SettingError(
            f"No tree of this primitive set has depths={depths} and max_size={max_size}."
        )
    max_depths = np.maximum(rng.integers(*depths, n, endpoint=True), min_height)
    is_full = rng.random(n) < _FULL_PROBABILITIES[method]
    min_depths = np.where(is_full, max_depths, depths[0])
    trees = np.zeros(n, get_tree_dtype(max_size))
    generate_trees(
        *get_tree_fields(trees), min_depths, max_depths, grammar.tables, draw_kernel_seed(rng)
    )
    grammar.draw_constants(trees, rng)
    return trees
