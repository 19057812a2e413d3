"""Recognizes the huge finite distances that stand for closed roads in a matrix."""

import numpy as np
lazy from scipy.sparse import csgraph, csr_array

from evosoc.numerics.types import Floats

_MIN_RATIO = 100
_MIN_RATIO_FOR_NINES = 10
# TSPLIB's brg180 has several true distances above a ratio of 117.
_MIN_RATIO_FOR_SEVERAL_VALUES = 1000
_MIN_DISCONNECTING_SENTINEL = 100_000


def infer_closed_threshold(matrix: Floats) -> float:
    """Return the least distance in `matrix` that stands for a closed road.

    Parameters
    ----------
    matrix
        Square and not negative, with a zero diagonal.

    Returns
    -------
    float
        Infinity if no finite distance is a sentinel. A matrix that contains infinity has none.
    """
    values = np.unique(matrix)[1:]
    if len(values) == 0 or values[-1] == np.inf:
        return np.inf
    # Each distance over the next smaller one. A lone positive distance is compared with 1.
    ratios = values / np.append(1.0 if len(values) == 1 else np.inf, values[:-1])
    is_candidate = ratios >= _MIN_RATIO_FOR_SEVERAL_VALUES
    is_candidate[-1] = ratios[-1] >= _MIN_RATIO
    # A true distance between far clusters has no detour over the much shorter roads.
    for threshold in values[is_candidate].tolist():
        if _is_strongly_connected(matrix < threshold):
            return float(threshold)
    largest = float(values[-1])
    is_huge = largest >= _MIN_DISCONNECTING_SENTINEL and ratios[-1] >= _MIN_RATIO
    is_all_nines = largest >= 999 and set(f"{largest:.17g}") == {"9"}
    if len(values) > 1 and (is_huge or (is_all_nines and ratios[-1] >= _MIN_RATIO_FOR_NINES)):
        return largest
    return np.inf


def _is_strongly_connected(is_open: np.typing.NDArray[np.bool_]) -> bool:
    component_count, _ = csgraph.connected_components(csr_array(is_open), connection="strong")
    return bool(component_count == 1)
