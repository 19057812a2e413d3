"""A user's `Simulation` whose history is known in closed form, and the built-in ones."""

import random

import numpy as np
import pandas as pd
import pytest

import evosoc
from evosoc import problems
from evosoc.lab.request import RunRequest
from evosoc.lab.session import LabSession


class Savings(evosoc.Simulation):
    """Agent i has the wealth (i + 1) x (1 + interest)^t at time step t, if `noise` is 0."""

    measure = "wealth"
    interest: float = 0.5
    noise: float = 0

    def create_agents(self, count, rng):
        agents = np.zeros(count, [("wealth", float), ("age", int)])
        agents["wealth"] = np.arange(1, count + 1)
        return agents

    def step(self, agents, rng):
        shocks = rng.normal(size=len(agents)) + random.random()
        agents["wealth"] *= 1 + self.interest + self.noise * shocks
        agents["age"] += 1

    def measure_agents(self, agents):
        return agents["wealth"]

    def get_metrics(self):
        return {"age": lambda generation: generation.genomes["age"].mean()}

    def get_defaults(self):
        return {"population": 3, "generations": 4}


class Debts(evosoc.Simulation):
    """Plain rows, a `step` that returns a new array, and no optional method."""

    is_minimized = True

    def create_agents(self, count, rng):
        return np.arange(1.0, count + 1)[:, None]

    def step(self, agents, rng):
        return agents / 2

    def measure_agents(self, agents):
        return agents[:, 0]


def test_run_follows_the_closed_form():
    result = evosoc.run(Savings(), seed=1)
    growth = 1.5 ** np.arange(5)
    assert result.history["mean"].tolist() == list(2 * growth)
    assert result.history["age"].tolist() == [0, 1, 2, 3, 4]
    assert result.genomes["wealth"].tolist() == list(np.arange(1, 4) * growth[-1])
    assert (result.measure, result.best_fitness) == ("wealth", 3 * growth[-1])
    assert Savings().describe(result.best) == "an agent with wealth=15.1875, age=4"


def test_step_may_return_new_agents_and_measure_may_be_minimized():
    result = evosoc.run(Debts(), population=4, generations=2, seed=1)
    assert result.scores.tolist() == [0.25, 0.5, 0.75, 1]
    assert result.best_fitness == 0.25
    assert Debts().describe(result.best) == "an agent with the state [0.25]"


def test_step_does_not_modify_earlier_generations():
    generations = list(evosoc.evolve(Savings(), generations=2, seed=1))
    assert [generation.genomes["age"][0] for generation in generations] == [0, 1, 2]


@pytest.mark.parametrize("attribute", ["genomes", "population"])
def test_result_is_the_initial_state_of_another_run(attribute):
    agents = getattr(evosoc.run(Savings(), generations=1, seed=1), attribute)
    result = evosoc.run(Savings(), population=agents, generations=1, seed=1)
    assert result.scores.tolist() == [2.25, 4.5, 6.75]


def test_sweep_follows_the_closed_form():
    study = evosoc.sweep(Savings, {"interest": [0, 1]}, replicates=2, seed=1, workers=1)
    assert study.runs.groupby("interest")["mean"].mean().tolist() == [2, 32]


