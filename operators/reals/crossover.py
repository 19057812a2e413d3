"""Crossovers of real vectors, which interpolate or extrapolate between the parents."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.core.operators import crossover
from evosoc.core.population import REALS
from evosoc.core.settings import NonNegativeFloat, Probability
from evosoc.numerics.fast_math import exp, log
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.reals.space import PerGene, broadcast_bounds, clip_to_bounds


@crossover(accepts=REALS, in_place=True)
def blend(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    alpha: Annotated[float, Field(ge=-0.5)] = 0.5,
    low: PerGene | None = None,
    high: PerGene | None = None,
) -> None:
    """Draw genes uniformly around the parents' interval (blend crossover, BLX).

    The two children are symmetric about the parents' midpoint, and are clipped to the bounds. It
    accepts real vectors.

    Parameters
    ----------
    alpha
        The extension of the interval on each side, as a fraction of its width.
    low, high
        The bounds, as one number or one for each gene. The default is the sampler's.

    References
    ----------
    Eshelman, L. J. and Schaffer, J. D. (1993). Real-coded genetic algorithms and
    interval-schemata. Foundations of Genetic Algorithms 2.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.blend([[0.0, 0.0]], [[1.0, 1.0]], rng)
    >>> first.round(2).tolist(), second.round(2).tolist()
    ([[0.52, 1.4]], [[0.48, -0.4]])
    """
    fractions = rng.uniform(-alpha, 1 + alpha, (len(first), genomes.shape[1]))
    _interpolate_parents(genomes, first, second, fractions)
    clip_to_bounds(genomes, np.concatenate([first, second]), low, high)


@crossover(accepts=REALS, in_place=True)
def arithmetic(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    share: Probability | None = None,
) -> None:
    """Take weighted means of the parents (whole arithmetic crossover).

    It accepts real vectors.

    Parameters
    ----------
    share
        The weight of the other parent in each child. By default it is uniform for each pair.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.arithmetic([[0.0, 4.0]], [[4.0, 0.0]], rng, share=0.25)
    >>> first.tolist(), second.tolist()
    ([[1.0, 3.0]], [[3.0, 1.0]])
    """
    fractions = rng.random(len(first)) if share is None else np.full(len(first), share)
    _interpolate_parents(
        genomes, first, second, fractions.repeat(genomes.shape[1]).reshape(-1, genomes.shape[1])
    )


@jit_kernel
def _interpolate_parents(
    genomes: Genomes, first: Indices, second: Indices, fractions: Floats
) -> None:
    for pair in range(len(first)):
        left, right = genomes[first[pair]], genomes[second[pair]]
        for gene in range(len(left)):
            offset = fractions[pair, gene] * (right[gene] - left[gene])
            left[gene] += offset
            right[gene] -= offset


@crossover(accepts=REALS, in_place=True)
def sbx(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    rng: Generator,
    *,
    eta: NonNegativeFloat = 20.0,
    rate: Probability = 0.5,
    mix: bool = True,
    low: PerGene | None = None,
    high: PerGene | None = None,
) -> None:
    """Apply bounded simulated binary crossover (SBX).

    It accepts real vectors.

    Parameters
    ----------
    eta
        The distribution index. A larger one keeps the children closer to their parents.
    rate
        The crossover probability for each gene.
    mix
        Whether the two new values of a gene are assigned to the children at random. If False, each
        child gets the value on its own parent's side.
    low, high
        The bounds, as one number or one for each gene. The default is the sampler's.

    References
    ----------
    Deb, K. and Agrawal, R. B. (1995). Simulated binary crossover for continuous search space.
    Complex Systems 9(2).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.sbx([[0.2, 0.2]], [[0.8, 0.8]], rng, eta=2, rate=1, mix=False)
    >>> first.round(2).tolist(), second.round(2).tolist()
    ([[0.39, -0.01]], [[0.61, 1.01]])
    """
    length = genomes.shape[1]
    draws = rng.random((len(first), length))
    _apply_sbx(
        genomes,
        first,
        second,
        draws,
        eta + 1,
        rate,
        mix,
        *broadcast_bounds(low, high, length=length),
    )


@jit_kernel(fastmath={"contract"})
def _compute_spread_factors(draws: Floats, spreads: Floats, power: float) -> None:
    """Replace each of `spreads` by a sampled spread factor beta, in place.

    On entry each is the maximum: the distance from the parents' midpoint to a bound, in units of
    half the distance between the parents.
    """
    # One exp or log in each loop, since a dependency chain of four would stall the processor.
    for index in range(len(spreads)):
        spreads[index] = -power * log(spreads[index])
    for index in range(len(spreads)):
        spreads[index] = draws[index] * (2.0 - exp(spreads[index]))
    for index in range(len(spreads)):
        quantile = spreads[index]
        # The spread factor is a root of `quantile`, or above 1 a root of 1 / (2 - quantile).
        logarithm = log(max(min(quantile, 2 - quantile), 1e-300))
        spreads[index] = logarithm * (1 / power if quantile <= 1 else -1 / power)
    for index in range(len(spreads)):
        spreads[index] = exp(spreads[index])


@jit_kernel
def _apply_sbx(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    draws: Floats,
    power: float,
    rate: float,
    mix: bool,
    low: Floats,
    high: Floats,
) -> None:
    pairs, genes = np.empty(draws.size + 1, np.uint32), np.empty(draws.size + 1, np.uint32)
    count = 0
    for pair in range(len(first)):
        left, right = genomes[first[pair]], genomes[second[pair]]
        for gene in range(len(left)):
            pairs[count], genes[count] = pair, gene
            count += (draws[pair, gene] < rate) & (left[gene] != right[gene])
    # A row for the lower child, and one for the upper.
    uniforms, spreads = np.empty(count), np.empty((2, count))
    for index in range(count):
        pair, gene = pairs[index], genes[index]
        first_gene, second_gene = genomes[first[pair], gene], genomes[second[pair], gene]
        # A draw below `rate` is uniform on that interval, so it gives the swap and the spread.
        draw = draws[pair, gene] * (2 / rate)
        uniforms[index], inverse_gap = draw - np.floor(draw), 1 / abs(first_gene - second_gene)
        spreads[0, index] = max((first_gene + second_gene - 2 * low[gene]) * inverse_gap, 1.0)
        spreads[1, index] = max((2 * high[gene] - first_gene - second_gene) * inverse_gap, 1.0)
    _compute_spread_factors(uniforms, spreads[0], power)
    _compute_spread_factors(uniforms, spreads[1], power)
    for index in range(count):
        pair, gene = pairs[index], genes[index]
        first_gene, second_gene = genomes[first[pair], gene], genomes[second[pair], gene]
        midpoint, half_gap = (first_gene + second_gene) / 2, abs(first_gene - second_gene) / 2
        left_is_lower = draws[pair, gene] * (2 / rate) >= 1 if mix else first_gene < second_gene
        lower = first[pair] + (second[pair] - first[pair]) * (1 - left_is_lower)
        upper = first[pair] + second[pair] - lower
        genomes[lower, gene] = min(
            max(midpoint - half_gap * spreads[0, index], low[gene]), high[gene]
        )
        genomes[upper, gene] = min(
            max(midpoint + half_gap * spreads[1, index], low[gene]), high[gene]
        )
