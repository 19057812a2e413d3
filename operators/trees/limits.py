"""The limits on a tree's depth and size. A single leaf has depth 0 and size 1."""

from typing import Annotated

from pydantic import Field

from evosoc.numerics.types import Genomes
from evosoc.operators.trees.grammar import MAX_NODES, validate_trees

# Deeper trees exceed the nesting limits of DEAP's compiler and of `parse`.
TreeDepth = Annotated[int, Field(ge=0, le=90)]
TreeSize = Annotated[int, Field(ge=2, le=MAX_NODES)]


def resolve_limits(trees: Genomes, max_depth: int, max_size: int | None) -> tuple[int, int]:
    """Validate `trees`, and return `max_depth` and a maximum size that fits their capacity."""
    validate_trees(trees)
    return max_depth, min(max_size or MAX_NODES, trees.dtype["code"].shape[0])
