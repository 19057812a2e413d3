"""The OneMax benchmark."""

from deap.base import Toolbox
from numpy.random import Generator

from evosoc.core.problem import Problem
from evosoc.core.settings import PositiveInt
from evosoc.numerics.types import Genomes
from evosoc.problems._shared.bit_strings import bit_string_fitness, count_ones, create_bit_toolbox


@bit_string_fitness
def evaluate_onemax(genomes: Genomes, rng: Generator) -> Genomes:
    """Return the number of ones in each genome."""
    return count_ones(genomes)


@bit_string_fitness
def evaluate_bits(genomes: Genomes, rng: Generator) -> Genomes:
    """Return each bit as a test case, with shape (genomes, length)."""
    return genomes


class OneMax(Problem):
    """Maximise the number of ones in a bit string, in which the genes are independent.

    Examples
    --------
    >>> evosoc.run(problems.OneMax(length=10), generations=20, seed=1).best_fitness
    10.0
    """

    length: PositiveInt = 100
    """The number of bits in a genome, which is also the optimal fitness."""

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on this problem."""
        return create_bit_toolbox(self.length, evaluate_onemax, evaluate_bits)
