"""Interval arithmetic, which proves that a tree needs no protected operation within a box."""

from typing import Any

import numpy as np
from deap import gp
from numpy.typing import NDArray

from evosoc.numerics.fast_math import EXP_LIMIT, exp, log
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.trees import interpreter as op
from evosoc.operators.trees.grammar import get_grammar

_MAX_MAGNITUDE = 1e300
_MAX_BISECTION_DEPTH = 12
_MAX_BISECTION_COUNT = 64


def check_domains(trees: Genomes, pset: gp.PrimitiveSetTyped, boxes: Floats) -> NDArray[np.bool_]:
    """Return whether ordinary arithmetic defines each tree on the whole of each box.

    True is a proof: no divisor is 0, and no logarithm, root or power leaves its domain or
    overflows. False may be a failure to find that proof, unless the box is a point.

    Parameters
    ----------
    trees
        Valid trees of compiled primitives.
    pset
        Their primitive set.
    boxes
        Lower and upper bounds, with shape (boxes, variables, 2).

    Returns
    -------
    ndarray
        Shape (trees, boxes).
    """
    boxes = np.array(boxes, float, order="C")
    return _check_domains(*op.get_tree_fields(trees), get_grammar(pset).program, boxes)


@jit_helper
def index_subtree_ends(arities: Indices, size: int, ends: Indices) -> None:
    """Set `ends[i]` to the index after the subtree that starts at index `i`."""
    for index in range(size - 1, -1, -1):
        end = index + 1
        for _ in range(arities[index]):
            end = ends[end]
        ends[index] = end


@jit_helper
def _multiply(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)


@jit_helper
def _apply_to_intervals(
    operation: int, index: int, ends: Indices, bounds: Floats
) -> tuple[float, float]:
    """Bound a primitive by its operands' `bounds`. The result is infinite outside its domain."""
    a, b = bounds[index + 1, 0], bounds[index + 1, 1]
    second = ends[index + 1] if ends[index + 1] < ends[index] else index + 1
    c, d = bounds[second, 0], bounds[second, 1]
    if operation == op.ADD:
        return a + c, b + d
    if operation == op.SUB:
        return a - d, b - c
    if operation == op.MUL:
        return _multiply(a, b, c, d)
    if operation == op.DIV and (c > 0 or d < 0):
        return min(a / c, a / d, b / c, b / d), max(a / c, a / d, b / c, b / d)
    if operation == op.NEG:
        return -b, -a
    if operation == op.MAX:
        return max(a, c), max(b, d)
    if operation == op.MIN:
        return min(a, c), min(b, d)
    if operation == op.AVERAGE:
        return (a + c) / 2, (b + d) / 2
    if operation == op.LOG and a > 0:
        return log(a), log(b)
    if operation == op.EXP:
        return exp(a) if a > -EXP_LIMIT else 0.0, exp(b)
    if operation == op.POW and (a > 0 or (a == 0 and c > 0)):
        low, high = _multiply(log(a) if a > 0 else -1e150, log(b) if b > 0 else -1e150, c, d)
        return exp(low) if low > -EXP_LIMIT else 0.0, exp(high)
    if operation == op.SQRT and a >= 0:
        return np.sqrt(a), np.sqrt(b)
    if operation == op.SQUARE:
        return 0.0 if a < 0 < b else min(a * a, b * b), max(a * a, b * b)
    if operation in (op.SIN, op.COS):
        phase = np.pi / 2 if operation == op.SIN else 0.0
        a, b = a - phase, b - phase
        has_minimum = np.floor(b / (2 * np.pi) - 0.5) > np.floor(a / (2 * np.pi) - 0.5)
        has_maximum = np.floor(b / (2 * np.pi)) > np.floor(a / (2 * np.pi))
        # The margin covers the rounding of the phase shift.
        margin = 1e-15 * (1 + abs(a) + abs(b))
        return (
            -1.0 if has_minimum else max(min(np.cos(a), np.cos(b)) - margin, -1.0),
            1.0 if has_maximum else min(max(np.cos(a), np.cos(b)) + margin, 1.0),
        )
    if operation == op.CMP:
        return -1.0, 1.0
    if op.LT <= operation <= op.NOT:
        return 0.0, 1.0
    if operation in (op.CUTBETWEEN, op.IF):
        return min(c, bounds[ends[second], 0]), max(d, bounds[ends[second], 1])
    if operation == op.WHEN and a > d:
        return bounds[ends[second], 0], bounds[ends[second], 1]
    return -np.inf, np.inf


@jit_helper
def _is_finite(low: float, high: float) -> bool:
    return bool(abs(low) < _MAX_MAGNITUDE and abs(high) < _MAX_MAGNITUDE)


