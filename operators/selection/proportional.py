"""Fitness-proportionate selection, with several kinds of fitness scaling."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.random import Generator
lazy from scipy.spatial.distance import cdist

from evosoc.core.operators import selection
from evosoc.core.population import STRINGS
from evosoc.core.settings import PositiveFloat
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.selection.sampling import sample_roulette, sample_stochastic_universal

Scaling = Literal["window", "raw"]
"""Fitness scaling: "window" subtracts the population's worst fitness, and "raw" does nothing."""

_GENE_COMPARISONS_PER_CALL = 100_000_000


def _compute_weights(fitness: Floats, scale: Callable[[Floats], Floats]) -> Floats:
    """Return scaled fitness as selection weights.

    A fitness of +inf takes all the weight and -inf none. If all weights are 0, they become equal.
    """
    is_finite = np.isfinite(fitness)
    if is_finite.all():
        weights = scale(fitness)
    elif fitness.max() == np.inf or not is_finite.any():
        weights = (fitness == fitness.max()).astype(float)
    else:
        weights = np.zeros(len(fitness))
        weights[is_finite] = scale(fitness[is_finite])
    max_weight = weights.max()
    return weights / max_weight if max_weight > 0 else is_finite.astype(float)


def _subtract_minimum(fitness: Floats) -> Floats:
    # Halved, so that scores near the largest float cannot overflow.
    return fitness / 2 - float(fitness.min()) / 2


def _validate_raw_fitness(fitness: Floats) -> Floats:
    if fitness.min() < 0:
        raise SettingError(
            "Selection in proportion to raw fitness needs scores that are maximised and not "
            f"negative, got a weighted score of {fitness.min():g}. Use evosoc's roulette or "
            "stochastic_universal with scaling='window'."
        )
    return fitness


_SCALINGS = {"window": _subtract_minimum, "raw": _validate_raw_fitness}


def _compute_z_scores(fitness: Floats) -> Floats:
    deviations = _subtract_minimum(fitness)
    fitness_range = deviations.max()
    if fitness_range == 0:
        return deviations
    deviations /= fitness_range
    deviations -= deviations.sum() / len(deviations)
    scores: Floats = deviations / np.sqrt(np.square(deviations).sum() / len(deviations))
    return scores


@selection
def roulette(fitness: Floats, k: int, rng: Generator, *, scaling: Scaling = "window") -> Indices:
    """Select independently in proportion to fitness (roulette wheel selection).

    It accepts any genomes, and one objective.

    Parameters
    ----------
    scaling
        "window" subtracts the population's worst fitness (windowing). "raw" uses fitness unscaled,
        and rejects negative or minimised scores.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> operators.roulette([1.0, 5.0, 3.0], 6, rng).tolist()
    [1, 2, 1, 2, 1, 1]
    """
    return sample_roulette(_compute_weights(fitness, _SCALINGS[scaling]), k, rng)


@selection
def stochastic_universal(
    fitness: Floats, k: int, rng: Generator, *, scaling: Scaling = "window"
) -> Indices:
    """Select in proportion to fitness by stochastic universal sampling (SUS).

    Each individual is selected its expected number of times under `roulette`, rounded up or down.
    It accepts any genomes, and one objective.

    Parameters
    ----------
    scaling
        "window" subtracts the population's worst fitness (windowing). "raw" uses fitness unscaled,
        and rejects negative or minimised scores.

    References
    ----------
    Baker, J. E. (1987). Reducing bias and inefficiency in the selection algorithm. Proceedings of
    the Second International Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> indices = operators.stochastic_universal([1.0, 5.0, 3.0], 9, rng, scaling="raw")
    >>> np.bincount(indices).tolist()
    [1, 5, 3]
    """
    return sample_stochastic_universal(_compute_weights(fitness, _SCALINGS[scaling]), k, rng)


@selection
def sigma_scaling(
    fitness: Floats, k: int, rng: Generator, *, width: PositiveFloat = 2.0
) -> Indices:
    """Select in proportion to standardised fitness (sigma scaling).

    The weight is `max(0, 1 + (fitness - mean) / (width * standard_deviation))`. It uses
    stochastic universal sampling, and accepts any genomes and one objective.

    Parameters
    ----------
    width
        The number of standard deviations that raise the weight by 1.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> np.bincount(operators.sigma_scaling([10.0, 20.0], 8, rng)).tolist()
    [2, 6]
    """
    weights = _compute_weights(
        fitness, lambda values: np.maximum(1 + _compute_z_scores(values) / width, 0)
    )
    return sample_stochastic_universal(weights, k, rng)


