"""Predictions of trees, and fitness functions for them."""

from typing import Any

import numpy as np
from deap import gp
from numpy.random import Generator

from evosoc.core.operators import fitness
from evosoc.core.settings import NonNegativeFloat
from evosoc.errors import SettingError
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.memory import check_memory
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import growth, interpreter
from evosoc.operators.trees.grammar import Grammar, get_grammar, get_tree_codec, validate_trees
from evosoc.operators.trees.interpreter import COUNT, PRODUCTS, SHIFT, SQUARED_ERROR, SQUARES, SUM
from evosoc.operators.trees.primitives import Builtin

_MIN_SUM_OF_SQUARES = 1e-290
"""A smaller sum has lost precision to underflow, and would give a spuriously good fit."""


def _validate_inputs(trees: Genomes, grammar: Grammar, inputs: Any) -> Any:
    validate_trees(trees)
    inputs = np.ascontiguousarray(inputs, float if grammar.is_compiled else None)
    grouped = inputs[None] if inputs.ndim == 2 else inputs
    if (
        grouped.ndim != 3
        or grouped.shape[1] != len(grammar.variables)
        or not (len(grouped) and grouped.shape[2])
        or len(trees) % len(grouped)
    ):
        raise SettingError(
            f"inputs has shape {inputs.shape}, but needs a row for each of the variables "
            f"{', '.join(grammar.variables)}. For a table with a column each, pass its transpose."
        )
    return grouped


