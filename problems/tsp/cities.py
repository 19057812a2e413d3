"""The cities of an instance: their names, distances and coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosoc.numerics.types import Floats, Indices
from evosoc.operators.tours.distances import Distances

_MAX_LANDMARKS = 50


@dataclass(frozen=True, eq=False)
class Cities:
    """The cities of an instance. `points` has shape (cities, 2 or 3), if there are coordinates."""

    title: str
    names: Sequence[Any]
    distances: Distances
    points: Floats | None = None
    globe: bool = False
    """Whether the points are latitude and longitude."""
    unit: str = ""

    def normalize_tour(self, tour: Any) -> Indices:
        """Rotate `tour` to start at city 0, and if symmetric, orient it to the lower neighbour."""
        tour = np.asarray(tour)
        route: Indices = np.roll(tour, -int(tour.argmin()))
        if self.distances.symmetric and len(route) > 2 and route[-1] < route[1]:
            route[1:] = route[:0:-1].copy()
        return route

    def compute_positions(self) -> Floats:
        """Return x and y, with shape (cities, 2). Without `points`, estimate them by landmark
        MDS."""
        if self.points is not None:
            return self.points[:, 1::-1] if self.globe else self.points[:, :2]
        city_count = len(self.names)
        landmarks = np.arange(0, city_count, -(-city_count // _MAX_LANDMARKS))
        distances = self.distances.penalized
        squared_distances = (
            distances.compute_between(np.arange(city_count), np.tile(landmarks, (city_count, 1)))
            ** 2
        )
        squared_distances -= squared_distances[landmarks].mean(axis=0)
        squared_distances -= squared_distances.mean(axis=1, keepdims=True)
        eigenvalues, eigenvectors = np.linalg.eigh(
            -(squared_distances[landmarks] + squared_distances[landmarks].T) / 4
        )
        scales = np.sqrt(np.maximum(eigenvalues, 1e-9 * np.abs(eigenvalues).max() + 1e-300))
        estimated: Floats = np.pad(
            -squared_distances @ eigenvectors / (2 * scales), ((0, 0), (1, 0))
        )[:, :-3:-1]
        return estimated


def symmetrize_triangle(matrix: Any) -> Any:
    """Add the transpose to a square matrix that has one triangle of zeros, as in a road atlas."""
    if np.ndim(matrix) != 2 or not 2 < len(matrix) == np.shape(matrix)[1]:
        return matrix
    is_triangular = not (np.triu(matrix, 1).any() and np.tril(matrix, -1).any())
    return np.add(matrix, np.transpose(matrix)) if is_triangular else matrix
