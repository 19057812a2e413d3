import re

import numpy as np
import pandas as pd
import pytest
import sympy

import evosoc
from evosoc import problems
from evosoc.operators import trees
from evosoc.problems.regression.fitness import create_box, create_probes, guarded_error


def fit_formula(table, generations=10, seed=1, **settings):
    problem = problems.Regression(data=table, **settings)
    best = evosoc.run(problem, generations=generations, population=100, seed=seed).best
    return problem, best, problem.formula(best)


def score_texts(texts, inputs, targets):
    pset = trees.primitive_set(["x", "y"][: len(inputs)])
    genomes = np.concatenate([trees.parse(text, pset).genomes(60) for text in texts])
    data = {"probes": create_probes(inputs), "box": create_box(inputs, 0)}
    return guarded_error(
        genomes, np.random.default_rng(0), pset=pset, inputs=inputs, targets=targets, **data
    )


def evaluate_in_numpy(text, table):
    return eval(text, vars(np).copy(), {name: table[name].to_numpy(float) for name in table})


def compute_r2(predictions, targets):
    return 1 - np.mean((predictions - targets) ** 2) / np.var(targets)


@pytest.fixture
def table(rng):
    mass, distance = rng.uniform(1e3, 9e3, 200), rng.uniform(0.01, 0.05, 200)
    return pd.DataFrame(
        {"Mass (kg)": mass, "Force": 3 + 2.5 * mass / (distance + 0.02), "log": distance}
    )


def test_a_law_is_found_and_given_in_the_tables_own_units(table):
    problem = problems.Regression(data=table, target="force", train_rows=150)
    result = evosoc.run(problem, generations=8, seed=1)
    formula, held = problem.formula(result.best), table[150:]
    predicted = trees.parse(str(formula), formula.pset)(
        held["Mass (kg)"].to_numpy(), held["log"].to_numpy()
    )
    r2 = 1 - np.mean((predicted - held["Force"]) ** 2) / np.var(held["Force"])
    assert problem.scores(result.best)["test_r2"] == pytest.approx(r2)
    assert r2 > 0.9999
    front = problem.front(result)
    assert front["size"].is_monotonic_increasing
    assert front["fitness"].is_monotonic_decreasing


def test_held_out_rows_never_steer_the_search(table):
    spoiled = table.assign(Force=np.where(table.index < 150, table["Force"], 0))
    first, second = (
        evosoc.run(
            problems.Regression(data=each, target="Force", train_rows=150), generations=3, seed=1
        )
        for each in (table, spoiled)
    )
    assert first.history.equals(second.history)


def test_the_two_meanings_of_target(table):
    by_keyword = evosoc.run(problems.Regression(data=table), target="Force", generations=1, seed=1)
    by_setting = evosoc.run(problems.Regression(data=table, target="Force"), generations=1, seed=1)
    assert by_keyword.history.equals(by_setting.history)
    assert evosoc.run(problems.Regression(data=table), target=1.0, seed=1).stopped_by == "target"


def test_rounding_error_is_not_taken_for_a_fit(rng):
    inputs = rng.uniform(-5, 5, (1, 200))
    noise = 0.188216 - inputs[0] ** 2 + inputs[0] ** 2 - 0.188216
    errors = score_texts(["0.188216 - x * x + x * x", "x * x"], inputs, noise / noise.std())
    assert errors[0] == pytest.approx(10)
    assert errors[1] < 2


def test_pole_between_rows_scores_worst():
    x = np.arange(20.0)
    errors = score_texts(["1 / (x - 9.5)", "1 / (x + 1)"], x[None], 1 / (x - 9.5))
    assert errors[0] > 5 * errors[1]


def test_overshoot_between_levels_is_penalized(rng):
    # Both formulas have the same size and the same values on the levels 0, 1 and 2.
    x = np.tile([0.0, 1, 2], 30)
    texts = [f"x + {weight} * x * (x - 1) * (x - 2)" for weight in (0.1, 2)]
    targets = np.where(np.arange(90) < 2, [9, -9] * 45, x + rng.normal(0, 0.1, 90))
    flat, wavy = score_texts(texts, x[None], targets)
    assert wavy > flat * 1.001


def test_excursion_off_the_rows_is_penalized(rng):
    # Both formulas have the same values on the rows, where x equals y.
    x = rng.uniform(0, 1, 100)
    texts = [f"x + {weight} * (x - y)" for weight in (-0.5, 50)]
    bounded, steep = score_texts(texts, np.array([x, x]), x + rng.normal(0, 0.1, 100))
    assert steep > bounded * 1.05


def test_few_rows_are_not_interpolated(rng):
    table = pd.DataFrame({"x": np.arange(1.0, 11), "y": np.arange(10) + rng.normal(0, 0.5, 10)})
    problem, best, formula = fit_formula(table, held_out=0)
    assert problem.scores(best)["train_r2"] < 0.9999
    assert len(formula) < 15


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("primitives", [[], ["log", "sqrt", "pow", "exp", "square"]])
def test_printed_formula_gives_the_stated_r2_in_numpy(primitives, seed, rng):
    table = pd.DataFrame({"income": rng.uniform(1, 9, 200), "children": rng.integers(0, 4, 200)})
    table["spend"] = table.income / np.maximum(table.children, 1) + 3 * (table.children > 0)
    problem, best, formula = fit_formula(table, 4, seed, primitives=primitives, train_rows=150)
    printed = problem.describe(best).splitlines()[0].removeprefix("spend = ")
    scores = problem.scores(best)
    for text in (str(formula), printed):
        for name, rows in (("train_r2", table[:150]), ("test_r2", table[150:])):
            actual = compute_r2(evaluate_in_numpy(text, rows), rows.spend)
            assert actual == pytest.approx(scores[name], abs=2e-5)


