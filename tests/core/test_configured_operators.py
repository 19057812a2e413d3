"""Operators show their signatures, and return a configured operator when given only settings."""

import functools
import inspect
import pickle
import pydoc
import random

import cloudpickle
import numpy as np
import pytest
from deap import algorithms, base

import evosoc
from evosoc import operators, problems
from evosoc.core.operators import ConfiguredOperator
from evosoc.errors import ContractError, SettingError
from evosoc.storage.fingerprint import compute_fingerprint


@evosoc.fitness(kind="deterministic")
def count_matches(genomes, rng, *, n: int = 1):
    """Return the number of genes that equal `n`."""
    return (genomes == n).sum(axis=1)


@evosoc.simulated(trials=2)
def simulate_sum(genome, seed, *, scale: float = 1.0):
    return scale * genome.sum()


def format_signature(function):
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([entry.replace(annotation=entry.empty) for entry in parameters]))


@pytest.mark.parametrize(
    ("operator", "expected"),
    [
        (count_matches, "(genomes, rng=None, *, n=1)"),
        (simulate_sum, "(genomes, rng=None, *, scale=1.0, trials=2)"),
        (
            evosoc.sampler(lambda count, generator, length: None),
            "(n, rng=None, *, length, weights=(1.0,))",
        ),
        (
            evosoc.selection(lambda fitness, k, rng, *, genomes, size=2: None),
            "(fitness, k, rng=None, *, genomes, size=2)",
        ),
        (
            evosoc.crossover(lambda genomes, left, right, rng, rate=0.5: None, in_place=True),
            "(first, second, /, rng=None, *, rate=0.5)",
        ),
        (
            evosoc.mutation(lambda genomes, rng, *, population, rate=0.5: None),
            "(genomes, /, rng=None, *, rate=0.5)",
        ),
        (count_matches(n=0), "(genomes, rng=None, *, n=0)"),
    ],
)
def test_signature_is_that_of_a_call_on_arrays(operator, expected):
    assert format_signature(operator) == expected


@pytest.mark.parametrize("name", operators.catalogue())
def test_help_shows_the_settings_and_the_docstring(name):
    operator = operators.catalogue()[name]
    text = pydoc.plain(pydoc.render_doc(operator))
    assert operator.__doc__.splitlines()[0] in text
    assert f"{name}(" in text
    assert "rng=None" in text
    assert (
        operator.settings_class.model_fields.keys() <= inspect.signature(operator).parameters.keys()
    )


def test_configured_operator_keeps_the_docstring_and_can_be_configured_again():
    configured = operators.tournament(size=3)
    assert configured.__doc__ == operators.tournament.__doc__
    assert (repr(configured), repr(configured(size=4))) == (
        "tournament(size=3)",
        "tournament(size=4)",
    )


def test_operators_do_not_bind_as_class_attributes():
    class Model:
        plain, configured = count_matches, count_matches(n=0)

    assert (Model().plain([0, 0, 1]), Model().configured([0, 0, 1])) == ((1.0,), (2.0,))


@pytest.mark.parametrize(
    ("operator", "settings", "message"),
    [
        (operators.tournament, {"size": 0}, "size=0"),
        (operators.tournament, {"siz": 3}, "Did you mean 'size'"),
        (operators.random_bits, {"lenght": 3}, "Did you mean 'length'"),
        (operators.random_bits, {"weights": (0,)}, "weights"),
        (simulate_sum, {"trials": 0}, "trials=0"),
    ],
)
def test_settings_are_validated_at_once(operator, settings, message):
    with pytest.raises(SettingError, match=message):
        operator(**settings)


def test_required_setting_can_be_supplied_later(rng):
    sampler = operators.random_integers(high=3)
    assert sampler(2, rng, length=5).shape == (2, 5)
    with pytest.raises(SettingError, match="needs the setting 'length'"):
        sampler(2, rng)


