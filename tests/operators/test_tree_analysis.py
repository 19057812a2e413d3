"""Interval arithmetic, folding, derivatives and spreadsheet text, against plain numpy."""

import re

import numpy as np
import pytest

from evosoc import operators
from evosoc.operators import trees
from evosoc.operators.trees.algebra import Algebra, pack_nodes, unpack_nodes
from evosoc.operators.trees.grammar import get_grammar
from evosoc.operators.trees.intervals import check_domains
from evosoc.operators.trees.tuning import Linearization

UNPROTECTED = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "max": np.maximum,
    "min": np.minimum,
    "average": lambda a, b: (a + b) / 2,
    **{name: getattr(np, name) for name in ("log", "exp", "sqrt", "square", "sin", "cos", "pow")},
}
PSET = trees.primitive_set(["x", "y"], UNPROTECTED, (-2, 2))
BOX = np.array([[[-2.0, 3], [0, 4]]])
SPREADSHEET_FUNCTIONS = {
    **{name.upper(): function for name, function in UNPROTECTED.items()},
    "LN": np.log,
    "ABS": np.abs,
    "POWER": np.pow,
    "SIGN": np.sign,
    "IF": np.where,
    "AND": np.logical_and,
    "OR": np.logical_or,
    "NA": lambda: np.nan,
}


def draw_defined_trees(rng, count=600):
    genomes = operators.random_trees(count, rng, pset=PSET, depths=(2, 4))
    return genomes[check_domains(genomes, PSET, BOX)[:, 0]]


def test_proven_trees_need_no_protection(rng):
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(-2, 3, 41), np.linspace(0, 4, 33)))
    genomes = draw_defined_trees(rng, 3000)
    assert len(genomes) > 1000
    predictions = trees.predict(genomes, PSET, [x, y])
    for tree, actual in zip(trees.to_deap(genomes, PSET), predictions, strict=True):
        with np.errstate(all="raise", under="ignore"):
            expected = eval(str(tree), UNPROTECTED | {"x": x, "y": y})
        assert np.median(np.abs(actual - expected) / (1 + np.abs(expected))) < 1e-6


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 / y", False),
        ("1 / (y + 0.01)", True),
        ("1 / (x * x)", False),
        ("1 / (x * x + y * y + 0.1)", True),
        ("1 / ((x - 1) * x + 0.3)", True),
        ("1 / ((x - 1) * x + 0.2499)", False),
        ("1 / (2 + 1 / (x * x + 1))", True),
        ("sqrt(y) + pow(y, 0.5)", True),
        ("log(y)", False),
        ("pow(y, -1)", False),
        ("exp(200 * y)", False),
        ("1 / sin(y / 2 + 1)", True),
        ("1 / (sin(y) - 0.99)", False),
        ("1 / (cos(y) + 0.99)", False),
    ],
)
def test_domain_of_known_formulas(text, expected):
    assert check_domains(trees.parse(text, PSET).to_genomes(), PSET, BOX).item() is expected


@pytest.mark.parametrize("for_tuning", [False, True])
def test_folding_keeps_the_function(for_tuning, rng):
    algebra, inputs = Algebra(PSET, for_tuning), rng.uniform(0.5, 1.5, (2, 20))
    genomes = draw_defined_trees(rng)
    for tree, expected in zip(genomes, trees.predict(genomes, PSET, inputs), strict=True):
        folded = pack_nodes(algebra.fold(unpack_nodes(tree)), 0)
        actual = trees.predict(folded, PSET, inputs)[0]
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3 + 4 * (x / 2) - 3", "2 * x"),
        ("x * y / x + y", "2 * y"),
        ("1 - x - (2 * x - y)", "y - 3 * x + 1"),
        ("6 * x / (2 * y + 4)", "3 * x / (y + 2)"),
        ("exp(0) * average(x, neg(y))", "0.5 * x - 0.5 * y"),
        ("x - x", "0"),
    ],
)
def test_folded_text(text, expected):
    nodes = Algebra(PSET).fold(unpack_nodes(trees.parse(text, PSET).to_genomes()[0]))
    assert str(trees.Formula(pack_nodes(nodes, 0)[0], PSET)) == expected


def test_derivatives_equal_central_differences(rng):
    text = "(0.7 - x) / (1.3 + y) * pow(0.4 + x, 1.7) - sin(0.9 * y) * exp(x / 2.1)"
    tree, inputs = trees.parse(text, PSET).to_genomes(), rng.uniform(0.5, 1.5, (2, 19))
    indices = np.flatnonzero(tree["value"][0])
    model = Linearization(tree, indices, get_grammar(PSET), inputs, np.zeros(19))
    for index in indices:
        pair = tree.repeat(2)
        pair["value"][:, index] += [1e-5, -1e-5]
        above, below = trees.predict(pair, PSET, inputs)
        np.testing.assert_allclose(model.adjoints[index], (above - below) / 2e-5, atol=1e-5)


@pytest.mark.parametrize("name", trees.PRIMITIVES)
def test_spreadsheet_text_has_the_formulas_value(name, rng):
    pset = trees.primitive_set(["x", "y"], ["add", "sub", "mul", name])
    operands = ["x - 1.5", "y - x", "x * y"][: trees.PRIMITIVES[name].arity]
    formula = trees.parse(f"2 - 3 * {name}({', '.join(operands)})", pset)
    x, y = rng.uniform(0.1, 3, (2, 30))
    text = formula.to_spreadsheet(x="A2", y="B2").removeprefix("=")
    text = re.sub(" = ", " == ", text).replace("<>", "!=")
    np.testing.assert_allclose(
        eval(text, SPREADSHEET_FUNCTIONS | {"A2": x, "B2": y}), formula(x, y)
    )