def test_latex_and_drawing_keep_the_digits_that_cancel():
    year = np.linspace(1990, 2020, 121)
    table = pd.DataFrame({"year": year, "level": 0.05 * (year - 2003.7) ** 2 + 3})
    problem = problems.Regression(data=table)
    tree = trees.parse("year_scaled * (year_scaled - 4.0074)", problem.pset()).tree()
    formula = problem.formula(tree)
    text = re.sub(r"\\left|\\right|\\mathrm|[{}]", "", formula.latex()).replace(r"\cdot", "*")
    np.testing.assert_allclose(evaluate_in_numpy(text, table), table.level, atol=1e-3)
    assert "4007.4" in dict(formula.graph().nodes(data="label")).values()


def test_undefined_row_is_reported_and_not_protected():
    table = pd.DataFrame({"x": [*range(1, 20), 0], "y": [*(1 / np.arange(1, 20)), 1]})
    problem, best, formula = fit_formula(table, 3, train_rows=17)
    assert str(formula) == "1 / x"
    assert problem.scores(best)["test_r2"] == -np.inf
    assert "undefined on 1 of" in problem.describe(best)
    np.testing.assert_allclose(problem.predict(best, table[-2:]), [1 / 19, np.nan])


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_constants_are_folded(scale):
    x = np.arange(1.0, 41)
    _, _, formula = fit_formula(pd.DataFrame({"x": x * scale, "y": 2 * x * scale}), 2)
    assert str(formula) == "2 * x"


@pytest.mark.parametrize(("origin", "step"), [(0, 1), (1990, 1), (1.7e9, 60), (-1.7e12, 1000)])
def test_fit_does_not_depend_on_the_origin(origin, step):
    index = np.arange(40.0)
    table = pd.DataFrame({"t": origin + step * index, "y": (index - 20) ** 2 * (index - 3)})
    problem, best, formula = fit_formula(table)
    assert problem.scores(best)["test_r2"] > 1 - 1e-6
    printed = formula.infix(formula.digits)
    assert compute_r2(evaluate_in_numpy(printed, table), table.y) > 1 - 1e-6


def test_power_law_is_recovered(rng):
    table = pd.DataFrame({"x": rng.uniform(1, 50, 100)}).assign(y=lambda rows: 3 * rows.x**0.7)
    _, _, formula = fit_formula(table, primitives=["pow"])
    assert formula(x=1e4) == pytest.approx(3 * 1e4**0.7)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_polynomial_is_recovered(seed, rng):
    expected = "x0 * x1 + x2 * x3 - 2.5 * x4 * x5 + x0 * x6 * x8 + x2 * x5 * x9"
    table = pd.DataFrame(rng.uniform(-1, 1, (300, 10))).add_prefix("x")
    _, _, formula = fit_formula(table.assign(y=evaluate_in_numpy(expected, table)), seed=seed)
    assert sympy.expand(sympy.sympify(f"{formula} - ({expected})", rational=True)) == 0


def test_column_name_never_becomes_that_of_another(rng):
    table = pd.DataFrame(rng.uniform(1, 2, (30, 4)), columns=["rain %", "rain", "log", "log_"])
    problem, best, formula = fit_formula(table.assign(y=3 * table["rain %"]), 2)
    assert formula.pset.arguments == ["rain_", "rain", "log__", "log_"]
    assert "y = 3 * rain_\n" in problem.describe(best)
    assert "rain_ is the column 'rain %'" in problem.describe(best)


def test_predict_reads_columns_by_name():
    dates = pd.date_range("2024-01-01", periods=40)
    table = pd.DataFrame({"date": dates, "shop": ["a", "b"] * 20})
    table["sales"] = 2 * np.arange(40) + 5 * (table.shop == "b")
    problem, best, _ = fit_formula(table, columns=["date", "shop"])
    new = pd.DataFrame({"shop": ["b", "a", "a"], "other": 0, "date": [*dates[[0, 7]], pd.NaT]})
    np.testing.assert_allclose(problem.predict(best, new), [5, 14, np.nan])
    with pytest.raises(evosoc.EvosocError, match="shop"):
        problem.predict(best, new.drop(columns="shop"))


@pytest.mark.parametrize(("max_size", "max_depth"), [(3, 20), (15, 20), (100, 3)])
def test_refined_trees_respect_the_limits(max_size, max_depth):
    problem = problems.Regression(max_size=max_size, max_depth=max_depth)
    population = evosoc.run(problem, generations=3, population=50, seed=1).population
    assert max(map(len, population)) <= max_size
    assert max(tree.height for tree in population) <= max_depth


def test_the_printed_formula_predicts_what_was_scored():
    x = np.linspace(1, 5, 40)
    problem = problems.Regression(data=pd.DataFrame({"x": x, "y": 3 * x * x + 1}))
    tree = trees.parse("x * x - 971445300.89", problem.pset()).tree()
    printed = problem.describe(tree).splitlines()[0].removeprefix("y = ")
    np.testing.assert_allclose(eval(printed, {"x": x}), 3 * x * x + 1, atol=0.03)


def test_tuning_leaves_alone_a_constant_that_the_intercept_absorbs(rng):
    pset, inputs = trees.primitive_set(["x"], ["add", "mul"]), rng.uniform(-3, 3, (1, 200))
    start = trees.parse("x * (x + 0.5) + 0.7", pset).genomes()
    targets = inputs[0] * (inputs[0] + 2) + rng.normal(size=200)
    inner, outer = trees.tune_constants(start, pset, inputs, targets)["value"][0, [5, 6]]
    assert (inner, outer) == (pytest.approx(2, abs=0.2), 0.7)
