"""Failed runs, ties and directions in the tables, figures and sentences of a study."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import evosoc
from evosoc import problems
from evosoc.studies import reproduction
from evosoc.studies.analysis.comparison import Comparison
from evosoc.studies.claims import (
    check_frequencies_above_chance,
    check_mean,
    check_median_range,
    check_proportion,
)
from evosoc.studies.design import Design
from evosoc.studies.execution.records import Record
from evosoc.studies.study import Study

NAN = math.nan


def create_study(
    values,
    outcome="best_fitness",
    *,
    levels=None,
    paired=True,
    raises=True,
    study_type=Comparison,
    extra_values=None,
    **design_fields,
):
    """Build a study from values of shape (replicates, cells). NaN is a crash if `raises`."""
    values = np.array(values, dtype=float)
    replicate_count, cell_count = values.shape
    levels = levels or {"setting": "ABCDEF"[:cell_count]}
    defaults = {"maximise": [True] * cell_count, "benefits": []}
    design = Design(
        "",
        list(levels),
        list(map(list, itertools.product(*levels.values()))),
        replicate_count,
        groups=None if paired else list(range(cell_count)),
        blocks=["problem"] if "problem" in levels else [],
        outcome=outcome,
        **defaults | design_fields,
    )
    records = {}
    for run, value in enumerate(values.ravel().tolist()):
        if raises and math.isnan(value):
            records[run] = Record(run, {"error": "crash"}, error="crash")
            continue
        recorded = {outcome: value, "evaluations": 20, "fitness": "deterministic"}
        history = np.array([[10, 20], [value, value]])
        columns = ("evaluations", "best_ever")
        records[run] = Record(run, recorded | (extra_values or {}), columns, history)
    return study_type(design, records)


def create_selective_values(failure_count=8):
    """Return two equal settings with outcomes 1 to 20, of which the first loses its lowest."""
    values = np.tile(np.arange(1.0, 21)[:, None], 2)
    values[:failure_count, 0] = NAN
    return values


@pytest.mark.parametrize("raises", [True, False])
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("study_type", [Comparison, Study])
def test_summary_ranks_runs_without_outcome_last(study_type, sign, raises):
    study = create_study(
        sign * create_selective_values(),
        raises=raises,
        study_type=study_type,
        maximise=[sign > 0] * 2,
    )
    row = study.summary.iloc[0]
    assert (row["runs"], row["median"], row["mean"]) == (20, sign * 10.5, -sign * math.inf)
    assert {row["low"], row["high"]} == {-sign * math.inf, sign * 15}
    assert row["failed" if raises else "undefined"] == 8
    assert f"A & 20 & {sign * 10.5} &" in study.to_latex()


@pytest.mark.parametrize("raises", [True, False])
def test_tests_and_verdict_rank_runs_without_outcome_last(raises):
    study = create_study(create_selective_values(12), raises=raises)
    row = study.tests.iloc[0]
    assert (row["first"], row["difference"], row["p"]) == ("B", math.inf, 2 / 2**12)
    assert (row["wins"], row["ties"], row["losses"]) == (12, 8, 0)
    assert study.winner == "B"
    assert "its median is 10.5 against -inf" in study.verdict
    assert "rank last, 12 of them with A" in study.verdict


def test_effects_rank_failed_runs_last(rng):
    values = rng.normal(size=(20, 2))
    values[values[:, 0] < -0.5, 0] = NAN
    row = create_study(values).effects.iloc[0]
    ranks = stats.rankdata(np.nan_to_num(values, nan=-np.inf), axis=None).reshape(20, 2)
    assert (row["scale"], row["F"]) == ("rank", pytest.approx(stats.ttest_rel(*ranks.T)[0] ** 2))


def test_friedman_ranks_failed_runs_last():
    levels = {"problem": "pqrstuv", "setting": "AB"}
    study = create_study(np.tile(create_selective_values(12), 7), levels=levels)
    assert study.friedman.iloc[0].tolist() == ["B", 1, pytest.approx(2 / 2**7)]
    assert "B has the best mean rank" in study.verdict


def test_problems_that_repeat_one_chance_ordering_give_no_finding(rng):
    levels = {"problem": "pqrstuv", "setting": "AB"}
    study = create_study(np.tile(rng.normal(size=(20, 2)), 7), levels=levels)
    assert study.friedman["p"][0] < 0.05
    assert "Across problems the data cannot tell" in study.verdict


def test_equal_mean_ranks_are_stated_as_a_tie():
    levels = {"problem": "pqrstuv", "setting": "ABC"}
    study = create_study(np.tile([1, 1, 0], (20, 7)), levels=levels)
    assert "A, B tie for the best mean rank, 1.50" in study.verdict


def test_figures_rank_failed_runs_last():
    values = np.tile(create_selective_values(), 3)
    study = create_study(values, levels={"rate": [1, 2, 3], "setting": "AB"})
    assert (study.plot("heat").axes[0].images[0].get_array() == 10.5).all()
    for kind in ("convergence", "response"):
        figure = study.plot(kind)
        assert {y for line in figure.axes[0].lines for y in line.get_ydata()} == {10.5}
        assert "without outcome" in figure.legends[0].texts[0].get_text()
    axes = study.plot("box").axes[0]
    medians = [line.get_xdata()[0] for line in axes.lines if line.get_color() == "black"]
    assert medians == [10.5] * 6
    assert axes.get_yticklabels()[0].get_text().endswith("(8 without outcome)")


def test_setting_that_never_records_the_outcome_does_not_lose():
    study = create_study(np.ones((10, 2)))
    for record in study.records[1::2]:
        del record.values["best_fitness"]
    assert study.winner is None
    assert "10 runs are of settings that do not record best_fitness." in study.notes


@pytest.mark.parametrize(
    ("paired", "expected_counts", "pairings"),
    [(True, (12, 17, 1), "30 paired replicates"), (False, (348, 534, 18), "900 pairings")],
)
def test_wins_ties_and_losses_are_counted_separately(paired, expected_counts, pairings):
    values = np.zeros((30, 2))
    values[:12, 1] = values[-1, 0] = 1
    study = create_study(values, paired=paired)
    row = study.tests.iloc[0]
    assert (row["wins"], row["ties"], row["losses"]) == expected_counts
    assert row["a12"] == pytest.approx((348 + 534 / 2) / 900)
    assert pairings in study.verdict
    assert "better in {}, tied in {} and worse in {}".format(*expected_counts) in study.verdict


def test_verdict_prints_enough_digits_to_separate_the_medians():
    assert "100.002 against 100" in create_study(np.tile([100.002, 100], (10, 1))).verdict


@pytest.mark.parametrize(
    ("outcome", "design_fields", "expected_winner"),
    [
        *((name, {"benefits": []}, None) for name in ("diversity", "std", "output", "accuracy")),
        *((name, {"benefits": []}, "C") for name in ("mean", "hypervolume", "feasible")),
        ("seconds", {"benefits": []}, "A"),
        ("best_7", {"benefits": []}, None),
        ("std_2", {"benefits": [], "objective_signs": {"0": [1, -1]}}, None),
        ("best_2", {"benefits": [], "objective_signs": {"0": [1, -1]}}, "A"),
        ("profit", {"benefits": ["profit"]}, "C"),
        ("waste", {"benefits": [], "costs": ["waste"]}, "A"),
        # Format 1 has no "benefits".
        ("panel", {"benefits": None}, "C"),
        ("output", {"benefits": None}, None),
        ("clustering", {"benefits": None, "costs": ["fights", "clustering"]}, None),
    ],
)
def test_only_an_outcome_with_a_direction_has_a_winner(outcome, design_fields, expected_winner):
    study = create_study(np.tile([1, 2, 3], (10, 1)), outcome, **design_fields)
    assert study.winner == expected_winner
    assert study.on(outcome, better="lower").winner == "A"
    assert study.on(outcome, better="higher").winner == "C"


def test_verdict_without_a_direction_states_highest_and_lowest():
    verdict = create_study(np.tile([1, 2, 3], (10, 1)), "diversity").verdict
    assert verdict.startswith("C has the highest diversity: its median is 3 against 2")
    assert "A has the lowest" in verdict
    assert 'better="higher"' in verdict
    assert not {"wins", "best", "beats"} & set(verdict.split())


def test_relative_best_fitness_has_no_winner_unless_asked():
    study = create_study(np.tile([1, 2], (10, 1)), extra_values={"fitness": "relative"})
    assert study.winner is None
    assert study.on("best_fitness", better="higher").winner == "B"


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("sign", [1, -1])
def test_failures_create_no_difference_without_a_direction(sign, paired, rng):
    values = rng.normal(size=(60, 2))
    values[sign * values[:, 0] < 0.5, 0] = NAN
    study = create_study(values, "diversity", paired=paired)
    assert not study.tests["significant"].any()
    assert study.effects.empty
    assert study.summary["low"][0] < 0 < study.summary["high"][0]


def test_friedman_is_left_out_when_failures_have_no_rank():
    levels = {"problem": "pqrstuv", "setting": "AB"}
    study = create_study(np.tile(create_selective_values(), 7), "diversity", levels=levels)
    assert study.friedman.empty
    assert "Friedman's test are left out" in " ".join(study.notes)


def test_clear_difference_survives_a_failure_without_a_direction(rng):
    values = rng.normal(size=(30, 2)) + np.array([0, 5])
    values[0, 0] = NAN
    assert create_study(values, "diversity").verdict.startswith("B has the highest diversity")


def test_sweep_of_a_function_ranks_failures_once_it_has_a_direction():
    def model(threshold, rng):
        value = rng.random()
        if value < threshold:
            raise ValueError("below threshold")
        return value

    with pytest.warns(evosoc.EvosocWarning, match="runs failed"):
        study = evosoc.sweep(model, {"threshold": [0, 0.3]}, seed=1, workers=1)
    assert study.summary["low"][1] <= study.summary["low"][0]
    assert study.on("value", better="higher").summary["median"].nunique() == 1


def test_market_output_has_no_winner():
    study = evosoc.compare(
        problems.Cournot(), {"learners": [0, 1]}, generations=20, replicates=6, seed=1, workers=1
    )
    assert (study.outcome, study.winner) == ("output", None)
    assert "no preferred direction" in study.verdict


@pytest.mark.parametrize("extra_values", [{}, {"fresh_scores": 30}])
def test_lucky_target_note_is_only_for_unconfirmed_runs(extra_values):
    study = create_study(
        np.ones((6, 2)), target=1, extra_values={"fitness": "noisy"} | extra_values
    )
    assert ("lucky score" in " ".join(study.notes)) == (not extra_values)


def test_budget_unit_names_axes_and_captions():
    study = create_study(np.ones((6, 2)), target=1, budget_unit="simulations")
    for kind in ("convergence", "ecdf"):
        assert study.plot(kind).axes[0].get_xlabel() == "simulations"
    assert "simulations" in study.get_figures()["convergence"].caption
    assert "simulations" in study.get_sections()[1].text


def test_failed_replicates_count_against_claims():
    def create_claim_tests(study):
        values = study.get_histories("best_ever")[:, -1]
        return [
            check_proportion("", "", values > 12),
            check_mean("", "", values, above=11),
            check_median_range("", "", values, 15, 18),
            check_frequencies_above_chance("", "", {"trait": values / 20}, 0.5),
        ]

    def get_claims(values):
        study = create_study(values, study_type=Study)
        spec = reproduction.ReproductionSpec("", "", None, create_claim_tests, "", None, runs=1)
        records = {record.run: record for record in study.records}
        claims = reproduction.Reproduction(study.design, records, spec=spec).claims
        return pd.DataFrame(claims)

    values = np.repeat(create_selective_values(10)[:, :1], 3, axis=0)
    assert set(get_claims(values[30:])["verdict"]) == {"reproduced"}
    claims = get_claims(values)
    assert claims["measured"][0] == 8 / 20
    assert claims["verdict"].tolist() == ["partly", *["not reproduced"] * 3]


def test_claim_on_a_constant_is_judged_without_an_interval():
    claim = check_mean("", "", np.full(40, 0.82), above=0.8)(0)
    assert (claim.verdict, claim.interval) == ("reproduced", None)


def test_unequal_spending_is_judged_at_the_count_that_all_runs_reached():
    settings = {"algorithm": "random", "replicates": 6, "seed": 1, "workers": 1}
    factors = {"population": [10, 500]}
    study = evosoc.compare(problems.NK(), factors, evaluations=900, **settings)
    shortened = evosoc.compare(problems.NK(), factors, evaluations=500, **settings)
    assert study.runs["evaluations"][:2].tolist() == [900, 500]
    assert study.values.tolist() == shortened.values.tolist()
    assert "judged after 500 evaluations" in study.notes[-1]


def test_figures_tables_and_verdict_name_the_measure():
    study = create_study(np.tile([1, 2], (10, 1)), measure="profit")
    assert study.verdict.startswith("B wins on best profit (higher is better)")
    assert study.plot("convergence").axes[0].get_ylabel() == "best profit so far"
    assert study.plot("box").axes[0].get_xlabel() == "best profit"
    assert "fitness" not in str(study)
    assert "best_fitness" in study.runs


def test_measure_of_a_toolbox_reaches_the_study_and_its_output_directory(tmp_path):
    toolbox = problems.OneMax(length=8).toolbox()
    toolbox.defaults = {"measure": "profit"}
    study = evosoc.sweep(toolbox, {}, generations=1, replicates=2, seed=1, out=tmp_path)
    assert study.measure == evosoc.load(tmp_path).measure == "profit"


def test_simulation_has_no_note_about_coevolution():
    settings = {"generations": 2, "replicates": 2, "seed": 1, "workers": 1, "outcome": "mean"}
    study = evosoc.compare(problems.Cournot(), {"learners": [0, 1]}, **settings)
    assert set(study.runs["fitness"]) == {"relative"}
    assert "not progress" not in " ".join(study.notes)
