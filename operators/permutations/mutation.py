"""Mutations that reorder genes. `swap`, among the string operators, is another."""

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import mutation
from evosoc.core.population import STRINGS
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations.crossover import draw_cut_points


@mutation(accepts=STRINGS, in_place=True)
def inversion(genomes: Genomes, rows: Indices, rng: Generator) -> None:
    """Reverse a random segment of two or more genes (inversion mutation).

    It accepts fixed-length genomes of any gene type, and preserves permutations. On a tour it is a
    random 2-opt move.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.inversion([[0, 1, 2, 3, 4, 5]], rng).tolist()
    [[0, 1, 2, 5, 4, 3]]
    """
    if genomes.shape[1] > 1:
        _invert_segments(genomes, rows, rng.random((len(rows), 2)))


@jit_helper(inline=True)
def reverse_genes(genes: Genomes) -> None:
    """Reverse `genes` in place."""
    last = len(genes) - 1
    for position in range(len(genes) // 2):
        mirror = np.uint64(last - position)
        genes[position], genes[mirror] = genes[mirror], genes[position]


@jit_kernel
def _invert_segments(genomes: Genomes, rows: Indices, draws: Floats) -> None:
    for index, row in enumerate(rows):
        start, last = draw_cut_points(draws[index], genomes.shape[1])
        reverse_genes(genomes[row, start : last + 1])


@mutation(accepts=STRINGS, in_place=True)
def insert(genomes: Genomes, rows: Indices, rng: Generator) -> None:
    """Move one random gene to another position (insertion mutation).

    It accepts fixed-length genomes of any gene type, and preserves permutations.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.insert([[0, 1, 2, 3, 4, 5]], rng).tolist()
    [[0, 1, 2, 4, 5, 3]]
    """
    if genomes.shape[1] > 1:
        _move_genes(genomes, rows, rng.random((len(rows), 3)))


@jit_kernel
def _move_genes(genomes: Genomes, rows: Indices, draws: Floats) -> None:
    for index, row in enumerate(rows):
        start, last = draw_cut_points(draws[index], genomes.shape[1])
        source, target, step = (start, last, 1) if draws[index, 2] < 0.5 else (last, start, -1)
        genes = genomes[row]
        moved_gene = genes[source]
        for position in range(source, target, step):
            genes[position] = genes[position + step]
        genes[target] = moved_gene
