"""Survivor selection among parents and children. Each function returns the survivors' indices."""

import numpy as np

from evosoc.core.context import AlgorithmContext
from evosoc.core.population import Population
from evosoc.numerics.types import Indices


def select_pairwise_survivors(candidates: Population, context: AlgorithmContext) -> Indices:
    """Return the index of the better of each parent and its child. The child wins a tie.

    Parameters
    ----------
    candidates
        n parents, followed by the one child of each in the same order.
    context
        It ranks the scores.

    Returns
    -------
    numpy.ndarray
        Shape (n,). Entry i is either i or n + i.
    """
    size = len(candidates) // 2
    sort_keys = context.objectives.compute_sort_keys(candidates.scores)
    survivors: Indices = np.arange(size) + size * (sort_keys[size:] >= sort_keys[:size])
    return survivors


def select_tournament_survivors(
    candidates: Population, opponent_count: int, context: AlgorithmContext
) -> Indices:
    """Return the half of `candidates` with the most wins in Fogel's stochastic tournament.

    Each candidate is compared with `opponent_count` random ones. Fitness breaks ties in wins.
    """
    sort_keys = context.objectives.compute_sort_keys(candidates.scores)
    size = len(sort_keys)
    opponents = (context.rng.random((size, opponent_count)) * size).astype(np.intp)
    win_counts = (sort_keys[:, None] >= sort_keys[opponents]).sum(axis=1)
    return np.lexsort((-sort_keys, -win_counts))[: size // 2]


def select_best_survivors(candidates: Population, count: int, context: AlgorithmContext) -> Indices:
    """Return the `count` best of `candidates`, best first, breaking ties at random.

    A child that is as good as its parent can then survive, which allows neutral drift.
    """
    order = context.rng.permutation(len(candidates))
    return order[context.objectives.argsort_by_fitness(candidates.scores[order])[:count]]
