"""Distances between cities, from a matrix or computed on demand from coordinates."""

import functools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csgraph
lazy from scipy.spatial import KDTree

from evosoc.errors import DataError, SettingError, format_value, look_up
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.permutations.labels import is_permutation, validate_permutations
from evosoc.operators.tours.closed_roads import infer_closed_threshold

MAX_CITIES = 200_000
EARTH_RADIUS = 6371.0088
"""The mean radius, in km."""

_MATRIX, _ROUNDED, _EUCLIDEAN, _CEILING, _PSEUDO_EUCLIDEAN, _MANHATTAN, _MAXIMUM, _GEO, _EARTH = (
    range(9)
)
DISTANCE_RULES = {
    "euclidean": _EUCLIDEAN,
    "earth": _EARTH,
    "EUC_2D": _ROUNDED,
    "EUC_3D": _ROUNDED,
    "CEIL_2D": _CEILING,
    "ATT": _PSEUDO_EUCLIDEAN,
    "MAN_2D": _MANHATTAN,
    "MAN_3D": _MANHATTAN,
    "MAX_2D": _MAXIMUM,
    "MAX_3D": _MAXIMUM,
    "GEO": _GEO,
}
_NEIGHBOUR_COUNT = 32
_MIN_COINCIDING_CITIES = 4
_MAX_DISTANCE = 1e100
_EDGE_VISITS_PER_CALL = 5_000_000
# Up to these city counts a matrix fits in the CPU cache, or is faster than trigonometry.
_MAX_TABULATED_CITIES = 300
_MAX_TABULATED_GEOGRAPHIC_CITIES = 3000


class Space(NamedTuple):
    """The data from which kernels compute a distance: the code of a rule, and its table."""

    rule: int
    table: Floats
    """The matrix, or three coordinates for each city."""


class Neighbourhood(NamedTuple):
    """A `Space` with the neighbour lists that limit local search."""

    space: Space
    symmetric: bool
    neighbours: Genomes
    """Shape (cities, neighbours): the nearest other cities, nearest first."""
    neighbour_distances: Floats


