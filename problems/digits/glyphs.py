"""Synthetic handwritten digits: randomly distorted strokes, rasterised on a 6 x 6 grid."""

import numpy as np
from numpy.random import Generator

from evosoc.numerics.types import Floats, Indices

GRID_SIZE = 6
# The vertices of each digit's stroke. A vertex is an x and a y coordinate from 0 to 9.
_STROKES = (
    "40 12 17 49 77 72 40",
    "22 50 59",
    "12 40 72 65 19 89",
    "11 50 72 44 77 59 18",
    "69 60 06 96",
    "80 20 14 54 77 49 18",
    "70 32 16 39 68 76 44 16",
    "00 80 39",
    "40 12 77 49 17 72 40",
    "72 40 12 34 73 70 79",
)
_SAMPLES_PER_STROKE = 120


def generate_glyphs(count: int, rng: Generator, distortion: float = 1.0) -> tuple[Floats, Indices]:
    """Generate `count` images, cycling through the digits 0 to 9.

    Returns
    -------
    pixels : ndarray, shape (count, 36)
        1 on the stroke, and otherwise 0.
    digits : ndarray, shape (count,)
        The labels.
    """
    digits, pixels = np.arange(count) % 10, np.zeros((count, GRID_SIZE, GRID_SIZE))
    for digit, stroke in enumerate(_STROKES):
        rows = np.flatnonzero(digits == digit)
        vertices = np.array([list(map(int, pair)) for pair in stroke.split()]) / 9 - 0.5
        distorted = vertices + rng.normal(0, 0.05 * distortion, (len(rows), *vertices.shape))
        distorted = distorted @ (
            0.85 * np.eye(2) + rng.normal(0, 0.08 * distortion, (len(rows), 2, 2))
        )
        distorted += rng.normal(0.5, 0.04 * distortion, (len(rows), 1, 2))
        parameters = np.linspace(0, len(vertices) - 1, _SAMPLES_PER_STROKE)
        interpolation_weights = np.maximum(
            1 - np.abs(parameters[:, None] - np.arange(len(vertices))), 0
        )
        coordinates = np.clip(
            interpolation_weights @ distorted * GRID_SIZE, 0, GRID_SIZE - 1
        ).astype(int)
        pixels[rows[:, None], coordinates[..., 1], coordinates[..., 0]] = 1
    return pixels.reshape(count, -1), digits
