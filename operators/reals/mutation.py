"""Mutations of real vectors."""

import functools

import numpy as np
from numpy.random import Generator

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.operators import mutation
from evosoc.core.population import REALS
from evosoc.core.settings import NonNegativeFloat, PositiveFloat, Probability
from evosoc.errors import SettingError, format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.reals.space import PerGene, broadcast_bounds, broadcast_per_gene
from evosoc.operators.strings.bernoulli import sample_gene_positions


@mutation(accepts=REALS, in_place=True)
def gaussian(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    sigma: PerGene | None = None,
    mean: PerGene = 0.0,
    rate: Probability | None = None,
    low: PerGene | None = None,
    high: PerGene | None = None,
) -> None:
    """Add normally distributed noise to genes (Gaussian mutation).

    The results are clipped to the bounds. It accepts real vectors.

    Parameters
    ----------
    sigma
        The standard deviation, as one number or one for each gene. The default is a tenth of the
        gene's range, or 1 if it is unbounded.
    mean
        The mean of the noise, as one number or one for each gene.
    rate
        The mutation probability for each gene. The default is 1 / genome length.
    low, high
        The bounds, as one number or one for each gene. The default is the sampler's.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.gaussian([[0.0, 0.0, 0.0]], rng, sigma=0.1, rate=1).round(2).tolist()
    [[-0.05, 0.06, 0.0]]
    """
    length = genomes.shape[1]
    sigmas = (
        _get_default_sigmas(low, high, length)
        if sigma is None
        else broadcast_per_gene("sigma", sigma, length)
    )
    _add_noise(
        genomes, rows, rng, broadcast_per_gene("mean", mean, length), sigmas, rate, low, high
    )


@functools.lru_cache(maxsize=64)
def _get_default_sigmas(low: PerGene | None, high: PerGene | None, length: int) -> Floats:
    lows, highs = broadcast_bounds(low, high, length=length)
    return np.where(np.isfinite(highs - lows), (highs - lows) / 10, 1.0)


@mutation(accepts=REALS, in_place=True)
def gaussian_spread(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    population: Genomes,
    scale: PositiveFloat = 1.0,
    rate: Probability | None = None,
    low: PerGene | None = None,
    high: PerGene | None = None,
) -> None:
    """Add Gaussian noise scaled by each gene's deviation in the population.

    The results are clipped to the bounds. It accepts real vectors. A run passes the current
    `population`; in a call on arrays, the genomes themselves are the population.

    Parameters
    ----------
    scale
        The standard deviation of the noise, relative to that of the gene in the population.
    rate
        The mutation probability for each gene. The default is 1 / genome length.
    low, high
        The bounds, as one number or one for each gene. The default is the sampler's.

    References
    ----------
    Gilbert, N. and Troitzsch, K. G. (2005). Simulation for the Social Scientist, 2nd edition,
    chapter 10. Open University Press.

    Examples
    --------
    A gene that has converged no longer changes.

    >>> rng = np.random.default_rng(1)
    >>> operators.gaussian_spread([[0.0, 5.0], [2.0, 5.0]], rng, rate=1).round(2).tolist()
    [[-0.29, 5.0], [1.74, 5.0]]
    """
    sigmas = scale * _compute_standard_deviations(population)
    _add_noise(genomes, rows, rng, np.zeros(len(sigmas)), sigmas, rate, low, high)


@jit_kernel
def _compute_standard_deviations(genomes: Genomes) -> Floats:
    count, length = genomes.shape
    sums, squares = np.zeros(length), np.zeros(length)
    for row in range(count):
        for gene in range(length):
            # Relative to row 0, which avoids cancellation if the variance is small and the mean
            # is large.
            offset = genomes[row, gene] - genomes[0, gene]
            sums[gene] += offset
            squares[gene] += offset * offset
    for gene in range(length):
        squares[gene] = np.sqrt(max(squares[gene] / count - (sums[gene] / count) ** 2, 0.0))
    return squares


def _add_noise(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    means: Floats,
    sigmas: Floats,
    rate: float | None,
    low: PerGene | None,
    high: PerGene | None,
) -> None:
    length = genomes.shape[1]
    positions = sample_gene_positions(rows, length, rate, rng)
    noise = rng.standard_normal(len(positions))
    _apply_noise(
        genomes.reshape(-1),
        positions,
        noise,
        means,
        sigmas,
        *broadcast_bounds(low, high, length=length),
    )


@jit_kernel
def _apply_noise(
    genes: Genomes,
    positions: Indices,
    noise: Floats,
    means: Floats,
    sigmas: Floats,
    low: Floats,
    high: Floats,
) -> None:
    for index, position in enumerate(positions):
        gene = position % len(means)
        mutated = genes[position] + means[gene] + sigmas[gene] * noise[index]
        genes[position] = min(max(mutated, low[gene]), high[gene])


@mutation(accepts=REALS, in_place=True)
def polynomial(
    genomes: Genomes,
    rows: Indices,
    rng: Generator,
    *,
    eta: NonNegativeFloat = 20.0,
    rate: Probability | None = None,
    low: PerGene | None = None,
    high: PerGene | None = None,
) -> None:
    """Apply bounded polynomial mutation.

    It accepts real vectors that are within their bounds, and keeps them there.

    Parameters
    ----------
    eta
        The distribution index. A larger one gives smaller steps.
    rate
        The mutation probability for each gene. The default is 1 / genome length.
    low, high
        The bounds, which it requires, as one number or one for each gene. The default is the
        sampler's.

    References
    ----------
    Deb, K. and Goyal, M. (1996). A combined genetic adaptive search (GeneAS) for engineering
    design. Computer Science and Informatics 26(4).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.polynomial([[0.5, 0.5]], rng, rate=1, low=0, high=1).round(2).tolist()
    [[0.48, 0.54]]
    """
    if low is None or high is None:
        raise IncompatibleError(
            f"polynomial needs bounds, got low={format_value(low)} and high={format_value(high)}. "
            "Set both, or use gaussian."
        )
    length = genomes.shape[1]
    positions = sample_gene_positions(rows, length, rate, rng)
    draws, bounds = rng.random(len(positions)), broadcast_bounds(low, high, length=length)
    if (
        invalid_position := _apply_polynomial_mutation(
            genomes.reshape(-1), positions, draws, eta + 1, *bounds
        )
    ) >= 0:
        genome = genomes[invalid_position // length]
        raise SettingError(
            f"Polynomial mutation got {format_value(genome)}, which is outside its bounds. "
            "Use a bounded crossover, such as sbx or cxSimulatedBinaryBounded."
        )


@jit_kernel
def _apply_polynomial_mutation(
    genes: Genomes, positions: Indices, draws: Floats, power: float, low: Floats, high: Floats
) -> int:
    """Mutate `genes` in place. Return the position of a gene that is out of bounds, or -1."""
    for index, position in enumerate(positions):
        gene, draw = position % len(low), draws[index]
        value, span = genes[position], high[gene] - low[gene]
        # The margin is for genes of single precision, which round their bounds.
        if not low[gene] - 1e-6 * span <= value <= high[gene] + 1e-6 * span:
            return int(position)
        if span > 0:
            opposite_fraction = (
                max(high[gene] - value if draw < 0.5 else value - low[gene], 0.0) / span
            )
            weight = 2 * min(draw, 1 - draw)
            step = span * (1 - (weight + (1 - weight) * opposite_fraction**power) ** (1 / power))
            mutated = value - step if draw < 0.5 else value + step
            genes[position] = min(max(mutated, low[gene]), high[gene])
    return -1
