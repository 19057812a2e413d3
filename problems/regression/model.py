"""An evolved tree as a fitted model: its predictions, and its formula in the table's units."""

from typing import Any

import numpy as np

from evosoc.numerics.types import Floats, Genomes
from evosoc.operators import trees
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.algebra import Algebra, Nodes, pack_nodes, unpack_nodes
from evosoc.operators.trees.evaluation import fit_linear_scaling
from evosoc.operators.trees.grammar import get_grammar
from evosoc.operators.trees.intervals import check_domains
from evosoc.problems.regression.cases import SplitData

_ROUNDING_TOLERANCE, _PRINTING_TOLERANCE = 1e-9, 1e-5
"""The largest changes in a prediction, in standard deviations of the targets."""
_CHUNK_ROW_COUNT = 4096


class Model:
    """A tree with the intercept and the slope that fit the training rows best.

    Parameters
    ----------
    tree
        A DEAP tree.
    pset
        The primitive set in which it evolved.
    cases
        The rows that it evolved on.
    """

    def __init__(self, tree: Any, pset: Any, cases: SplitData) -> None:
        self._pset, self._cases, self._genomes = pset, cases, trees.from_deap([tree], pset)
        intercepts, slopes, _ = fit_linear_scaling(self._genomes, pset, *cases.train)
        self._intercept, self._slope = float(intercepts[0]), float(slopes[0])

    def predict(self, inputs: Floats) -> Floats:
        """Return a value for each column of `inputs`, or NaN where the formula is undefined."""
        if not inputs.shape[1]:
            return np.empty(0)
        with np.errstate(all="ignore"):
            outputs = trees.predict(self._genomes, self._pset, inputs)[0]
            predictions: Floats = self._intercept + self._slope * outputs
        # One proof covers many rows. Where there is none, each row is a box of its own.
        for start in range(0, len(predictions), _CHUNK_ROW_COUNT):
            rows = inputs[:, start : start + _CHUNK_ROW_COUNT].T
            if not self._check_domains(rows.min(axis=0)[None], rows.max(axis=0)[None])[0]:
                predictions[start + np.flatnonzero(~self._check_domains(rows, rows))] = np.nan
        return predictions

    def _check_domains(self, lows: Floats, highs: Floats) -> Any:
        return check_domains(self._genomes, self._pset, np.stack([lows, highs], axis=-1))[0]

    def compute_r2(self, inputs: Floats, targets: Floats) -> float:
        """Return R squared: -inf if a prediction is undefined, and NaN if no targets differ."""
        if not (len(targets) and np.ptp(targets)):
            return np.nan
        with np.errstate(all="ignore"):
            error = np.square(self.predict(inputs) - targets).mean()
        return -np.inf if np.isnan(error) else float(1 - error / targets.var())

    def create_formula(self, pset: Any) -> trees.Formula:
        """Return the whole prediction in `pset`, which has a variable for each predictor."""
        algebra = Algebra(pset)
        genomes = pack_nodes(algebra.fold(self._convert_units(algebra)), 0)
        sample, deviation = self._cases.sample, self._cases.train[1].std()
        expected = trees.predict(genomes, pset, sample)[0]

        def find_first_match(variants: Genomes, tolerance: float) -> int:
            """Return the index of the first variant that predicts alike, or else of the last."""
            with np.errstate(all="ignore"):
                changes = np.abs(trees.predict(variants, pset, sample) - expected).max(axis=1)
            return int(np.append(changes[:-1] <= tolerance * deviation, True).argmax())

        # Rounding drops what is left of a term that is really absent, and turns 1.999... into 2.
        for index in np.flatnonzero(genomes["code"][0] == algebra.constant):
            value, variants = genomes["value"][0, index], genomes.repeat(12)
            variants["value"][:-1, index] = [0, *(_round(value, count) for count in range(1, 11))]
            index_of_match = find_first_match(variants, _ROUNDING_TOLERANCE)
            genomes = variants[index_of_match : index_of_match + 1]
        genomes = pack_nodes(algebra.fold(unpack_nodes(genomes[0])), 0)
        digit_counts = range(6, 18)
        variants = genomes.repeat(len(digit_counts))
        variants["value"] = [
            [_round(value, count) for value in genomes["value"][0]] for count in digit_counts
        ]
        digits = digit_counts[find_first_match(variants, _PRINTING_TOLERANCE)]
        return trees.Formula(genomes[0], pset, digits)

    def _convert_units(self, algebra: Algebra) -> Nodes:
        """Return the scaled tree in the symbols of `algebra`, as a function of the predictors."""
        source, target, variables = get_grammar(self._pset), algebra.grammar, self._cases.variables
        number = algebra.constant
        nodes = [*algebra.add, (number, self._intercept), *algebra.mul, (number, self._slope)]
        for symbol, value in unpack_nodes(self._genomes[0]):
            operation, _, index = source.program[symbol]
            if operation == interpreter.CONSTANT:
                nodes.append((number, value))
            elif operation == interpreter.VARIABLE:
                (column,) = np.flatnonzero(target.program[:, 2] == variables.columns[index])
                nodes += [*algebra.div, *algebra.sub, (int(column), 0.0)]
                nodes += [
                    (number, float(values[index]))
                    for values in (variables.origins, variables.scales)
                ]
            else:
                nodes.append((target.symbol_indices[source.nodes[symbol].name], 0.0))
        return tuple(nodes)


def _round(value: float, digit_count: int) -> float:
    return float(f"{value:.{digit_count}g}")
