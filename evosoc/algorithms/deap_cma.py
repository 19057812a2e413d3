"""All that depends on the internals of DEAP's `cma.Strategy`.

Three assumptions hold: its instance attributes other than `params` are all its state; `update`
replaces arrays and modifies none; and `update` only sorts and slices its argument.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from deap import cma

from evosoc.algorithms.state import StrategyState
from evosoc.numerics.types import Floats


class RankedPoints:
    """Points of shape (n, dimensions), best first, in place of a population with fitness."""

    def __init__(self, points: Floats) -> None:
        self._points = points

    def sort(self, **keywords: Any) -> None:
        """Do nothing, since the points are in order already."""

    def __getitem__(self, rows: slice) -> Floats:
        return self._points[rows]


def export_strategy(strategy: cma.Strategy) -> dict[str, Any]:
    """Return the state of `strategy` as numbers and arrays."""
    return {name: value for name, value in vars(strategy).items() if name != "params"}


def restore_strategy(memory: StrategyState) -> cma.Strategy:
    """Return a new strategy with an exported state, whose arrays it shares."""
    strategy = object.__new__(cma.Strategy)
    vars(strategy).update(memory)
    return strategy


def update_strategy(strategy: cma.Strategy, population: Sequence[Any] | RankedPoints) -> bool:
    """Update `strategy`, and return whether its covariance matrix is still positive definite."""
    try:
        with np.errstate(all="ignore"):
            strategy.update(population)
    except np.linalg.LinAlgError:
        return False
    return bool(0 < strategy.diagD[0] * strategy.sigma < np.inf and np.isfinite(strategy.BD).all())


def get_max_step_size(memory: StrategyState) -> float:
    """Return the standard deviation along the longest axis of an exported strategy."""
    return float(memory["sigma"] * memory["diagD"][-1])


def sample_points(memory: StrategyState, rng: np.random.Generator) -> Floats:
    """Return `lambda_` points from the distribution of an exported strategy."""
    noise = rng.standard_normal((memory["lambda_"], memory["dim"]))
    points: Floats = memory["centroid"] + memory["sigma"] * noise @ memory["BD"].T
    return points
