"""Compiled equivalents of the DEAP permutation operators that differ from the published ones."""

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import crossover, mutation
from evosoc.core.population import PERMUTATIONS, STRINGS
from evosoc.core.settings import Probability
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations.crossover import (
    draw_cut_points,
    index_positions,
    swap_into_position,
)
from evosoc.operators.permutations.labels import apply_permutation_crossover
from evosoc.operators.permutations.mutation import reverse_genes
from evosoc.operators.strings.bernoulli import sample_bernoulli_mask


@crossover(accepts=PERMUTATIONS, in_place=True)
def matched_segment(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Apply DEAP's `cxPartialyMatched`."""
    masks = _create_segment_masks(rng.random((len(first), 2)), genomes.shape[1])
    apply_permutation_crossover(
        "cxPartialyMatched", _apply_partial_matching, genomes, first, second, masks
    )


@crossover(accepts=PERMUTATIONS, in_place=True)
def matched_genes(
    genomes: Genomes, first: Indices, second: Indices, rng: Generator, *, rate: Probability
) -> None:
    """Apply DEAP's `cxUniformPartialyMatched`, with `rate` as its `indpb`."""
    masks = sample_bernoulli_mask(len(first), genomes.shape[1], rate, rng)
    apply_permutation_crossover(
        "cxUniformPartialyMatched", _apply_partial_matching, genomes, first, second, masks
    )


@jit_kernel
def _create_segment_masks(draws: Floats, length: int) -> Genomes:
    masks = np.zeros((len(draws), length), np.bool_)
    for pair in range(len(draws)):
        start, stop = draw_cut_points(draws[pair], length + 1)
        masks[pair, start:stop] = True
    return masks


@jit_kernel
def _apply_partial_matching(
    genomes: Genomes, first: Indices, second: Indices, masks: Genomes
) -> None:
    """Read the labels from the partly modified children, where PMX reads them from the parents."""
    positions = np.empty((2, genomes.shape[1]), np.intp)
    for pair in range(len(first)):
        left, right = genomes[first[pair]], genomes[second[pair]]
        index_positions(left, positions[0])
        index_positions(right, positions[1])
        for position in range(len(left)):
            if masks[pair, position]:
                left_label, right_label = left[position], right[position]
                swap_into_position(left, positions[0], right_label, position)
                swap_into_position(right, positions[1], left_label, position)


@mutation(accepts=STRINGS, in_place=True)
def inversion_but_last(genomes: Genomes, rows: Indices, rng: Generator) -> None:
    """Apply DEAP's `mutInversion`, whose segment never includes the last gene."""
    _invert_half_open_segments(genomes, rows, rng.random((len(rows), 2)))


@jit_kernel
def _invert_half_open_segments(genomes: Genomes, rows: Indices, draws: Floats) -> None:
    length = genomes.shape[1]
    for index, row in enumerate(rows):
        first_cut, second_cut = int(draws[index, 0] * length), int(draws[index, 1] * length)
        reverse_genes(genomes[row, min(first_cut, second_cut) : max(first_cut, second_cut)])
