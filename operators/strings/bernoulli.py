"""Bernoulli sampling of genes, at a cost that depends on the rate."""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices


def sample_bernoulli_mask(
    row_count: int, length: int, probability: float, rng: Generator
) -> NDArray[np.bool_]:
    """Return a mask of shape (row_count, length) whose entries are True with `probability`."""
    if probability != 0.5:
        return rng.random((row_count, length)) < probability
    words = rng.bit_generator.random_raw(-(-row_count * length // 64)).astype("<u8", copy=False)
    bits = np.unpackbits(words.view(np.uint8), count=row_count * length)
    return bits.view(np.bool_).reshape(row_count, length)


def sample_gene_positions(
    rows: Indices, length: int, rate: float | None, rng: Generator
) -> Indices:
    """Return the flat positions of the genes in `rows` that are each sampled with `rate`.

    The default `rate` is 1 / `length`. The gaps between sampled genes are drawn from a geometric
    distribution, so the cost is proportional to the number of positions, not of genes.
    """
    rate = 1 / max(length, 1) if rate is None else rate
    if rate == 0 or length == 0:
        return np.empty(0, np.intp)
    scale = -1 / math.log1p(-rate) if rate < 1 else 0.0
    expected_count = len(rows) * length * rate
    exponential_draws = rng.standard_exponential(
        int(expected_count + 4 * math.sqrt(expected_count)) + 4
    )
    while len(
        positions := _convert_gaps_to_positions(rows, length, exponential_draws, scale)
    ) == len(exponential_draws):
        exponential_draws = np.concatenate(
            [exponential_draws, rng.standard_exponential(len(exponential_draws))]
        )
    return positions


@jit_kernel
def _convert_gaps_to_positions(
    rows: Indices, length: int, exponential_draws: Floats, scale: float
) -> Indices:
    positions = np.empty(len(exponential_draws), np.intp)
    gene_count = len(rows) * length
    gene = -1
    for index in range(len(exponential_draws)):
        gap = exponential_draws[index] * scale
        if not gap < gene_count - 1 - gene:
            return positions[:index]
        gene += int(gap) + 1
        row = gene // length
        positions[index] = (rows[row] - row) * length + gene
    return positions
