"""`evosoc.compare`, from its arguments to its verdict and its report."""

import csv
import functools
import html.parser
import random

import numpy as np
import pytest
import toolboxes
from deap import tools

import evosoc
from evosoc import operators, problems

SMALL_STUDY = {"population": 20, "replicates": 10, "seed": 1, "workers": 1}
ONEMAX = problems.OneMax(length=60)


@pytest.fixture(scope="module")
def study():
    factors = {
        "select": {"strong": functools.partial(tools.selTournament, tournsize=4), "none": "random"},
        "mate": ["one_point", operators.uniform],
    }
    return evosoc.compare(
        ONEMAX.toolbox(), factors, evaluations=410, control=True, **SMALL_STUDY | {"replicates": 20}
    )


def test_verdict_names_a_significant_winner(study):
    assert study.winner == "strong + uniform"
    assert str(study).splitlines()[-1].startswith("strong + uniform wins on best_fitness")
    assert study.effects.set_index("effect")["share_of_variance"].idxmax() == "select"
    assert study.summary["select"].tolist() == ["strong", "strong", "none", "none", "random search"]


def test_settings_share_the_budget_and_initial_populations(study):
    assert set(study.runs["evaluations"]) == {400}
    initial_means = study.history.query("generation == 0")["mean"].to_numpy().reshape(20, 5)
    assert (initial_means == initial_means[:, :1]).all()
    assert len(set(initial_means[:, 0])) > 10


def test_run_is_reproducible_from_its_seed(study):
    row = study.runs.iloc[11]
    single_run = evosoc.run(
        ONEMAX,
        select="selTournament(tournsize=4)",
        mate=row["mate"],
        population=20,
        evaluations=410,
        seed=row["seed"],
    )
    assert single_run.history.equals(study.rerun(11).history)
    assert single_run.history["mean"].tolist() == study.history.query("run == 11")["mean"].tolist()


def test_success_counts_runs_that_never_reach_the_target(study):
    history = study.history.query("select == 'strong' and mate == 'one_point'")
    hitting_times = history.query("best_ever >= 53").groupby("run")["evaluations"].min()
    assert 0 < len(hitting_times) < 20
    row = study.success(53).iloc[0]
    assert row["success_rate"] == len(hitting_times) / 20
    # Each run reaches the target within the generation whose end the history records.
    at_generation_end = (hitting_times.sum() + 400 * (20 - len(hitting_times))) / len(hitting_times)
    assert at_generation_end - 20 < row["expected_evaluations"] < at_generation_end
    assert (
        study.ecdf(53).query("select == 'strong' and mate == 'one_point'")["share"].max()
        == len(hitting_times) / 20
    )
    assert study.success(53)["expected_evaluations"].iloc[-1] == np.inf


def test_on_analyses_another_outcome_without_changing_the_study(study):
    assert study.on("diversity").winner is None
    assert study.on("diversity").verdict.startswith("random search has the highest diversity")
    assert study.on("diversity", "higher").winner == "random search"
    assert study.on("diversity", "lower").verdict.count("strong")
    assert study.outcome == "best_fitness"


def test_lower_wins_when_minimising():
    comparison = evosoc.compare(
        toolboxes.create_string_toolbox(weights=(-1.0,)),
        {"select": ["random", "tournament"]},
        evaluations=300,
        **SMALL_STUDY,
    )
    assert comparison.winner == "tournament"
    assert "lower is better" in comparison.verdict


def test_lower_hitting_time_wins_with_a_target():
    comparison = evosoc.compare(
        ONEMAX, {"select": ["random", "tournament"]}, target=50, **SMALL_STUDY
    )
    assert (comparison.outcome, comparison.winner) == ("evaluations_to_target", "tournament")
    assert comparison.summary["median"][0] == np.inf
    assert [len(comparison.plot(kind).axes) for kind in ("ecdf", "box")] == [1, 1]


def test_identical_settings_have_no_winner():
    comparison = evosoc.compare(ONEMAX, {"select": ["rank", "rank"]}, generations=3, **SMALL_STUDY)
    assert comparison.winner is None
    assert "cannot tell" in comparison.verdict


def test_levels_may_bundle_settings_and_unequal_budgets_are_noted():
    schemes = {"book": {"algorithm": "textbook"}, "es": {"algorithm": "mu+lambda", "lambda_": 100}}
    comparison = evosoc.compare(ONEMAX, {"scheme": schemes}, generations=3, **SMALL_STUDY)
    assert any("not get equal budgets" in note for note in comparison.notes)
    assert not any(
        "equal budgets" in note
        for note in evosoc.compare(ONEMAX, {"scheme": schemes}, **SMALL_STUDY).notes
    )


