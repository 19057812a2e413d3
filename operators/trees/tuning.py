"""Tunes a tree's constants by Levenberg-Marquardt, with reverse-mode derivatives."""

from collections.abc import Callable
from typing import Any

import numpy as np
from deap import gp

from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.evaluation import predict
from evosoc.operators.trees.grammar import TUNABLE, Grammar, get_grammar
from evosoc.operators.trees.interpreter import apply_operation
from evosoc.operators.trees.intervals import index_subtree_ends

_MIN_RELATIVE_GAIN = 1e-3


@jit_kernel
def _differentiate(
    codes: Genomes, values: Floats, size: int, program: Genomes, inputs: Floats
) -> tuple[Floats, Floats, Indices]:
    """Return each node's outputs, the tree's derivatives by them, and each subtree's end."""
    row_count = inputs.shape[1]
    arities, ends = np.empty(size, np.intp), np.empty(size + 1, np.intp)
    for index in range(size):
        arities[index] = program[codes[0, index], 1]
    index_subtree_ends(arities, size, ends)
    # Two more blocks hold a perturbed operand and its result.
    outputs, adjoints = np.empty((size + 2, row_count)), np.empty((size, row_count))
    cells, width = outputs.reshape(-1), np.uint64(row_count)
    operands = np.empty((size, 3), np.uint64)
    for index in range(size - 1, -1, -1):
        operation, column = program[codes[0, index], 0], program[codes[0, index], 2]
        if operation == interpreter.VARIABLE:
            for row in range(row_count):
                outputs[index, row] = inputs[column, row]
        elif operation == interpreter.CONSTANT:
            outputs[index] = values[0, index]
        else:
            child = index + 1
            for position in range(3):
                operands[index, position] = child * row_count
                child = ends[child] if position + 1 < arities[index] else child
            _apply_to_blocks(operation, cells, index, operands[index], width)
    adjoints[0] = 1.0
    for index in range(size):
        operation, child = program[codes[0, index], 0], index + 1
        for position in range(arities[index]):
            parent, result, operand = adjoints[index], adjoints[child], outputs[child]
            sibling = outputs[index + 1 if position else ends[child]]
            if operation in (interpreter.ADD, interpreter.SUB):
                sign = -1.0 if position and operation == interpreter.SUB else 1.0
                for row in range(row_count):
                    result[row] = sign * parent[row]
            elif operation == interpreter.MUL:
                for row in range(row_count):
                    result[row] = parent[row] * sibling[row]
            elif operation == interpreter.DIV and position:
                for row in range(row_count):
                    result[row] = -parent[row] * outputs[index, row] / operand[row]
            elif operation == interpreter.DIV:
                for row in range(row_count):
                    result[row] = parent[row] / sibling[row]
            else:
                # A forward difference, so that only the interpreter defines the other primitives.
                for row in range(row_count):
                    outputs[size, row] = operand[row] + 1e-7 * (abs(operand[row]) + 1e-3)
                operands[index, position] = size * row_count
                _apply_to_blocks(operation, cells, size + 1, operands[index], width)
                operands[index, position] = child * row_count
                for row in range(row_count):
                    change = outputs[size + 1, row] - outputs[index, row]
                    result[row] = parent[row] * change / (outputs[size, row] - operand[row])
            child = ends[child]
    return outputs[:size], adjoints, ends


@jit_kernel
def _apply_to_blocks(operation: int, cells: Floats, block: int, operands: Any, width: Any) -> None:
    start = np.uint64(block) * width
    apply_operation(operation, cells, start, operands[0], operands[1], operands[2], width)


class Linearization:
    """The first-order model of `intercept + slope * tree` around its constants.

    Parameters
    ----------
    tree
        A population of one valid tree of compiled primitives.
    indices
        The nodes whose constants are free.
    grammar
        The tree's grammar.
    inputs
        Contiguous floats with shape (variables, rows).
    targets
        A value for each row, with mean 0.

    Attributes
    ----------
    outputs, adjoints
        For each node and row, its value and the tree's derivative by that value.
    ends
        For each node, the index after its subtree.
    basis
        The tree's output and its derivative by each free constant, centred and of norm 1 or 0.
    norms
        What each row of `basis` was divided by.
    residuals, squared_error
        What the best intercept and slope leave, and its sum of squares. That is infinite if
        the model is not finite.
    """

    def __init__(
        self, tree: Genomes, indices: Indices, grammar: Grammar, inputs: Floats, targets: Floats
    ) -> None:
        self.tree, self.indices = tree, indices
        self.outputs, self.adjoints, self.ends = _differentiate(
            tree["code"], tree["value"], int(tree["size"][0]), grammar.program, inputs
        )
        self.basis, self.norms = _create_basis(self.outputs[0], self.adjoints, indices)
        self.coefficient = self.basis[0] @ targets
        self.residuals = targets - self.coefficient * self.basis[0]
        is_finite = np.isfinite(self.norms).all()
        self.squared_error = self.residuals @ self.residuals if is_finite else np.inf
        self.gram = self.basis @ self.basis.T

    def apply_step(self, step: Floats) -> Genomes:
        """Return a copy of the tree whose model changes by about `step @ basis`."""
        tree = self.tree.copy()
        slope = (self.coefficient + step[0]) / self.norms[0]
        tree["value"][0, self.indices] += step[1:] / self.norms[1:] / slope
        return tree


