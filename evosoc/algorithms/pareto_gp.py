"""Genetic programming that keeps the Pareto front of tree size against error."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from evosoc.algorithms.genetic import GeneticAlgorithm
from evosoc.algorithms.state import State
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import NonNegativeInt
from evosoc.numerics.types import Floats, Genomes, Indices

_RELATIVE_TOLERANCE = 1e-9


def find_size_error_front(sizes: Genomes, errors: Floats) -> Indices:
    """Return the indices of the trees that are better than all smaller ones, smallest first."""
    order = np.lexsort((errors, sizes))
    sorted_errors = errors[order]
    # A gain that is only rounding error does not put a larger formula on the front.
    thresholds = np.minimum.accumulate(sorted_errors)[:-1] * (1 - _RELATIVE_TOLERANCE)
    front: Indices = order[np.concatenate([[True], sorted_errors[1:] < thresholds])]
    return front


def _select_parents(candidates: Population, count: int, context: AlgorithmContext) -> Indices:
    # A selection without replacement cannot pick more than there are candidates.
    batch_sizes = np.diff([*range(0, max(count, 1), len(candidates)), count])
    return np.concatenate([context.select(candidates, int(size)) for size in batch_sizes])


class ParetoGP(GeneticAlgorithm):
    """A generational GA on trees, with the size-error front as its elite, and local search."""

    refine: Callable[[Genomes, Generator], Genomes]
    """Returns improved formulas from some starting ones, the most useful first."""
    tuned: NonNegativeInt = 2
    """How many local searches each generation starts."""

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require trees in a typed array."""
        super().validate_problem(context, size)
        if not context.uses_arrays:
            raise IncompatibleError(
                "Tuning needs evosoc's tree operators. For others, set algorithm=simple."
            )

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the refined formulas, the front, and the children of selected parents."""
        population, rng = state.population, context.rng
        size, errors = len(population), population.scores[:, 0]
        front = find_size_error_front(population.genomes["size"], errors)[-max(size // 4, 1) :]
        # Copies of one small formula would otherwise soon be the only parents.
        distinct = np.unique(errors, return_index=True)[1]
        # The best formula, any on the front, a restart from the smallest, or one of the top half.
        groups = [front[-1:], front, front[:1], distinct[: max(len(distinct) // 2, 1)]]
        starts = [rng.choice(groups[group]) for group in rng.integers(0, len(groups), self.tuned)]
        refined = self.refine(population.genomes[np.array(starts, int)], rng)[: size // 2]
        child_count = size - len(refined) - len(front)
        parents = distinct[_select_parents(population.take(distinct), child_count, context)]
        # The first rows are placeholders for the refined formulas.
        unchanged = np.concatenate([np.zeros(len(refined), int), front])
        offspring = self.vary_parents(population, unchanged, parents, context)
        offspring.genomes[: len(refined)] = refined
        offspring.unevaluated_indices = np.union1d(
            np.arange(len(refined)), offspring.unevaluated_indices
        )
        return offspring
