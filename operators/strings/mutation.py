"""Mutations of bit, integer and other fixed-length strings."""

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import mutation
from evosoc.core.population import BITS, INTEGERS, STRINGS
from evosoc.core.settings import PositiveInt, Probability
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.strings.bernoulli import sample_gene_positions
from evosoc.operators.strings.sampling import IntegerBound, broadcast_integer_bounds


@mutation(accepts=BITS, in_place=True)
def flip_bits(
    genomes: Genomes, rows: Indices, rng: Generator, *, rate: Probability | None = None
) -> None:
    """Flip each bit independently (bit-flip mutation).

    It accepts bit strings.

    Parameters
    ----------
    rate
        The mutation probability for each gene. The default is 1 / genome length.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.flip_bits([[0] * 8], rng, rate=0.5).tolist()
    [[0, 1, 1, 0, 0, 0, 0, 0]]
    """
    _flip_genes(genomes.reshape(-1), sample_gene_positions(rows, genomes.shape[1], rate, rng))


@mutation(accepts=BITS, in_place=True)
def flip_one(genomes: Genomes, rows: Indices, rng: Generator, *, chance: Probability = 1.0) -> None:
    """Flip one random bit of a genome (one-bit mutation).

    It accepts bit strings.

    Parameters
    ----------
    chance
        The mutation probability for each genome.

    References
    ----------
    Gilbert, N. and Troitzsch, K. G. (2005). Simulation for the Social Scientist, 2nd edition,
    chapter 10. Open University Press.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.flip_one([[0] * 8], rng).tolist()
    [[0, 0, 0, 0, 1, 0, 0, 0]]
    """
    _flip_one_gene(genomes, rows, rng.random(len(rows)), chance)


@jit_kernel
def _flip_genes(genes: Genomes, positions: Indices) -> None:
    for position in positions:
        genes[position] = genes[position] == 0


@jit_kernel
def _flip_one_gene(genomes: Genomes, rows: Indices, draws: Floats, probability: float) -> None:
    for index in range(len(rows)):
        # A draw below `probability` is uniform on that interval, so it also gives the position.
        position = draws[index] / probability * genomes.shape[1]
        if position < genomes.shape[1]:
            genomes[rows[index], int(position)] = genomes[rows[index], int(position)] == 0


@mutation(accepts=INTEGERS, in_place=True, required=("high",))
def reset(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    low: IntegerBound | None = None,
    high: IntegerBound | None = None,
    rate: Probability | None = None,
) -> None:
    """Replace genes by uniform random integers (random resetting).

    The new value may equal the old one. It accepts strings of integers or bits.

    Parameters
    ----------
    low, high
        The inclusive bounds, as one number or one for each gene. The default is the sampler's.
    rate
        The mutation probability for each gene. The default is 1 / genome length.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.reset([[0] * 6], rng, high=9, rate=0.5).tolist()
    [[0, 1, 3, 0, 0, 0]]
    """
    length = genomes.shape[1]
    lows, highs = broadcast_integer_bounds(low, high, length, genomes.dtype)
    positions = sample_gene_positions(rows, length, rate, rng)
    genes = positions % length
    genomes.reshape(-1)[positions] = rng.integers(lows[genes], highs[genes], endpoint=True)


@mutation(accepts=INTEGERS, in_place=True, required=("high",))
def creep(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    low: IntegerBound | None = None,
    high: IntegerBound | None = None,
    step: PositiveInt = 1,
    rate: Probability | None = None,
) -> None:
    """Add small random integers to genes (creep mutation).

    The results are clipped to the bounds. It accepts strings of integers or bits.

    Parameters
    ----------
    low, high
        The inclusive bounds, as one number or one for each gene. The default is the sampler's.
    step
        The maximum step size. A gene moves up or down by 1 to `step`.
    rate
        The mutation probability for each gene. The default is 1 / genome length.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.creep([[5] * 6], rng, high=9, rate=1).tolist()
    [[4, 6, 4, 4, 4, 4]]
    """
    length = genomes.shape[1]
    lows, highs = broadcast_integer_bounds(low, high, length, genomes.dtype)
    positions = sample_gene_positions(rows, length, rate, rng)
    genes, flat_genes = positions % length, genomes.reshape(-1)
    offsets = rng.integers(-step, step, len(positions))
    offsets += offsets >= 0
    flat_genes[positions] = np.clip(
        flat_genes[positions].astype(np.int64) + offsets, lows[genes], highs[genes]
    )


@mutation(accepts=STRINGS, in_place=True)
def swap(
    genomes: Genomes, rows: Indices, rng: Generator, *, rate: Probability | None = None
) -> None:
    """Swap genes with others of the same genome (swap mutation).

    It accepts fixed-length genomes of any gene type, and preserves permutations.

    Parameters
    ----------
    rate
        The mutation probability for each gene. The default is 1 / genome length.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.swap([[0, 1, 2, 3, 4, 5]], rng).tolist()
    [[0, 1, 2, 5, 4, 3]]
    """
    length = genomes.shape[1]
    if length > 1:
        positions = sample_gene_positions(rows, length, rate, rng)
        _swap_genes(genomes.reshape(-1), length, positions, rng.random(len(positions)))


@jit_kernel
def _swap_genes(genes: Genomes, length: int, positions: Indices, draws: Floats) -> None:
    for index, position in enumerate(positions):
        other_position = position - position % length + int(draws[index] * (length - 1))
        other_position += other_position >= position
        genes[position], genes[other_position] = genes[other_position], genes[position]
