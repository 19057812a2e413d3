"""`Run` as a context manager and an iterable, and the compatibility checks that use it."""

import random

import pytest
import toolboxes

import evosoc
from evosoc import problems
from evosoc.runner.compatibility import list_compatible_algorithms, list_compatible_operators
from evosoc.runner.config import resolve_run_config
from evosoc.runner.run import Run


def test_reentered_run_equals_continuous_run_and_restores_global_state():
    toolbox, settings = toolboxes.create_decorated_toolbox(), {"population": 8, "generations": 4}
    run = Run(resolve_run_config(toolbox, settings), seed=1)
    for _ in run:
        # The caller's draws between generations must not reach the run.
        random.random()
    global_state = random.getstate()
    with run:
        result = run.finish()
    assert random.getstate() == global_state
    assert result.stopped_by == "generations"
    assert result.history.equals(evosoc.run(toolbox, seed=1, **settings).history)


def test_failed_initialization_restores_global_state():
    run = Run(resolve_run_config(problems.OneMax, {"algorithm": "de"}), seed=1)
    global_state = random.getstate()
    with pytest.raises(evosoc.SettingError):
        run.initialize()
    assert random.getstate() == global_state


@pytest.mark.parametrize("first_stall", [5, 6])
def test_stall_count_continues_after_resume(first_stall, tmp_path):
    problem, settings = problems.OneMax(length=6), {"population": 10, "seed": 1}
    uninterrupted = evosoc.run(problem, stall=6, generations=99, **settings)
    assert uninterrupted.stopped_by == "stall"
    first_settings = {"stall": first_stall} | settings
    evosoc.run(problem, generations=uninterrupted.generations - 2, out=tmp_path, **first_settings)
    resumed = evosoc.run(problem, stall=6, generations=99, out=tmp_path, **settings)
    assert resumed.history.equals(uninterrupted.history)


def test_optimiser_rejects_an_algorithm_without_ask_and_tell():
    with pytest.raises(evosoc.SettingError, match="does not support ask and tell"):
        evosoc.Optimiser(problems.Multiplexer(), seed=1)


def test_compatible_choices_follow_the_representation():
    bits, reals = (resolve_run_config(name, {}) for name in ("onemax", "sphere"))
    continuous_algorithms = {"de", "cma", "es"}
    assert continuous_algorithms <= set(list_compatible_algorithms(reals))
    assert continuous_algorithms.isdisjoint(list_compatible_algorithms(bits))
    assert {"simple", "textbook", "islands"} <= set(list_compatible_algorithms(bits))
    bit_mutations = list_compatible_operators(bits, "mutate")
    assert "flip_bits" in bit_mutations
    assert {"gaussian", "subtree_mutation", "two_opt"}.isdisjoint(bit_mutations)


def test_unfit_excludes_a_compatible_choice():
    toolbox = problems.OneMax().toolbox()
    toolbox.unfit = ("rank",)
    selections = list_compatible_operators(resolve_run_config(toolbox, {}), "select")
    assert "rank" not in selections
    assert "tournament" in selections


@pytest.mark.parametrize("error_class", [evosoc.SettingError, evosoc.ContractError])
def test_defect_in_an_algorithm_is_not_reported_as_incompatibility(error_class, monkeypatch):
    def raise_defect(self, context, size):
        raise error_class("A defect.")

    monkeypatch.setattr(evosoc.algorithms.ALGORITHMS["textbook"], "validate_problem", raise_defect)
    with pytest.raises(error_class, match="A defect"):
        list_compatible_algorithms(resolve_run_config("onemax", {}))
