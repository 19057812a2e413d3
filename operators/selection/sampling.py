"""Weighted sampling of indices. The weights are finite, non-negative and not all 0."""

import numpy as np
from numpy.random import Generator

from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices


def sample_roulette(weights: Floats, count: int, rng: Generator) -> Indices:
    """Return `count` independent indices, with probabilities proportional to `weights`."""
    cumulative_weights = weights.cumsum()
    indices: Indices = cumulative_weights.searchsorted(
        rng.random(count) * cumulative_weights[-1], side="right"
    )
    return indices


def sample_stochastic_universal(weights: Floats, count: int, rng: Generator) -> Indices:
    """Return `count` indices by stochastic universal sampling, in random order.

    Each index occurs its expected number of times, rounded up or down.
    """
    return _sample_evenly_spaced(weights, rng.random(count + 1))


@jit_kernel
def _sample_evenly_spaced(weights: Floats, draws: Floats) -> Indices:
    count = len(draws) - 1
    indices = np.empty(count, np.intp)
    spacing = weights.sum() / count
    # Rounding must not move the last pointer to an individual with weight 0.
    last_index = len(weights) - 1
    while last_index > 0 and weights[last_index] <= 0:
        last_index -= 1
    selected, cumulative_weight = 0, weights[0]
    for pointer in range(count):
        while selected < last_index and cumulative_weight <= (pointer + draws[count]) * spacing:
            selected += 1
            cumulative_weight += weights[selected]
        # An inside-out shuffle: in index order, parents would mate with their own copies.
        position = int(draws[pointer] * (pointer + 1))
        indices[pointer] = indices[position]
        indices[position] = selected
    return indices
