"""The interface between an algorithm and the run that it is part of."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from evosoc.core.objectives import Objectives
from evosoc.core.operators import FitnessKind
from evosoc.core.population import Population
from evosoc.numerics.types import Floats, Genomes, Indices

EMPTY_INDICES: Indices = np.empty(0, np.intp)
"""An index array of shape (0,)."""
BREEDING_SLOTS = ("select", "mate", "mutate")
"""The toolbox slots that a genetic algorithm calls to create offspring."""


@dataclass(slots=True)
class Offspring[AskContext = Any](Population):
    """Candidates for the next generation, some of which still need evaluation.

    Examples
    --------
    >>> from evosoc.core.context import Offspring
    >>> offspring = Offspring(np.eye(3), np.zeros((3, 1)), np.array([0, 2]))
    >>> offspring.take_first(2).unevaluated_indices.tolist()
    [0]
    """

    unevaluated_indices: Indices
    """The rows whose scores are out of date."""
    ask_context: AskContext = None  # type: ignore[assignment]
    """Any value that an algorithm passes from `ask` to the update of its state."""
    learned_genomes: Genomes | None = None
    """The genomes that earned the scores, if Baldwinian learning made them differ."""

    def take_first(self, count: int) -> Offspring:
        """Return a view of the first `count` candidates, without `ask_context`."""
        indices = self.unevaluated_indices
        return Offspring(self.genomes[:count], self.scores[:count], indices[indices < count])


class AlgorithmContext(Protocol):
    """The operators, random numbers and properties of a run, as an algorithm sees them.

    Every method takes a whole population. Genomes are the rows of a typed array, or DEAP
    individuals in an array of objects; the methods accept both.

    An algorithm that calls the toolbox's operators needs `select` and `create_offspring`. One
    that computes genomes itself needs `to_array` and `create_offspring_from_array`. One in which
    parents compete with their children also needs `prepend_parents`.
    """

    @property
    def rng(self) -> Generator:
        """The source of an algorithm's random numbers. It follows the seed and is checkpointed."""

    @property
    def environment_rng(self) -> Generator:
        """The random stream of evaluation, for an algorithm that runs trials itself."""

    @property
    def objectives(self) -> Objectives:
        """Ranks scores, whatever the direction, constraints and number of objectives."""

    @property
    def fitness_type(self) -> FitnessKind:
        """One of "deterministic", "noisy" and "relative". An undeclared type can change."""

    @property
    def reevaluates_parents(self) -> bool:
        """Whether scores expire after a generation, so that unchanged genomes cost evaluations."""

    @property
    def needs_fixed_size(self) -> bool:
        """Whether a relative fitness requires the same number of genomes in every evaluation."""

    @property
    def cost_per_genome(self) -> int:
        """How many evaluations each new genome takes from the budget, local search included."""

    @property
    def bounds(self) -> Mapping[str, Any]:
        """The `low` and `high` of real genes, as scalars or per gene. Empty if there are none."""

    @property
    def may_have_hidden_bounds(self) -> bool:
        """Whether `bounds` is unknown, and an unused user-defined operator may enforce some."""

    @property
    def gene_count(self) -> int:
        """The length of the first genome."""

    @property
    def genome_template(self) -> Genomes | None:
        """An array with no rows in the dtype and shape of the genomes, or None for objects."""

    @property
    def uses_arrays(self) -> bool:
        """Whether genomes are the rows of a typed array, and not DEAP individuals."""

    def select(self, population: Population, count: int) -> Indices:
        """Return the indices of `count` individuals that the `select` slot chooses."""

    def create_offspring(
        self,
        population: Population,
        parent_indices: Indices,
        mating_pairs: Sequence[Indices],
        mutant_indices: Indices,
    ) -> Offspring:
        """Copy parents, apply `mate` to pairs of the copies, and then apply `mutate`.

        Parameters
        ----------
        population
            It is not modified.
        parent_indices
            Shape (n,). The row of `population` that each of the n children is copied from.
        mating_pairs
            Two arrays of equal length: the indices of the first and second child of each pair.
        mutant_indices
            The indices of the children to mutate.
        """

    def create_offspring_from_array(self, genomes: Genomes) -> Offspring:
        """Return computed genomes, of shape (n, gene_count), clipped in place to `bounds`."""

    def sample_offspring(self, count: int) -> Offspring:
        """Return `count` new random genomes from the toolbox's sampler."""

    def wrap_genomes(self, genomes: Genomes) -> Offspring:
        """Return genomes that are already in the run's storage format as unevaluated offspring."""

    def prepend_parents(self, parents: Population, children: Offspring) -> Offspring:
        """Return `parents` followed by `children`, for survivor selection among both.

        The parents are marked as unevaluated if `reevaluates_parents`.
        """

    def gather_individuals(
        self, population: Population, indices: Indices, writable_positions: Indices = EMPTY_INDICES
    ) -> Population:
        """Return the individuals at `indices`, cloning those that will be modified.

        Parameters
        ----------
        population
            It is not modified.
        indices
            Row indices into `population`. Duplicates are allowed.
        writable_positions
            Positions in the result that must not alias `population`.
        """

    def to_array(self, population: Population) -> Genomes:
        """Return the genomes as a typed array of shape (n, gene_count). Do not modify it."""

    def to_individuals(self, population: Population, with_fitness: bool = True) -> list[Any]:
        """Return copies as DEAP individuals, with the scores as fitness if `with_fitness`."""

    def convert_to_objects(self, population: Population, with_fitness: bool = True) -> Population:
        """Store genomes as DEAP individuals from now on, and return `population` in that form."""

    def estimate_gene_ranges(self, genomes: Floats) -> Floats:
        """Return each gene's range, shape (gene_count,): from `bounds`, or else from `genomes`."""

    def evaluate(self, offspring: Offspring) -> Floats:
        """Return the scores of the rows `offspring.unevaluated_indices`, after any local search."""

    def assign_scores(self, offspring: Offspring, scores: Floats) -> None:
        """Write the result of `evaluate` into `offspring`."""

    def find_operator_settings(self, slot_name: str, operator: object) -> Mapping[str, Any] | None:
        """Return the settings of `operator` if the slot `slot_name` runs it, and otherwise None."""

    def preserve_rng_state(self) -> AbstractContextManager[None]:
        """Return a context manager that restores the state of all random streams on exit."""

    def require_slots(self, *slot_names: str) -> None:
        """Raise `IncompatibleError` if the toolbox lacks one of these slots."""

    def check_memory(self, genome_count: int) -> None:
        """Raise an error if a population of `genome_count` genomes cannot fit in memory."""

    def check_selection_pressure(self) -> None:
        """Add a note to the result if `select` keeps every individual when it chooses n of n."""
