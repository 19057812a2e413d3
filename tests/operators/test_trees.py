"""GP trees: the interpreter, the operators and formulas, against DEAP and numpy."""

import math
import operator
import pickle
import random

import numpy as np
import pytest
import sympy
import toolboxes
from deap import algorithms, base, gp
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.mathtext import MathTextParser

import evosoc
from evosoc import operators, problems
from evosoc.operators import trees
from evosoc.operators.trees.evaluation import fit_linear_scaling

# Reference implementations, independent of the compiled primitives.
REFERENCE_PRIMITIVES = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a / b if b else 1.0,
    "neg": operator.neg,
    "max": max,
    "min": min,
    "average": lambda a, b: (a + b) / 2,
    "log": lambda a: math.log(abs(a)) if a else 0.0,
    "exp": lambda a: math.exp(min(max(a, -700), 700)),
    "sqrt": lambda a: math.sqrt(abs(a)),
    "square": lambda a: a * a,
    "pow": lambda a, b: (
        math.exp(min(max(b * math.log(abs(a)), -700), 700)) if a else float(np.heaviside(-b, 1))
    ),
    "sin": lambda a: float(np.sin(float(a))),
    "cos": lambda a: float(np.cos(float(a))),
    "CMP": lambda a, b: (a > b) - (a < b),
    "cutbetween": lambda a, b, c: b if a < 1 else c,
    "lt": operator.lt,
    "gt": operator.gt,
    "eq": operator.eq,
    "and_": lambda a, b: bool(a and b),
    "or_": lambda a, b: bool(a or b),
    "not_": operator.not_,
    "if_then_else": lambda a, b, c: b if a else c,
    "when": lambda a, b, c: c if a > b else math.nan,
}
FULL_PSET = trees.primitive_set(["x", "y"], trees.PRIMITIVES, (-3, 3))
ARITHMETIC_PSET = trees.primitive_set(["x", "y"])
POINTS = np.array([[0, 1, -2.5, 0.3, 2], [0, 0, 1.7, 0.3, -0.6]])
VARIATIONS = {
    name: variation
    for name, variation in operators.catalogue().items()
    if variation.slot in ("mate", "mutate") and "pset" in variation.settings_class.model_fields
}


class Label:
    pass


def _draw_digit():
    return random.randint(0, 9)


def _divide_protected(a, b):
    try:
        return a / b
    except ZeroDivisionError:
        return 7.0


def create_typed_pset():
    """Return a set with no terminal of type bool, and with a type that no symbol returns."""
    pset = gp.PrimitiveSetTyped("typed", [float, float], float)
    for function, arguments, result in (
        (operator.add, [float, float], float),
        (_divide_protected, [float, float], float),
        (operator.lt, [float, float], bool),
        (operator.and_, [bool, bool], bool),
        (trees.PRIMITIVES["if_then_else"], [bool, float, float], float),
        (trees.PRIMITIVES["average"], [float, float], float),
        (trees.PRIMITIVES["when"], [float, float, float], float),
        (round, [float, int], float),
        (len, [Label], float),
    ):
        pset.addPrimitive(function, arguments, result)
    pset.addEphemeralConstant("digit", _draw_digit, int)
    pset.addTerminal(0.5, float, name="half")
    return pset


TYPED_PSET = create_typed_pset()


def assert_well_typed(tree, pset):
    expected_types = [pset.ret]
    for node in tree:
        assert issubclass(node.ret, expected_types.pop())
        expected_types += reversed(getattr(node, "args", ()))
    assert not expected_types


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_interpreter_equals_gp_compile(rng):
    reference = trees.primitive_set(["x", "y"], trees.PRIMITIVES, (-3, 3))
    reference.context.update(REFERENCE_PRIMITIVES)
    # Over 1,024, so that they are interpreted in two batches.
    population = operators.random_trees(1500, rng, pset=FULL_PSET, depths=(0, 3))
    expected = [
        list(map(gp.compile(tree, reference), *POINTS.tolist(), strict=True))
        for tree in trees.to_deap(population, FULL_PSET)
    ]
    np.testing.assert_allclose(
        trees.predict(population, FULL_PSET, POINTS),
        np.array(expected, float),
        rtol=1e-9,
        atol=1e-12,
    )


