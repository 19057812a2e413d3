"""Converts the results of the `constraints` function to one violation for each genome."""

from typing import Any

import numpy as np

from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Floats, Genomes


def compute_violations(values: Any, genomes: Genomes) -> Floats:
    """Return the sum of each genome's violations, with shape (len(genomes),).

    A constraint is satisfied if its entry in `values` is True, or a number that is at most 0.
    """
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        if values.shape[:1] != (len(genomes),):
            raise _create_result_error(values, "a row for each genome")
        violations = ~values if values.dtype == bool else np.maximum(values, 0)
        totals: Floats = violations.reshape(len(genomes), -1).sum(axis=1, dtype=float)
    elif isinstance(values, list) and len(values) == len(genomes):
        totals = np.array(list(map(_sum_violations, values)), float)
    else:
        raise _create_result_error(values, "an array with a row for each genome")
    is_nan = np.isnan(totals)
    if is_nan.any():
        genome = genomes[is_nan.argmax()]
        raise ContractError(f"constraints returned NaN for the genome {format_value(genome)}.")
    return totals


def _sum_violations(value: Any) -> float:
    if isinstance(value, bool | np.bool_):
        return float(not value)
    if isinstance(value, int | float | np.integer | np.floating):
        return 0.0 if value <= 0 else float(value)
    if isinstance(value, np.ndarray):
        return _sum_violations(value.tolist())
    if isinstance(value, tuple | list):
        return sum(map(_sum_violations, value))
    raise _create_result_error(value, "booleans, or numbers that are at most 0 if satisfied")


def _create_result_error(value: Any, expected: str) -> ContractError:
    return ContractError(f"constraints returned {format_value(value)}. It must return {expected}.")