@pytest.mark.parametrize("workers", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.usefixtures("send_test_module_by_value")
def test_compare_ranks_settings_by_the_mean_measure(workers):
    factors = {"interest": [0.1, 0.5]}
    study = evosoc.compare(Savings(noise=0.01), factors, replicates=8, seed=1, workers=workers)
    assert study.winner == "interest=0.5"
    assert "mean wealth" in str(study)


def test_resumed_run_equals_an_unbroken_run(tmp_path):
    model = Savings(noise=0.1)
    evosoc.run(model, generations=2, seed=1, out=tmp_path)
    resumed, unbroken = evosoc.run(model, seed=1, out=tmp_path), evosoc.run(model, seed=1)
    pd.testing.assert_frame_equal(resumed.history, unbroken.history, check_exact=True)
    assert evosoc.load(tmp_path).scores.tolist() == unbroken.scores.tolist()


@pytest.mark.parametrize("get_subject", [lambda model: model, evosoc.Simulation.toolbox])
def test_resume_rejects_a_changed_step(get_subject, tmp_path, monkeypatch):
    evosoc.run(get_subject(Debts()), generations=1, seed=1, out=tmp_path)
    monkeypatch.setattr(Debts, "step", lambda self, agents, rng: agents / 3)
    with pytest.raises(evosoc.StorageError, match="step"):
        evosoc.run(get_subject(Debts()), generations=2, seed=1, out=tmp_path)


def test_lab_steps_and_draws_a_simulation():
    session = LabSession(Savings(), ())
    setup = session.set_up(RunRequest.create(None, Savings(), 7, {"interest": "1"}), {})
    assert setup.error == ""
    assert {"interest", "noise", "population"} <= setup.controls.keys()
    assert not {"algorithm", "mutate", "step_function"} & setup.controls.keys()
    update = session.advance(0, 1, True)
    assert list(session.get_history(1)["mean"]) == [2, 4]
    assert "Mean wealth" in update.views["caption"]
    assert update.views["picture"].startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("method_name", "method", "message"),
    [
        ("create_agents", lambda self, count, rng: np.ones(count), r"got shape \(\d,\)"),
        ("create_agents", lambda self, count, rng: np.ones((9, 1)), r"got shape \(9, 1\)"),
        ("create_agents", lambda self, count, rng: [[object()]] * count, "dtype object"),
        ("step", lambda self, agents, rng: agents[1:], r"step must return .* shape \(2, 1\)"),
        ("step", lambda self, agents, rng: agents > 1, "step must return .* dtype bool"),
        ("step", lambda self, agents, rng: 5, "step must return .* got 5"),
        ("measure_agents", lambda self, agents: agents.sum(), r"measure_agents .* shape \(\)"),
        ("step", evosoc.Simulation.step, "Debts must define the method step"),
    ],
)
def test_run_rejects_methods_with_invalid_results(method_name, method, message, monkeypatch):
    monkeypatch.setattr(Debts, method_name, method)
    with pytest.raises(evosoc.ContractError, match=message):
        evosoc.run(Debts(), population=3, generations=1, seed=1)


@pytest.mark.parametrize("name", ["algorithm", "mutate"])
def test_run_rejects_evolutionary_settings(name):
    settings = {"algorithm": "simple", "mutate": "gaussian"}
    with pytest.raises(evosoc.SettingError, match=name):
        evosoc.run(Debts(), seed=1, **{name: settings[name]})


@pytest.mark.parametrize(
    ("problem", "expected_measure"),
    [
        (problems.Crowd(), "aggression"),
        (problems.Society(), "payoff"),
        (problems.Lexicon(), "reconstruction error"),
        (problems.Utility(), "utility ratio"),
        (problems.Cournot(), "profit"),
        (problems.Cobweb(), "profit"),
        (problems.XOR(), "training error"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_summary_and_plot_name_the_measure(problem, expected_measure):
    result = evosoc.run(problem, generations=0, seed=1)
    assert expected_measure in "\n".join(problem.format_summary(result))
    assert expected_measure in [axes.get_ylabel() for axes in result.plot().axes]


@pytest.mark.parametrize(
    ("problem", "population"),
    [
        (problems.Crowd(), np.zeros(4, [("x", int)])),
        (problems.Lexicon(), np.zeros(4, [("x", int)])),
        (problems.Society(graph="ring"), np.full((4, 1), 7)),
    ],
)
def test_builtin_simulation_rejects_agents_of_another_type(problem, population):
    with pytest.raises(evosoc.EvosocError, match=r"population must|bits"):
        evosoc.run(problem, population=population, generations=1, seed=1)