@pytest.mark.parametrize("pset", [TYPED_PSET, toolboxes.PRIMITIVES], ids=["typed", "stock"])
def test_users_primitives_and_constants_equal_gp_compile(pset, rng):
    points = POINTS[: len(pset.arguments)]
    population = operators.random_trees(200, rng, pset=pset)
    expected = [
        list(map(gp.compile(tree, pset), *points.tolist(), strict=True))
        for tree in trees.to_deap(population, pset)
    ]
    np.testing.assert_allclose(trees.predict(population, pset, points), expected)


def test_exp_and_log_match_the_c_library(rng):
    wide = np.concatenate(
        [10 ** rng.uniform(-320, 308, 5000), rng.uniform(0.5, 2, 5000), [np.inf, np.nan]]
    )
    np.testing.assert_allclose(trees.parse("log(x)", FULL_PSET)(x=-wide), np.log(wide), rtol=1e-15)
    powers = rng.uniform(-700, 700, 5000)
    np.testing.assert_allclose(
        trees.parse("exp(x)", FULL_PSET)(x=powers), np.exp(powers), rtol=1e-15
    )


@pytest.mark.parametrize("rows", [3, 256, 700])
def test_errors_and_scaling_equal_numpy(rows, rng):
    inputs, targets = rng.normal(size=(2, rows)), rng.normal(50, 1, rows)
    population = operators.random_trees(60, rng, pset=ARITHMETIC_PSET)
    predictions = trees.predict(population, ARITHMETIC_PSET, inputs)
    errors = operators.squared_error(
        population, rng, pset=ARITHMETIC_PSET, inputs=inputs, targets=targets
    )
    assert errors == pytest.approx(((predictions - targets) ** 2).mean(axis=1))
    for row, intercept, slope, error in zip(
        predictions, *fit_linear_scaling(population, ARITHMETIC_PSET, inputs, targets), strict=True
    ):
        if row.std() > 1e-6:
            assert [slope, intercept] == pytest.approx(np.polyfit(row, targets, 1), rel=1e-5)
            assert error == pytest.approx(
                np.mean((intercept + slope * row - targets) ** 2), abs=1e-9
            )


def test_predict_evaluates_each_group_on_its_inputs(rng):
    population, inputs = (
        operators.random_trees(12, rng, pset=ARITHMETIC_PSET),
        rng.normal(size=(3, 2, 9)),
    )
    group_predictions = [
        trees.predict(population[4 * group : 4 * group + 4], ARITHMETIC_PSET, inputs[group])
        for group in range(3)
    ]
    assert (
        trees.predict(population, ARITHMETIC_PSET, inputs) == np.concatenate(group_predictions)
    ).all()


def test_model_cost_combines_error_depth_volume_and_coverage(rng):
    models = trees.from_deap(
        [
            trees.parse(text, FULL_PSET).to_deap()
            for text in ("2", "x + y", "when(x, 1, 2)", "when(1, 2, x)")
        ],
        FULL_PSET,
    )
    costs = operators.model_cost(
        models,
        rng,
        pset=FULL_PSET,
        inputs=[[0, 2], [3, 1]],
        targets=[5, 5],
        depth_cost=0.1,
        volume_gain=0.5,
    )
    assert costs == pytest.approx([3, 2 * 1.1 / 2, 3 * 1.1 / 1.5 / 0.5, np.inf])


def test_tuning_recovers_constants(rng):
    inputs = rng.uniform(1, 5, (2, 100))
    start = trees.parse("x / (1 + y) + 0.5 * y", ARITHMETIC_PSET).to_genomes()
    tuned = trees.tune_constants(
        start,
        ARITHMETIC_PSET,
        inputs,
        7 - 2 * (inputs[0] / (3 + inputs[1]) + 0.2 * inputs[1]),
        steps=20,
    )
    assert tuned["value"][tuned["value"] != 0] == pytest.approx([3, 0.2], rel=1e-4)


def test_full_and_grow_methods_give_expected_shapes(rng):
    def sample_sizes_and_depths(method):
        population = operators.random_trees(
            400, rng, pset=ARITHMETIC_PSET, method=method, depths=(1, 4)
        )
        return population["size"], np.array(
            [tree.height for tree in trees.to_deap(population, ARITHMETIC_PSET)]
        )

    sizes, heights = sample_sizes_and_depths("full")
    assert (sizes == 2 ** (heights + 1) - 1).all()
    assert np.bincount(heights)[1:] == pytest.approx([100] * 4, abs=30)
    sizes, heights = sample_sizes_and_depths("grow")
    assert set(heights) == {1, 2, 3, 4}
    assert (sizes < 2 ** (heights + 1) - 1).mean() > 0.4


