"""`Engine` fulfils the `AlgorithmContext` contract with both storage back ends."""

import contextlib
import random

import numpy as np
import pytest
import toolboxes

from evosoc import operators
from evosoc.adapter.toolbox import read_toolbox
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext
from evosoc.core.rng import RandomStreams
from evosoc.core.user_state import UserState
from evosoc.engine.context import Engine
from evosoc.engine.factory import build_engine
from evosoc.engine.options import EngineOptions
from evosoc.errors import ContractError

POPULATION_SIZE = 6
NO_PAIRS = (EMPTY_INDICES, EMPTY_INDICES)
BOTH_BACKENDS = pytest.mark.parametrize("uses_arrays", [True, False])


@contextlib.contextmanager
def open_engine(uses_arrays=True, **options):
    """Yield an engine for OneMax, and its evaluated initial population."""
    toolbox = toolboxes.create_string_toolbox()
    toolbox.mutate.keywords["indpb"] = 1
    streams = RandomStreams(1)
    with streams.use_as_global_rng():
        engine, population = build_engine(
            read_toolbox(toolbox),
            streams,
            UserState({"evaluate": toolbox.evaluate}),
            EngineOptions(accelerate=uses_arrays, **options),
            POPULATION_SIZE,
        )
        assert engine.uses_arrays == uses_arrays
        engine.assign_scores(population, engine.evaluate(population))
        yield engine, population


def test_engine_overrides_every_member_of_the_protocol():
    assert AlgorithmContext.__protocol_attrs__ <= vars(Engine).keys()


@BOTH_BACKENDS
@pytest.mark.parametrize(
    ("fitness_type", "expected_indices"), [("deterministic", [1]), ("noisy", [0, 1])]
)
def test_create_offspring_copies_parents(uses_arrays, fitness_type, expected_indices):
    with open_engine(uses_arrays, fitness_type=fitness_type) as (engine, population):
        original = engine.to_array(population).copy()
        offspring = engine.create_offspring(population, np.array([2, 2]), NO_PAIRS, np.array([1]))
    assert engine.to_array(offspring).tolist() == [original[2].tolist(), (1 - original[2]).tolist()]
    assert offspring.unevaluated_indices.tolist() == expected_indices
    assert np.array_equal(engine.to_array(population), original)


@BOTH_BACKENDS
@pytest.mark.parametrize(("fitness_type", "first_index"), [("deterministic", 6), ("noisy", 0)])
def test_parents_are_reevaluated_only_if_scores_expire(uses_arrays, fitness_type, first_index):
    with open_engine(uses_arrays, fitness_type=fitness_type) as (engine, population):
        candidates = engine.prepend_parents(population, engine.sample_offspring(2))
    assert candidates.unevaluated_indices.tolist() == list(range(first_index, POPULATION_SIZE + 2))


def test_convert_to_objects_keeps_genes_and_scores():
    with open_engine() as (engine, population):
        converted = engine.convert_to_objects(population)
    assert (engine.uses_arrays, engine.create_plan()["mate"]) == (False, "foreign")
    assert converted.genomes.tolist() == population.genomes.tolist()
    values = [list(individual.fitness.values) for individual in converted.genomes]
    assert values == population.scores.tolist()


def test_preserve_rng_state_restores_all_streams():
    def draw_numbers():
        genes = engine.sample_offspring(1).genomes.tolist()
        own_numbers = engine.rng.random(), engine.environment_rng.random()
        return genes, own_numbers, random.random(), np.random.random()

    with open_engine() as (engine, _):
        with engine.preserve_rng_state():
            expected = draw_numbers()
        assert draw_numbers() == expected != draw_numbers()


def test_undeclared_slot_raises_contract_error():
    with open_engine(breeding_slots=()) as (engine, population):
        with pytest.raises(ContractError, match="Add 'select' to its class attribute"):
            engine.select(population, 2)
        with pytest.raises(ContractError, match="Add 'mutate' to its class attribute"):
            engine.create_offspring(population, np.arange(2), NO_PAIRS, np.arange(2))


def test_find_operator_settings_matches_compiled_equivalent():
    with open_engine() as (engine, _):
        assert engine.find_operator_settings("select", operators.tournament) == {"size": 3}
        assert engine.find_operator_settings("select", operators.roulette) is None
