"""Concatenated deceptive traps."""

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator

from evosoc.core.settings import PositiveInt
from evosoc.numerics.types import Floats, Genomes
from evosoc.problems._shared.bit_strings import (
    BlockProblem,
    bit_string_fitness,
    count_ones_per_block,
    create_bit_toolbox,
    validate_block_size,
)


@bit_string_fitness
def evaluate_trap_blocks(
    genomes: Genomes, rng: Generator, *, block: PositiveInt, scattered: bool = False
) -> Floats:
    """Return the fitness of each trap, with shape (genomes, blocks)."""
    if scattered:
        validate_block_size(genomes.shape[1], block)
        interleaved = genomes.reshape(len(genomes), block, genomes.shape[1] // block)
        genomes = interleaved.swapaxes(1, 2).reshape(genomes.shape)
    one_counts = count_ones_per_block(genomes, block)
    return np.where(one_counts == block, block, block - 1 - one_counts)


@bit_string_fitness
def evaluate_traps(
    genomes: Genomes, rng: Generator, *, block: PositiveInt, scattered: bool = False
) -> Floats:
    """Return the sum of each genome's trap functions."""
    total: Floats = np.einsum(
        "ij->i", evaluate_trap_blocks.function(genomes, rng, block=block, scattered=scattered)
    )
    return total


class Trap(BlockProblem):
    """Maximise a sum of deceptive traps, which are best with all ones but otherwise reward zeros.

    Examples
    --------
    >>> result = evosoc.run(problems.Trap(length=12, block=3), generations=5, seed=1)
    """

    length: PositiveInt = 40
    """The number of bits in a genome, which is also the optimal fitness."""
    block: PositiveInt = 4
    """The number of bits in a trap. It must divide `length`."""
    scattered: bool = False
    """If true, the bits of a trap are spread evenly along the genome instead of being adjacent."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on this problem."""
        return create_bit_toolbox(
            self.length,
            evaluate_traps,
            evaluate_trap_blocks,
            block=self.block,
            scattered=self.scattered,
        )