@jit_helper
def _choose_variable(columns: Indices, start: int, stop: int, box: Floats, whole: Floats) -> int:
    """Return the least divided of the variables that occur twice, or -1. Only those cause an
    overestimate that bisection can remove."""
    chosen, widest = -1, 0.0
    for index in range(start, stop):
        column = columns[index]
        if column >= 0:
            width = (box[column, 1] - box[column, 0]) / (whole[column, 1] - whole[column, 0])
            for other in range(index + 1, stop if width > widest else 0):
                if columns[other] == column:
                    chosen, widest = column, width
    return chosen


@jit_helper
def _bound_by_bisection(
    root: int, nodes: Indices, bounds: Floats, whole: Floats, workspace: Any
) -> tuple[float, float]:
    """Bound the node at `root` on parts of the box `whole`, depth first, given its descendants'
    `bounds` on all of it."""
    operations, columns, ends = nodes[0], nodes[1], nodes[2]
    box, partial, splits = workspace
    for index in range(root, ends[root]):
        if columns[index] >= 0:
            box[columns[index], 0], box[columns[index], 1] = bounds[index, 0], bounds[index, 1]
    hull_low, hull_high, depth = np.inf, -np.inf, 0
    for _ in range(2 * _MAX_BISECTION_COUNT):
        low = high = 0.0
        for index in range(ends[root] - 1, root - 1, -1):
            if operations[index] == op.VARIABLE:
                low, high = box[columns[index], 0], box[columns[index], 1]
            elif operations[index] == op.CONSTANT:
                low, high = bounds[index, 0], bounds[index, 1]
            else:
                low, high = _apply_to_intervals(operations[index], index, ends, partial)
            partial[index, 0] = max(low, bounds[index, 0])
            partial[index, 1] = min(high, bounds[index, 1])
        if not _is_finite(low, high):
            column = _choose_variable(columns, root, ends[root], box, whole)
            if column < 0 or depth == _MAX_BISECTION_DEPTH:
                break
            low, high = box[column, 0], box[column, 1]
            splits[depth, 0], splits[depth, 1] = column, low
            splits[depth, 2], splits[depth, 3] = high, 0
            box[column, 1] = 0.0 if low < 0 < high else (low + high) / 2
            depth += 1
            continue
        hull_low, hull_high = min(hull_low, low), max(hull_high, high)
        # A split is its column, the bounds before it, and whether its upper half has begun.
        while depth and splits[depth - 1, 3]:
            depth -= 1
            box[int(splits[depth, 0]), 0] = splits[depth, 1]
        if depth == 0:
            return hull_low, hull_high
        column, splits[depth - 1, 3] = int(splits[depth - 1, 0]), 1
        box[column, 0], box[column, 1] = box[column, 1], splits[depth - 1, 2]
    return -np.inf, np.inf


@jit_kernel
def _check_domains(
    codes: Genomes, values: Floats, sizes: Genomes, program: Genomes, boxes: Floats
) -> NDArray[np.bool_]:
    tree_count, capacity = codes.shape
    is_defined = np.ones((tree_count, len(boxes)), np.bool_)
    nodes, bounds = np.empty((4, capacity), np.intp), np.empty((capacity, 2))
    operations, columns, ends, arities = nodes[0], nodes[1], nodes[2], nodes[3]
    workspace = (
        np.empty((boxes.shape[1], 2)),
        np.empty((capacity, 2)),
        np.empty((_MAX_BISECTION_DEPTH, 4)),
    )
    work = 0
    for tree in range(tree_count):
        size = int(np.intp(sizes[tree]))
        for index in range(size):
            symbol = codes[tree, index]
            operations[index], arities[index] = program[symbol, 0], program[symbol, 1]
            columns[index] = program[symbol, 2]
        index_subtree_ends(arities, size, ends)
        for box in range(len(boxes)):
            work = check_signals(work + 64 * size)
            for index in range(size - 1, -1, -1):
                if operations[index] == op.VARIABLE:
                    low, high = boxes[box, columns[index], 0], boxes[box, columns[index], 1]
                elif operations[index] == op.CONSTANT:
                    low = high = values[tree, index]
                else:
                    low, high = _apply_to_intervals(operations[index], index, ends, bounds)
                    if not _is_finite(low, high):
                        bounds[index, 0], bounds[index, 1] = -np.inf, np.inf
                        low, high = _bound_by_bisection(index, nodes, bounds, boxes[box], workspace)
                if not _is_finite(low, high):
                    is_defined[tree, box] = False
                    break
                bounds[index, 0], bounds[index, 1] = low, high
    return is_defined