class Distances:
    """The distances between cities, which the operators on tours take as `distances`.

    Create one with `of_points`, `of_matrix` or `of_graph`. Its `len` is the number of cities.

    Attributes
    ----------
    symmetric : bool
        Whether each distance is the same in both directions.

    Examples
    --------
    >>> distances = operators.Distances.of_points([[0, 0], [3, 0], [3, 4]])
    >>> distances.compute_tour_lengths([[0, 1, 2]]).tolist()
    [12.0]
    """

    def __init__(self, rule: int, table: Floats, symmetric: bool = True) -> None:
        if not 1 <= len(table) <= MAX_CITIES:
            raise DataError(f"Expected 1 to {MAX_CITIES:,} cities, got {len(table):,}.")
        self.symmetric = symmetric
        self._original_space = Space(rule, np.ascontiguousarray(table))

    @classmethod
    def of_points(cls, points: ArrayLike, rule: str = "euclidean") -> Distances:
        """Create distances from coordinates.

        Parameters
        ----------
        points
            Shape (cities, 2) or (cities, 3).
        rule
            "euclidean"; "earth", for great-circle km from latitude and longitude in degrees; or a
            TSPLIB EDGE_WEIGHT_TYPE such as "EUC_2D".
        """
        code, points = (
            look_up("distance rule", rule, DISTANCE_RULES),
            _to_float_array(points, "points"),
        )
        is_finite = (np.abs(points) < _MAX_DISTANCE).all()
        if points.ndim != 2 or points.shape[1] not in (2, 3) or not is_finite:
            raise DataError(
                f"Expected 2 or 3 finite coordinates for each city, not {format_value(points)}."
            )
        if code == _EARTH:
            points = _project_to_sphere(np.radians(points))
        elif code == _GEO:
            # TSPLIB reads DDD.MM as degrees and minutes, and truncates pi.
            degrees = np.trunc(points)
            points = 3.141592 * (degrees + 5 * (points - degrees) / 3) / 180
        return cls(code, np.pad(points, ((0, 0), (0, 3 - points.shape[1]))))

    @classmethod
    def of_matrix(cls, matrix: ArrayLike, closed_threshold: float | None = None) -> Distances:
        """Create the distances from each row's city to each column's.

        Parameters
        ----------
        matrix
            Square, with distances that are not negative. The diagonal is ignored.
        closed_threshold
            Distances of at least this value are closed roads, and become infinite. By default it
            is inferred from a huge sentinel value. With infinity, every finite distance is open.

        Returns
        -------
        Distances
        """
        matrix = _to_float_array(matrix, "matrix")
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            raise DataError(
                f"A matrix of distances must be square, not of shape {matrix.shape}. For "
                "coordinates, use operators.Distances.of_points."
            )
        np.fill_diagonal(matrix, 0)
        if not (matrix >= 0).all():
            row, column = np.argwhere(~(matrix >= 0))[0]
            raise DataError(
                f"The distance in row {row + 1}, column {column + 1} is {matrix[row, column]:g}. "
                "A distance must be 0 or more, or inf for a closed road."
            )
        if closed_threshold is None:
            closed_threshold = infer_closed_threshold(matrix)
        if not closed_threshold > 0:
            raise SettingError(f"closed_threshold must be positive, got {closed_threshold!r}.")
        matrix[matrix >= min(closed_threshold, _MAX_DISTANCE)] = np.inf
        return cls(_MATRIX, matrix, np.array_equal(matrix, matrix.T))

    @classmethod
    def of_graph(cls, graph: Any, weight: str = "weight") -> Distances:
        """Create distances from a networkx graph, whose node order gives the city indices.

        They are the edge weights of a complete graph, and otherwise the shortest path lengths.

        Parameters
        ----------
        graph
            A strongly connected graph, directed or not.
        weight
            The edge attribute that holds the distance. Without numeric attributes each edge is 1.
        """
        nodes = list(graph)
        check_memory(32 * len(nodes) ** 2, f"The distances between {len(nodes):,} nodes")
        node_indices = {node: index for index, node in enumerate(nodes)}
        edges = list(graph.edges(data=weight))
        is_weighted = any(cost is not None for _, _, cost in edges)
        numeric_attributes = {
            name
            for *_, data in graph.edges(data=True)
            for name, value in data.items()
            if isinstance(value, int | float)
        }
        if not is_weighted and numeric_attributes:
            raise DataError(
                f"The edges have no {weight!r}, but "
                f"{format_value(sorted(map(str, numeric_attributes)))}. "
                "Name the distance with the setting `weight`."
            )
        matrix = np.where(np.eye(len(nodes), dtype=bool), 0, np.inf)
        for start, end, cost in edges:
            if is_weighted and not (isinstance(cost, int | float | np.number) and cost >= 0):
                raise DataError(
                    f"The edge from {start!r} to {end!r} has the {weight} {cost!r}. Give every "
                    "edge one that is 0 or more."
                )
            cell = node_indices[start], node_indices[end]
            matrix[cell] = min(matrix[cell], cost if is_weighted else 1)
        if not graph.is_directed():
            matrix = np.minimum(matrix, matrix.T)
        is_complete = np.isfinite(matrix).all()
        if not is_complete:
            sparse_graph = csgraph.csgraph_from_dense(matrix, null_value=np.inf)
            # In blocks of rows, since Ctrl-C cannot stop one call of scipy.
            block_size = max(1, _EDGE_VISITS_PER_CALL // (len(edges) + len(nodes)))
            for first_row in range(0, len(nodes), block_size):
                rows = np.arange(first_row, min(first_row + block_size, len(nodes)))
                matrix[rows] = csgraph.dijkstra(sparse_graph, indices=rows)
            # Sums along a path and back can differ in the last digit.
            matrix = matrix if graph.is_directed() else np.minimum(matrix, matrix.T)
        if np.isinf(matrix).any():
            start, end = np.argwhere(np.isinf(matrix))[0]
            raise DataError(f"The graph has no path from {nodes[start]!r} to {nodes[end]!r}.")
        return cls.of_matrix(matrix, None if is_complete else np.inf)

    def __len__(self) -> int:
        return len(self._original_space.table)

    def __reduce__(self) -> Any:
        # Without the cached tables, which are faster to recompute than to pickle.
        return Distances, (*self._original_space, self.symmetric)

    def __repr__(self) -> str:
        return f"<Distances between {len(self):,} cities>"

    @functools.cached_property
    def space(self) -> Space:
        """The form that kernels take, which is a precomputed matrix for few cities."""
        rule = self._original_space.rule
        if rule == _MATRIX or len(self) > (
            _MAX_TABULATED_GEOGRAPHIC_CITIES if rule >= _GEO else _MAX_TABULATED_CITIES
        ):
            return self._original_space
        cities = np.arange(len(self))
        return Space(
            _MATRIX,
            _compute_distances(self._original_space, cities, np.tile(cities, (len(self), 1))),
        )

    @functools.cached_property
    def has_closed_roads(self) -> bool:
        """Whether any distance is infinite."""
        return bool(self._original_space.table.max() == np.inf)

    @property
    def penalized(self) -> Distances:
        """Finite distances for search, in which a closed road costs more than any open tour."""
        return self._with_penalties if self.has_closed_roads else self

    @functools.cached_property
    def _with_penalties(self) -> Distances:
        matrix = self._original_space.table
        is_open = np.isfinite(matrix)
        # No larger than needed, since a huge penalty would round away the open distances.
        penalty = 2 * len(self) * matrix.max(where=is_open, initial=0) or 1.0
        return Distances(_MATRIX, np.where(is_open, matrix, penalty), self.symmetric)

    def compute_between(self, starts: Any, ends: Any) -> Floats:
        """Return the distances from `starts`, of shape (n,), to `ends`, of shape (n,) or (n, m)."""
        cities = np.arange(len(self))
        ends = cities[ends]
        return _compute_distances(self.space, cities[starts], ends.reshape(len(ends), -1)).reshape(
            ends.shape
        )

    @functools.cached_property
    def neighbourhood(self) -> Neighbourhood:
        """The nearest neighbours of each city."""
        count, (rule, table) = len(self), self.space
        if rule == _MATRIX:
            neighbours = find_nearest_neighbours(table, min(_NEIGHBOUR_COUNT, count - 1))
        else:
            points = _project_to_sphere(table) if rule == _GEO else table
            norm = {_MANHATTAN: 1, _MAXIMUM: np.inf}.get(rule, 2)
            neighbours = _query_nearest_neighbours(KDTree(points), norm)
        distances = _compute_distances(self.space, np.arange(count), neighbours)
        return Neighbourhood(self.space, self.symmetric, neighbours.astype(np.int32), distances)

    @functools.cached_property
    def sites(self) -> Sites | None:
        """The distinct coordinates if coinciding cities would fill neighbour lists, or None."""
        rule, table = self._original_space
        if rule == _MATRIX:
            return None
        coordinates, site_indices, sizes = np.unique(
            table, axis=0, return_inverse=True, return_counts=True
        )
        if sizes.max() < _MIN_COINCIDING_CITIES:
            return None
        return Sites(Distances(rule, coordinates), site_indices.ravel())

    def validate_tours(self, genomes: Genomes, operator_name: str) -> Genomes:
        """Return `genomes` as contiguous int32, or raise `SettingError` if they are not tours."""
        if genomes.ndim != 2 or genomes.shape[1] != len(self):
            raise SettingError(
                f"{operator_name} needs tours of {len(self)} cities, got {format_value(genomes)}."
            )
        validate_permutations(genomes, np.arange(len(genomes)), operator_name)
        return np.ascontiguousarray(genomes, np.int32)

    def compute_tour_lengths(self, tours: ArrayLike) -> Floats:
        """Return the lengths of closed `tours`, which have shape (tours, cities)."""
        tours = np.asarray(tours)
        if tours.dtype.kind not in "iu" or tours.shape[1:] != (len(self),):
            self.validate_tours(tours, "tour_length")
        lengths = _compute_tour_lengths(self.space, tours)
        if len(lengths) < len(tours):
            self.validate_tours(tours, "tour_length")
        return lengths


class Sites(NamedTuple):
    """Distinct coordinates. A tour of sites stands for one that visits their cities in groups."""

    distances: Distances
    site_indices: Genomes

    def contract(self, tours: Genomes) -> Genomes:
        """Convert tours of cities to tours of sites."""
        is_representative = np.zeros(len(self.site_indices), bool)
        is_representative[np.unique(self.site_indices, return_index=True)[1]] = True
        return (
            self.site_indices[tours[is_representative[tours]]]
            .reshape(len(tours), -1)
            .astype(np.int32)
        )

    def expand(self, tours: Genomes) -> Genomes:
        """Convert tours of sites to tours of cities."""
        cities, sizes = self.site_indices.argsort(kind="stable"), np.bincount(self.site_indices)
        counts = sizes[tours.ravel()]
        shifts = (sizes.cumsum() - sizes)[tours.ravel()] - (counts.cumsum() - counts)
        return np.asarray(
            cities[np.arange(counts.sum()) + shifts.repeat(counts)]
            .reshape(len(tours), -1)
            .astype(np.int32)
        )


def _to_float_array(values: ArrayLike, name: str) -> Floats:
    try:
        return np.array(values, float)
    except TypeError, ValueError:
        raise DataError(f"The {name} must be numbers in rows of one length.") from None


def _project_to_sphere(radians: Floats) -> Floats:
    latitude, longitude = radians[:, 0], radians[:, 1]
    parallel_radius = np.cos(latitude)
    return np.column_stack(
        [parallel_radius * np.cos(longitude), parallel_radius * np.sin(longitude), np.sin(latitude)]
    )


def _query_nearest_neighbours(tree: KDTree, norm: float) -> Genomes:
    indices = tree.query(tree.data, _NEIGHBOUR_COUNT + 1, p=norm)[1]
    # Among coinciding cities, a city need not be its own first result.
    is_self = indices == np.arange(len(indices))[:, None]
    is_self[:, -1] |= ~is_self.any(axis=1)
    neighbours: Genomes = indices[~is_self].reshape(len(indices), -1)
    return neighbours


@jit_kernel
def find_nearest_neighbours(matrix: Floats, count: int) -> Genomes:
    """Return the `count` off-diagonal columns with the smallest values in each row, in order."""
    size = len(matrix)
    nearest = np.empty((size, count), np.intp)
    for city in range(size):
        check_signals()
        row, neighbours = matrix[city], nearest[city]
        # The scan starts at the next city, so that ties do not all go to the lowest indices.
        for offset in range(size - 1):
            other, position = (
                city + 1 + offset - size * (city + 1 + offset >= size),
                min(offset, count),
            )
            while position and row[neighbours[position - 1]] > row[other]:
                if position < count:
                    neighbours[position] = neighbours[position - 1]
                position -= 1
            if position < count:
                neighbours[position] = other
    return nearest


@jit_helper(inline=True)
def get_distance(space: Space, start: int, end: int) -> float:
    """Return the distance from the city `start` to the city `end`."""
    table, source, target = space.table, np.uint32(start), np.uint32(end)
    if space.rule == _MATRIX:
        return float(table[source, target])
    x, y, z = (
        table[source, 0] - table[target, 0],
        table[source, 1] - table[target, 1],
        table[source, 2] - table[target, 2],
    )
    if space.rule == _ROUNDED:
        return float(np.floor(np.sqrt(x * x + y * y + z * z) + 0.5))
    return _apply_distance_rule(space.rule, x, y, z, table[source, 0] + table[target, 0])


@jit_helper
def _apply_distance_rule(rule: int, x: float, y: float, z: float, latitudes: float) -> float:
    squares = x * x + y * y + z * z
    if rule == _EUCLIDEAN:
        result = np.sqrt(squares)
    elif rule == _CEILING:
        result = np.ceil(np.sqrt(squares))
    elif rule == _PSEUDO_EUCLIDEAN:
        result = np.ceil(np.sqrt(squares / 10))
    elif rule == _MANHATTAN:
        result = np.floor(abs(x) + abs(y) + abs(z) + 0.5)
    elif rule == _MAXIMUM:
        result = np.floor(max(abs(x), abs(y), abs(z)) + 0.5)
    elif rule == _EARTH:
        result = 2 * EARTH_RADIUS * np.arcsin(min(np.sqrt(squares) / 2, 1.0))
    else:
        cosine = ((1 + np.cos(y)) * np.cos(x) - (1 - np.cos(y)) * np.cos(latitudes)) / 2
        result = np.floor(6378.388 * np.arccos(max(min(cosine, 1.0), -1.0)) + 1)
    return float(result)


@jit_kernel
def _compute_distances(space: Space, starts: Genomes, ends: Genomes) -> Floats:
    distances, work = np.zeros(ends.shape), 0
    for row in range(len(ends)):
        work = check_signals(work + ends.shape[1])
        for column in range(ends.shape[1]):
            if starts[row] != ends[row, column]:
                distances[row, column] = get_distance(space, starts[row], ends[row, column])
    return distances


@jit_kernel
def _compute_tour_lengths(space: Space, tours: Genomes) -> Floats:
    """Return the lengths of the rows before the first one that is not a permutation."""
    lengths, seen = np.zeros(len(tours)), np.empty(tours.shape[1] + 1, np.uint8)
    work = 0
    for row in range(len(tours)):
        work = check_signals(work + tours.shape[1])
        tour = tours[row]
        if not is_permutation(tour, seen):
            return lengths[:row]
        # Two sums, so that an addition need not wait for the one before.
        total, second_total = get_distance(space, tour[-1], tour[0]), 0.0
        for pair in range((len(tour) - 1) // 2):
            total += get_distance(space, tour[2 * pair], tour[2 * pair + 1])
            second_total += get_distance(space, tour[2 * pair + 1], tour[2 * pair + 2])
        total += second_total + (0.0 if len(tour) & 1 else get_distance(space, tour[-2], tour[-1]))
        lengths[row] = total if len(tour) > 1 else 0.0
    return lengths
