"""Samplers of bit and integer strings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from evosoc.core.operators import Keywords, sampler
from evosoc.core.settings import PositiveInt, Probability
from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Genomes
from evosoc.operators.strings.bernoulli import sample_bernoulli_mask

IntegerBound = int | Sequence[int]
"""One inclusive bound for all genes, or one for each."""


def broadcast_integer_bounds(
    low: IntegerBound | None, high: IntegerBound | None, length: int, dtype: np.dtype[Any]
) -> tuple[NDArray[np.int64], ...]:
    """Return `low` and `high` for each gene, validated against each other and `dtype`."""
    low = 0 if low is None else low
    lows, highs = np.asarray(low), np.asarray(high)

    dtype_min, dtype_max = (
        (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    if {lows.shape, highs.shape} - {(), (length,)} or (lows > highs).any():
        raise SettingError(
            f"low={format_value(low)} and high={format_value(high)} do not fit {length} genes. "
            "Give one number, or one for each gene, with low no greater than high."
        )
    if lows.min() < dtype_min or highs.max() > min(dtype_max, np.iinfo(np.int64).max):
        raise SettingError(
            f"Genes of type {dtype} cannot hold low={format_value(low)} to "
            f"high={format_value(high)}. Narrow the range, or use genomes of a wider type."
        )
    return np.full(length, lows, np.int64), np.full(length, highs, np.int64)


@sampler
def random_bits(n: int, rng: Generator, *, length: PositiveInt, ones: Probability = 0.5) -> Genomes:
    """Sample random bit strings.

    Parameters
    ----------
    length
        The number of bits in a genome.
    ones
        The probability that a bit is 1.

    Examples
    --------
    >>> rng = np.random.default_rng(2)
    >>> operators.random_bits(2, rng, length=5).tolist()
    [[1, 1, 0, 0, 0], [0, 0, 1, 0, 1]]
    """
    return sample_bernoulli_mask(n, length, ones, rng).view(np.int8)


def _get_integer_range(settings: Keywords) -> Keywords:
    return {"low": settings.get("low", 0), "high": settings["high"]}


@sampler(integer_range=_get_integer_range)
def random_integers(
    n: int, rng: Generator, *, length: PositiveInt, low: IntegerBound = 0, high: IntegerBound
) -> Genomes:
    """Sample strings of uniformly distributed integers.

    Parameters
    ----------
    length
        The number of genes in a genome.
    low, high
        The inclusive bounds, as one number or one for each gene. Mutations use them by default.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random_integers(2, rng, length=4, high=9).tolist()
    [[4, 5, 7, 9], [0, 1, 8, 9]]
    """
    lows, highs = broadcast_integer_bounds(low, high, length, np.dtype(np.int64))
    return rng.integers(lows, highs, (n, length), endpoint=True)
