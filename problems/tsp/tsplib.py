"""TSPLIB files (Reinelt, 1991). Input that cannot be read exactly raises an error with its line."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from evosoc.errors import DataError, format_value
from evosoc.io.tables import read_text
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Indices
from evosoc.operators.tours.distances import DISTANCE_RULES, MAX_CITIES, Distances
from evosoc.problems.tsp.cities import Cities

_KEYS = (
    *("NAME", "TYPE", "COMMENT", "DIMENSION", "EDGE_WEIGHT_TYPE", "EDGE_WEIGHT_FORMAT"),
    *("NODE_COORD_TYPE", "DISPLAY_DATA_TYPE"),
)
_SECTIONS = ("NODE_COORD_SECTION", "EDGE_WEIGHT_SECTION", "DISPLAY_DATA_SECTION", "TOUR_SECTION")
_KEYWORD_PATTERN = re.compile(r"\s*(?!(?:nan|inf)\b)([A-Za-z_]+)\s*:?(.*)", re.IGNORECASE)
_TRIANGLE_FORMAT_PATTERN = re.compile(r"(UPPER|LOWER)(_DIAG)?_(ROW|COL)")


@dataclass
class _Entry:
    """A keyword's value, or the numbered lines of a section."""

    line_number: int
    text: str = ""
    rows: list[tuple[int, str]] = field(default_factory=list)


class _TsplibFile:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.entries: dict[str, _Entry] = {}
        lines = text.split("\n")
        self.last_line_number = len(text.rstrip().split("\n"))
        section, has_ended = None, False
        for line_number, line_text in enumerate(lines, 1):
            if not line_text.strip():
                continue
            if has_ended:
                raise self.create_error(line_number, "there is more after EOF")
            if keyword := _KEYWORD_PATTERN.match(line_text):
                name, section = keyword[1].upper(), None
                if not (has_ended := name == "EOF"):
                    section = self._add_entry(line_number, name, keyword[2].strip())
            elif section is None:
                raise self.create_error(
                    line_number, f"{format_value(line_text.strip())} is in no section"
                )
            else:
                section.rows.append((line_number, line_text))
        self.may_be_truncated = (
            not has_ended and section is not None and not text.rstrip(" \t").endswith("\n")
        )

    def _add_entry(self, line_number: int, name: str, rest: str) -> _Entry | None:
        if name == "FIXED_EDGES_SECTION":
            raise self.create_error(
                line_number, "fixed edges are not supported, and a tour could break them"
            )
        if name not in (*_KEYS, *_SECTIONS):
            raise self.create_error(line_number, f"{format_value(name)} is not supported")
        if name in self.entries and name != "COMMENT":
            raise self.create_error(
                line_number, f"{name} was given in line {self.entries[name].line_number} already"
            )
        self.entries[name] = entry = _Entry(
            line_number, rest, [(line_number, rest)] if rest else []
        )
        return entry if name in _SECTIONS else None

    def create_error(self, line_number: int, cause: str) -> DataError:
        return DataError(f"{self.path}, line {line_number}: {cause}.")

    def get_entry(self, name: str) -> _Entry:
        if name not in self.entries:
            raise self.create_error(self.last_line_number, f"the file ends without {name}")
        return self.entries[name]

    def get_first_word(self, name: str, default: str | None = None) -> str:
        """Return the first word of a value, since some files add a remark."""
        if default is not None and name not in self.entries:
            return default
        return [*self.get_entry(name).text.upper().split(), ""][0]

    def read_dimension(self) -> int:
        text = self.get_entry("DIMENSION").text
        if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= MAX_CITIES:
            cause = f"DIMENSION is {format_value(text)}, but must be from 1 to {MAX_CITIES:,}"
            raise self.create_error(self.get_entry("DIMENSION").line_number, cause)
        return int(text)

    def parse_numbers(self, line_number: int, text: str) -> Floats:
        try:
            values = np.array(text.split(), float)
        except ValueError:
            values = np.array([np.nan])
        if not np.isfinite(values).all() or "_" in text:
            raise self.create_error(
                line_number, f"{format_value(text.strip())} is not all finite numbers"
            )
        return values

    def read_numbers(self, name: str, expected_count: int, requirement: str) -> Floats:
        """Return a section's numbers, regardless of how they are split into lines."""
        entry, chunks, count = self.get_entry(name), [np.empty(0)], 0
        for line_number, text in entry.rows:
            chunks.append(self.parse_numbers(line_number, text))
            if (count := count + len(chunks[-1])) > expected_count:
                raise self.create_error(
                    line_number,
                    f"{name} goes on after the {expected_count:,} numbers {requirement}",
                )
        if count < expected_count:
            cause = f"{name} ends after {count:,} of the {expected_count:,} numbers {requirement}"
            raise self.create_error(entry.rows[-1][0] if entry.rows else entry.line_number, cause)
        return np.concatenate(chunks)

    def read_points(self, name: str, city_count: int, axis_count: int) -> Floats:
        entry, points = self.get_entry(name), np.full((city_count, axis_count), np.nan)
        for line_number, text in entry.rows:
            city, *coordinates = self.parse_numbers(line_number, text).tolist()
            if len(coordinates) != axis_count:
                raise self.create_error(
                    line_number,
                    f"expected a city's number and {axis_count} coordinates, but got "
                    f"{format_value(text.strip())}",
                )
            if not (city.is_integer() and 1 <= city <= city_count):
                raise self.create_error(
                    line_number, f"city {city:g} is not from 1 to DIMENSION, {city_count}"
                )
            if not np.isnan(points[int(city) - 1, 0]):
                raise self.create_error(line_number, f"city {city:g} is listed twice")
            points[int(city) - 1] = coordinates
        if len(entry.rows) < city_count:
            cause = (
                f"{name} ends after {len(entry.rows):,} cities, without city "
                f"{np.isnan(points[:, 0]).argmax() + 1}, but DIMENSION is {city_count:,}"
            )
            raise self.create_error(entry.rows[-1][0] if entry.rows else entry.line_number, cause)
        return points