def test_problems_are_compared_within_themselves_and_then_ranked():
    subjects = {f"nk{k}": problems.NK(k=k) for k in range(5)} | {
        "fewest": toolboxes.create_string_toolbox(weights=(-1.0,))
    }
    comparison = evosoc.compare(
        subjects,
        {"select": ["random", "tournament"]},
        evaluations=600,
        **SMALL_STUDY | {"replicates": 12},
    )
    assert len(comparison.tests) == 6
    assert comparison.friedman.iloc[0].tolist() == ["tournament", 1, 2 / 2**6]
    assert len(comparison.plot("convergence").axes) == 6


def test_a_problem_setting_is_a_block_beside_other_factors():
    comparison = evosoc.compare(
        ONEMAX, {"length": [20, 80], "select": ["random", "rank"]}, generations=5, **SMALL_STUDY
    )
    assert comparison.tests["problem"].tolist() == ["length=20", "length=80"]


def test_coevolution_is_compared_against_a_fixed_panel():
    comparison = evosoc.compare(
        problems.Axelrod(), {"select": ["random", "tournament"]}, **SMALL_STUDY
    )
    assert comparison.outcome == "panel"
    assert not comparison.notes
    assert "not progress" in " ".join(comparison.on("mean").notes)
    assert "no preferred direction" in comparison.on("best_fitness").verdict


def test_best_genome_is_reevaluated_under_noisy_fitness():
    comparison = evosoc.compare(
        toolboxes.create_string_toolbox(),
        {"cxpb": [0, 1]},
        evaluate=lambda individual: (random.gauss(0, 1),),
        fitness="noisy",
        generations=2,
        **SMALL_STUDY,
    )
    assert comparison.runs["best_observed"].mean() > 1.4
    assert abs(comparison.runs["best_fitness"].mean()) < 0.2


def test_a_failing_run_is_recorded_and_the_others_finish():
    def evaluate_or_raise(individual):
        return (sum(individual) / (individual[:8] != [1] * 8),)

    with pytest.warns(evosoc.EvosocWarning, match="runs failed"):
        comparison = evosoc.compare(
            toolboxes.create_string_toolbox(),
            {"cxpb": [0, 1]},
            evaluate=evaluate_or_raise,
            generations=3,
            **SMALL_STUDY,
        )
    assert 0 < comparison.failed_count < 20 == len(comparison.runs)
    failure = comparison.failures.iloc[0]
    assert "ZeroDivisionError" in failure["error"]
    assert f"seed {failure['seed']}" in str(comparison)
    with pytest.raises(ZeroDivisionError):
        comparison.rerun(failure["run"])


