"""Diversity: the mean fraction of genes at which two different individuals differ."""

import array
import functools
import operator
from collections.abc import Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Genomes, Indices

# Counting is exact for strings with up to this many values a gene. Elsewhere a fixed sample of
# pairs keeps the measure cheap beside the generation itself.
_MAX_ALLELES = 256
_ROW_PAIR_COUNT = 256
_OBJECT_PAIR_COUNT = 16


def compute_diversity(genomes: Genomes) -> float:
    """Return 0 if all genomes are equal, about 0.5 for random bits, and 1 if no genes agree."""
    count = len(genomes)
    if count < 2 or genomes.size == 0:
        return 0.0
    if genomes.dtype == object:
        first, second = _sample_pairs(count, min(_OBJECT_PAIR_COUNT, count // 2))
        if isinstance(genomes[0], array.array) and genomes[0].typecode not in "uw":
            left, right = genomes[first].tolist(), genomes[second].tolist()
            if len(set(map(len, left + right))) == 1 and left[0]:
                # Their bytes compare at once, where their genes would compare one by one.
                genes = np.frombuffer(b"".join(left + right), left[0].typecode).reshape(2, -1)
                return np.count_nonzero(genes[0] != genes[1]) / genes.shape[1]
        return sum(map(_compute_distance, genomes[first], genomes[second], strict=False)) / len(
            first
        )
    if genomes.dtype.kind in "biu":
        genes = genomes.reshape(count, -1)
        if genes.itemsize == 1 and (diversity := _compute_bit_diversity(genes.view(np.uint8))) >= 0:
            return diversity
        low, high = int(genes.min()), int(genes.max())
        if high - low < _MAX_ALLELES:
            return _compute_allele_diversity(
                (genes - genes.dtype.type(low)).astype(np.uint8), high - low + 1
            )
    left, right = (genomes[indices] for indices in _sample_pairs(count, _ROW_PAIR_COUNT))
    if genomes.dtype.names:
        left, right = structured_to_unstructured(left), structured_to_unstructured(right)
    return np.count_nonzero(left != right) / left.size


@functools.lru_cache(maxsize=64)
def _sample_pairs(count: int, pair_count: int) -> tuple[Indices, Indices]:
    rng = np.random.default_rng(count)
    first = rng.integers(0, count, pair_count)
    return first, (first + rng.integers(1, count, pair_count)) % count


def _compute_distance(first: Any, second: Any) -> float:
    if isinstance(first, np.ndarray):
        if first.shape == second.shape:
            return np.count_nonzero(np.asarray(first) != np.asarray(second)) / max(first.size, 1)
        first, second = first.tolist(), second.tolist()
    if isinstance(first, Set):
        return len(first ^ second) / max(len(first | second), 1)
    if isinstance(first, Mapping):
        keys = first.keys() | second.keys()
        first, second = ([genome.get(key) for key in keys] for genome in (first, second))
    elif not isinstance(first, Sequence):
        return _compute_distance(
            *(
                {name: value for name, value in vars(genome).items() if name != "fitness"}
                for genome in (first, second)
            )
        )
    try:
        equal_count = operator.countOf(map(operator.eq, first, second, strict=False), True)
    except ValueError:
        # Genes that are arrays compare element by element.
        equal_count = sum(map(np.array_equal, first, second, strict=False))
    max_length = max(len(first), len(second))
    return 1 - equal_count / max_length if max_length else 0.0


@jit_kernel
def _compute_bit_diversity(genes: Genomes) -> float:
    """Return the exact diversity of bits, or -1 if a gene is not 0 or 1."""
    count, length = genes.shape
    one_counts = np.zeros(length, np.int64)
    # Byte-wide sums fill whole vector registers, and 255 rows cannot overflow them.
    block_counts = np.zeros(length, np.uint8)
    seen_bits = np.zeros(length, np.uint8)
    for start in range(0, count, 255):
        for row in range(start, min(start + 255, count)):
            genome = genes[row]
            for gene in range(length):
                block_counts[gene] += genome[gene]
                seen_bits[gene] |= genome[gene]
        for gene in range(length):
            one_counts[gene] += block_counts[gene]
            block_counts[gene] = 0
    differing_pairs = 0.0
    for gene in range(length):
        if seen_bits[gene] > 1:
            return -1.0
        differing_pairs += 2.0 * one_counts[gene] * (count - one_counts[gene])
    return float(differing_pairs / (length * count * (count - 1.0)))


@jit_kernel
def _compute_allele_diversity(genes: Genomes, allele_count: int) -> float:
    count, length = genes.shape
    agreeing_pairs = 0.0
    for start in range(0, length, 64):
        width = min(64, length - start)
        allele_counts = np.zeros((width, allele_count), np.int64)
        for row in range(count):
            for gene in range(width):
                allele_counts[gene, genes[row, start + gene]] += 1
        for carrier_count in allele_counts.ravel():
            agreeing_pairs += carrier_count * (carrier_count - 1.0)
    return float(1.0 - agreeing_pairs / (length * count * (count - 1.0)))
