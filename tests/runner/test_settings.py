"""How settings are resolved: signatures, `toolbox.defaults` and clashing names."""

import inspect

import pytest

import evosoc
from evosoc import problems
from evosoc.runner.config import resolve_run_config
from evosoc.runner.options import RunOptions
from evosoc.runner.settings import RunSettings
from evosoc.runner.termination import TerminationCriteria


def create_toolbox(**defaults):
    toolbox = problems.OneMax(length=12).toolbox()
    toolbox.defaults = {"population": 8} | defaults
    return toolbox


def has_zero_first(individual):
    return individual[0] == 0


def test_run_declares_and_documents_every_run_setting():
    declared_names = {*inspect.signature(evosoc.run).parameters, *RunSettings.__optional_keys__}
    assert {*RunOptions.model_fields, *TerminationCriteria.model_fields} <= declared_names
    headings = [line for line in inspect.getdoc(evosoc.run).splitlines() if line[:1].isalpha()]
    documented_names = {name for line in headings for name in line.split(" : ")[0].split(", ")}
    assert declared_names - documented_names == {"settings"}


@pytest.mark.parametrize(
    ("defaults", "expected_message"),
    [
        ({"populaton": 7}, "'populaton'. Did you mean 'population'"),
        ({"elit": 2}, "'elit'. Did you mean 'elite'"),
        ({"mesure": "profit"}, "Did you mean 'measure'"),
        ({"seed": 1}, "cannot set 'seed'"),
        ({"seconds": -1}, "seconds=-1"),
        ({"evaluations": 3}, "too small for the initial population"),
        ({"budget": "time"}, "budget='time'"),
    ],
)
def test_invalid_defaults_are_rejected(defaults, expected_message):
    with pytest.raises(evosoc.SettingError, match=expected_message):
        evosoc.run(create_toolbox(**defaults), seed=1)


@pytest.mark.parametrize(
    "settings",
    [
        {"evaluations": 40},
        {"stall": 2},
        {"target": 9},
        {"fitness": "noisy"},
        {"constraints": has_zero_first, "penalty": 0.5},
        {"local_search": "baldwin", "tries": 2},
        {"elite": 3},
        {"algorithm.elite": 3},
        {"select": "rank"},
        {"select.size": 5},
        {"islands": 2, "interval": 1},
        {"algorithm": "mu+lambda", "lambda_": 3},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_default_has_the_effect_of_the_same_argument(settings):
    if not settings.keys() & TerminationCriteria.model_fields:
        settings = settings | {"generations": 5}
    from_defaults = evosoc.run(create_toolbox(**settings), seed=1)
    from_arguments = evosoc.run(create_toolbox(), seed=1, **settings)
    baseline = evosoc.run(create_toolbox(), generations=5, seed=1)
    assert from_defaults.history.equals(from_arguments.history)
    assert not from_defaults.history.equals(baseline.history)


def test_criteria_of_the_call_replace_those_of_the_defaults():
    toolbox = create_toolbox(seconds=1e-9)
    assert evosoc.run(toolbox, seed=1).stopped_by == "seconds"
    assert evosoc.run(toolbox, generations=3, seed=1).generations == 3


def test_explicit_none_overrides_a_default():
    toolbox = create_toolbox(constraints=has_zero_first, penalty=2, islands=2, generations=2)
    result = evosoc.run(toolbox, constraints=None, islands=None, seed=1)
    assert result.history.equals(evosoc.run(create_toolbox(generations=2), seed=1).history)


def test_problem_owns_a_clashing_name_unless_it_has_a_prefix():
    settings = {"algorithm": "es", "steps": 50, "algorithm.steps": "each"}
    config = resolve_run_config(problems.Pole, settings)
    assert (config.problem.steps, config.algorithm.steps) == (50, "each")
    config = resolve_run_config("pole", {"algorithm": "es", "problem.steps": 50, "steps": "each"})
    assert (config.problem.steps, config.algorithm.steps) == (50, "each")


def test_algorithm_prefix_reaches_islands_and_their_algorithm():
    settings = {"algorithm.islands": 2, "algorithm.interval": 3, "algorithm.opponents": 5}
    algorithm = resolve_run_config(problems.Fogel(), settings).algorithm
    assert (algorithm.islands, algorithm.interval, algorithm.within.opponents) == (2, 3, 5)


@pytest.mark.parametrize(
    ("subject", "settings", "expected_message"),
    [
        (problems.Fogel, {"opponents": 5}, "both Fogel and .* 'algorithm.opponents'"),
        (problems.OneMax, {"algorithm.elit": 1}, "Did you mean 'algorithm.elite'"),
        (problems.OneMax, {"problem.lenght": 1}, "Did you mean 'length'"),
        (problems.OneMax, {"elite": 1, "algorithm.elite": 2}, "elite is given twice"),
        (problems.OneMax, {"length": 4, "problem.length": 5}, "length is given twice"),
        (create_toolbox(), {"problem.length": 4}, "toolbox has no problem settings"),
        ("onemx", {}, "Did you mean 'onemax'"),
    ],
)
def test_invalid_names_are_explained(subject, settings, expected_message):
    with pytest.raises(evosoc.SettingError, match=expected_message):
        evosoc.run(subject, seed=1, **settings)
