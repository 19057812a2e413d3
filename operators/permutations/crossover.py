"""Crossovers that preserve permutations."""

import numpy as np
from numpy.random import Generator

from evosoc.core.operators import crossover
from evosoc.core.population import PERMUTATIONS
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.permutations.labels import apply_permutation_crossover


@jit_helper(inline=True)
def draw_cut_points(draws: Floats, count: int) -> tuple[int, int]:
    """Convert two uniform `draws` to distinct integers below `count`, in ascending order."""
    first, second = int(draws[0] * count), int(draws[1] * (count - 1))
    second += second >= first
    return min(first, second), max(first, second)


@crossover(accepts=PERMUTATIONS, in_place=True)
def order(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Copy a segment of one parent and the other's order (order crossover, OX).

    It accepts permutations.

    References
    ----------
    Davis, L. (1985). Applying adaptive algorithms to epistatic domains. Proceedings of IJCAI 1985.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.order([[0, 1, 2, 3, 4, 5]], [[5, 3, 1, 4, 2, 0]], rng)
    >>> first.tolist(), second.tolist()
    ([[1, 3, 5, 4, 2, 0]], [[1, 2, 0, 3, 4, 5]])
    """
    apply_permutation_crossover(
        "order", _apply_order_crossover, genomes, first, second, rng.random((len(first), 2))
    )


@jit_kernel
def _apply_order_crossover(
    genomes: Genomes, first: Indices, second: Indices, draws: Floats
) -> None:
    length = genomes.shape[1]
    is_free = np.ones(length, np.uint8)
    _cross_pairs_by_order(
        genomes, first, second, draws, is_free, np.empty((2, length + 1), genomes.dtype)
    )


@jit_helper
def _cross_pairs_by_order(
    genomes: Genomes,
    first: Indices,
    second: Indices,
    draws: Floats,
    is_free: Genomes,
    remaining_labels: Genomes,
) -> None:
    length = genomes.shape[1]
    for pair in range(len(first)):
        start, last = draw_cut_points(draws[pair], length)
        left, right = genomes[first[pair]], genomes[second[pair]]
        _list_remaining_labels(
            left, right[start : last + 1], last + 1, is_free, remaining_labels[0]
        )
        _list_remaining_labels(
            right, left[start : last + 1], last + 1, is_free, remaining_labels[1]
        )
        left_segment, right_segment = left[start : last + 1], right[start : last + 1]
        for position in range(len(left_segment)):
            left_segment[position], right_segment[position] = (
                right_segment[position],
                left_segment[position],
            )
        for child, labels in ((left, remaining_labels[0]), (right, remaining_labels[1])):
            copy_genes(labels, child[last + 1 :])
            copy_genes(labels[length - last - 1 :], child[:start])


@jit_helper(inline=True)
def copy_genes(source: Genomes, target: Genomes) -> None:
    """Fill `target` from the start of `source`."""
    for position in range(len(target)):
        target[position] = source[position]


@jit_helper(inline=True)
def _list_remaining_labels(
    parent: Genomes, segment: Genomes, start: int, is_free: Genomes, output: Genomes
) -> None:
    """Write the labels that are not in `segment` to `output`, cyclically from `start`."""
    # Unsigned indices avoid the check for negative ones, which is half of the work here.
    for label in segment:
        is_free[np.uint32(label)] = 0
    count = np.uint64(0)
    for part in (parent[start:], parent[:start]):
        for position in range(len(part)):
            label = part[position]
            output[count] = label
            count += is_free[np.uint32(label)]
    for label in range(len(is_free)):
        is_free[label] = 1


@crossover(accepts=PERMUTATIONS, in_place=True)
def pmx(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Swap a segment and remap its duplicates (partially mapped crossover, PMX).

    It follows the published definition, from which DEAP's `cxPartialyMatched` differs. It accepts
    permutations.

    References
    ----------
    Goldberg, D. E. and Lingle, R. (1985). Alleles, loci, and the traveling salesman problem.
    Proceedings of the First International Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.pmx([[0, 1, 2, 3, 4, 5]], [[5, 3, 1, 4, 2, 0]], rng)
    >>> first.tolist(), second.tolist()
    ([[5, 1, 3, 4, 2, 0]], [[0, 2, 1, 3, 4, 5]])
    """
    apply_permutation_crossover(
        "pmx", _apply_pmx, genomes, first, second, rng.random((len(first), 2))
    )


@jit_helper(inline=True)
def index_positions(genes: Genomes, positions: Genomes) -> None:
    """Set `positions` to the inverse of the permutation `genes`."""
    for position in range(len(genes)):
        positions[np.uint32(genes[position])] = position


@jit_helper(inline=True)
def swap_into_position(genes: Genomes, positions: Genomes, label: int, position: int) -> None:
    """Swap `label` into `position`, and update the inverse permutation `positions`."""
    old_position, displaced = positions[label], genes[position]
    genes[old_position], genes[position] = displaced, label
    positions[displaced], positions[label] = old_position, position


@jit_kernel
def _apply_pmx(genomes: Genomes, first: Indices, second: Indices, draws: Floats) -> None:
    length = genomes.shape[1]
    positions, left_copy = np.empty(length, np.intp), np.empty(length, genomes.dtype)
    for pair in range(len(first)):
        start, stop = draw_cut_points(draws[pair], length + 1)
        left, right = genomes[first[pair]], genomes[second[pair]]
        copy_genes(left, left_copy)
        for child, donor in ((left, right), (right, left_copy)):
            index_positions(child, positions)
            for position in range(start, stop):
                swap_into_position(child, positions, donor[position], position)


@crossover(accepts=PERMUTATIONS, in_place=True)
def cycle(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Take alternate cycles of positions from each parent (cycle crossover, CX).

    Each label keeps the position that it has in one of the parents. It accepts permutations.

    References
    ----------
    Oliver, I. M., Smith, D. J. and Holland, J. R. C. (1987). A study of permutation crossover
    operators on the traveling salesman problem. Proceedings of the Second International Conference
    on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.cycle([[0, 1, 2, 3]], [[1, 0, 3, 2]], rng)
    >>> first.tolist(), second.tolist()
    ([[0, 1, 3, 2]], [[1, 0, 2, 3]])
    """
    apply_permutation_crossover("cycle", _apply_cycle_crossover, genomes, first, second)


@jit_kernel
def _apply_cycle_crossover(genomes: Genomes, first: Indices, second: Indices) -> None:
    length = genomes.shape[1]
    positions = np.empty(length, np.intp)
    for pair in range(len(first)):
        left, right = genomes[first[pair]], genomes[second[pair]]
        index_positions(left, positions)
        is_visited = left == right
        should_swap = False
        for start in range(length):
            position = start
            if not is_visited[start]:
                while not is_visited[position]:
                    is_visited[position], next_position = True, positions[right[position]]
                    if should_swap:
                        left[position], right[position] = right[position], left[position]
                    position = next_position
                should_swap = not should_swap


@crossover(accepts=PERMUTATIONS, in_place=True)
def edge_recombination(genomes: Genomes, first: Indices, second: Indices, rng: Generator) -> None:
    """Build children from the parents' edges (edge recombination, ERX).

    The next label is a neighbour in either parent: a common one first, and otherwise the one with
    the fewest remaining edges. It accepts permutations, and treats them as undirected tours.

    References
    ----------
    Whitley, D., Starkweather, T. and Fuquay, D. (1989). Scheduling problems and traveling
    salesmen: the genetic edge recombination operator. Proceedings of the Third International
    Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> first, second = operators.edge_recombination([[0, 1, 2, 3, 4]], [[0, 2, 1, 4, 3]], rng)
    >>> first.tolist(), second.tolist()
    ([[0, 3, 4, 1, 2]], [[0, 1, 2, 3, 4]])
    """
    draws = rng.random((len(first), 2, genomes.shape[1]))
    apply_permutation_crossover(
        "edge_recombination", _apply_edge_recombination, genomes, first, second, draws
    )


@jit_kernel
def _apply_edge_recombination(
    genomes: Genomes, first: Indices, second: Indices, draws: Floats
) -> None:
    length = genomes.shape[1]
    adjacency, buffers = np.empty((length, 4), np.intp), np.empty((3, length), np.intp)
    for pair in range(len(first)):
        check_signals()
        parents = (genomes[first[pair]], genomes[second[pair]])
        for side, parent in enumerate(parents):
            for position in range(length):
                adjacency[parent[position], 2 * side] = parent[position - 1]
                adjacency[parent[position - 1], 2 * side + 1] = parent[position]
        for side, child in enumerate(parents):
            _build_child_from_edges(
                child, adjacency, draws[pair, side], buffers[0], buffers[1], buffers[2]
            )


@jit_helper
def _build_child_from_edges(
    child: Genomes,
    adjacency: Indices,
    draws: Floats,
    unused: Indices,
    positions: Indices,
    edge_counts: Indices,
) -> None:
    length = len(child)
    for label in range(length):
        unused[label] = positions[label] = label
        edge_counts[label] = 4
    current = int(child[0])
    for step in range(length):
        child[step] = current
        remaining = length - 1 - step
        swap_into_position(unused, positions, current, remaining)
        next_label, min_cost = unused[int(draws[step] * remaining)], 9
        for offset in range(4):
            neighbour = adjacency[current, (offset + int(draws[step] * 4)) & 3]
            edge_counts[neighbour] -= 1
            multiplicity = 0
            for other in adjacency[current]:
                multiplicity += other == neighbour
            cost = -1 if multiplicity > 1 else edge_counts[neighbour]
            if positions[neighbour] < remaining and cost < min_cost:
                next_label, min_cost = neighbour, cost
        current = next_label
