"""Kauffman's NK landscapes."""

import functools
from typing import Annotated, Literal, Self

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field, model_validator

from evosoc.core.problem import Problem
from evosoc.core.settings import NonNegativeInt, PositiveInt
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.problems._shared.bit_strings import (
    bit_string_fitness,
    create_bit_toolbox,
    validate_genome_length,
)


class NK(Problem):
    """Maximise an NK landscape, in which each gene's contribution depends on `k` other genes.

    Examples
    --------
    >>> result = evosoc.run(problems.NK(length=16, k=2), generations=5, seed=1)
    """

    length: PositiveInt = 32
    """The number of bits in a genome, which is Kauffman's N."""
    k: Annotated[int, Field(ge=0, le=24)] = 4
    """The number of other genes on which each gene's contribution depends (the epistasis)."""
    neighbours: Literal["adjacent", "random"] = "adjacent"
    """A gene depends either on the next genes in a ring, or on genes that are chosen at random."""
    instance: NonNegativeInt = 0
    """The seed of the landscape, which is independent of the run's seed."""

    @model_validator(mode="after")
    def _validate_k(self) -> Self:
        if self.k >= self.length:
            raise ValueError(f"k={self.k} must be less than length={self.length}.")
        return self

    def get_landscape(self) -> tuple[Indices, Floats]:
        """Return the epistatic links and the contribution tables.

        Returns
        -------
        links : ndarray, shape (length, k + 1)
            The genes on which each gene's contribution depends, starting with itself.
        tables : ndarray, shape (length, 2 ** (k + 1))
            Each gene's contribution for each combination of those bits.
        """
        return _create_landscape(self)

    def toolbox(self) -> Toolbox:
        """Create the toolbox of a genetic algorithm on this problem."""
        return create_bit_toolbox(self.length, evaluate_nk, evaluate_contributions, problem=self)


@functools.lru_cache(maxsize=4)
def _create_landscape(problem: NK) -> tuple[Indices, Floats]:
    length, k = problem.length, problem.k
    check_memory(8 * length * 2 ** (k + 1), f"An NK landscape with k={k}")
    rng = np.random.default_rng(problem.instance)
    offsets = np.tile(np.arange(k + 1), (length, 1))
    if problem.neighbours == "random":
        offsets[:, 1:] = [1 + rng.choice(length - 1, k, replace=False) for _ in range(length)]
    return (np.arange(length)[:, None] + offsets) % length, rng.random((length, 2 ** (k + 1)))


@bit_string_fitness
def evaluate_contributions(genomes: Genomes, rng: Generator, *, problem: NK) -> Floats:
    """Return each gene's contribution, with shape (genomes, length)."""
    validate_genome_length(genomes, problem.length)
    return _look_up_contributions(
        np.ascontiguousarray(genomes.T, np.int8), *problem.get_landscape()
    ).T


@bit_string_fitness
def evaluate_nk(genomes: Genomes, rng: Generator, *, problem: NK) -> Floats:
    """Return the mean contribution of each genome's genes."""
    contributions = evaluate_contributions.function(genomes, rng, problem=problem)
    return _average_contributions(contributions.T)


@jit_kernel
def _look_up_contributions(columns: Genomes, links: Indices, tables: Floats) -> Floats:
    length, genome_count = columns.shape
    contributions = np.empty((length, genome_count))
    table_indices, work = np.empty(genome_count, np.uint32), 0
    for gene in range(length):
        work = check_signals(work + genome_count * links.shape[1])
        table_indices[:] = 0
        for link in links[gene]:
            bits = columns[link]
            for row in range(genome_count):
                table_indices[row] = table_indices[row] * 2 + bits[row]
        for row in range(genome_count):
            contributions[gene, row] = tables[gene, table_indices[row]]
    return contributions


@jit_kernel
def _average_contributions(contributions: Floats) -> Floats:
    """Sum in gene order, so that a genome's fitness is independent of the batch's shape."""
    totals = np.zeros(contributions.shape[1])
    for gene in range(len(contributions)):
        for row in range(len(totals)):
            totals[row] += contributions[gene, row]
    return totals / len(contributions)
