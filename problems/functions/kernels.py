"""Kernels for the terms of the benchmark functions. `points` has shape (points, genes)."""

import math

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats

# The series of sin(pi x) / x in powers of x squared. Up to x = 1/2 it is exact to rounding.
_SINE_COEFFICIENTS = tuple(
    (-1) ** k * math.pi ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(10, -1, -1)
)


@jit_kernel(fastmath={"reassoc", "contract"})
def sum_squares(points: Floats) -> Floats:
    """Return the sum of squares of each row."""
    totals = np.empty(len(points))
    for row in range(len(points)):
        total = 0.0
        for gene in range(points.shape[1]):
            total += points[row, gene] * points[row, gene]
        totals[row] = total
    return totals


@jit_kernel(fastmath={"contract"})
def sum_cosine_terms(points: Floats) -> Floats:
    """Return each row's sum of 1 - cos(2 pi x), computed as 2 sin(pi x) squared."""
    genes = points.reshape(-1)
    terms = np.empty(len(genes))
    # Unlike the library's cosine, the polynomial is vectorised.
    for index in range(len(genes)):
        offset = genes[index] - np.rint(genes[index])
        series = 0.0
        for coefficient in _SINE_COEFFICIENTS:
            series = series * (offset * offset) + coefficient
        terms[index] = series * offset
    return 2 * sum_squares(terms.reshape(points.shape))


@jit_kernel(fastmath={"reassoc", "contract"})
def sum_rosenbrock_terms(points: Floats) -> Floats:
    """Return the Rosenbrock function of each row."""
    totals = np.empty(len(points))
    for row in range(len(points)):
        genes, next_genes, total = points[row], points[row, 1:], 0.0
        for gene in range(len(next_genes)):
            curve_error, offset = next_genes[gene] - genes[gene] * genes[gene], 1 - genes[gene]
            total += 100 * (curve_error * curve_error) + offset * offset
        totals[row] = total
    return totals


@jit_kernel(fastmath={"contract"})
def rotate_points(points: Floats, rotation: Floats) -> Floats:
    """Return `points @ rotation`. Unlike numpy's, a row's rounding is independent of the others."""
    rotated_points, work = np.zeros(points.shape), 0
    for row in range(len(points)):
        work = check_signals(work + rotation.size)
        for gene in range(points.shape[1]):
            value, axis, target = points[row, gene], rotation[gene], rotated_points[row]
            for index in range(len(axis)):
                target[index] += value * axis[index]
    return rotated_points