def predict(trees: Genomes, pset: gp.PrimitiveSetTyped, inputs: Any) -> Floats:
    """Evaluate a population of trees on all cases.

    Parameters
    ----------
    trees
        Tree genomes, with shape (trees,).
    pset
        Their primitive set.
    inputs
        Shape (variables, cases). With shape (groups, variables, cases), the trees are split evenly
        among the groups.

    Returns
    -------
    numpy.ndarray
        Shape (trees, cases). NaN marks a case to which a `when` condition does not apply.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> trees.predict(trees.parse("x * y", pset).to_genomes(), pset, [[1, 2], [10, 20]]).tolist()
    [[10.0, 40.0]]
    """
    grammar = get_grammar(pset)
    inputs = _validate_inputs(trees, grammar, inputs)
    check_memory(8 * len(trees) * inputs.shape[2], "A table of predictions")
    if grammar.is_compiled and len(trees):
        return interpreter.interpret(trees, grammar.program, inputs)
    predictions = np.empty((len(trees), inputs.shape[2]))
    for row, tree in enumerate(trees):
        predictions[row] = _evaluate_in_python(
            tree, grammar, inputs[row * len(inputs) // len(trees)]
        )
    return predictions


def _evaluate_in_python(tree: Any, grammar: Grammar, inputs: Any) -> Any:
    """Evaluate one tree. User functions other than ufuncs get one case at a time, as in DEAP.

    Given an array, a division that is protected by try and except would silently lose its guard.
    """
    stack: list[Any] = []
    size, case_count = tree["size"], inputs.shape[1]
    for symbol, value in zip(
        tree["code"][:size].tolist()[::-1], tree["value"][:size].tolist()[::-1], strict=True
    ):
        (operation, arity, column), implementation = (
            grammar.program[symbol],
            grammar.implementations[symbol],
        )
        arguments = [stack.pop() for _ in range(arity)]
        if operation == interpreter.VARIABLE:
            stack.append(inputs[column])
        elif arity == 0:
            is_stored = isinstance(grammar.nodes[symbol], type) or symbol >= grammar.first_literal
            stack.append(
                [grammar.create_node(symbol, value).value if is_stored else implementation]
                * case_count
            )
        elif isinstance(implementation, Builtin | np.ufunc):
            stack.append(implementation(*arguments))
        else:
            argument_types = grammar.nodes[symbol].args
            stack.append(
                list(
                    map(
                        implementation,
                        *map(_to_python_values, arguments, argument_types, strict=True),
                        strict=True,
                    )
                )
            )
    return stack.pop()


def _to_python_values(column: Any, argument_type: type) -> Any:
    if not isinstance(column, np.ndarray):
        return column
    return (
        list(map(argument_type, column.tolist()))
        if argument_type in (int, bool)
        else column.tolist()
    )


def compute_weighted_sums(
    trees: Genomes, pset: gp.PrimitiveSetTyped, inputs: Any, targets: Any, weights: Any = None
) -> Floats:
    """Return each tree's weighted sums, whose columns `interpreter` defines."""
    grammar = get_grammar(pset)
    inputs = _validate_inputs(trees, grammar, inputs)
    targets = np.array(targets, float, order="C", copy=None, ndmin=2)
    weights = (
        np.ones(targets.shape)
        if weights is None
        else np.array(weights, float, order="C", copy=None, ndmin=2)
    )
    if not targets.shape == weights.shape == inputs.shape[::2]:
        raise SettingError(
            f"inputs has {inputs.shape[2]} cases, but there are {targets.shape[1]} targets and "
            f"{weights.shape[1]} weights."
        )
    if grammar.is_compiled and len(trees):
        return interpreter.interpret(trees, grammar.program, inputs, targets, weights)
    group_size = len(trees) // len(inputs)
    parts = [
        interpreter.sum_predictions(
            predict(trees[row : row + 1], pset, inputs[group]),
            targets[group : group + 1],
            weights[group : group + 1],
        )
        for row in range(len(trees))
        for group in [row // group_size]
    ]
    return np.concatenate([np.empty((0, interpreter.SUM_COUNT)), *parts])


def compute_depths_and_volumes(trees: Genomes, pset: gp.PrimitiveSetTyped) -> Genomes:
    """Return each tree's depth and volume, which is its number of distinct variables.

    Returns
    -------
    numpy.ndarray
        Shape (2, trees): the depths, and then the volumes.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> genomes = trees.parse("x * x + 1", pset).to_genomes()
    >>> trees.compute_depths_and_volumes(genomes, pset).tolist()
    [[2], [1]]
    """
    validate_trees(trees)
    return growth.measure_trees(trees["code"], trees["size"], get_grammar(pset).symbols)


def fit_linear_scaling(
    trees: Genomes, pset: gp.PrimitiveSetTyped, inputs: Any, targets: Floats
) -> tuple[Floats, Floats, Floats]:
    """Return each tree's least-squares intercept and slope, and the mean squared error left."""
    target_mean, case_count = targets.mean(), len(targets)
    centred = targets - target_mean
    sums = compute_weighted_sums(trees, pset, inputs, centred)
    with np.errstate(all="ignore"):
        sum_of_squares = sums[:, SQUARES] - sums[:, SUM] ** 2 / case_count
        slopes = np.where(sum_of_squares > 0, sums[:, PRODUCTS] / sum_of_squares, 0.0)
        errors = np.maximum(np.square(centred).sum() - slopes * sums[:, PRODUCTS], 0) / case_count
        intercepts = target_mean - slopes * (sums[:, SHIFT] + sums[:, SUM] / case_count)

    is_usable = (
        (sums[:, COUNT] == case_count)
        & np.isfinite(sum_of_squares + errors + intercepts)
        & ((sum_of_squares == 0) | (sum_of_squares > _MIN_SUM_OF_SQUARES))
    )
    return intercepts, slopes, np.where(is_usable, errors, np.inf)


@fitness(kind="deterministic", weights=(-1.0,), accepts=("records",), codec=get_tree_codec)
def squared_error(
    trees: Genomes, rng: Generator, *, pset: Any, inputs: Any, targets: Any, scaled: bool = False
) -> Floats:
    """Compute each tree's mean squared error, to be minimised.

    It accepts GP trees. A tree that is undefined on any case scores infinity.

    Parameters
    ----------
    pset
        The primitive set.
    inputs
        Shape (variables, cases).
    targets
        Shape (cases,).
    scaled
        Whether to apply linear scaling, which fits an intercept and a slope to each tree first.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> genomes, rng = trees.parse("x + y", pset).to_genomes(), np.random.default_rng(1)
    >>> cases = {"inputs": [[1, 2], [3, 4]], "targets": [4, 8]}
    >>> operators.squared_error(genomes, rng, pset=pset, **cases).tolist()
    [2.0]
    """
    if scaled:
        return fit_linear_scaling(trees, pset, inputs, np.asarray(targets, float))[2]
    sums = compute_weighted_sums(trees, pset, inputs, targets)
    errors = sums[:, SQUARED_ERROR] / len(targets)
    return np.where((sums[:, COUNT] == len(targets)) & ~np.isnan(errors), errors, np.inf)


def compute_model_costs(
    trees: Genomes,
    pset: gp.PrimitiveSetTyped,
    inputs: Any,
    targets: Any,
    weights: Any,
    depth_cost: float,
    volume_gain: float,
) -> tuple[Floats, Floats]:
    """Return each model's `model_cost`, and its RMS error on the cases where it applies."""
    sums = compute_weighted_sums(trees, pset, inputs, targets, weights)
    return _compute_costs(
        sums,
        compute_depths_and_volumes(trees, pset),
        weights.reshape(-1, weights.shape[-1]),
        float(depth_cost),
        float(volume_gain),
    )


@jit_kernel
def _compute_costs(
    sums: Floats, measures: Genomes, weights: Floats, depth_cost: float, volume_gain: float
) -> tuple[Floats, Floats]:
    costs, errors = np.full(len(sums), np.inf), np.full(len(sums), np.inf)
    total_weights = [row.sum() for row in weights]
    for tree in range(len(sums)):
        error = np.sqrt(sums[tree, SQUARED_ERROR] / sums[tree, COUNT])
        if error < np.inf:
            coverage = sums[tree, COUNT] / total_weights[tree * len(total_weights) // len(sums)]
            # Adding 1e-9 lets depth and volume rank the models that fit exactly.
            costs[tree] = (
                (error + 1e-9)
                * (1 + depth_cost * measures[0, tree])
                / (1 + volume_gain * measures[1, tree])
                / coverage
            )
            errors[tree] = error
    return costs, errors


@fitness(kind="deterministic", weights=(-1.0,), accepts=("records",), codec=get_tree_codec)
def model_cost(
    trees: Genomes,
    rng: Generator,
    *,
    pset: Any,
    inputs: Any,
    targets: Any,
    depth_cost: NonNegativeFloat = 0.02,
    volume_gain: NonNegativeFloat = 0.05,
) -> Floats:
    """Compute RMS error weighted by depth, volume and coverage, to be minimised.

    The cost is `error * (1 + depth_cost * depth) / (1 + volume_gain * volume) / coverage`. Volume
    is the number of distinct variables. Coverage is the fraction of cases where the model applies,
    and the error is over those cases. It accepts GP trees.

    Parameters
    ----------
    pset
        The primitive set.
    inputs
        Shape (variables, cases).
    targets
        Shape (cases,).
    depth_cost
        The penalty for each level of depth.
    volume_gain
        The reward for each distinct variable.

    References
    ----------
    Edmonds, B. and Moss, S. (1997). Modelling bounded rationality using evolutionary techniques.
    Evolutionary Computing, Lecture Notes in Computer Science 1305.

    Examples
    --------
    >>> trees = operators.trees
    >>> pset = trees.primitive_set(["x", "y"])
    >>> genomes, rng = trees.parse("x + y", pset).to_genomes(), np.random.default_rng(1)
    >>> cases = {"inputs": [[1, 2], [3, 4]], "targets": [5, 7]}
    >>> operators.model_cost(genomes, rng, pset=pset, **cases).round(3).tolist()
    [0.927]
    """
    return compute_model_costs(
        trees, pset, inputs, targets, np.ones(len(targets)), depth_cost, volume_gain
    )[0]