def test_inputs_given_by_keyword_are_not_settings(rng):
    individuals = operators.random_bits(length=4, weights=(-1.0,))(n=3)
    assert [individual.fitness.weights for individual in individuals] == [(-1.0,)] * 3
    assert operators.random_bits(n=3, length=4, rng=rng).shape == (3, 4)
    assert count_matches(individual=[1, 1, 0]) == (2.0,)
    assert count_matches(genomes=[[1, 1, 0]], rng=rng).tolist() == [2]
    assert isinstance(count_matches(n=0), ConfiguredOperator)
    for index, individual in enumerate(individuals):
        individual.fitness.values = (index,)
    assert operators.best(individuals=individuals, k=1)[0] is individuals[0]


def test_run_equals_that_of_a_partial_and_resumes_its_directory(tmp_path):
    def run(select, **settings):
        return evosoc.run(problems.OneMax(length=30), select=select, seed=1, **settings).history

    expected = run((operators.tournament, {"size": 7}), generations=4)
    assert not run(operators.tournament, generations=4).equals(expected)
    run(functools.partial(operators.tournament, size=7), generations=2, out=tmp_path)
    assert run(operators.tournament(size=7), generations=4, out=tmp_path).equals(expected)


def create_toolbox(is_configured):
    toolbox = base.Toolbox()
    for operator, settings in [
        (operators.random_bits, {"length": 12}),
        (count_matches, {"n": 0}),
        (operators.tournament, {"size": 4}),
        (operators.two_point, {}),
        (operators.flip_one, {"chance": 0.5}),
    ]:
        if is_configured:
            toolbox.register(operator.slot, operator(**settings))
        else:
            toolbox.register(operator.slot, operator, **settings)
    return toolbox


def test_registered_operators_equal_registered_settings():
    def describe(toolbox):
        result = evosoc.run(toolbox, generations=3, population=10, seed=1)
        random.seed(1)
        final, _ = algorithms.eaSimple(toolbox.population(n=8), toolbox, 0.5, 0.5, 3, verbose=False)
        return result.genomes.tolist(), str(result.plan), final, compute_fingerprint({"": toolbox})

    assert describe(create_toolbox(True)) == describe(create_toolbox(False))


def test_factor_levels_are_labelled_by_their_settings():
    levels = [operators.tournament(size=2), operators.tournament(size=5)]
    study = evosoc.compare(
        problems.OneMax(length=10),
        {"select": levels},
        replicates=2,
        generations=1,
        seed=1,
        workers=1,
    )
    assert set(study.runs["select"]) == {"tournament(size=2)", "tournament(size=5)"}


@pytest.mark.parametrize("is_configured", [True, False])
def test_registered_operator_survives_standard_pickling(is_configured):
    select = create_toolbox(is_configured).select
    fitness = np.arange(9.0)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(select))(fitness, 20, np.random.default_rng(1)),
        operators.tournament(fitness, 20, np.random.default_rng(1), size=4),
    )


def test_local_operator_is_pickled_by_value():
    evaluate = evosoc.fitness(lambda genomes, rng, *, scale: scale * genomes[:, 0], weights=(-1,))
    restored = pickle.loads(cloudpickle.dumps(evaluate(scale=2)))
    assert (restored([4]), restored.func.weights) == ((8.0,), (-1,))


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("sampler", "bounds"),
        ("selection", "sees"),
        ("crossover", "accepts"),
        ("mutation", "in_place"),
        ("fitness", "kind"),
        ("simulated", "trials"),
    ],
)
def test_decorators_list_their_options(name, option):
    assert option in inspect.signature(getattr(evosoc, name)).parameters


def test_decorators_reject_invalid_functions_and_options():
    with pytest.raises(ContractError, match=r"must take \(fitness, k, rng\)"):
        evosoc.selection(lambda fitness, k: None)
    with pytest.raises(SettingError, match="Did you mean 'order'"):
        evosoc.selection(lambda fitness, k, rng: None, sees="ordre")


def test_agents_breed_with_a_configured_operator():
    def list_actions(operator):
        pset = operators.trees.primitive_set(["price"], constants=(0, 20))
        agent, actions = evosoc.Agent(pset, (0, 10), breeding={operator: 1}, seed=1), []
        for _ in range(6):
            actions.append(agent.act())
            agent.observe(actions[-1] * (10 - actions[-1]))
        return actions, str(agent.model())

    mutate = operators.subtree_mutation
    assert list_actions(mutate) == list_actions(mutate(depth=2)) != list_actions(mutate(depth=4))
