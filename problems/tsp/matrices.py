"""A table of distances: square or triangular, with or without the stops' names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evosoc.errors import DataError, format_value
from evosoc.io.tables import Table
from evosoc.io.tables.cells import CellType
from evosoc.numerics.types import Floats
from evosoc.operators.tours.distances import Distances
from evosoc.problems.tsp.cities import symmetrize_triangle


def get_labels(table: Table, index: int) -> list[str]:
    """Return a column as names. An empty cell becomes the number of its stop."""
    return [text or str(number) for number, text in enumerate(table.get_texts(index), 1)]


def read_matrix(table: Table) -> tuple[Sequence[Any], Distances] | None:
    """Return the stops' names and distances, or None if the table has no matrix's shape."""
    size, headings = len(table), table.headings
    indices = [index for index, text in enumerate(headings) if text or table.frame[index].count()]
    if not indices or not size - 1 <= len(indices) <= size + 2:
        return None
    has_labels = table.classify_column(indices[0]) is CellType.TEXT or (
        table.has_header and (len(indices) == size + 1 or not headings[indices[0]])
    )
    row_names = get_labels(table, indices.pop(0)) if has_labels else None
    if not indices or any(table.classify_column(i) is CellType.TEXT for i in indices[1:-1]):
        return None
    column_names = [headings[index] for index in indices] if table.has_header else None
    if row_names and column_names:
        return _read_labelled_matrix(table, indices, row_names, column_names)
    if len(indices) not in (size, size - 1):
        return None
    values = _read_cells(table, indices)
    if len(indices) < size or column_names is None:
        values = _expand_triangle(values, is_size_known=has_labels)
    if values.shape[0] != values.shape[1] or (size <= 3 and _is_point_list(table, values)):
        return None
    if column_names is None and row_names is None and table.settings.header_row is None:
        _reject_possible_header(table, values)
    diagonal = values.diagonal()
    if len(set(diagonal[~np.isnan(diagonal)])) > 1:
        raise DataError(
            f"{table.source} is square, but its diagonal varies, unlike that of a distance matrix. "
            "If it lists points, set columns to their coordinates."
        )
    names = row_names or column_names or range(1, len(values) + 1)
    return names, _complete_matrix(table, names, values)


def _read_cells(table: Table, indices: list[int]) -> Floats:
    columns = []
    for order, index in enumerate(indices):
        values, invalid_positions = table.parse_numbers(index)
        # The diagonal is ignored, and may hold a mark such as X.
        if len(faults := invalid_positions[invalid_positions != order]):
            raise table.create_cell_error(faults[0], index, "number")
        columns.append(values)
    return np.column_stack(columns)


def _read_labelled_matrix(
    table: Table, indices: list[int], row_names: list[str], column_names: list[str]
) -> tuple[list[str], Distances] | None:
    row_keys, column_keys = ([name.casefold() for name in n] for n in (row_names, column_names))
    if row_keys == column_keys:
        return row_names, _complete_matrix(table, row_names, _read_cells(table, indices))
    # A triangle without its diagonal lacks one stop in its rows, and another in its columns.
    leading_names = [] if column_keys[0] in row_keys else column_names[:1]
    names = {name.casefold(): name for name in (*leading_names, *row_names, *column_names)}
    is_distinct = len(set(row_keys)) == len(row_keys) and len(set(column_keys)) == len(column_keys)
    if not is_distinct or len(names) > min(len(row_keys), len(column_keys)) + 1:
        if len(row_keys) != len(column_keys) or len(names) == 2 * len(row_keys) <= 6:
            return None
        raise DataError(
            f"{table.source} has the rows {format_value(row_names)}, but the columns "
            f"{format_value(column_names)}. A matrix must list the same stops in both."
        )
    positions = {key: position for position, key in enumerate(names)}
    values = np.full((len(names), len(names)), np.nan)
    block = np.ix_([positions[key] for key in row_keys], [positions[key] for key in column_keys])
    values[block] = _read_cells(table, indices)
    return list(names.values()), _complete_matrix(table, list(names.values()), values)


def _expand_triangle(values: Floats, is_size_known: bool) -> Floats:
    """Align a ragged triangle, and restore its diagonal if that was omitted."""
    is_filled, size = ~np.isnan(values), values.shape[1]
    lower = np.tri(size, dtype=bool)
    if len(values) > size:
        if not is_filled[0].any():
            return np.pad(values, ((0, 0), (0, 1)), constant_values=np.nan)
        if not is_filled[-1].any():
            return np.pad(values, ((0, 0), (1, 0)), constant_values=np.nan)
        return values
    if size < 2:
        return values
    if np.array_equal(is_filled, lower[::-1]):
        values = np.array([np.roll(row, shift) for shift, row in enumerate(values)])
        is_filled = lower.T
    if not is_size_known and values.diagonal().any():
        if np.array_equal(is_filled, lower):
            return np.pad(values, ((1, 0), (0, 1)), constant_values=np.nan)
        if np.array_equal(is_filled, lower.T):
            return np.pad(values, ((0, 1), (1, 0)), constant_values=np.nan)
    return values


def _is_point_list(table: Table, values: Floats) -> bool:
    """Recognize two rows of `x y` and three rows of `id x y`, which are square by chance."""
    if table.has_header or np.isnan(values).any() or not values.diagonal().any():
        return False
    return len(values) == 2 or values[:, 0].tolist() in ([0, 1, 2], [1, 2, 3])


def _reject_possible_header(table: Table, values: Floats) -> None:
    if len(values) > 3 and values[0].tolist() == values[:, 0].tolist() == list(range(len(values))):
        row = table.frame.index[0]
        raise DataError(
            f"{table.source}, row {row} counts from 0, and so may be a header or data. Set "
            f"header_row={row} for a header, or header_row=0 for data."
        )


def _complete_matrix(table: Table, names: Sequence[Any], values: Floats) -> Distances:
    """Fill a blank diagonal, and mirror a triangle if the other one is blank."""
    np.fill_diagonal(values, 0)
    is_blank, below = np.isnan(values), np.tri(len(values), k=-1, dtype=bool)
    if is_blank[below].all() or is_blank[below.T].all():
        values = np.where(is_blank, values.T, values)
    if np.isnan(values).any():
        start, end = np.argwhere(np.isnan(values))[0]
        raise DataError(
            f"{table.source}: the distance from {names[start]!r} to {names[end]!r} is empty. Give "
            "it a number, or inf for a closed road."
        )
    return Distances.of_matrix(symmetrize_triangle(Distances.of_matrix(values, np.inf).space.table))
