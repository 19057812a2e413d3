"""The toolbox, validation and kernels of the benchmark problems on bit strings."""

from typing import Any, Self

import numpy as np
from deap.base import Toolbox
from pydantic import model_validator

from evosoc import operators
from evosoc.core.operators import Evaluation, fitness
from evosoc.core.population import BITS
from evosoc.core.problem import Problem
from evosoc.core.settings import PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Genomes

bit_string_fitness = fitness(kind="deterministic", weights=(1.0,), accepts=BITS)
"""The decorator of a deterministic, maximised fitness function on bit strings."""


def create_bit_toolbox(
    length: int, evaluate: Evaluation, cases: Evaluation | None, **settings: Any
) -> Toolbox:
    """Create the toolbox of a genetic algorithm on bit strings.

    Parameters
    ----------
    length
        The number of bits in a genome.
    evaluate
        The fitness function.
    cases
        Returns the terms that `evaluate` aggregates, for lexicase selection.
    **settings
        The keyword arguments of `evaluate` and `cases`.
    """
    toolbox = Toolbox()
    toolbox.register("population", operators.random_bits, length=length)
    toolbox.register("select", operators.tournament, size=3)
    toolbox.register("mate", operators.two_point)
    toolbox.register("mutate", operators.flip_bits)
    toolbox.register("evaluate", evaluate, **settings)
    if cases is not None:
        toolbox.register("cases", cases, **settings)
    toolbox.defaults = {"population": 100, "generations": 100, "cxpb": 0.6, "mutpb": 1.0}
    return toolbox


def validate_block_size(length: int, block: int) -> None:
    """Raise `SettingError` unless `length` is a multiple of `block`."""
    if length % block:
        raise SettingError(f"length={length} does not divide into blocks of block={block} bits.")


def count_ones_per_block(genomes: Genomes, block: int) -> Genomes:
    """Count the ones in each block. The result has shape (genomes, blocks)."""
    genome_count, length = genomes.shape
    validate_block_size(length, block)
    return count_ones(genomes.reshape(-1, block)).reshape(genome_count, length // block)


def count_ones(genomes: Genomes) -> Genomes:
    """Count the ones in each row of `genomes`."""
    return _count_ones(np.ascontiguousarray(genomes, np.int8).view(np.uint8))


@jit_kernel
def _count_ones(genomes: Genomes) -> Genomes:
    one_counts = np.empty(len(genomes))
    for row in range(len(genomes)):
        # Kept narrow, so that the sum fills whole vector registers.
        total = np.uint32(0)
        for gene in range(genomes.shape[1]):
            total = np.uint32(total + genomes[row, gene])
        one_counts[row] = total
    return one_counts


class BlockProblem(Problem):
    """A problem whose genome length is a multiple of its block size."""

    length: PositiveInt
    block: PositiveInt

    @model_validator(mode="after")
    def _validate_block_size(self) -> Self:
        validate_block_size(self.length, self.block)
        return self


def validate_genome_length(genomes: Genomes, length: int) -> None:
    """Raise `SettingError` unless each row of `genomes` has `length` genes."""
    if genomes.shape[1] != length:
        raise SettingError(
            f"This problem needs genomes of length={length}, got {genomes.shape[1]} genes."
        )