@jit_kernel
def _create_basis(output: Floats, adjoints: Floats, indices: Indices) -> tuple[Floats, Floats]:
    row_count = len(output)
    basis, norms = np.zeros((len(indices) + 1, row_count)), np.ones(len(indices) + 1)
    for index in range(len(basis)):
        source = adjoints[indices[index - 1]] if index else output
        mean, squares = _get_moments(source)
        # The intercept absorbs a constant that is only added. What is left of its derivative is
        # rounding error, and following that would send the constant off to millions.
        if not squares <= (1e-10 if index else 1e-26) * mean * mean * row_count:
            norms[index] = np.sqrt(squares)
            factor = 1 / norms[index]
            for row in range(row_count):
                basis[index, row] = (source[row] - mean) * factor
    return basis, norms


@jit_kernel(fastmath={"reassoc", "contract"})
def _get_moments(values: Floats) -> tuple[float, float]:
    """Return the mean, and the sum of squared deviations from it."""
    total = squares = 0.0
    for row in range(len(values)):
        total += values[row]
    mean = total / len(values)
    for row in range(len(values)):
        squares += (values[row] - mean) * (values[row] - mean)
    return mean, squares


def minimize_error(
    model: Linearization, linearize: Callable[[Genomes], Linearization | None], max_trials: int
) -> Linearization:
    """Take Levenberg-Marquardt steps from `model`, and return the best model found.

    Parameters
    ----------
    model
        The starting point.
    linearize
        Returns the model of a trial tree, or None to reject that tree.
    max_trials
        The maximum number of trial trees.
    """
    damping, identity = 1e-9, np.eye(len(model.gram))
    for _ in range(max_trials if model.squared_error < np.inf else 0):
        gradient = model.basis @ model.residuals
        step = np.linalg.solve(model.gram + damping * identity, gradient)
        if step @ gradient <= _MIN_RELATIVE_GAIN * model.squared_error:
            break
        trial = linearize(model.apply_step(step))
        if trial is not None and trial.squared_error < model.squared_error:
            model, damping = trial, max(damping / 10, 1e-12)
        else:
            damping = max(damping * 20, 1e-5)
    return model


def tune_constants(
    trees: Genomes, pset: gp.PrimitiveSetTyped, inputs: Any, targets: Floats, steps: int = 10
) -> Genomes:
    """Return copies of `trees` whose real constants fit better under linear scaling.

    Parameters
    ----------
    trees
        A population of trees.
    pset
        Their primitive set, in which every primitive is compiled.
    inputs
        Shape (variables, cases).
    targets
        A value for each case.
    steps
        The maximum number of Levenberg-Marquardt trials for each tree.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset, x = trees.primitive_set(["x"]), np.linspace(1, 5, 20)
    >>> start = trees.parse("x / (x + 1)", pset).to_genomes()
    >>> tuned = trees.tune_constants(start, pset, [x], x / (x + 3))
    >>> trees.Formula(tuned[0], pset).infix(digits=3)
    'x / (x + 3)'
    """
    grammar, inputs = get_grammar(pset), np.ascontiguousarray(inputs, float)
    if not grammar.is_compiled:
        raise SettingError("tune_constants needs a pset in which every primitive is compiled.")
    # The interpreter validates the trees and the shape of the inputs.
    predict(trees, pset, inputs[:, :1])
    centred = np.asarray(targets, float) - np.mean(targets)

    def linearize(tree: Genomes) -> Linearization:
        indices = np.flatnonzero(grammar.symbols[tree["code"][0, : tree["size"][0]], TUNABLE])
        return Linearization(tree, indices, grammar, inputs, centred)

    tuned = trees.copy()
    with np.errstate(all="ignore"):
        for row in range(len(tuned)):
            tuned[row] = minimize_error(linearize(trees[row : row + 1]), linearize, steps).tree[0]
    return tuned
