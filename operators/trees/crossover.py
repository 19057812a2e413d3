"""Crossovers of GP trees. Every child is well typed, and within `max_depth` and `max_size`."""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.operators import crossover
from evosoc.numerics.types import Genomes, Indices
from evosoc.operators.trees import editing
from evosoc.operators.trees.grammar import Grammar, get_grammar, get_tree_codec
from evosoc.operators.trees.growth import draw_kernel_seed
from evosoc.operators.trees.interpreter import get_tree_fields
from evosoc.operators.trees.limits import TreeDepth, TreeSize, resolve_limits

_REPLACEMENT_DEPTH = 2
"""The maximum depth of the random tree that replaces a combination that exceeds the limits."""


@crossover(accepts=("records",), in_place=True, codec=get_tree_codec)
def subtree_crossover(
    trees: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    pset: Any,
    max_depth: TreeDepth = 17,
    max_size: TreeSize | None = None,
) -> None:
    """Swap random subtrees between the parents (subtree crossover).

    The second subtree is drawn among those that the types and limits allow. Either may be a whole
    tree, but not both. It accepts GP trees.

    Parameters
    ----------
    pset
        The primitive set.
    max_depth
        The maximum depth of a child. A single leaf has depth 0.
    max_size
        The maximum number of nodes in a child. The default is the genomes' capacity.

    References
    ----------
    Koza, J. R. (1992). Genetic Programming. MIT Press.

    Examples
    --------
    >>> trees, rng = operators.trees, np.random.default_rng(1)
    >>> pset = trees.primitive_set(["x", "y"])
    >>> first, second = (trees.parse(text, pset).to_genomes(9) for text in ("x + 1", "y * 2"))
    >>> children = operators.subtree_crossover(first, second, rng, pset=pset)
    >>> [str(trees.Formula(child[0], pset)) for child in children]
    ['2 + 1', 'y * x']
    """
    limits, tables = resolve_limits(trees, max_depth, max_size), get_grammar(pset).tables
    editing.swap_subtrees(
        *get_tree_fields(trees), first, second, tables, limits, draw_kernel_seed(rng)
    )


def _combine_parents(
    trees: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    grammar: Grammar,
    root_primitives: Indices,
    limits: tuple[int, int],
) -> None:
    if len(root_primitives) == 0:
        raise IncompatibleError(
            f"combine needs a primitive that returns the root type {grammar.types[0].__name__}, "
            "but pset has none."
        )
    editing.combine_trees(
        *get_tree_fields(trees),
        first,
        second,
        root_primitives,
        grammar.tables,
        limits,
        _REPLACEMENT_DEPTH,
        draw_kernel_seed(rng),
    )
    grammar.draw_constants(trees, rng)


@crossover(accepts=("records",), in_place=True, codec=get_tree_codec)
def combine(
    trees: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    pset: Any,
    max_depth: TreeDepth = 10,
    max_size: TreeSize | None = None,
) -> None:
    """Join both parents as arguments of a random new root primitive.

    A child that would exceed the limits is replaced by a small random tree. It accepts GP trees.

    Parameters
    ----------
    pset
        The primitive set.
    max_depth
        The maximum depth of a child. A single leaf has depth 0.
    max_size
        The maximum number of nodes in a child. The default is the genomes' capacity.

    References
    ----------
    Edmonds, B. and Moss, S. (1997). Modelling bounded rationality using evolutionary techniques.
    Evolutionary Computing, Lecture Notes in Computer Science 1305.

    Examples
    --------
    >>> trees, rng = operators.trees, np.random.default_rng(1)
    >>> pset = trees.primitive_set(["x", "y"])
    >>> first, second = (trees.parse(text, pset).to_genomes(9) for text in ("x", "y"))
    >>> children = operators.combine(first, second, rng, pset=pset)
    >>> [str(trees.Formula(child[0], pset)) for child in children]
    ['x * y', 'y * x']
    """
    grammar, limits = get_grammar(pset), resolve_limits(trees, max_depth, max_size)
    _combine_parents(trees, first, second, rng, grammar, grammar.root_primitives, limits)


@crossover(accepts=("records",), in_place=True, codec=get_tree_codec)
def average(
    trees: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    pset: Any,
    max_depth: TreeDepth = 10,
    max_size: TreeSize | None = None,
) -> None:
    """Join both parents as arguments of the primitive `average`.

    A child that would exceed the limits is replaced by a small random tree. It accepts GP trees.

    Parameters
    ----------
    pset
        The primitive set, which must include `average`.
    max_depth
        The maximum depth of a child. A single leaf has depth 0.
    max_size
        The maximum number of nodes in a child. The default is the genomes' capacity.

    Examples
    --------
    >>> trees, rng = operators.trees, np.random.default_rng(1)
    >>> pset = trees.primitive_set(["x", "y"], ["average"])
    >>> first, second = (trees.parse(text, pset).to_genomes(9) for text in ("x", "y"))
    >>> children = operators.average(first, second, rng, pset=pset)
    >>> [str(trees.Formula(child[0], pset)) for child in children]
    ['average(x, y)', 'average(y, x)']
    """
    grammar = get_grammar(pset)
    root_primitives = np.array([grammar.find_symbol("average")])
    limits = resolve_limits(trees, max_depth, max_size)
    _combine_parents(trees, first, second, rng, grammar, root_primitives, limits)