@pytest.mark.parametrize("pset", [FULL_PSET, TYPED_PSET], ids=["plain", "typed"])
@pytest.mark.parametrize("name", VARIATIONS)
def test_children_are_typed_within_limits_and_repeatable(name, pset):
    def evolve_population():
        rng = np.random.default_rng(1)
        population = operators.random_trees(60, rng, pset=pset, depths=(0, 4), max_size=20)
        start = population.copy()
        for _ in range(8):
            parents = np.split(rng.permutation(population), len(VARIATIONS[name].parents))
            population = np.concatenate(
                np.atleast_2d(VARIATIONS[name](*parents, rng, pset=pset, max_depth=4))
            )
        return start, population

    start, population = evolve_population()
    assert (population == evolve_population()[1]).all()
    assert (trees.from_deap(trees.to_deap(population, pset), pset, 20) == population).all()
    for tree in trees.to_deap(population, pset):
        assert_well_typed(tree, pset)
        assert tree.height <= 4
    changed = sorted(start["code"].tolist()) != sorted(population["code"].tolist())
    if name == "constant_mutation":
        assert (changed, start["value"].sum() != population["value"].sum()) == (
            False,
            pset is FULL_PSET,
        )
    else:
        assert changed
    assert pickle.loads(pickle.dumps(VARIATIONS[name])) is VARIATIONS[name]


def collect_child_formulas(name, *texts):
    parents = [trees.parse(text, FULL_PSET).to_genomes(20).repeat(300) for text in texts]
    children = np.concatenate(
        np.atleast_2d(VARIATIONS[name](*parents, np.random.default_rng(0), pset=FULL_PSET))
    )
    return {str(trees.Formula(child, FULL_PSET)) for child in children}


def test_operators_produce_expected_children():
    assert collect_child_formulas("hoist", "x + y * 2") == {"x", "y * 2", "y", "2"}
    assert collect_child_formulas("shrink", "x + y * 2") == {"x", "y * 2", "x + y", "x + 2"}
    assert collect_child_formulas("subtree_crossover", "x + 1", "y") == {
        "y + 1",
        "x + y",
        "x",
        "1",
        "x + 1",
        "y",
    }
    assert collect_child_formulas("average", "x", "y + 1") == {
        "average(x, y + 1)",
        "average(y + 1, x)",
    }
    assert collect_child_formulas("generalise", "when(x, 1, y) + when(y, 2, x)") == {
        "y + when(y, 2, x)",
        "when(x, 1, y) + x",
    }
    assert all(
        formula.startswith("when(") and formula.endswith(", x * y)")
        for formula in collect_child_formulas("specialise", "x * y")
    )
    assert {"x / y", "max(y, x)", "log(x)"} < collect_child_formulas("combine", "x", "y")


def test_parsimony_prefers_smaller_genomes(rng):
    genomes = np.array([(9,), (3,)], [("size", int)])
    assert operators.parsimony([1, 1], 50, rng, genomes=genomes, size=40).all()
    assert operators.parsimony([2, 1], 50, rng, genomes=genomes, size=40, penalty=0.2).all()
    assert operators.selective_breeding([1, 4, 2, 3], 4, rng).tolist() == [1, 3, 1, 3]


def test_tree_operators_interoperate_with_deap():
    toolbox = problems.Regression().toolbox()
    random.seed(1)
    population, _ = algorithms.eaSimple(
        toolbox.population(n=30), toolbox, 0.5, 0.3, 3, verbose=False
    )
    assert all(isinstance(tree, gp.PrimitiveTree) and tree.fitness.valid for tree in population)

    deap_toolbox, pset = toolboxes.create_tree_toolbox(), toolboxes.PRIMITIVES
    evosoc_toolbox = base.Toolbox()
    evosoc_toolbox.register("population", operators.random_trees, pset=pset, weights=(-1.0,))
    evosoc_toolbox.register("evaluate", deap_toolbox.evaluate)
    evosoc_toolbox.register("select", operators.parsimony, size=3)
    for tested_toolbox in (deap_toolbox, evosoc_toolbox):
        tested_toolbox.register("mate", operators.combine, pset=pset)
        tested_toolbox.register("mutate", operators.mixed_mutation, pset=pset)
        result = evosoc.run(tested_toolbox, generations=8, seed=1)
        assert result.best_fitness == deap_toolbox.evaluate(result.best)[0]
        assert np.median(result.scores) < np.median(
            evosoc.run(tested_toolbox, generations=0, seed=1).scores
        )


