"""A fitness that resists overfitting: by size, by poles, and by excursions between the rows."""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.core.contract import fitness
from evosoc.core.genomes import Floats, Genomes
from evosoc.operators.trees import machine, predict
from evosoc.operators.trees.evaluation import best_lines
from evosoc.operators.trees.grammar import codec, grammar_of
from evosoc.operators.trees.intervals import check_domains

EXACT_ERROR = 1e-13
"""The fraction of the targets' variance below which a mean squared error is rounding error."""
_REJECTED_ERROR = 10
"""In variances of the targets. It is finite, so that the mean of a generation is."""
_OVERSHOOT_WEIGHT = 5
_FULL_PENALTY_SIZE = 100
_PROBE_COUNT, _PERTURBED_PROBE_COUNT, _PERTURBATION = 256, 16, 1 + 1e-12


def create_box(inputs: Floats, margin: float) -> Floats:
    """Return each variable's range, with shape (variables, 2), widened by the fraction `margin`.

    A variable that keeps one sign is not taken across zero, where a true law may have its pole.
    """
    low, high = inputs.min(axis=1), inputs.max(axis=1)
    widening = (high - low) * margin
    return np.column_stack(
        [
            np.where(low >= 0, np.maximum(low - widening, low / 2), low - widening),
            np.where(high <= 0, np.minimum(high + widening, high / 2), high + widening),
        ]
    )


def create_probes(inputs: Floats) -> Floats:
    """Return the points at which a formula is checked away from the training rows.

    Returns
    -------
    ndarray
        Shape (variables, 5 * 256). Two blocks of `_create_outer_probes` precede the three of
        `_create_gap_probes`.
    """
    rng = np.random.default_rng(0)
    rows = inputs[:, rng.integers(0, inputs.shape[1], 2 * _PROBE_COUNT)]
    outer = _create_outer_probes(rows, inputs, rng)
    return np.hstack([outer, *_create_gap_probes(rows[:, :_PROBE_COUNT], inputs, rng)])


def _create_outer_probes(rows: Floats, inputs: Floats, rng: Generator) -> Floats:
    """Replace about half of the values in `rows`: by that of another row, by an end of the range,
    where products and quotients are extreme, or uniformly from a range that is 10% wider."""
    low, high = create_box(inputs, 0.1).T[..., None]
    replacements = [
        np.take_along_axis(inputs, rng.integers(0, inputs.shape[1], rows.shape), axis=1),
        np.take_along_axis(create_box(inputs, 0), rng.integers(0, 2, rows.shape), axis=1),
        rng.uniform(low, high, rows.shape),
    ]
    replaced = np.choose(rng.integers(0, len(replacements), rows.shape), replacements)
    return np.where(rng.random(rows.shape) < 0.5, replaced, rows)


def _create_gap_probes(rows: Floats, inputs: Floats, rng: Generator) -> list[Floats]:
    """Move one variable of each row into a gap between adjacent training values. Return those
    points, and the points at the lower and at the upper ends of their gaps."""
    inside, below, above = rows.copy(), rows.copy(), rows.copy()
    # An indicator has no values between its two.
    levels = {index: each for index, each in enumerate(map(np.unique, inputs)) if len(each) > 2}
    for probe, variable in enumerate(rng.choice(list(levels), rows.shape[1] if levels else 0)):
        gap = rng.integers(len(levels[variable]) - 1)
        low, high = below[variable, probe], above[variable, probe] = levels[variable][gap : gap + 2]
        inside[variable, probe] = low + rng.uniform(0.1, 0.9) * (high - low)
    return [inside, below, above]


def _measure_excess(values: Floats, low: Any, high: Any) -> Floats:
    """Return the mean squared distance of each row of `values` from an interval."""
    excess = values - np.minimum(np.maximum(values, low), high)
    means: Floats = np.einsum("ij,ij->i", excess, excess) / values.shape[1]
    return means


def get_size_penalty(sizes: Any, row_count: int) -> Any:
    """Return the logarithm of the factor by which a tree of each size must lower the error.

    This is Schwarz's criterion with a parameter for each leaf, corrected for few rows.
    """
    parameter_counts = sizes / 2
    return np.log(row_count) * parameter_counts / np.maximum(row_count - parameter_counts, 1)


@fitness(kind="deterministic", weights=(-1.0,), accepts=("records",), codec=codec)
def guarded_error(
    trees: Genomes, rng: Generator, *, pset: Any, inputs: Any, targets: Any, probes: Any, box: Any
) -> Floats:
    """Mean squared error after linear scaling, raised by size and by excursions on `probes`.

    Both penalties are factors, so a formula that fits exactly is never held back. A tree that may
    be undefined in `box`, or that has a constant for nearly each row, scores worst.
    """
    scores, row_count = np.full(len(trees), _REJECTED_ERROR * targets.var()), len(targets)
    # The interpreter validates the trees.
    first_predictions = predict(trees, pset, probes[:, :_PERTURBED_PROBE_COUNT])
    is_constant = grammar_of(pset).program[trees["code"], 0] == machine.CONSTANT
    is_usable = check_domains(trees, pset, box[None])[:, 0] & (
        np.count_nonzero(is_constant & (trees["value"] != 0), axis=1) < row_count - 2
    )
    trees, variance = trees[is_usable], targets.var()
    intercepts, slopes, errors = best_lines(trees, pset, inputs, targets)
    # Among exact fits, size alone decides.
    errors[errors < EXACT_ERROR * variance] = 1e-30 * variance
    with np.errstate(all="ignore"):
        predictions = predict(trees, pset, probes)
        predictions *= slopes[:, None]
        predictions += intercepts[:, None]
        outer, gaps = np.split(predictions, [2 * _PROBE_COUNT], axis=1)
        inside, below, above = np.split(gaps, 3, axis=1)
        excess = _measure_excess(outer, targets.min(), targets.max())
        overshoot = _measure_excess(inside, np.minimum(below, above), np.maximum(below, above))
        # A true law may be extreme where there are no rows. The logarithm limits the harm to it,
        # and the exponent trusts the extremes of a short formula more than those of a long one.
        factors = 1 + np.log1p(excess / variance + _OVERSHOOT_WEIGHT * overshoot / errors)
        errors *= factors ** np.minimum(trees["size"] / _FULL_PENALTY_SIZE, 1)
        errors *= np.exp(get_size_penalty(trees["size"], row_count))
        # Scaling can magnify the rounding error in c - x + x until it fits, though c is meant.
        trees["value"] *= _PERTURBATION
        changes = predict(trees, pset, probes[:, :_PERTURBED_PROBE_COUNT] * _PERTURBATION)
        changes = (changes - first_predictions[is_usable]) * slopes[:, None]
    is_rejected = (np.abs(changes) > 1e-3 * np.sqrt(variance)).any(axis=1) | ~np.isfinite(errors)
    errors = np.minimum(errors, 0.9 * _REJECTED_ERROR * variance)
    scores[np.flatnonzero(is_usable)[~is_rejected]] = errors[~is_rejected]
    return scores