@selection
def boltzmann(
    fitness: Floats, k: int, rng: Generator, *, temperature: PositiveFloat | None = None
) -> Indices:
    """Select in proportion to exp(fitness / temperature) (Boltzmann selection).

    It uses stochastic universal sampling, and accepts any genomes and one objective.

    Parameters
    ----------
    temperature
        A lower one raises the selection pressure. The default is the standard deviation of fitness.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> np.bincount(operators.boltzmann([0.0, np.log(3)], 8, rng, temperature=1)).tolist()
    [2, 6]
    """

    def scale_exponentially(values: Floats) -> Floats:
        values = _compute_z_scores(values) if temperature is None else values
        with np.errstate(over="ignore"):
            weights: Floats = np.exp((values - values.max()) / (temperature or 1))
        return weights

    return sample_stochastic_universal(_compute_weights(fitness, scale_exponentially), k, rng)


@selection
def axelrod(fitness: Floats, k: int, rng: Generator) -> Indices:
    """Select twice, once or never by standardised fitness, as Axelrod did.

    The weight is 2 from one standard deviation above the mean, 0 from one below it, and otherwise
    1. It uses stochastic universal sampling, and accepts any genomes and one objective.

    References
    ----------
    Axelrod, R. (1987). The evolution of strategies in the iterated prisoner's dilemma. In L. Davis
    (ed.), Genetic Algorithms and Simulated Annealing.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> np.bincount(operators.axelrod([3.0, -1.0, 7.0, 1.0], 4, rng)).tolist()
    [1, 0, 2, 1]
    """

    def count_matings(values: Floats) -> Floats:
        # Rounded, since two equal groups lie exactly one deviation from their mean.
        scores = _compute_z_scores(values).round(9)
        return 1.0 + (scores >= 1) - (scores <= -1)

    return sample_stochastic_universal(_compute_weights(fitness, count_matings), k, rng)


@selection(accepts=STRINGS[:-1])
def sharing(
    fitness: Floats,
    k: int,
    rng: Generator,
    *,
    genomes: Genomes,
    radius: PositiveFloat = 0.1,
    shape: PositiveFloat = 1.0,
    scaling: Scaling = "window",
    then: Callable[..., Indices] | None = None,
) -> Indices:
    """Select by fitness divided by the niche count (fitness sharing).

    It accepts one objective, and genomes of bits, integers or reals, which a run passes as
    `genomes`. Distance is Euclidean for reals, and otherwise the normalised Hamming distance.

    Parameters
    ----------
    radius
        The niche radius, sigma_share.
    shape
        The exponent alpha of the sharing function `1 - (distance / radius) ** shape`.
    scaling
        The fitness scaling before sharing, as in `roulette`.
    then
        The selection operator to apply to the shared fitness. The default is stochastic universal
        sampling.

    References
    ----------
    Goldberg, D. E. and Richardson, J. (1987). Genetic algorithms with sharing for multimodal
    function optimization. Proceedings of the Second International Conference on Genetic Algorithms.

    Examples
    --------
    >>> rng = np.random.default_rng(1)
    >>> genomes = np.array([[0, 0], [0, 0], [1, 1]])
    >>> np.bincount(operators.sharing([1.0, 1.0, 1.0], 8, rng, genomes=genomes)).tolist()
    [2, 2, 4]
    """
    metric = "euclidean" if genomes.dtype.kind == "f" else "hamming"
    points = genomes.astype(float)
    niche_counts = np.empty(len(points))
    # In blocks, so that memory does not grow with the square of the population, and since Ctrl-C
    # cannot stop one call of cdist.
    block_size = min(256, 1 + _GENE_COMPARISONS_PER_CALL // max(points.size, 1))
    for start in range(0, len(points), block_size):
        rows = slice(start, start + block_size)
        distances = cdist(points[rows], points, metric)
        niche_counts[rows] = (1 - np.minimum(distances / radius, 1) ** shape).sum(axis=1)
    shared_fitness = _compute_weights(fitness, _SCALINGS[scaling]) / niche_counts
    return (then or sample_stochastic_universal)(shared_fitness, k, rng)
