"""Crossovers that keep each gene at its position. They do not preserve permutations."""

from numpy.random import Generator

from evosoc.core.operators import crossover
from evosoc.core.population import STRINGS
from evosoc.core.settings import Probability
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.strings.bernoulli import sample_bernoulli_mask


@crossover(accepts=STRINGS, in_place=True)
def one_point(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Swap the parents' genes after one random cut point (one-point crossover).

    It accepts fixed-length genomes of any gene type, but does not preserve permutations.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.one_point([[0] * 6], [[1] * 6], rng)
    >>> first.tolist(), second.tolist()
    ([[0, 0, 0, 1, 1, 1]], [[1, 1, 1, 0, 0, 0]])
    """
    _swap_segments(genomes, first, second, rng.random((len(first), 1)))


@crossover(accepts=STRINGS, in_place=True)
def two_point(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Swap the genes between two random cut points (two-point crossover).

    The genome is treated as a ring, so one cut point may be its end. It accepts fixed-length
    genomes of any gene type, but does not preserve permutations.

    Examples
    --------
    >>> rng = np.random.default_rng(3)
    >>> first, second = operators.two_point([[0] * 6], [[1] * 6], rng)
    >>> first.tolist(), second.tolist()
    ([[0, 1, 0, 0, 0, 0]], [[1, 0, 1, 1, 1, 1]])
    """
    _swap_segments(genomes, first, second, rng.random((len(first), 2)))


@jit_kernel
def _swap_segments(genomes: Genomes, first: Indices, second: Indices, draws: Floats) -> None:
    length = genomes.shape[1]
    if length < 2:
        return
    for pair in range(len(first)):
        # One-point crossover is the case whose other cut is always at the end.
        first_cut = length if draws.shape[1] == 1 else 1 + int(draws[pair, 1] * length)
        second_cut = 1 + int(draws[pair, 0] * (length - 1))
        second_cut += second_cut >= first_cut
        start, stop = min(first_cut, second_cut), max(first_cut, second_cut)
        left, right = genomes[first[pair], start:stop], genomes[second[pair], start:stop]
        for gene in range(stop - start):
            left[gene], right[gene] = right[gene], left[gene]


@crossover(accepts=STRINGS, in_place=True)
def uniform(
    genomes: Genomes, first: Indices, second: Indices, rng: Generator, *, rate: Probability = 0.5
) -> None:
    """Swap each gene independently between the parents (uniform crossover).

    It accepts fixed-length genomes of any gene type, but does not preserve permutations.

    Parameters
    ----------
    rate
        The swap probability for each gene.

    References
    ----------
    Syswerda, G. (1989). Uniform crossover in genetic algorithms. Proceedings of the Third
    International Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(3)
    >>> first, second = operators.uniform([[0] * 6], [[1] * 6], rng)
    >>> first.tolist(), second.tolist()
    ([[1, 1, 1, 1, 1, 0]], [[0, 0, 0, 0, 0, 1]])
    """
    _swap_masked_genes(
        genomes, first, second, sample_bernoulli_mask(len(first), genomes.shape[1], rate, rng)
    )


@jit_kernel
def _swap_masked_genes(genomes: Genomes, first: Indices, second: Indices, masks: Genomes) -> None:
    for pair in range(len(first)):
        left, right, mask = genomes[first[pair]], genomes[second[pair]], masks[pair]
        for gene in range(len(mask)):
            left_gene, right_gene = left[gene], right[gene]
            left[gene] = right_gene if mask[gene] else left_gene
            right[gene] = left_gene if mask[gene] else right_gene
