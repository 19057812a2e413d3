"""A table of stops with their coordinates, or of the distances between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Literal

import numpy as np

from evosoc.core.settings import AddedSetting
from evosoc.errors import DataError, SettingError, format_value
from evosoc.io.tables import ColumnName, ColumnNames, Table, TableSettings
from evosoc.io.tables.cells import CellType
from evosoc.io.tables.table import split_words
from evosoc.numerics.types import Floats
from evosoc.operators.tours.distances import MAX_CITIES, Distances
from evosoc.problems.tsp.cities import Cities
from evosoc.problems.tsp.matrices import get_labels, read_matrix

_AXIS_WORDS = {
    "latitude": {"lat", "latitude", "latitud", "breitengrad"},
    "longitude": {"lon", "long", "lng", "longitude", "longitud", "längengrad"},
    "x": {"x", "xcoord", "coordx", "easting", "eastings"},
    "y": {"y", "ycoord", "coordy", "northing", "northings"},
    "z": {"z", "zcoord", "coordz"},
}
_AXIS_SETS = (("latitude", "longitude"), ("x", "y", "z"), ("x", "y"))
_NAME_WORDS = ("name", "stop", "station", "city", "town", "place", "shop", "label", "address")
_ID_WORDS = {"id", "code", "no", "nr", "number", "node", "customer", "index"}
_DEGREE_LIMITS = (90, 360)


class StopSettings(TableSettings):
    """The settings that assign roles to the columns of a table of stops."""

    name_column: Annotated[ColumnName, AddedSetting(None)] = None
    """The name of the column that holds the names of the stops."""
    columns: Annotated[ColumnNames, AddedSetting(None)] = None
    """The names of the two or three coordinate columns, if the headings do not identify them."""
    axes: Annotated[Literal["xy", "latlon", "lonlat"] | None, AddedSetting(None)] = None
    """The coordinates are either planar (`xy`), or latitude and longitude in the given order."""


@dataclass(frozen=True)
class StopList:
    """The stops that were read.

    Attributes
    ----------
    cities
        The stops that are on the route.
    unplaced_names
        The stops that have no coordinates.
    notes
        Sentences about how the table was read.
    """

    cities: Cities
    unplaced_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read_stops(table: Table, title: str, settings: StopSettings) -> StopList:
    """Interpret a table as coordinates or as a distance matrix.

    Parameters
    ----------
    table
        The loaded data.
    title
        The instance's name in figures.
    settings
        The roles that the user has assigned.
    """
    if not len(table):
        raise DataError(f"{table.source} has a header, but no stops.")
    if len(table) > MAX_CITIES:
        raise DataError(f"{table.source} has {len(table):,} rows; the limit is {MAX_CITIES:,}.")
    named_axes = _match_axes(table)
    if not settings.columns and not settings.axes:
        # A matrix may have stops that are called X and Y.
        is_labelled_matrix = len(table.names) == len(table) + 1 and (
            get_labels(table, 0) == table.headings[1:]
        )
        if (is_labelled_matrix or not named_axes) and (matrix := read_matrix(table)):
            return StopList(Cities(title, *matrix), notes=table.notes)
    indices, axes = _choose_coordinates(table, named_axes, settings)
    is_globe = axes in ("latlon", "lonlat")
    indices = indices[::-1] if axes == "lonlat" else indices
    if is_globe and len(indices) != 2:
        raise SettingError(f"axes={axes!r} requires two columns, got {len(indices)}.")
    points = np.column_stack([table.read_numbers(index, not is_globe) for index in indices])
    names = _choose_names(table, indices, settings)
    is_placed, notes = np.isfinite(points).all(axis=1), list(table.notes)
    if not is_placed.any():
        raise DataError(f"{table.source} has no stop with all of its coordinates.")
    if axes is None:
        _reject_possible_degrees(table, points[is_placed])
        notes.append("The coordinates were read as x and y; the setting axes selects degrees.")
    if is_globe and len(faults := np.argwhere(is_placed[:, None] & (abs(points) > _DEGREE_LIMITS))):
        position, axis = faults[0]
        raise DataError(
            f"{table.locate_cell(position, indices[axis])}: {points[position, axis]:g} is no "
            f"{_AXIS_SETS[0][axis]} in degrees. If the columns are swapped, or are not degrees, "
            "set columns and axes."
        )
    unplaced_names = [
        f"{names[position]} (row {table.frame.index[position]})"
        for position in np.flatnonzero(~is_placed).tolist()
    ]
    if unplaced_names:
        names = [names[position] for position in np.flatnonzero(is_placed).tolist()]
        points = points[is_placed]
    distances = Distances.of_points(points, "earth" if is_globe else "euclidean")
    cities = Cities(title, names, distances, points, is_globe, "km" if is_globe else "")
    return StopList(cities, unplaced_names, notes)


def _match_axes(table: Table) -> dict[str, list[int]]:
    """Return the best candidates for each axis, or nothing if the headings name no whole set."""
    candidates: dict[str, list[int]] = {axis: [] for axis in _AXIS_WORDS}
    words = [set(split_words(heading)) for heading in table.headings]
    for index, column_words in enumerate(words):
        axes = [axis for axis, spellings in _AXIS_WORDS.items() if column_words & spellings]
        if len(axes) == 1:
            candidates[axes[0]].append(index)

    def rank_column(index: int) -> tuple[bool, bool]:
        return table.classify_column(index) is CellType.NUMBER, len(words[index]) == 1

    for axis_set in _AXIS_SETS:
        if all(candidates[axis] for axis in axis_set):
            best_ranks = {axis: max(map(rank_column, candidates[axis])) for axis in axis_set}
            if "z" in axis_set and not best_ranks["z"][0]:
                continue
            return {
                axis: [index for index in candidates[axis] if rank_column(index) == rank]
                for axis, rank in best_ranks.items()
            }
    return {}


def _choose_coordinates(
    table: Table, named_axes: dict[str, list[int]], settings: StopSettings
) -> tuple[list[int], str | None]:
    """Return the columns of coordinates, and the value of `axes` if it is known."""
    if settings.columns:
        indices = table.find_columns(settings.columns)
        if len(indices) not in (2, 3):
            raise SettingError(f"columns must name 2 or 3 coordinates, got {settings.columns}.")
        first_words, second_words = (set(split_words(table.headings[i])) for i in indices[:2])
        if settings.axes is None and len(indices) == 2:
            if first_words & _AXIS_WORDS["latitude"] or second_words & _AXIS_WORDS["longitude"]:
                return indices, "latlon"
            if first_words & _AXIS_WORDS["longitude"] or second_words & _AXIS_WORDS["latitude"]:
                return indices, "lonlat"
        is_planar = len(indices) == 3 or first_words & _AXIS_WORDS["x"]
        return indices, settings.axes or ("xy" if is_planar else None)
    if named_axes:
        for axis, indices in named_axes.items():
            if len(indices) > 1:
                raise DataError(
                    f"{table.source} has {len(indices)} columns for {axis}: "
                    f"{format_value([table.names[index] for index in indices])}. Set columns to "
                    "the coordinates to use."
                )
        indices = [indices[0] for indices in named_axes.values()]
        if "latitude" in named_axes:
            return (indices[::-1], "xy") if settings.axes == "xy" else (indices, "latlon")
        return indices, settings.axes or "xy"
    indices = [
        index
        for index in range(len(table.names))
        if table.classify_column(index) is CellType.NUMBER
    ]
    if len(indices) == 3 and indices[0] == 0 and _is_id_column(table):
        indices = indices[1:]
    if len(indices) != 2 or (table.has_header and settings.axes is None):
        raise DataError(
            f"{table.source} has {len(table)} rows and the columns {format_value(table.names)}, "
            "so it is no square matrix, "
            "and has no columns x and y, or latitude and longitude. Set columns "
            "to its coordinates."
        )
    first_row = [table.get_texts(index)[0] for index in range(len(table.names))]
    if first_row == ["0", "1"] and table.delimiter == "," and settings.header_row is None:
        raise DataError(
            f"{table.source}, row {table.frame.index[0]}: 0,1 may be a header or data. Set "
            f"header_row={table.frame.index[0]} and axes=xy for a header, or header_row=0 for data."
        )
    return indices, settings.axes


def _is_id_column(table: Table) -> bool:
    """Return whether the first column holds increasing whole numbers."""
    values = table.parse_numbers(0)[0]
    return bool((values % 1 == 0).all() and (np.diff(values) > 0).all())


def _reject_possible_degrees(table: Table, points: Floats) -> None:
    """Reject unnamed coordinates unless their range is implausible for places on the Earth."""
    magnitudes, minima = np.abs(points).max(axis=0), points.min(axis=0)
    if magnitudes.max() > 180 or magnitudes.min() > 90 or not (points % 1).any():
        return
    # Synthetic points fill a box with a corner or its centre at the origin.
    if magnitudes.max() <= 1 or ((minima >= 0) & (3 * minima <= magnitudes)).all():
        return
    raise DataError(
        f"{table.source}, row {table.frame.index[0]}: {format_value(points[0])} may be either "
        "x and y, or degrees. Set axes to xy, latlon or lonlat."
    )


def _choose_names(
    table: Table, coordinate_indices: list[int], settings: StopSettings
) -> Sequence[str | int]:
    if settings.name_column is not None:
        return get_labels(table, table.find_column(settings.name_column))
    ranks = {}
    for index, heading in enumerate(table.headings):
        column_type = table.classify_column(index)
        if index in coordinate_indices or column_type is CellType.MISSING:
            continue
        words, is_text = split_words(heading), column_type is CellType.TEXT
        is_id = bool(_ID_WORDS.intersection(words)) or (index == 0 and not words)
        word_rank = next(
            (rank for rank, word in enumerate(_NAME_WORDS) if word in words), len(_NAME_WORDS)
        )
        # "stop_name" and "City" are names, but "stop_timezone" and "city_population" are not.
        is_name = "name" in words or (bool(words) and words[-1] in _NAME_WORDS)
        if not (is_text or is_name or is_id):
            continue
        column = table.frame[index]
        is_distinctive = 4 * column.nunique() > len(column)
        ranks[index] = (
            not is_distinctive,
            not is_name,
            word_rank if is_name else 0,
            not is_text,
            not column.is_unique and not is_name,
        )
    if not ranks:
        return range(1, len(table) + 1)
    return get_labels(table, min(ranks, key=ranks.__getitem__))
