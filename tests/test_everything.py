"""Every problem runs, resumes, loads, plots, and compares with each compatible choice."""

import numpy as np
import pytest

import evosoc
from evosoc.problems import PROBLEMS
from evosoc.runner import checkpoint
from evosoc.runner.compatibility import (
    list_compatible_algorithms,
    list_compatible_operators,
    list_configurable_slots,
)
from evosoc.runner.config import resolve_run_config
from evosoc.runner.run import Run
from evosoc.studies.execution.runner import reuse_workers

SMALL_CROWD = {"agents": 30, "side": 30, "steps": 40, "population": 6, "trials": 2}
SMALL_SETTINGS = {
    "tsp": {"cities": 30},
    "lomborg": {"population": 200},
    "society": {"population": 100},
    "regression": {"population": 40},
    "budgeting": {"population": 20, "days": 14},
    "digits": {"examples_made": 40},
    "digits-design": {"examples_made": 40, "epochs": 1, "population": 6},
    "crowd-barriers": SMALL_CROWD,
    "crowd-calibration": SMALL_CROWD,
    "crowd-behaviour": SMALL_CROWD,
}
EXPECTED_CHOICES = [
    (
        "onemax",
        "textbook mu+lambda cellular rank lexicase uniform flip_bits",
        "cma de eax pmx blend",
    ),
    ("sphere", "cma de es cultural sbx blend gaussian polynomial", "eax flip_bits order"),
    ("tsp", "eax simple order pmx inversion two_opt", "cma one_point flip_bits"),
    ("budgeting", "subtree_crossover hoist point_mutation", "de two_point state_crossover"),
]


class SimulatedKill(BaseException):
    """It ends a run in the middle, and no study records it as a failed run."""


@pytest.fixture(scope="module")
def two_workers():
    with reuse_workers(2) as workers:
        yield workers


def list_compatible_settings(problem, settings):
    """Return the settings for each algorithm and operator that the lab would offer."""
    config = resolve_run_config(problem, settings)
    choices = [{"algorithm": name} for name in list_compatible_algorithms(config)]
    base = {}
    if choices and len(list_configurable_slots(config)) < 3:
        base = {"algorithm": "simple"}
        config = resolve_run_config(problem, settings | base)
    slots = list_configurable_slots(config)
    return choices + [
        base | {slot: name} for slot in slots for name in list_compatible_operators(config, slot)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", PROBLEMS)
def test_problem_runs_resumes_loads_plots_and_compares(name, two_workers, tmp_path, monkeypatch):
    problem, settings = PROBLEMS[name], SMALL_SETTINGS.get(name, {}) | {"generations": 2, "seed": 3}
    uninterrupted = evosoc.run(problem, **settings)

    with monkeypatch.context() as patch:
        advance = Run.advance

        def advance_or_raise(run):
            if run.generation == 1:
                raise SimulatedKill
            advance(run)

        patch.setattr(checkpoint, "MIN_SAVE_INTERVAL_SECONDS", 0)
        patch.setattr(Run, "advance", advance_or_raise)
        with pytest.raises(SimulatedKill):
            evosoc.run(problem, out=tmp_path / "run", **settings)
    assert len(evosoc.load(tmp_path / "run").history) >= 1
    resumed = evosoc.run(problem, out=tmp_path / "run", **settings)
    np.testing.assert_equal(resumed.table, uninterrupted.table)
    loaded = evosoc.load(tmp_path / "run")
    np.testing.assert_equal(loaded.history["mean"].to_numpy(), uninterrupted.table["mean"])
    assert loaded.plot("history").axes[0].lines

    choices = list_compatible_settings(problem, SMALL_SETTINGS.get(name, {}))
    factor = {"choice": {str(choice): choice for choice in [{}, *choices]}}
    study = evosoc.compare(problem, factor, replicates=1, workers=two_workers, **settings)
    assert study.failures.to_dict("records") == []
    last_index = len(choices)
    assert study.rerun(last_index).record["mean"] == study.history["mean"].iloc[-1]


@pytest.mark.parametrize("name", PROBLEMS)
def test_problem_repeats_its_history_for_a_seed(name):
    settings = SMALL_SETTINGS.get(name, {}) | {"generations": 1, "seed": 3}
    first, second = (evosoc.run(name, **settings) for _ in range(2))
    assert first.generations == 1
    assert np.isfinite(first.best_fitness).all()
    assert first.history.equals(second.history)


@pytest.mark.parametrize(("name", "expected", "excluded"), EXPECTED_CHOICES)
def test_compatible_choices_fit_the_representation(name, expected, excluded):
    settings = list_compatible_settings(PROBLEMS[name], SMALL_SETTINGS.get(name, {}))
    choices = {choice for entry in settings for choice in entry.values()}
    assert set(expected.split()) <= choices
    assert choices.isdisjoint(excluded.split())
