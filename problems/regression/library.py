"""Small random trees, which local search tries as new terms and factors."""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.algebra import Algebra, Nodes, pack_nodes
from evosoc.operators.trees.grammar import get_tree_dtype

_CAPACITY = 16
_MONOMIAL_COUNT, _MAX_DEGREE, _DIVISOR_PROBABILITY = 400, 4, 0.2
_CALL_COUNT = 100


def create_library(algebra: Algebra, scales: Floats, rng: Generator) -> Genomes:
    """Return the constant 1, each variable, random monomials and random calls of other primitives.

    Parameters
    ----------
    algebra
        The tuning algebra of the primitive set.
    scales
        What each variable was divided by.
    rng
        The source of randomness.
    """
    program = algebra.grammar.program
    variables = np.flatnonzero(program[:, 0] == interpreter.VARIABLE)
    degrees = np.concatenate(
        [np.ones(len(variables), int), rng.integers(2, _MAX_DEGREE + 1, _MONOMIAL_COUNT)]
    )[:, None]
    shape, positions = (len(degrees), _CAPACITY), np.arange(_CAPACITY)
    (mul, _), (div, _) = algebra.mul + algebra.div
    operators = np.where(rng.random(shape) < _DIVISOR_PROBABILITY, div, mul)
    leaves = rng.choice(variables, shape)
    leaves[: len(variables), 0] = variables
    monomials = np.zeros(len(degrees), get_tree_dtype(_CAPACITY))
    monomials["size"] = 2 * degrees[:, 0] - 1
    monomials["code"] = np.where(positions < degrees - 1, operators, leaves)
    monomials["code"] *= positions < 2 * degrees - 1
    others = [algebra.one]
    others += [algebra.div + algebra.one + ((each, 0.0),) for each in rng.choice(variables, 8)]
    functions = np.flatnonzero(program[:, 0] > interpreter.DIV)
    for function in rng.choice(functions, _CALL_COUNT if len(functions) else 0):
        others.append(_create_call(function, algebra, variables, scales, rng))
    packed = [pack_nodes(nodes, _CAPACITY) for nodes in others]
    return np.concatenate([packed[0], monomials, *packed[1:]], dtype=monomials.dtype)


def _create_call(
    function: int, algebra: Algebra, variables: Any, scales: Floats, rng: Generator
) -> Nodes:
    nodes: Nodes = ((function, 0.0),)
    for position in range(algebra.grammar.program[function, 1]):
        first, second = variables[rng.integers(0, len(variables), 2)]
        kind, weight = rng.random(), rng.normal(0, 3)
        if position and kind < 0.6:
            nodes += ((algebra.constant, weight / 2),)
            continue
        # A law is often simplest in the table's own units.
        weight = rng.choice(
            [weight, 1, np.sign(weight) * scales[algebra.grammar.program[first, 2]]]
        )
        operand: Nodes = ((first, 0.0),)
        if rng.random() < 0.3:
            operand = algebra.mul + operand + ((second, 0.0),)
        nodes += (*algebra.mul, (algebra.constant, weight), *operand)
    return nodes
