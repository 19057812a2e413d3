"""Genetic programming on DEAP's primitive sets."""

from deap import gp

from evosoc.numerics.types import Genomes
from evosoc.operators.trees.evaluation import compute_depths_and_volumes, predict
from evosoc.operators.trees.formula import Formula
from evosoc.operators.trees.grammar import Tree, get_grammar
from evosoc.operators.trees.parsing import parse
from evosoc.operators.trees.primitives import PRIMITIVES, Uniform, primitive_set
from evosoc.operators.trees.tuning import tune_constants

__all__ = [
    "PRIMITIVES",
    "Formula",
    "Uniform",
    "compute_depths_and_volumes",
    "from_deap",
    "parse",
    "predict",
    "primitive_set",
    "to_deap",
    "tune_constants",
]


def from_deap(
    trees: list[gp.PrimitiveTree], pset: gp.PrimitiveSetTyped, max_size: int = 0
) -> Genomes:
    """Convert DEAP's `PrimitiveTree` objects to a population of tree genomes.

    Parameters
    ----------
    trees
        The trees to convert.
    pset
        Their primitive set.
    max_size
        The minimum capacity of each genome, in nodes. The default fits the largest tree.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> trees.from_deap([trees.parse("x + y", pset).to_deap()], pset)["size"].tolist()
    [3]
    """
    return get_grammar(pset).pack(trees, max_size)


def to_deap(genomes: Genomes, pset: gp.PrimitiveSetTyped) -> list[gp.PrimitiveTree]:
    """Convert a population of tree genomes to DEAP's `PrimitiveTree` objects.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> print(trees.to_deap(trees.parse("x + y", pset).to_genomes(), pset)[0])
    add(x, y)
    """
    return list(map(Tree, get_grammar(pset).unpack(genomes)))
