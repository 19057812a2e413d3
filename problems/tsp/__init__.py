"""The travelling salesman problem, which is the textbook's delivery van."""

import functools
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from deap.base import Toolbox
from pydantic import Field, model_validator
lazy import pandas as pd
lazy from matplotlib.figure import Figure

from evosoc import operators
from evosoc.core.settings import AddedSetting, NonNegativeInt
from evosoc.errors import (
    SettingError,
    create_unknown_name_error,
    format_value,
    warn,
)
from evosoc.io.files import write_atomically, write_csv
from evosoc.io.tables import ColumnName, load_table, read_text
from evosoc.numerics.types import Indices
from evosoc.operators.tours.distances import MAX_CITIES, Distances
from evosoc.operators.tours.variation import count_closed_roads
from evosoc.problems._shared.plotting import GenomePlotProblem
from evosoc.problems.tsp import tsplib
from evosoc.problems.tsp.cities import Cities, symmetrize_triangle
from evosoc.problems.tsp.stops import StopList, StopSettings, read_stops
lazy from evosoc.problems.tsp.plots import draw_route

_TSPLIB_PATTERN = re.compile(
    r"^\s*(DIMENSION\s*:|EDGE_WEIGHT_TYPE|\w+_SECTION)", re.MULTILINE | re.IGNORECASE
)
_TSPLIB_SUFFIXES = {".tsp", ".atsp", ".tour"}
_MAX_LISTED_STOPS = 200
_MAX_LISTED_UNPLACED = 20
_MAX_OPEN_ROUTE_STOPS = 5000
_INFEASIBLE_ROUTE_FILE = "infeasible_route.csv"


@functools.lru_cache(maxsize=2)
def _read_file(path: Path, settings: StopSettings, text: str) -> StopList:
    """`text` is part of the key, so that a changed file is read again."""
    if path.suffix.lower() in _TSPLIB_SUFFIXES or _TSPLIB_PATTERN.search(text, endpos=10_000):
        return StopList(tsplib.read_instance(path, text))
    return read_stops(load_table(path, settings), path.stem, settings)


def _is_full_matrix(data: Any) -> bool:
    """Return whether in-memory data is a square matrix, to be taken exactly as it is."""
    if isinstance(data, pd.DataFrame):
        has_axes = {"x", "y"} <= set(data.columns) and list(data.index) != list(data.columns)
        if has_axes or list(data.index) not in (list(data.columns), list(range(len(data)))):
            return False
        if any(re.search("lat|lon", str(name), re.IGNORECASE) for name in data.columns):
            return False
    try:
        values = np.asarray(data, float)
    except TypeError, ValueError:
        return False
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        return False
    return not (np.isnan(values) & ~np.eye(len(values), dtype=bool)).any()


def _convert_graph(graph: Any, weight: str) -> Cities:
    positions = [position for _, position in graph.nodes(data="pos")]
    points = (
        np.array(positions, float)
        if all(np.shape(position) == (2,) for position in positions)
        else None
    )
    return Cities(graph.name or "graph", list(graph), Distances.of_graph(graph, weight), points)


