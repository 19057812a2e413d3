"""Rewrites a tree as a sum of weighted products, which folds its constants and merges like terms.

The result equals the tree, up to rounding, wherever no divisor is 0.
"""

from collections.abc import Iterator

import numpy as np
from deap import gp

from evosoc.numerics.types import Genomes
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.grammar import get_grammar, get_tree_dtype

type Nodes = tuple[tuple[int, float], ...]
"""A tree in prefix order, as the symbol and the value of each node."""
type _Product = tuple[tuple[Nodes, int], ...]
"""Sorted factors and their exponents. The empty product is 1."""
type _Sum = dict[_Product, float]
"""The coefficient of each product."""


def unpack_nodes(tree: np.void) -> Nodes:
    """Return the nodes of one row of a population."""
    size = tree["size"]
    return tuple(zip(tree["code"][:size].tolist(), tree["value"][:size].tolist(), strict=True))


def pack_nodes(nodes: Nodes, capacity: int) -> Genomes:
    """Return a population of one tree, which has at least `capacity` nodes of storage."""
    tree = np.zeros(1, get_tree_dtype(max(capacity, len(nodes))))
    tree["code"][0, : len(nodes)], tree["value"][0, : len(nodes)] = zip(*nodes, strict=True)
    tree["size"] = len(nodes)
    return tree