def _read_matrix(file: _TsplibFile, city_count: int) -> Floats:
    layout = file.get_first_word("EDGE_WEIGHT_FORMAT")
    requirement = f"that {layout} needs for DIMENSION {city_count}"
    if layout == "FULL_MATRIX":
        return file.read_numbers("EDGE_WEIGHT_SECTION", city_count**2, requirement).reshape(
            city_count, city_count
        )
    if not (triangle := _TRIANGLE_FORMAT_PATTERN.fullmatch(layout)):
        cause = f"the EDGE_WEIGHT_FORMAT {format_value(layout)} is not supported"
        raise file.create_error(file.get_entry("EDGE_WEIGHT_FORMAT").line_number, cause)
    offset = 0 if triangle[2] else 1
    values = file.read_numbers(
        "EDGE_WEIGHT_SECTION", city_count * (city_count + 1) // 2 - city_count * offset, requirement
    )
    check_memory(32 * city_count**2, f"The matrix in {file.path.name}")
    # One triangle by columns is the other by rows.
    is_lower = (triangle[1] == "LOWER") == (triangle[3] == "ROW")
    triangle_mask = np.tri(city_count, k=-offset, dtype=bool)
    matrix = np.zeros((city_count, city_count))
    matrix[triangle_mask if is_lower else triangle_mask.T] = values
    return matrix + matrix.T


def read_instance(path: Path, text: str) -> Cities:
    """Parse the `text` of a .tsp or .atsp file, whose `path` is for messages."""
    file = _TsplibFile(path, text)
    problem_type = file.get_first_word("TYPE", "TSP")
    if problem_type not in ("TSP", "ATSP"):
        cause = f"TYPE is {problem_type}, not TSP or ATSP"
        if problem_type == "TOUR":
            cause += ". Give a tour as the setting `tour`, beside its instance"
        raise file.create_error(file.get_entry("TYPE").line_number, cause)
    city_count, rule = file.read_dimension(), file.get_first_word("EDGE_WEIGHT_TYPE")
    if rule != "EXPLICIT" and (rule not in DISTANCE_RULES or "EDGE_WEIGHT_SECTION" in file.entries):
        cause = "takes no EDGE_WEIGHT_SECTION" if rule in DISTANCE_RULES else "is not supported"
        raise file.create_error(
            file.get_entry("EDGE_WEIGHT_TYPE").line_number,
            f"the distance {format_value(rule)} {cause}",
        )
    axis_count = (
        3
        if rule.endswith("3D") or file.get_first_word("NODE_COORD_TYPE", "") == "THREED_COORDS"
        else 2
    )
    points = None
    if rule != "EXPLICIT" or "NODE_COORD_SECTION" in file.entries:
        points = file.read_points("NODE_COORD_SECTION", city_count, axis_count)
    if points is None or rule == "EXPLICIT":
        distances = Distances.of_matrix(_read_matrix(file, city_count))
    else:
        distances = Distances.of_points(points if rule.endswith("3D") else points[:, :2], rule)
    if "DISPLAY_DATA_SECTION" in file.entries:
        points = file.read_points("DISPLAY_DATA_SECTION", city_count, 2)
    if file.may_be_truncated:
        raise file.create_error(
            file.last_line_number,
            "the file may be cut off inside this line. If not, add a line with EOF",
        )
    if problem_type == "TSP" and not distances.symmetric and "TYPE" in file.entries:
        raise file.create_error(
            file.get_entry("TYPE").line_number,
            "TYPE is TSP, but the matrix is not symmetric. Use ATSP",
        )
    is_geographic = rule == "GEO" and "DISPLAY_DATA_SECTION" not in file.entries
    name = file.entries["NAME"].text if "NAME" in file.entries else path.stem
    return Cities(name, range(1, city_count + 1), distances, points, is_geographic)


def read_tour(path: Path, city_count: int) -> Indices:
    """Return the zero-based city indices of a .tour file."""
    file = _TsplibFile(path, read_text(path))
    if "DIMENSION" in file.entries and file.read_dimension() != city_count:
        cause = f"the tour has {file.read_dimension()} cities, but the instance has {city_count}"
        raise file.create_error(file.get_entry("DIMENSION").line_number, cause)
    tour: dict[int, None] = {}
    line_number, has_ended = file.get_entry("TOUR_SECTION").line_number, False
    for line_number, text in file.get_entry("TOUR_SECTION").rows:
        for city in file.parse_numbers(line_number, text).tolist():
            if city == -1:
                has_ended = True
            elif has_ended:
                raise file.create_error(line_number, "there is a second tour. Keep one")
            elif not (city.is_integer() and 1 <= city <= city_count) or city in tour:
                cause = "is visited twice" if city in tour else f"is not from 1 to {city_count}"
                raise file.create_error(line_number, f"city {city:g} {cause}")
            else:
                tour[int(city)] = None
    if len(tour) < city_count:
        raise file.create_error(
            line_number, f"the tour ends after {len(tour)} of {city_count} cities"
        )
    return np.array([city - 1 for city in tour])


def format_tour(name: str, tour: Indices, length: float) -> str:
    """Return the text of a .tour file for the zero-based `tour`."""
    header = [f"NAME : {' '.join(name.split())}", f"COMMENT : Length {length:.15g}", "TYPE : TOUR"]
    body = [f"DIMENSION : {len(tour)}", "TOUR_SECTION", *map(str, tour + 1), "-1", "EOF", ""]
    return "\n".join(header + body)
