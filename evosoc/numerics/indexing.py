"""Index operations that each generation needs. In numpy, each of these takes several calls, and on
a small population the calls cost more than the work."""

from typing import Any

import numpy as np

from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices


@jit_kernel
def find_indices_below(draws: Floats, threshold: float) -> Indices:
    """Return the indices of the `draws` that are below `threshold`."""
    rows, count = np.empty(len(draws) + 1, np.intp), 0
    for row in range(len(draws)):
        rows[count] = row
        count += draws[row] < threshold
    return rows[:count]


@jit_kernel
def unite_indices(count: int, first: Indices, second: Indices, third: Indices) -> Indices:
    """Return the sorted union of three arrays of indices below `count`."""
    absent = np.ones(count)
    for rows in (first, second, third):
        for row in rows:
            absent[row] = 0
    return find_indices_below(absent, 0.5)


@jit_kernel
def put_rows(table: Floats, rows: Indices, values: Floats) -> None:
    """Set `table[rows] = values`."""
    for position, row in enumerate(rows):
        for column in range(table.shape[1]):
            table[row, column] = values[position, column]


@jit_kernel
def are_all_within(values: Any, low: Any, high: Any) -> bool:
    """Return whether all `values` are in [low, high). NaN is not."""
    within = True
    for value in values.ravel():
        within &= (low <= value) & (value < high)
    return within