class Algebra:
    """Folds trees into a compact form for reading, or into a form for tuning.

    Parameters
    ----------
    pset
        A set from `primitive_set` with random constants, `add`, `sub`, `mul` and `div`.
    for_tuning
        Give every product a coefficient, and balance sums. Free constants are then the set's
        random constant. In each sum whose scale is arbitrary the largest coefficient is fixed at 1.

    Attributes
    ----------
    add, sub, mul, div
        Each operator, as `Nodes`.
    constant
        The symbol of a free constant.
    """

    def __init__(self, pset: gp.PrimitiveSetTyped, for_tuning: bool = False) -> None:
        self.grammar = grammar = get_grammar(pset)
        self.for_tuning = for_tuning
        self.add, self.sub, self.mul, self.div = (
            ((grammar.find_symbol(name), 0.0),) for name in ("add", "sub", "mul", "div")
        )
        self.constant = grammar.symbol_indices["constant_"] if for_tuning else grammar.first_literal
        self.one: Nodes = ((grammar.first_literal, 1.0),)
        self._program = grammar.program.tolist()

    def fold(self, nodes: Nodes) -> Nodes:
        """Return the same function with its constants folded."""
        return self._write_sum(self._read_sum(iter(nodes)))

    def fold_unscaled(self, nodes: Nodes) -> Nodes:
        """Return the same function up to an intercept and a slope, with its constants folded."""
        terms = self._read_sum(iter(nodes))
        terms.pop((), None)
        return self._normalize(terms)[1] if terms else self.one

    def _read_sum(self, nodes: Iterator[tuple[int, float]]) -> _Sum:
        symbol, value = next(nodes)
        operation, arity, _ = self._program[symbol]
        if operation == interpreter.CONSTANT:
            return {(): value} if value else {}
        if operation == interpreter.VARIABLE:
            return {((((symbol, 0.0),), 1),): 1.0}
        operands = [self._read_sum(nodes) for _ in range(arity)]
        first, last = operands[0], operands[-1]
        if operation in (interpreter.ADD, interpreter.SUB):
            return _add(first, last, 1.0 if operation == interpreter.ADD else -1.0)
        if operation == interpreter.NEG:
            return _scale(first, -1.0)
        if operation == interpreter.AVERAGE:
            return _scale(_add(first, last, 1.0), 0.5)
        if operation == interpreter.MUL:
            return self._multiply(first, last, 1)
        if operation == interpreter.DIV and last:
            return self._multiply(first, last, -1)
        if all(operand.keys() <= {()} for operand in operands):
            result = float(
                self.grammar.implementations[symbol](*(terms.get((), 0.0) for terms in operands))
            )
            return {(): result} if result else {}
        call = sum(map(self._write_sum, operands), ((symbol, 0.0),))
        return {((call, 1),): 1.0}

    def _multiply(self, left: _Sum, right: _Sum, exponent: int) -> _Sum:
        """Return `left * right ** exponent`. A sum is distributed only over a constant."""
        if right.keys() <= {()}:
            factor = right.get((), 0.0)
            return _scale(left, factor if exponent > 0 else 1 / factor)
        if not left or (exponent > 0 and left.keys() == {()}):
            return _scale(right, left.get((), 0.0))
        left_weight, left_factors = self._as_product(left)
        right_weight, right_factors = self._as_product(right)
        exponents = dict(left_factors)
        for nodes, count in right_factors:
            exponents[nodes] = exponents.get(nodes, 0) + exponent * count
        product = tuple(sorted(item for item in exponents.items() if item[1]))
        weight = left_weight * right_weight if exponent > 0 else left_weight / right_weight
        return {product: weight} if weight else {}

    def _as_product(self, terms: _Sum) -> tuple[float, _Product]:
        if len(terms) == 1:
            ((product, weight),) = terms.items()
            return weight, product
        weight, nodes = self._normalize(terms)
        return weight, ((nodes, 1),)

    def _normalize(self, terms: _Sum) -> tuple[float, Nodes]:
        """Return a weight, and the sum divided by it, in which one coefficient is 1."""
        if self.for_tuning:
            pivot = max(terms, key=lambda product: abs(terms[product]))
        else:
            # A product of only divisors shows its coefficient anyway, as its numerator.
            pivot = min(
                filter(None, terms), key=lambda product: (max(n for _, n in product) < 0, product)
            )
        weight = terms[pivot]
        return weight, self._write_sum({key: value / weight for key, value in terms.items()}, pivot)

    def _write_sum(self, terms: _Sum, pivot: _Product | None = None) -> Nodes:
        if not terms:
            return ((self.constant, 0.0),)
        # The pivot or a positive term leads, and a positive constant is otherwise last.
        products = sorted(terms, key=lambda product: (not product, product))
        leader = pivot if pivot is not None else next((p for p in products if terms[p] > 0), None)
        products.sort(key=lambda product: product != leader)
        signed = [
            (
                is_negative := terms[product] < 0 and index > 0,
                self._write_product(
                    product, -terms[product] if is_negative else terms[product], product == pivot
                ),
            )
            for index, product in enumerate(products)
        ]
        return self._join_terms(signed)

    def _join_terms(self, signed: list[tuple[bool, Nodes]]) -> Nodes:
        """Return the sum of the terms, times the sign of the first."""
        if len(signed) == 1:
            return signed[0][1]
        # Halves keep a long sum within the depth limit, but need brackets when they are printed.
        middle = len(signed) // 2 if self.for_tuning else len(signed) - 1
        operator = self.add if signed[0][0] == signed[middle][0] else self.sub
        return operator + self._join_terms(signed[:middle]) + self._join_terms(signed[middle:])

    def _write_product(self, product: _Product, weight: float, is_pivot: bool) -> Nodes:
        is_unweighted = is_pivot or (weight == 1 and not self.for_tuning)
        nodes: Nodes = () if is_unweighted else ((self.constant, weight),)
        for factor, exponent in product:
            for _ in range(exponent):
                nodes = self.mul + nodes + factor if nodes else factor
        nodes = nodes or self.one
        for factor, exponent in product:
            for _ in range(-exponent):
                nodes = self.div + nodes + factor
        return nodes


def _scale(terms: _Sum, factor: float) -> _Sum:
    return {product: scaled for product, weight in terms.items() if (scaled := weight * factor)}


def _add(left: _Sum, right: _Sum, factor: float) -> _Sum:
    """Add `factor * right` to `left` in place, and return `left`."""
    for product, weight in right.items():
        left[product] = left.get(product, 0.0) + factor * weight
        if not left[product]:
            del left[product]
    return left
