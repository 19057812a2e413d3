"""The bounds of real vectors, their sampler, and their diversity."""

import functools
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import BeforeValidator

from evosoc.core.operators import Keywords, sampler
from evosoc.core.population import get_read_only_view
from evosoc.core.settings import PositiveInt, convert_array_to_list
from evosoc.errors import SettingError, format_value
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices

PerGene = Annotated[float | tuple[float, ...], BeforeValidator(convert_array_to_list)]
"""One number for all genes, or one for each."""


@functools.lru_cache(maxsize=256)
def broadcast_per_gene(name: str, value: PerGene, length: int) -> Floats:
    """Return the setting `name` as a cached array of shape (length,)."""
    if np.shape(value) not in ((), (1,), (length,)):
        raise SettingError(
            f"{name}={format_value(value)} does not fit {length} genes. Give one number, or one "
            "for each gene."
        )
    return np.full(length, value, float)


@functools.lru_cache(maxsize=256)
def broadcast_bounds(
    low: PerGene | None = None, high: PerGene | None = None, *, length: int
) -> tuple[Floats, Floats]:
    """Return read-only `low` and `high` of shape (length,). A bound of None is infinite."""
    lows = broadcast_per_gene("low", -np.inf if low is None else low, length)
    highs = broadcast_per_gene("high", np.inf if high is None else high, length)
    if (lows > highs).any():
        raise SettingError(f"low={format_value(low)} is above high={format_value(high)}.")
    return get_read_only_view(lows), get_read_only_view(highs)


def clip_to_bounds(
    genomes: Genomes, rows: Indices, low: PerGene | None, high: PerGene | None
) -> None:
    """Clip the genes of `genomes[rows]` to `low` and `high`, in place."""
    if low is not None or high is not None:
        _clip_rows(genomes, rows, *broadcast_bounds(low, high, length=genomes.shape[1]))


@jit_kernel
def _clip_rows(genomes: Genomes, rows: Indices, low: Floats, high: Floats) -> None:
    for row in rows:
        genes = genomes[row]
        for position in range(len(genes)):
            gene = genes[position]
            gene = low[position] if gene < low[position] else gene
            genes[position] = high[position] if gene > high[position] else gene


def _get_sampler_bounds(settings: Keywords) -> Keywords:
    return {name: settings[name] for name in ("low", "high") if settings.get("bounded", True)}


def compute_real_diversity(genomes: Genomes, settings: Keywords) -> float:
    """Return the mean difference of two individuals' genes, as a fraction of their range."""
    low, high = broadcast_bounds(settings["low"], settings["high"], length=genomes.shape[1])
    return _compute_mean_distance(genomes, low, high)


@jit_kernel(fastmath={"reassoc"})
def _compute_mean_distance(genomes: Genomes, low: Floats, high: Floats) -> float:
    """Return the mean normalised absolute difference of genes, over up to 64 pairs of rows."""
    count, length = genomes.shape
    pair_count = min(count, 64)
    differences = np.zeros(length)
    for pair in range(pair_count):
        row = pair * count // pair_count
        # Golden-ratio offsets cover all row distances, since adjacent rows are often related.
        partner = (row + 1 + int(pair * 0.6180339887 % 1 * (count - 1))) % count
        for gene in range(length):
            differences[gene] += abs(genomes[row, gene] - genomes[partner, gene])
    total = 0.0
    for gene in range(length):
        total += differences[gene] / max(high[gene] - low[gene], 1e-300)
    return float(total / (pair_count * length))


@sampler(bounds=_get_sampler_bounds, diversity=compute_real_diversity)
def random_reals(
    n: int,
    rng: Generator,
    *,
    length: PositiveInt | None = None,
    low: PerGene,
    high: PerGene,
    bounded: bool = True,
) -> Genomes:
    """Sample real vectors uniformly within bounds.

    Parameters
    ----------
    length
        The number of genes. It is optional if `low` or `high` has a value for each gene.
    low, high
        The bounds, as one number or one for each gene.
    bounded
        Whether operators and runs keep genes within the bounds. If False, the bounds apply only to
        the initial population.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.random_reals(2, rng, low=[0, 10], high=[1, 50]).round(2).tolist()
    [[0.51, 48.02], [0.14, 47.95]]
    """
    if length is None and np.ndim(low) == np.ndim(high) == 0:
        raise SettingError(
            "random_reals needs a length, or a low or high for each gene, got length=None, "
            f"low={low} and high={high}."
        )
    lows, highs = broadcast_bounds(low, high, length=length or max(np.size(low), np.size(high)))
    return lows + (highs - lows) * rng.random((n, len(lows)))
