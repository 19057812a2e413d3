"""Chooses the term to insert in a formula, and its position.

Inserting `weight * term` with a weight of 0 leaves a formula as it is. So the Gauss-Newton gains of
hundreds of insertions come from one matrix product, and only the best needs to be tuned.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.numerics.types import Floats, Indices
from evosoc.operators.trees import interpreter, predict
from evosoc.operators.trees.algebra import Algebra, Nodes, unpack_nodes
from evosoc.operators.trees.intervals import check_domains
from evosoc.operators.trees.tuning import Linearization
from evosoc.problems.regression.library import create_library

RIDGE = 1e-11
"""Added to the diagonal of a Gram matrix of unit vectors, which may be dependent."""
_ROOT_PROBABILITY, _DIVISOR_PROBABILITY = 0.2, 0.6
_SITE_COUNT, _TERM_COUNT, _SUBTREE_COUNT, _MAX_SUBTREE_SIZE = 16, 16, 4, 11
_SIZE_OFFSET = 8
"""Added to a term's size when gains are compared per node."""


class Inserter:
    """Holds a random library of terms with their values on some rows.

    Parameters
    ----------
    algebra, scales, rng
        As in `create_library`.
    pset
        The primitive set.
    inputs
        The rows of the models that `insert_term` gets, with shape (variables, rows).
    box
        The variables' bounds, within which a term must be defined.
    """

    def __init__(
        self,
        algebra: Algebra,
        pset: Any,
        inputs: Floats,
        box: Floats,
        scales: Floats,
        rng: Generator,
    ) -> None:
        self._algebra, self._rng = algebra, rng
        library = create_library(algebra, scales, rng)
        self._terms = library[check_domains(library, pset, box[None])[:, 0]]
        self._outputs, sizes = predict(self._terms, pset, inputs), self._terms["size"]
        # Small terms suit a position inside a formula, and the constant and the variables most.
        self._log_weights = np.log(np.where(sizes == 1, 40.0, 9.0 / sizes**2))

    def insert_term(self, model: Linearization, only_at_root: bool) -> Nodes:
        """Return the model's tree with one subtree `s` changed to `s + 0 * term`, or else
        multiplied or divided by `1 + 0 * term`."""
        algebra, nodes = self._algebra, unpack_nodes(model.tree[0])
        if only_at_root or self._rng.random() < _ROOT_PROBABILITY:
            index = _find_best_column(model, self._outputs, self._terms["size"])
            site, is_factor, term = 0, False, unpack_nodes(self._terms[index])
        else:
            site, is_factor, term = self._choose_nested_insertion(model, nodes)
        operator, insertion = algebra.add, (*algebra.mul, (algebra.constant, 0.0), *term)
        if is_factor:
            operator = algebra.div if self._rng.random() < _DIVISOR_PROBABILITY else algebra.mul
            insertion = algebra.add + algebra.one + insertion
        end = model.ends[site]
        return nodes[:site] + operator + nodes[site:end] + insertion + nodes[end:]

    def _choose_nested_insertion(
        self, model: Linearization, nodes: Nodes
    ) -> tuple[int, bool, Nodes]:
        """Try some terms and some of the tree's own subtrees at some sites. Return the best site,
        whether the insertion is a factor, and the term."""
        rng = self._rng
        operations = self._algebra.grammar.program[model.tree["code"][0, : len(nodes)], 0]
        # On a constant, a factor has the same effect as a sum.
        options = np.flatnonzero([np.ones(len(nodes), bool), operations != interpreter.CONSTANT])
        is_factor, sites = np.divmod(rng.permutation(options)[:_SITE_COUNT], len(nodes))
        effects = model.adjoints[sites] * np.where(is_factor[:, None], model.outputs[sites], 1)
        # The largest Gumbel keys are a weighted sample without replacement.
        terms = np.argsort(self._log_weights + rng.gumbel(size=len(self._terms)))[-_TERM_COUNT:]
        subtree_sizes = model.ends[: len(nodes)] - np.arange(len(nodes))
        subtrees = np.flatnonzero((subtree_sizes > 1) & (subtree_sizes <= _MAX_SUBTREE_SIZE))
        subtrees = rng.permutation(subtrees)[:_SUBTREE_COUNT]
        outputs = np.concatenate([self._outputs[terms], model.outputs[subtrees]])
        sizes = np.concatenate([self._terms["size"][terms], subtree_sizes[subtrees]])
        best = _find_best_column(
            model,
            (effects[:, None] * outputs).reshape(-1, outputs.shape[1]),
            (sizes + 2 * is_factor[:, None]).ravel(),
        )
        row, index = divmod(best, len(outputs))
        if index < len(terms):
            term = unpack_nodes(self._terms[terms[index]])
        else:
            start = subtrees[index - len(terms)]
            term = nodes[start : model.ends[start]]
        return int(sites[row]), bool(is_factor[row]), term


def _find_best_column(model: Linearization, columns: Floats, sizes: Indices) -> int:
    """Return the index of the column that would lower the logarithm of the error most per node,
    if it joined the model's basis and all coefficients were refitted."""
    row_count = len(model.residuals)
    root = np.linalg.cholesky(model.gram + RIDGE * np.eye(len(model.gram)))
    orthonormal = np.linalg.inv(root) @ model.basis
    residuals = model.residuals - (orthonormal @ model.residuals) @ orthonormal
    products = columns @ np.vstack([residuals, np.full(row_count, row_count**-0.5), orthonormal]).T
    # The squared norm of each column's part that the basis and the intercept do not span.
    new_squares = np.einsum("ij,ij->i", columns, columns) * (1 + 1e-9)
    new_squares -= np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
    gains = np.nan_to_num(products[:, 0] ** 2 / new_squares / model.squared_error)
    return int((-np.log1p(-gains.clip(0, 1 - 1e-9)) / (sizes + _SIZE_OFFSET)).argmax())
