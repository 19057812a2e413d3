"""Encodings of data as the activations of units. Each returns a row for each value.

The range or the categories are always explicit, so that training and test data get one encoding.
"""

from collections.abc import Collection, Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Floats, Indices


def _to_finite_array(values: ArrayLike) -> Floats:
    numbers = np.array(values, float, ndmin=1)
    if not np.isfinite(numbers).all():
        raise SettingError(
            f"Cannot encode {format_value(values)}: all values must be finite numbers."
        )
    return numbers


def scaled(values: ArrayLike, low: ArrayLike, high: ArrayLike) -> Floats:
    """Map `low` to 0 and `high` to 1 (min-max scaling).

    Parameters
    ----------
    values
        Shape (cases,) or (cases, columns).
    low, high
        The range, as one number or one for each column.

    Returns
    -------
    numpy.ndarray
        Shape (cases, columns).

    Examples
    --------
    >>> operators.networks.scaled([10, 15], 10, 30).tolist()
    [[0.0], [0.25]]
    """
    if not (np.asarray(high) > np.asarray(low)).all():
        raise SettingError(f"high={format_value(high)} must be above low={format_value(low)}.")
    fractions = (_to_finite_array(values) - _to_finite_array(low)) / (
        _to_finite_array(high) - _to_finite_array(low)
    )
    return fractions.reshape(len(fractions), -1)


def binned(values: ArrayLike, edges: Sequence[float]) -> Floats:
    """Encode the bin of each value as a one-hot vector.

    Parameters
    ----------
    values
        Shape (cases,).
    edges
        Increasing bin edges. A value on an edge belongs to the bin above it.

    Returns
    -------
    numpy.ndarray
        Shape (cases, len(edges) + 1).

    Examples
    --------
    >>> operators.networks.binned([5, 18], [18, 65]).tolist()
    [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]
    """
    if (np.diff(_to_finite_array(edges)) <= 0).any():
        raise SettingError(f"edges must be strictly increasing, got {format_value(edges)}.")
    bins = np.digitize(_to_finite_array(values), edges)
    return np.eye(len(edges) + 1)[bins].reshape(len(bins), -1)


def _index_categories(
    values: Iterable[Hashable], categories: Collection[Hashable]
) -> tuple[Indices, int]:
    category_indices = {category: index for index, category in enumerate(categories)}
    if len(category_indices) < len(categories):
        raise SettingError(f"categories must be distinct, got {format_value(categories)}.")
    try:
        return np.array([category_indices[value] for value in values], np.intp), len(
            category_indices
        )
    except KeyError as error:
        raise SettingError(
            f"{format_value(error.args[0])} is not among categories={format_value(categories)}."
        ) from None


def one_unit_each(values: Iterable[Hashable], categories: Collection[Hashable]) -> Floats:
    """Encode each value's category as a one-hot vector.

    Returns
    -------
    numpy.ndarray
        Shape (cases, categories).

    Examples
    --------
    >>> operators.networks.one_unit_each(["b", "a"], ["a", "b", "c"]).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]
    """
    indices, category_count = _index_categories(values, categories)
    return np.asarray(indices[:, None] == np.arange(category_count), float)


def binary(values: Iterable[Hashable], categories: Collection[Hashable]) -> Floats:
    """Encode the index of each value's category in binary, most significant bit first.

    Returns
    -------
    numpy.ndarray
        Shape (cases, bits), with 3 bits for 8 categories.

    Examples
    --------
    >>> operators.networks.binary(["f"], "abcdefgh").tolist()
    [[1.0, 0.0, 1.0]]
    """
    indices, category_count = _index_categories(values, categories)
    shifts = np.arange(max((category_count - 1).bit_length(), 1))[::-1]
    return ((indices[:, None] >> shifts) & 1).astype(float)
