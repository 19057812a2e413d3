"""Populations as arrays, and the representations of their genomes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosoc.core.compatibility import IncompatibleError
from evosoc.errors import format_value
from evosoc.numerics.types import Floats, Genomes, Indices

BITS = ("bits",)
INTEGERS = (*BITS, "integers")
STRINGS = (*INTEGERS, "reals", "symbols")
"""Flat genomes of one length. "symbols" are genes that are not all numbers of one type."""
REALS = ("reals",)
PERMUTATIONS = ("permutations",)
"""Each genome holds the same labels, once each. They may be of any type."""


@dataclass(slots=True)
class Population:
    """Genomes with their scores.

    Attributes
    ----------
    genomes
        An array whose first axis is individuals.
    scores
        Shape (individuals, objectives), in the problem's own sign. `Objectives` may add a last
        column, for constraint violations or a custom fitness class.
    """

    genomes: Genomes
    scores: Floats

    def __len__(self) -> int:
        return len(self.scores)

    def take(self, indices: Indices) -> Population:
        """Return a copy of the individuals at `indices`. Duplicates are allowed."""
        return Population(self.genomes.take(indices, 0), self.scores.take(indices, 0))

    def join(self, other: Population) -> Population:
        """Return a new population of these individuals, followed by those of `other`."""
        return Population(
            np.concatenate([self.genomes, other.genomes]),
            np.concatenate([self.scores, other.scores]),
        )


def create_object_array(individuals: Sequence[Any]) -> Genomes:
    """Return a flat array with one individual in each element. `np.array` would unpack them."""
    return np.fromiter(individuals, dtype=object, count=len(individuals))


def get_read_only_view(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view of `array` that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view


def widen_integers(genomes: Genomes) -> Genomes:
    """Return genomes for user code: narrow signed integers, whose sums overflow, as int64."""
    is_narrow = genomes.dtype.kind == "i" and genomes.itemsize < 8
    return genomes.astype(np.int64) if is_narrow else genomes


def are_bits(genomes: Genomes) -> bool:
    """Return whether all genes are 0 or 1."""
    if genomes.dtype.kind in "biu":
        # Viewed as unsigned, a negative gene is large, so one pass checks both ends.
        return genomes.size == 0 or bool(genomes.view(f"u{genomes.itemsize}").max() <= 1)
    return genomes.dtype.kind == "f" and bool(((genomes == 0) | (genomes == 1)).all())


def infer_representation(genomes: Genomes) -> str:
    """Return the name of the representation, such as "bits", from the dtype and the values."""
    if genomes.dtype.names:
        return "records"
    if genomes.ndim != 2:
        return "objects" if genomes.dtype == object else f"arrays of shape {genomes.shape[1:]}"
    if genomes.dtype.kind == "f":
        return "reals"
    if genomes.dtype.kind in "biu":
        return "bits" if are_bits(genomes) else "integers"
    return "symbols"


def validate_representation(name: str, accepts: Collection[str] | None, genomes: Genomes) -> None:
    """Raise `IncompatibleError` if an operator or a problem does not support the genomes.

    Parameters
    ----------
    name
        The operator's or the problem's name, for the message.
    accepts
        The representations that it supports, or None for all.
    genomes
        The genomes to check.
    """
    if accepts is None:
        return
    representation = infer_representation(genomes)
    if accepts == PERMUTATIONS and representation in STRINGS:
        # These operators check each row as they read it.
        return
    if representation in accepts or (
        representation == "reals" and accepts == BITS and are_bits(genomes)
    ):
        return
    if representation == "records":
        raise IncompatibleError(
            f"{name} works on {' or '.join(accepts)}, but the genomes are records of "
            f"{', '.join(genomes.dtype.names or ())}. Choose operators that support them."
        )
    example = genomes[:1]
    if representation == "integers":
        example = genomes[((genomes < 0) | (genomes > 1)).any(axis=1)]
    raise IncompatibleError(
        f"{name} works on {' or '.join(accepts)}, but the genomes are {representation}, such as "
        f"{format_value(example[0]) if len(example) else 'none'}. Choose operators that "
        "support them."
    )