@pytest.mark.parametrize(
    ("factors", "settings", "message"),
    [
        ({"selct": ["rank"]}, {}, "Did you mean 'select'"),
        ({"select": ["rank", "rnak"]}, {}, "With rnak: .*Did you mean 'rank'"),
        ({"select": "rank"}, {}, "list of levels"),
        ({"select": []}, {}, "list of levels"),
        ({"cxpb": [0.1]}, {"cxpb": 0.2}, "also set for all"),
        ({"cxpb": [0.1]}, {"outcome": "diversty"}, "Did you mean 'diversity'"),
        ({"cxpb": [0.1]}, {"workers": 0}, "workers=0"),
        ({"cxpb": [0.1]}, {"replicates": 10**9}, "limit"),
        ({"elite": range(10**4), "population": range(10**4)}, {}, "limit"),
    ],
)
def test_invalid_arguments_are_rejected_before_any_run(factors, settings, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        evosoc.compare(ONEMAX, factors, seed=1, **settings)


class PageParser(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_labels_are_escaped_in_html_csv_latex_and_figures(tmp_path):
    labels = ["<script>alert(1)</script>", "=1+1", r"$\nonsense{ 50% & _x$", "_hidden"]
    comparison = evosoc.compare(
        ONEMAX,
        {"@factor": {label: {"cxpb": 0.5} for label in labels}, "elite": [0, 1]},
        generations=2,
        out=tmp_path,
        **SMALL_STUDY,
    )
    for page in (
        PageParser((tmp_path / "report.html").read_text()),
        PageParser(comparison._repr_html_()),
    ):
        assert all(label in page.text for label in labels)
        assert "script" not in dict(page.tags)
        assert all(
            attributes.get("src", "data:").startswith("data:") and "href" not in attributes
            for _, attributes in page.tags
        )
    for path in tmp_path.glob("*.csv"):
        assert not any(
            cell.startswith(("=", "@"))
            for row in csv.reader(path.read_text().splitlines())
            for cell in row
        )
    assert r"\$\textbackslash{}nonsense\{ 50\% \& \_x\$" in comparison.to_latex()
    assert evosoc.load(tmp_path).summary["@factor"].unique().tolist() == labels
    assert "_hidden + elite=0" in [
        text.get_text() for text in comparison.plot("convergence").legends[0].texts
    ]
    assert {path.suffix for path in tmp_path.glob("heat.*")} == {".png", ".svg", ".pdf"}


def test_each_objective_has_its_own_direction():
    factors = {"select": ["tournament(size=5)", "random"]}
    comparison = evosoc.compare(
        toolboxes.create_string_toolbox(weights=(1.0, -1.0)),
        factors,
        evaluate=lambda individual: (sum(individual), -sum(individual)),
        outcome="mean_2",
        generations=5,
        **SMALL_STUDY,
    )
    assert comparison.winner == "tournament(size=5)"


def test_a_setting_cannot_win_by_crashing_on_its_bad_runs():
    def raise_on_low_mean(generation):
        return 1 / bool(generation.scores.mean() > 30)

    levels = {
        "crashing": {"metrics": {"check": raise_on_low_mean}},
        "steady": {"metrics": {"check": lambda generation: 1}},
    }
    with pytest.warns(evosoc.EvosocWarning):
        comparison = evosoc.compare(
            ONEMAX,
            {"kind": levels},
            outcome="mean",
            generations=0,
            paired=False,
            **SMALL_STUDY | {"replicates": 100},
        )
    assert comparison.winner != "crashing"
    assert "with crashing" in comparison.verdict


def test_different_problems_are_never_tested_against_each_other():
    assert evosoc.compare([ONEMAX, problems.Trap()], generations=1, **SMALL_STUDY).tests.empty
    by_length = evosoc.compare(ONEMAX, {"length": [20, 60]}, generations=1, **SMALL_STUDY)
    assert "easier problem" in " ".join(by_length.notes)
    controlled = evosoc.compare(
        ONEMAX, {"length": [20, 60]}, control=True, generations=1, **SMALL_STUDY
    )
    assert controlled.tests["problem"].tolist() == ["length=20", "length=60"]


@pytest.mark.parametrize(
    ("factors", "settings"),
    [
        ({"cxpb": [0, 1]}, {"algorithm": "simple(cxpb=0.5)"}),
        ({"select": ["tournament(size=2)"]}, {"select.size": 3}),
        ({"cxpb": [0, 1], "x": {"a": {"cxpb": 1}}}, {}),
    ],
)
def test_setting_that_conflicts_with_a_level_is_rejected(factors, settings):
    with pytest.raises(evosoc.EvosocError, match="Give it"):
        evosoc.compare(ONEMAX, factors, seed=1, **settings)


def test_each_run_gets_its_own_copy_of_an_operator_with_state():
    class DecayingMutation:
        rate = 0.5

        def __call__(self, individual):
            self.rate *= 0.99
            return tools.mutFlipBit(individual, self.rate)

    comparison = evosoc.compare(
        toolboxes.create_string_toolbox(),
        {"cxpb": [0.5]},
        mutate=DecayingMutation(),
        generations=9,
        **SMALL_STUDY,
    )
    assert comparison.rerun(3).record["mean"] == comparison.runs["mean"][3]


def test_factor_with_the_problem_prefix_is_a_block():
    factors = {"problem.length": [20, 60], "cxpb": [0, 1]}
    comparison = evosoc.compare(ONEMAX, factors, generations=1, **SMALL_STUDY)
    assert comparison.tests["problem"].tolist() == ["problem.length=20", "problem.length=60"]


def test_evaluations_in_toolbox_defaults_are_the_default_budget():
    toolbox = ONEMAX.toolbox()
    toolbox.defaults = {"evaluations": 60}
    comparison = evosoc.compare(toolbox, {"cxpb": [1]}, **SMALL_STUDY)
    assert set(comparison.runs["evaluations"]) == {60}