class TSP(StopSettings, GenomePlotProblem):
    """Find the shortest tour that visits every city (the travelling salesman problem).

    Examples
    --------
    >>> problem = problems.TSP(data=[[0, 3, 5], [3, 0, 4], [5, 4, 0]])
    >>> result = evosoc.run(problem, generations=1, seed=1)
    >>> result.best_fitness, problem.route(result.best)
    (12.0, [0, 1, 2])
    """

    figure_name = "route"

    data: Any = None
    """The cities are read from this TSPLIB, CSV or .xlsx file, DataFrame, array, networkx graph or
    `Distances`."""
    preset: Literal["solver", "textbook"] = "solver"
    """The `solver` preset is edge assembly crossover with local search, and `textbook` is a plain
    genetic algorithm that starts from random tours."""
    cities: Annotated[int, Field(ge=1, le=MAX_CITIES)] = 100
    """The number of cities that are generated in a square of side 1,000 if there is no `data`."""
    instance: NonNegativeInt = 0
    """The seed of the generated cities, which is independent of the run's seed."""
    tour: Path | None = None
    """The length of the tour in this TSPLIB .tour file is reported beside the result."""
    weight: str = "weight"
    """The name of the edge attribute that holds the distances of a graph."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark of a CSV file, for when it cannot be inferred from the numbers."""
    first_stop: Annotated[ColumnName, AddedSetting(None)] = None
    """The name of the stop at which the route starts. By default, the first in the data."""
    last_stop: Annotated[ColumnName, AddedSetting(None)] = None
    """The name of the stop at which the route ends. By default, it returns to the first."""

    @model_validator(mode="after")
    def _validate_data_source(self) -> Self:
        if self.data is not None and self.model_fields_set & {"cities", "instance"}:
            raise ValueError(
                "cities and instance are for generated cities, and cannot be combined with data."
            )
        if self.tour is not None and self.last_stop not in (None, self.first_stop):
            raise ValueError("tour is a round trip, so it cannot be combined with last_stop.")
        return self

    @functools.cached_property
    def places(self) -> Cities:
        """The cities' `names`, `distances` and `points`."""
        return self._stop_list.cities

    @functools.cached_property
    def _stop_list(self) -> StopList:
        data = self.data
        settings = StopSettings(**{name: getattr(self, name) for name in StopSettings.model_fields})
        if isinstance(data, str | os.PathLike):
            path = Path(data).expanduser()
            return _read_file(path, settings, read_text(path, self.encoding))
        if hasattr(data, "is_directed"):
            return StopList(_convert_graph(data, self.weight))
        if data is None:
            points = np.random.default_rng(self.instance).uniform(0, 1000, (self.cities, 2))
            names = range(1, self.cities + 1)
            return StopList(Cities("generated", names, Distances.of_points(points), points))
        if not isinstance(data, Distances):
            if self.columns or self.axes or not _is_full_matrix(data):
                return read_stops(load_table(data, settings), "stops", settings)
            matrix = symmetrize_triangle(Distances.of_matrix(data, np.inf).space.table)
        distances = data if isinstance(data, Distances) else Distances.of_matrix(matrix)
        labels = list(getattr(data, "columns", range(len(distances))))
        return StopList(Cities("distances", labels, distances))

    @property
    def unplaced_stops(self) -> list[str]:
        """The stops that are not on the route since they lack coordinates, each with its row."""
        return list(self._stop_list.unplaced_names)

    def _describe_unplaced_stops(self) -> str:
        names = self.unplaced_stops
        omitted_count = len(names) - _MAX_LISTED_UNPLACED
        text = ", ".join(names[:_MAX_LISTED_UNPLACED])
        if omitted_count > 0:
            text += f" and {omitted_count:,} more (see unplaced_stops, or --json)"
        return f"Left out for lack of coordinates: {text}."

    def _find_stop(self, setting: str, name: str) -> int:
        names = list(map(str, self.places.names))
        keys = [re.sub(r"\s", "", text).casefold() for text in (name, *names)]
        matches = [index for index, text in enumerate(names) if text == name]
        matches = matches or [index for index, key in enumerate(keys[1:]) if key == keys[0]]
        if not matches:
            if any(text.startswith(f"{name} (row ") for text in self.unplaced_stops):
                raise SettingError(f"{setting}={name!r} has no coordinates.")
            raise create_unknown_name_error(setting, name, names[:_MAX_LISTED_STOPS])
        if len(matches) > 1:
            raise SettingError(
                f"{setting}={format_value(name)} matches {len(matches)} stops. Set name_column "
                "to a column of distinct names."
            )
        return matches[0]

    @functools.cached_property
    def _endpoints(self) -> tuple[int, int]:
        """The indices of the first stop and the last, which are equal for a round trip."""
        first = 0 if self.first_stop is None else self._find_stop("first_stop", self.first_stop)
        last = first if self.last_stop is None else self._find_stop("last_stop", self.last_stop)
        return first, last

    @property
    def _is_round_trip(self) -> bool:
        return self._endpoints[0] == self._endpoints[1]

    @functools.cached_property
    def _genome_distances(self) -> Distances:
        """The distances between the cities of a genome.

        An open route is a round trip in which one city is left as the first stop and entered as
        the last. So the last stop has no gene, and every permutation is a valid route.
        """
        if self._is_round_trip:
            return self.places.distances
        (first, last), size = self._endpoints, len(self.places.names)
        if not 3 <= size <= _MAX_OPEN_ROUTE_STOPS:
            raise SettingError(
                f"last_stop requires 3 to {_MAX_OPEN_ROUTE_STOPS:,} stops, got {size:,}."
            )
        starts = np.delete(np.arange(size), last)
        ends = np.tile(np.where(starts == first, last, starts), (size - 1, 1))
        return Distances.of_matrix(self.places.distances.compute_between(starts, ends), np.inf)

    def _list_visits(self, genome: Any) -> Indices:
        """Return the indices of the stops in order, each once, from the first stop."""
        first, last = self._endpoints
        if self._is_round_trip:
            visits = self.places.normalize_tour(genome)
        else:
            visits = np.delete(np.arange(len(self.places.names)), last)[np.asarray(genome)]
        visits = np.roll(visits, -int((visits == first).argmax()))
        return visits if self._is_round_trip else np.append(visits, last)

    def _list_path(self, genome: Any) -> Indices:
        """Return the visits, followed by the first stop again for a round trip."""
        visits = self._list_visits(genome)
        return np.append(visits, visits[0]) if self._is_round_trip else visits

    def toolbox(self) -> Toolbox:
        """Create the toolbox of `preset`, with a constraint if any roads are closed."""
        distances = self._genome_distances
        if self.unplaced_stops:
            warn(self._describe_unplaced_stops())
        self.compute_given_length()
        toolbox = Toolbox()
        toolbox.shared = {"distances": distances}
        toolbox.register("evaluate", operators.tour_length, distances=distances)
        toolbox.register("select", operators.tournament, size=2)
        toolbox.defaults = {}
        if distances.has_closed_roads:
            constraints = functools.partial(count_closed_roads, distances=distances)
            toolbox.defaults["constraints"] = constraints
        weights = operators.tour_length.weights
        if self.preset == "textbook":
            toolbox.register(
                "population", operators.random_permutations, length=len(distances), weights=weights
            )
            toolbox.register("mate", operators.order)
            # Reversing a segment changes all of its distances, unless they are symmetric.
            toolbox.register(
                "mutate", operators.inversion if distances.symmetric else operators.insert
            )
            toolbox.defaults |= {
                "algorithm": "textbook",
                "population": 200,
                "generations": 1000,
                "mutpb": 0.1,
                "elite": 1,
            }
            return toolbox
        toolbox.register("population", operators.near_tours, distances=distances, weights=weights)
        toolbox.register("mate", operators.edge_assembly, distances=distances)
        toolbox.register("mutate", operators.or_opt, distances=distances)
        toolbox.defaults |= {"algorithm": "eax", "population": 30, "generations": 100}
        return toolbox

    def read_tour(self, path: str | os.PathLike[str]) -> Indices:
        """Read a TSPLIB .tour file as a genome."""
        return tsplib.read_tour(Path(path).expanduser(), len(self.places.names))

    def length(self, genome: Any) -> float:
        """Return the length of the route that `genome` encodes."""
        return float(self._genome_distances.compute_tour_lengths([genome])[0])

    def compute_given_length(self) -> float | None:
        """Return the length of the tour in the file `tour`, or None if it is not set."""
        return None if self.tour is None else self.length(self.read_tour(self.tour))

    def route(self, genome: Any) -> list[Any]:
        """Return the names of the stops in visiting order, without the return to the first."""
        return [self.places.names[city] for city in self._list_visits(genome)]

    def find_closed_roads(self, genome: Any) -> list[tuple[Any, Any]]:
        """List the closed roads that a tour uses.

        Parameters
        ----------
        genome
            An order of the cities 0 to n - 1.

        Returns
        -------
        list of tuple
            The names at the start and the end of each. Empty if the tour is a solution.
        """
        names, path = self.places.names, self._list_path(genome)
        starts, ends = path[:-1], path[1:]
        is_closed = np.isinf(self.places.distances.compute_between(starts, ends))
        return [
            (names[start], names[end])
            for start, end in zip(starts[is_closed], ends[is_closed], strict=True)
        ]

    def describe(self, genome: Any) -> str:
        """Return the route and its length as text, or the closed roads that it uses."""
        if closed_roads := self.find_closed_roads(genome):
            road_list = ", ".join(f"{start} > {end}" for start, end in closed_roads[:10])
            return f"not a solution. Closed roads in the tour ({len(closed_roads):,}): {road_list}"
        names = list(map(str, self.route(genome)))
        last_name = names[0] if self._is_round_trip else names.pop()
        if len(names) > _MAX_LISTED_STOPS:
            names[10:] = [f"{len(names) - 10:,} more (--out writes them all)"]
        path = " > ".join([*names, last_name])
        text = f"{path}: {self.length(genome):,.10g} {self.places.unit}".strip()
        given_length = self.compute_given_length()
        lines = [
            text
            if given_length is None
            else f"{text}. The given tour is {given_length:,.10g} long."
        ]
        if self.unplaced_stops:
            lines.append(self._describe_unplaced_stops())
        return "\n".join(lines + self._stop_list.notes)

    def get_json_fields(self, genome: Any) -> dict[str, Any]:
        """Return the tour and the names on its route, or the closed roads that it uses."""
        extra_fields: dict[str, Any] = (
            {} if self.tour is None else {"given_length": self.compute_given_length()}
        )
        if self.unplaced_stops:
            extra_fields["unplaced_stops"] = self.unplaced_stops
        if closed_roads := self.find_closed_roads(genome):
            return {"best": None, "route": None, "closed_roads": closed_roads, **extra_fields}
        best = self._list_visits(genome) if self._is_round_trip else np.asarray(genome)
        return {"best": best.tolist(), "route": self.route(genome), **extra_fields}

    def draw(self, genome: Any, figure: Figure) -> None:
        """Draw the route on a map."""
        cities = self.places
        title = f"{cities.title}: length {self.length(genome):,.9g} {cities.unit}".strip()
        if closed_roads := self.find_closed_roads(genome):
            title = f"{cities.title}: not a solution, closed roads: {len(closed_roads):,}"
        if cities.points is None:
            title += " (positions estimated from the distances)"
        points = cities.compute_positions()[self._list_visits(genome)]
        draw_route(figure, points, self.route(genome), title, cities.globe, self._is_round_trip)

    def save(self, result: Any, directory: Path) -> None:
        """Write the best route as a CSV file, a TSPLIB tour and a figure."""
        cities, path = self.places, self._list_path(result.best)
        legs = np.append(0, cities.distances.compute_between(path[:-1], path[1:]))
        table = {"order": np.arange(len(path)) + 1, "stop": [cities.names[city] for city in path]}
        if cities.points is not None:
            axes = ("latitude", "longitude") if cities.globe else "xyz"
            table |= dict(zip(axes, cities.points[path].T, strict=False))
        frame = pd.DataFrame(table | {"leg": legs, "total": legs.cumsum()})
        if np.isinf(legs).any():
            write_csv(directory / _INFEASIBLE_ROUTE_FILE, frame)
        else:
            (directory / _INFEASIBLE_ROUTE_FILE).unlink(missing_ok=True)
            write_csv(directory / "route.csv", frame)
            if self._is_round_trip:
                text = tsplib.format_tour(cities.title, path[:-1], self.length(path[:-1]))
                write_atomically(directory / "route.tour", text.encode())
        super().save(result, directory)
