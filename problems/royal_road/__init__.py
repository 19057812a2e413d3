"""The royal road function R1."""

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
)


@bit_string_fitness
def evaluate_blocks(genomes: Genomes, rng: Generator, *, block: PositiveInt) -> Floats:
    """Return the fitness of each block, with shape (genomes, blocks)."""
    return np.where(count_ones_per_block(genomes, block) == block, float(block), 0.0)


@bit_string_fitness
def evaluate_royal_road(genomes: Genomes, rng: Generator, *, block: PositiveInt) -> Floats:
    """Return the number of bits in each genome's complete blocks."""
    total: Floats = np.einsum("ij->i", evaluate_blocks.function(genomes, rng, block=block))
    return total


class RoyalRoad(BlockProblem):
    """Maximise the royal road function, in which a block counts only if all its bits are ones.

    Examples
    --------
    >>> result = evosoc.run(problems.RoyalRoad(length=16, block=4), generations=5, seed=1)
    """

    length: PositiveInt = 64
    """The number of bits in a genome, which is also the optimal fitness."""
    block: PositiveInt = 8
    """The number of bits in a building block. It must divide `length`."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on this problem."""
        return create_bit_toolbox(
            self.length, evaluate_royal_road, evaluate_blocks, block=self.block
        )