def test_invalid_psets_inputs_and_genomes_are_rejected(rng):
    pset = gp.PrimitiveSetTyped("empty", [], Label)
    with pytest.raises(evosoc.EvosocError, match="terminal of type Label"):
        operators.random_trees(1, rng, pset=pset)
    with pytest.raises(evosoc.EvosocError, match="transpose"):
        trees.predict(
            operators.random_trees(1, rng, pset=ARITHMETIC_PSET), ARITHMETIC_PSET, np.zeros((9, 2))
        )
    with pytest.raises(ValueError, match="not trees of this primitive set"):
        trees.predict(operators.random_trees(50, rng, pset=FULL_PSET), ARITHMETIC_PSET, POINTS)


def test_textbook_figure_10_10_parses_and_evaluates(tmp_path):
    text = (
        "(- (* (CMP Stock-Level (- (* Price Stock-Level) Balance)) (+ (CMP Stock-Level "
        "Price) Price)) 2)"
    )
    formula = trees.parse(text, problems.Budgeting().create_pset())
    assert formula(Balance=10, Stock_Level=4, Price=3) == 2
    assert formula(Balance=0, Stock_Level=2, Price=3) == -4
    assert formula.s_expression() == text.replace("Stock-Level", "Stock_Level")
    assert len(formula.plot(tmp_path / "tree.png").axes[0].texts) == len(formula) == 15


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.slow
@given(st.integers(0, 10**6))
def test_all_formula_representations_are_equivalent(seed):
    row = operators.random_trees(1, np.random.default_rng(seed), pset=FULL_PSET, depths=(0, 3))[0]
    formula = trees.Formula(row, FULL_PSET)
    for text in (formula.infix(), formula.s_expression(), str(formula.to_deap())):
        assert trees.parse(text, FULL_PSET).infix() == formula.infix()
    np.testing.assert_allclose(formula.simplified()(*POINTS), formula(*POINTS))
    assert MathTextParser("path").parse(f"${formula.latex()}$").width > 0


@pytest.mark.parametrize("name", trees.PRIMITIVES)
def test_sympy_expression_keeps_protected_operations(name):
    formula = trees.parse(
        f"{name}({', '.join(['x', 'y', '5'][: trees.PRIMITIVES[name].arity])})", FULL_PSET
    )
    symbols = sympy.symbols("x y", real=True)
    values = [float(formula.sympy().subs(zip(symbols, point, strict=True))) for point in POINTS.T]
    np.testing.assert_allclose(values, formula(*POINTS))


def test_simplified_folds_constants_but_keeps_conditions():
    assert (
        str(trees.parse("(x - x) * y + (2 + 3) * (y / y) * x / 1", FULL_PSET).simplified())
        == "5 * x"
    )
    assert str(trees.parse("0 * when(x, 1, y)", FULL_PSET).simplified()) == "0 * when(x, 1, y)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("add(x)", "takes 2 arguments"),
        ("x +", "at its end"),
        ("(+ x y", r"Expected \)"),
        ("x y", "Expected the end"),
        ("2**3", "number or a name"),
        ("__import__('os')", "Cannot read"),
        ("xx", "Did you mean 'x'"),
        ("1e999", "too large"),
        ("", "at its end"),
        pytest.param("(" * 5000 + "x" + ")" * 5000, "100 levels", id="deep"),
        pytest.param("x" + "+x" * 200, "100 levels", id="long"),
    ],
)
def test_parse_rejects_invalid_formulas(text, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        trees.parse(text, ARITHMETIC_PSET)


@given(st.lists(st.sampled_from([*"xy()+-*/, .1", "add", "e", "\n"]), max_size=15).map("".join))
def test_any_text_round_trips_or_is_rejected(text):
    try:
        formula = trees.parse(text, FULL_PSET)
    except evosoc.EvosocError:
        return
    assert str(trees.parse(str(formula), FULL_PSET)) == str(formula)
