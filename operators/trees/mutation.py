"""Mutations of GP trees. Every child is well typed, and within `max_depth` and `max_size`."""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import Mutation, mutation
from evosoc.core.settings import NonNegativeFloat, PositiveFloat
from evosoc.errors import SettingError
from evosoc.numerics.types import Genomes, Indices
from evosoc.operators.selection.sampling import sample_roulette
from evosoc.operators.trees import editing
from evosoc.operators.trees.grammar import get_grammar, get_tree_codec
from evosoc.operators.trees.growth import draw_kernel_seed
from evosoc.operators.trees.interpreter import get_tree_fields
from evosoc.operators.trees.limits import TreeDepth, TreeSize, resolve_limits

_DOCSTRING_TEMPLATE = """{summary}

{details} It accepts GP trees.

Parameters
----------
pset
    The primitive set.
max_depth
    The maximum depth of a child. A single leaf has depth 0.
max_size
    The maximum number of nodes in a child. The default is the genomes' capacity.
depth
    The maximum depth of a new subtree. Only `subtree_mutation` and `grow` use it.
step
    The relative standard deviation of the noise. Only `constant_mutation` uses it.

Examples
--------
>>> trees, rng = operators.trees, np.random.default_rng(1)
>>> pset = trees.primitive_set(["x", "y"], ["add", "mul", "when"], constants=(0, 9))
>>> parents = trees.parse("{parent}", pset).to_genomes(9)
>>> trees.Formula(operators.{name}(parents, rng, pset=pset)[0], pset)
<Formula {child}>
"""


def _apply_mutations(
    trees: Genomes,
    rows: Indices,
    mutation_types: Indices,
    rng: Generator,
    pset: Any,
    limits: tuple[int, int],
    depth: int,
    step: float,
    when_symbol: int = -1,
) -> None:
    grammar = get_grammar(pset)
    editing.mutate_trees(
        *get_tree_fields(trees),
        rows,
        mutation_types,
        grammar.tables,
        limits,
        depth,
        float(step),
        when_symbol,
        draw_kernel_seed(rng),
    )
    grammar.draw_constants(trees, rng)


def _create_mutation(
    name: str, kind: int, summary: str, details: str, example: tuple[str, str]
) -> Mutation:
    """Create the operator for one of the mutation types in `editing`.

    Output directories store the closure of `mutate`, so `kind` must remain its only free variable.

    Parameters
    ----------
    summary, details, example
        The parts of its docstring. `example` is a parent and the child that seed 1 gives.
    """

    def mutate(
        trees: Genomes,
        rows: Indices,
        rng: Generator,
        *,
        pset: Any,
        max_depth: TreeDepth = 17,
        max_size: TreeSize | None = None,
        depth: TreeDepth = 2,
        step: PositiveFloat = 0.1,
    ) -> None:
        needs_when = kind in (editing.SPECIALISE, editing.GENERALISE)
        when_symbol = get_grammar(pset).find_symbol("when") if needs_when else -1
        limits, mutation_types = (
            resolve_limits(trees, max_depth, max_size),
            np.full(len(rows), kind),
        )
        _apply_mutations(trees, rows, mutation_types, rng, pset, limits, depth, step, when_symbol)

    mutate.__name__ = mutate.__qualname__ = name
    mutate.__doc__ = _DOCSTRING_TEMPLATE.format(
        name=name, summary=summary, details=details, parent=example[0], child=example[1]
    )
    return mutation(mutate, accepts=("records",), in_place=True, codec=get_tree_codec)


subtree_mutation = _create_mutation(
    "subtree_mutation",
    editing.SUBTREE,
    "Replace a random subtree by a new random one (subtree mutation).",
    "The new subtree has a depth of at most `depth`.",
    ("x + y * 2", "x + 2.888"),
)
point_mutation = _create_mutation(
    "point_mutation",
    editing.POINT,
    "Replace one node by another of the same arity (point mutation).",
    "The new node has compatible argument and return types.",
    ("x + y * 2", "x + (y + 2)"),
)
hoist = _create_mutation(
    "hoist",
    editing.HOIST,
    "Replace a tree by one of its proper subtrees (hoist mutation).",
    "The child is smaller, which counters bloat.",
    ("x + y * 2", "y"),
)
shrink = _create_mutation(
    "shrink",
    editing.SHRINK,
    "Replace a random primitive by one of its arguments (shrink mutation).",
    "The child is smaller, which counters bloat.",
    ("x + y * 2", "x + 2"),
)
constant_mutation = _create_mutation(
    "constant_mutation",
    editing.CONSTANT,
    "Add Gaussian noise to one real constant of a tree.",
    "The standard deviation is `step * (abs(constant) + 0.1)`.",
    ("x + y * 2", "x + y * 1.738"),
)
grow = _create_mutation(
    "grow",
    editing.GROW,
    "Replace a whole tree by a small random one (reinitialisation).",
    "The new tree has a depth of at most `depth`.",
    ("x + y * 2", "2.888"),
)
specialise = _create_mutation(
    "specialise",
    editing.SPECIALISE,
    "Restrict a model with a new `when` condition on two random leaves.",
    "The primitive set must include `when`.",
    ("x + y * 2", "when(y, x, x + y * 2)"),
)
generalise = _create_mutation(
    "generalise",
    editing.GENERALISE,
    "Remove one `when` condition from a model, if it has any.",
    "The primitive set must include `when`.",
    ("when(x, 1, y * 2)", "y * 2"),
)


@mutation(accepts=("records",), in_place=True, codec=get_tree_codec)
def mixed_mutation(
    trees: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    pset: Any,
    max_depth: TreeDepth = 17,
    max_size: TreeSize | None = None,
    depth: TreeDepth = 2,
    step: PositiveFloat = 0.1,
    shares: tuple[
        NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat, NonNegativeFloat
    ] = (3, 3, 0.2, 1, 2),
) -> None:
    """Apply subtree, point, hoist, shrink or constant mutation at random.

    It accepts GP trees.

    Parameters
    ----------
    pset
        The primitive set.
    max_depth
        The maximum depth of a child. A single leaf has depth 0.
    max_size
        The maximum number of nodes in a child. The default is the genomes' capacity.
    depth
        The maximum depth of a new subtree in `subtree_mutation`.
    step
        The relative standard deviation of the noise in `constant_mutation`.
    shares
        The relative probabilities of subtree, point, hoist, shrink and constant mutation.

    Examples
    --------
    >>> trees, rng = operators.trees, np.random.default_rng(1)
    >>> pset = trees.primitive_set(["x", "y"])
    >>> parents = trees.parse("x + y * 2", pset).to_genomes(9)
    >>> trees.Formula(operators.mixed_mutation(parents, rng, pset=pset)[0], pset)
    <Formula x + x * 2>
    """
    if not any(shares):
        raise SettingError(f"mixed_mutation needs a positive share, got shares={shares}.")
    mutation_types = sample_roulette(np.array(shares, float), len(rows), rng)
    limits = resolve_limits(trees, max_depth, max_size)
    _apply_mutations(trees, rows, mutation_types, rng, pset, limits, depth, step)
