"""The sampler of permutations, and the encoding of any labels as indices for kernels."""

from collections.abc import Callable, Collection
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator

from evosoc.core.diversity import compute_diversity
from evosoc.core.operators import Keywords, sampler
from evosoc.core.population import create_object_array
from evosoc.core.settings import PositiveInt, convert_array_to_list
from evosoc.errors import SettingError, format_value
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.types import Genomes, Indices


def compute_edge_diversity(genomes: Genomes, settings: Keywords) -> float:
    """Return the fraction of one permutation's edges that another lacks, over sampled pairs."""
    count = len(genomes)
    if (
        genomes.dtype.kind not in "iu"
        or (fraction := _compute_unshared_edge_fraction(genomes, min(count, 8))) < 0
    ):
        rows = np.arange(0, count, -(-count // 16))
        try:
            fraction = _compute_unshared_edge_fraction(
                encode_labels(genomes[rows], "diversity")[0], len(rows)
            )
        except SettingError:
            return compute_diversity(genomes)
    return fraction


@jit_kernel
def _compute_unshared_edge_fraction(genomes: Genomes, pair_count: int) -> float:
    """Compare `pair_count` pairs of rows. Return -1 if a gene is not from 0 to length - 1."""
    count, length = genomes.shape
    positions = np.zeros(length, np.int64)
    unshared_count = 0
    for pair in range(pair_count):
        row = pair * count // pair_count
        first = genomes[row]
        second = genomes[(row + 1 + int(pair * 0.6180339887 % 1 * (count - 1))) % count]
        for position in range(length):
            if not (0 <= first[position] < length and 0 <= second[position] < length):
                return -1.0
            positions[first[position]] = position
        previous_position = positions[second[length - 1]]
        for position in range(length):
            gap = abs(positions[second[position]] - previous_position)
            unshared_count += (gap > 1) & (gap < length - 1)
            previous_position = positions[second[position]]
    return float(unshared_count / (pair_count * length))


@sampler(diversity=compute_edge_diversity)
def random_permutations(
    n: int,
    rng: Generator,
    *,
    length: PositiveInt | None = None,
    items: Annotated[tuple[Any, ...], BeforeValidator(convert_array_to_list)] | None = None,
) -> Genomes:
    """Sample uniformly random permutations.

    Parameters
    ----------
    length
        Permute the integers from 0 to `length` - 1, which is fastest.
    items
        Permute these distinct, hashable labels instead.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random_permutations(2, rng, items=["a", "b", "c"]).tolist()
    [['a', 'b', 'c'], ['c', 'a', 'b']]
    """
    if (length is None) == (not items):
        raise SettingError(
            "random_permutations needs either a length or items, got "
            f"length={length} and items={format_value(items)}."
        )
    permutations = np.tile(np.arange(length or len(items or ()), dtype=np.int32), (n, 1))
    rng.permuted(permutations, axis=1, out=permutations)
    if not items:
        return permutations
    _index_labels(items, "random_permutations")
    labels = (
        np.array(items) if set(map(type, items)) in ({int}, {float}) else create_object_array(items)
    )
    return labels[permutations]


def _index_labels(labels: Collection[Any], operator_name: str) -> dict[Any, int]:
    try:
        indices = {label: index for index, label in enumerate(labels)}
    except TypeError:
        raise SettingError(
            f"{operator_name} needs hashable labels, got {format_value(labels)}."
        ) from None
    if len(indices) < len(labels):
        raise _create_permutation_error(operator_name, labels)
    return indices


def _create_permutation_error(operator_name: str, genome: Any) -> SettingError:
    return SettingError(
        f"{operator_name} works on permutations, which all hold the same labels once each, but got "
        f"{format_value(genome)}. Use only operators that preserve permutations."
    )


def encode_labels(genomes: Genomes, operator_name: str) -> tuple[Genomes, Genomes]:
    """Return `genomes` as permutations of 0 to length - 1, and the label of each index."""
    labels = genomes[0].copy()
    label_indices = _index_labels(labels.tolist(), operator_name)
    if genomes.dtype == object:
        flat_codes = [label_indices.get(label, -1) for label in genomes.ravel().tolist()]
        codes = np.array(flat_codes, np.int32).reshape(genomes.shape)
    else:
        labels.sort()
        codes = labels.searchsorted(genomes).astype(np.int32)
        codes[labels.take(codes, mode="clip") != genomes] = -1
    validate_permutations(codes, np.arange(len(codes)), operator_name, genomes)
    return codes, labels


def validate_permutations(
    genomes: Genomes, rows: Indices, operator_name: str, labelled_genomes: Genomes | None = None
) -> None:
    """Raise `SettingError` unless each of `genomes[rows]` is a permutation of 0 to length - 1.

    The message shows the row of `labelled_genomes`, if that is given.
    """
    if (invalid_row := _find_invalid_row(genomes, rows) if genomes.dtype.kind in "iu" else 0) >= 0:
        raise _create_permutation_error(
            operator_name, (genomes if labelled_genomes is None else labelled_genomes)[invalid_row]
        )


@jit_helper(inline=True)
def is_permutation(genes: Genomes, seen: Genomes) -> bool:
    """Return whether `genes` permutes 0 to length - 1. `seen` is a buffer of length + 1 bytes."""
    length = len(genes)
    for position in range(length):
        seen[position] = 0
    for position in range(length):
        # As unsigned, a negative gene is large, so all invalid genes map to the extra byte.
        seen[min(np.uint64(np.int64(genes[position])), np.uint64(length))] = 1
    all_seen = np.uint8(1)
    for position in range(length):
        all_seen = np.uint8(all_seen & seen[position])
    return bool(all_seen)


@jit_kernel
def _find_invalid_row(genomes: Genomes, rows: Indices) -> int:
    seen = np.empty(genomes.shape[1] + 1, np.uint8)
    for row in rows:
        if not is_permutation(genomes[row], seen):
            return int(row)
    return -1


def apply_permutation_crossover(
    operator_name: str,
    kernel: Callable[..., None],
    genomes: Genomes,
    first: Indices,
    second: Indices,
    *draws: Any,
) -> None:
    """Apply a crossover `kernel` for permutations of 0 to length - 1 to genomes of any labels."""
    if len(first) == 0 or genomes.shape[1] < 2:
        return
    is_integer = genomes.dtype.kind in "iu"
    if (
        is_integer
        and _find_invalid_row(genomes, first) < 0
        and _find_invalid_row(genomes, second) < 0
    ):
        kernel(genomes, first, second, *draws)
        return
    rows = np.concatenate([first, second])
    codes, labels = encode_labels(genomes[rows], operator_name)
    kernel(codes, *np.arange(len(rows)).reshape(2, -1), *draws)
    genomes[rows] = labels[codes]
