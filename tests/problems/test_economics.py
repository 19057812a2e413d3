"""Utility learning, the markets and budgeting."""

import numpy as np
import pytest

import evosoc
from evosoc import problems
from evosoc.operators import trees
from evosoc.problems.budgeting import FIXED_RULE


def test_utility_follows_the_curve_of_each_time_step():
    history = evosoc.run(problems.Utility(swap=5), generations=9, seed=1).history
    spent, grid = history["action"].to_numpy(), np.linspace(0, 100, 10_001)
    for time_steps, curve in (
        (slice(5), problems.utility.compute_easy_utility),
        (slice(5, None), problems.utility.compute_hard_utility),
    ):
        assert history["mean"][time_steps].tolist() == pytest.approx(
            curve(spent[time_steps], 100 - spent[time_steps]) / curve(grid, 100 - grid).max(),
            rel=1e-3,
        )
    custom_history = evosoc.run(
        problems.Utility(curve=lambda a, b: min(a, b)), generations=3, seed=1
    ).history
    assert custom_history["mean"].tolist() == pytest.approx(
        np.minimum(custom_history["action"], 100 - custom_history["action"]) / 50
    )


@pytest.mark.parametrize(
    "problem",
    [
        problems.Utility(),
        problems.EmergingMarket(),
        problems.Cobweb(election=True),
        problems.Regression(),
        problems.Budgeting(),
    ],
    ids=lambda problem: type(problem).__name__,
)
@pytest.mark.slow
def test_history_is_independent_of_resuming_and_worker_count(problem, tmp_path):
    evosoc.run(problem, generations=2, seed=1, out=tmp_path)
    assert evosoc.run(problem, generations=4, seed=1, out=tmp_path).history.equals(
        evosoc.run(problem, generations=4, seed=1).history
    )
    serial, parallel = (
        evosoc.compare(problem, replicates=2, generations=2, seed=1, workers=workers)
        for workers in (1, 2)
    )
    assert serial.failed_count == 0
    assert serial.history.equals(parallel.history)


@pytest.mark.parametrize(("community", "output"), [("genome", 90 / 10), ("shared", 90 / 11)])
def test_genetic_communities_converge_to_their_equilibrium_outputs(community, output):
    history = evosoc.run(
        problems.Cournot(firms=10, community=community),
        generations=2000,
        seed=1,
        **{"mutate.rate": 0.005},
    ).history
    assert history["output"][100:].mean() == pytest.approx(output, abs=0.3)


@pytest.mark.parametrize("settings", [{}, {"intercept": 2.184, "slope": 0.0152}])
def test_election_reaches_the_published_price(settings):
    assert evosoc.run(problems.Cobweb(election=True, **settings), seed=1).record[
        "price"
    ] == pytest.approx(1.12, abs=1e-3)


def test_emerging_market_demand_depends_on_previous_output():
    history = evosoc.run(problems.EmergingMarket(), generations=20, seed=1).history
    total = 5 * history["output"]
    assert history["price"].tolist() == pytest.approx(
        np.maximum(100 - total + 0.5 * total.shift(fill_value=0), 0)
    )


def test_budgeting_matches_a_worked_example(rng):
    problem = problems.Budgeting(
        prices=[2], needs=[1], price_swing=0, bill_chance=0, income=10, days=14
    )
    formulas = trees.from_deap(
        [trees.parse(text, problem.create_pset()).to_deap() for text in ("1", "0.9", "100")],
        problem.create_pset(),
    )
    met_fractions, survived = problem.simulate_lives(formulas, problem.create_pset(), rng)
    # A week's income buys five days of food, and two days without are not fatal.
    assert (met_fractions[:, 0].tolist(), survived[:, 0].tolist()) == (
        [10 / 14, 0, 10 / 14],
        [1, 0, 1],
    )


@pytest.mark.slow
def test_evolved_formula_outperforms_random_ones_on_held_out_lives(rng):
    problem = problems.Budgeting()
    pset, best = problem.create_pset(), evosoc.run(problem, seed=1).best
    formulas = trees.from_deap([best, trees.parse(FIXED_RULE, pset).to_deap()], pset, 40)
    met_fractions = problem.simulate_lives(
        np.concatenate([formulas, evosoc.operators.random_trees(100, rng, pset=pset, max_size=40)]),
        pset,
        rng,
        lives=100,
    )[0].mean(axis=1)
    assert min(met_fractions[:2]) > np.quantile(met_fractions[2:], 0.9)


def test_mean_utility_includes_discarded_observations():
    history = evosoc.run(problems.Utility(recall=3), generations=20, seed=1).history
    utilities = problems.utility.compute_easy_utility(history["action"], 100 - history["action"])
    assert history["mean_utility"].tolist() == pytest.approx(utilities.expanding().mean().tolist())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"select": "rank"}, "does not use 'select'"),
        ({"population": 5}, "5 are evaluated together with firms=2"),
        ({"unit_cost": 100}, "below intercept=100"),
        ({"learners": 3}, "at most firms=2"),
        ({"election": True}, "election=True requires"),
        ({"community": "genome", "spending": 0.5}, "spending=0.5 require"),
    ],
)
def test_cournot_rejects_conflicting_settings(settings, message):
    with pytest.raises(evosoc.SettingError, match=message):
        evosoc.run(problems.Cournot(), seed=1, **settings)
