"""Selection by comparison of fitness values, which may have any scale and sign."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.core.objectives import compute_lexicographic_ranks
from evosoc.core.operators import selection
from evosoc.core.pareto import argsort_by_crowding
from evosoc.core.settings import NonNegativeFloat, PositiveInt
from evosoc.errors import SettingError
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.selection.sampling import sample_stochastic_universal


@selection(sees="order")
def tournament(fitness: Floats, k: int, rng: Generator, *, size: PositiveInt = 2) -> Indices:
    """Select the best of `size` random individuals (tournament selection).

    The entrants of each tournament are drawn with replacement. It accepts any genomes, and
    compares several objectives lexicographically.

    Parameters
    ----------
    size
        The tournament size. A larger one raises the selection pressure.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.tournament([1.0, 5.0, 3.0], 6, rng, size=2).tolist()
    [1, 2, 1, 1, 1, 1]
    """
    check_memory(8 * k * size, "A tournament of that size")
    return _run_tournaments(fitness, rng.random((k, size)))


@jit_kernel
def _run_tournaments(fitness: Floats, draws: Floats) -> Indices:
    selection_count, size = draws.shape
    winners = np.empty(selection_count, np.intp)
    for selection_index in range(selection_count):
        winner = int(draws[selection_index, 0] * len(fitness))
        for entrant in range(1, size):
            candidate = int(draws[selection_index, entrant] * len(fitness))
            winner = candidate if fitness[candidate] > fitness[winner] else winner
        winners[selection_index] = winner
    return winners


@selection(sees="order")
def rank(
    fitness: Floats, k: int, rng: Generator, *, pressure: Annotated[float, Field(ge=1, le=2)] = 2.0
) -> Indices:
    """Select in proportion to linear rank (linear ranking selection).

    Tied individuals get their mean rank. It uses stochastic universal sampling, accepts any
    genomes, and compares several objectives lexicographically.

    Parameters
    ----------
    pressure
        The selection pressure, from 1 to 2: the expected offspring count of the best individual,
        relative to the average.

    References
    ----------
    Baker, J. E. (1985). Adaptive selection methods for genetic algorithms. Proceedings of the
    First International Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> np.bincount(operators.rank([1.0, 500.0, 3.0], 30, rng)).tolist()
    [0, 20, 10]
    """
    return sample_stochastic_universal(
        _compute_rank_weights(fitness, fitness.argsort(), pressure), k, rng
    )


@jit_kernel
def _compute_rank_weights(fitness: Floats, order: Indices, pressure: float) -> Floats:
    count = len(fitness)
    weights = np.ones(count)
    start = 0
    while start < count and count > 1:
        stop = start + 1
        while stop < count and fitness[order[stop]] == fitness[order[start]]:
            stop += 1
        relative_rank = (start + stop - 1) / (2 * (count - 1))
        for position in range(start, stop):
            weights[order[position]] = 2 - pressure + 2 * (pressure - 1) * relative_rank
        start = stop
    return weights


@selection(sees="order")
def truncation(
    fitness: Floats, k: int, rng: Generator, *, share: Annotated[float, Field(gt=0, le=1)] = 0.5
) -> Indices:
    """Select equally among the best fraction (truncation selection).

    Ties at the threshold are broken at random. It accepts any genomes, and compares several
    objectives lexicographically.

    Parameters
    ----------
    share
        The truncation threshold: the fraction of the population that can be selected.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> sorted(operators.truncation([1.0, 5.0, 3.0, 2.0], 4, rng, share=0.5).tolist())
    [1, 1, 2, 2]
    """
    shuffled = rng.permutation(len(fitness))
    # Rounded first, since 0.07 * 100 is slightly above 7 in floating point.
    parent_count = max(1, math.ceil(round(share * len(fitness), 9)))
    parent_indices = shuffled[np.argsort(-fitness[shuffled], kind="stable")[:parent_count]]
    return parent_indices[sample_stochastic_universal(np.ones(parent_count), k, rng)]


@selection(sees="order")
def best(fitness: Floats, k: int, rng: Generator) -> Indices:
    """Select the `k` best individuals, best first (elitist survivor selection).

    The lower index wins a tie, and `k` must not exceed the population size. It accepts any
    genomes, and compares several objectives lexicographically.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.best([1.0, 5.0, 3.0], 2, rng).tolist()
    [1, 2]
    """
    if k > len(fitness):
        raise SettingError(
            f"best cannot select k={k} of {len(fitness)} individuals. Use truncation."
        )
    return np.argsort(-fitness, kind="stable")[:k]


@selection(sees="objectives")
def nsga2(fitness: Floats, k: int, rng: Generator) -> Indices:
    """Select survivors by Pareto rank and then crowding distance (NSGA-II).

    `fitness` has shape (individuals, objectives), and `k` must not exceed the population size.
    It accepts any genomes.

    References
    ----------
    Deb, K., Pratap, A., Agarwal, S. and Meyarivan, T. (2002). A fast and elitist multiobjective
    genetic algorithm: NSGA-II. IEEE Transactions on Evolutionary Computation 6(2).

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> sorted(operators.nsga2([[1, 4], [0, 0], [4, 1]], 2, rng).tolist())
    [0, 2]
    """
    if k > len(fitness):
        raise SettingError(
            f"nsga2 cannot select k={k} of {len(fitness)} individuals. Use a tournament."
        )
    return argsort_by_crowding(fitness)[:k]


@selection(sees="order")
def random(fitness: Floats, k: int, rng: Generator) -> Indices:
    """Select uniformly at random, regardless of fitness.

    Only genetic drift remains, so it is a control for other schemes. It accepts any genomes.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random([1.0, 5.0, 3.0], 4, rng).tolist()
    [1, 2, 0, 2]
    """
    return (rng.random(k) * len(fitness)).astype(np.intp)


@selection(sees="cases")
def lexicase(
    fitness: Floats,
    k: int,
    rng: Generator,
    *,
    epsilon: NonNegativeFloat | Literal["auto"] = 0.0,
) -> Indices:
    """Select by filtering on test cases in random order (lexicase selection).

    Each selection keeps the candidates within `epsilon` of the best on one case after another.
    `fitness` has shape (individuals, cases). In a run the cases are the objectives, or come from
    the toolbox's optional `cases` slot. It accepts any genomes.

    Parameters
    ----------
    epsilon
        The tolerance on each case. "auto" is the median absolute deviation among the remaining
        candidates.

    References
    ----------
    Helmuth, T., Spector, L. and Matheson, J. (2015). Solving uncompromising problems with lexicase
    selection. IEEE Transactions on Evolutionary Computation 19(5).

    La Cava, W., Spector, L. and Danai, K. (2016). Epsilon-lexicase selection for regression.
    Proceedings of GECCO 2016.

    Examples
    --------
    Only the specialists are selected, although row 1 has the best total.

    >>> rng = np.random.default_rng(1)
    >>> np.unique(operators.lexicase([[9, 0], [8, 8], [0, 9]], 20, rng)).tolist()
    [0, 2]
    """
    # No case separates equal rows, so without grouping them a selection would visit every case.
    unique_rows, group_indices = np.unique(fitness, axis=0, return_inverse=True)
    group_indices = group_indices.reshape(-1)
    group_sizes = np.bincount(group_indices)
    tolerance = -1.0 if epsilon == "auto" else float(epsilon)
    positions = _select_lexicase(
        np.ascontiguousarray(unique_rows.T), group_sizes, k, tolerance, rng
    )
    return np.argsort(group_indices, kind="stable")[positions]


@jit_kernel
def _select_lexicase(
    cases: Floats, group_sizes: Indices, selection_count: int, epsilon: float, rng: Generator
) -> Indices:
    """Return the position of each selected individual in the population sorted by group.

    A negative `epsilon` stands for "auto".
    """
    case_count, group_count = cases.shape
    group_starts = np.cumsum(group_sizes) - group_sizes
    case_order = np.arange(case_count)
    candidates = np.empty(group_count, np.intp)
    positions, work = np.empty(selection_count, np.intp), 0
    for selection_index in range(selection_count):
        candidate_count = group_count
        for group in range(group_count):
            candidates[group] = group
        for step in range(case_count):
            work = check_signals(work + candidate_count + (len(group_sizes) if epsilon < 0 else 0))
            if candidate_count == 1:
                break
            swap_index = step + int(rng.random() * (case_count - step))
            case_order[step], case_order[swap_index] = case_order[swap_index], case_order[step]
            values = cases[case_order[step]]
            threshold = -np.inf
            for index in range(candidate_count):
                threshold = max(threshold, values[candidates[index]])
            threshold -= (
                epsilon
                if epsilon >= 0
                else _compute_median_deviation(values, group_sizes, candidates[:candidate_count])
            )
            kept_count = 0
            for index in range(candidate_count):
                candidates[kept_count] = candidates[index]
                kept_count += values[candidates[index]] >= threshold
            candidate_count = kept_count
        member_count = 0
        for index in range(candidate_count):
            member_count += group_sizes[candidates[index]]
        offset = int(rng.random() * member_count)
        for index in range(candidate_count):
            if offset < group_sizes[candidates[index]]:
                positions[selection_index] = group_starts[candidates[index]] + offset
                break
            offset -= group_sizes[candidates[index]]
    return positions


@jit_kernel
def _compute_median_deviation(values: Floats, group_sizes: Indices, groups: Indices) -> float:
    """Return the median absolute deviation of the finite values of the members of `groups`."""
    finite_values = np.empty(group_sizes.sum())
    count = 0
    for group in groups:
        if np.isfinite(values[group]):
            finite_values[count : count + group_sizes[group]] = values[group]
            count += group_sizes[group]
    if count == 0:
        return 0.0
    return float(np.median(np.abs(finite_values[:count] - np.median(finite_values[:count]))))


@selection(sees="order")
def selective_breeding(fitness: Floats, k: int, rng: Generator) -> Indices:
    """Select the fittest half cyclically (deterministic truncation selection).

    It accepts any genomes, and compares several objectives lexicographically.

    References
    ----------
    Edmonds, B. and Moss, S. (1997). Modelling bounded rationality using evolutionary techniques.
    Evolutionary Computing, Lecture Notes in Computer Science 1305.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.selective_breeding([1, 4, 2, 3], 4, rng).tolist()
    [1, 3, 1, 3]
    """
    return np.resize(np.argsort(-fitness, kind="stable")[: -(-len(fitness) // 2)], k)


@selection
def parsimony(
    fitness: Floats,
    k: int,
    rng: Generator,
    *,
    genomes: Genomes,
    size: PositiveInt = 2,
    penalty: NonNegativeFloat = 0,
) -> Indices:
    """Select by tournament with a penalty for genome size (parsimony pressure).

    The smaller genome wins a tie. It accepts trees, machines and variable-length sequences, which
    a run passes as `genomes`.

    Parameters
    ----------
    size
        The tournament size.
    penalty
        The parsimony coefficient: the fitness subtracted for each node, state or gene.

    References
    ----------
    Luke, S. and Panait, L. (2002). Lexicographic parsimony pressure. Proceedings of GECCO 2002.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> genomes = np.array([[1, 2, 3], [4]], dtype=object)
    >>> operators.parsimony([1.0, 1.0], 3, rng, genomes=genomes, size=20).tolist()
    [1, 1, 1]
    """
    sizes = genomes["size"] if genomes.dtype.names else np.array(list(map(len, genomes)))
    sort_keys = compute_lexicographic_ranks(np.column_stack([fitness - penalty * sizes, -sizes]))
    indices: Indices = tournament.function(sort_keys, k, rng, size=size)
    return indices
