"""The assumptions that evosoc makes about undocumented parts of DEAP and numpy."""

import array
import random

import numpy as np
import pytest
from deap import base, creator, gp

from evosoc.core.deap_internals import get_creator_arguments, get_replacement_class
from evosoc.core.rng import get_global_state_token, preserve_global_state, seed_global_rngs


@pytest.mark.parametrize("container", [list, array.array, np.ndarray])
def test_created_class_records_its_arguments_and_replaces_its_base(container):
    creator.create("InspectedIndividual", container, typecode="b")
    created_class = vars(creator).pop("InspectedIndividual")
    replacement = get_replacement_class(container)
    assert isinstance(created_class, creator.MetaCreator)
    assert (created_class.__base__, replacement is container) == (replacement, container is list)
    assert get_creator_arguments(created_class) == (
        "InspectedIndividual",
        replacement,
        {"typecode": "b"},
    )


def test_fitness_stores_only_its_weighted_values():
    fitness = type("Fitness", (base.Fitness,), {"weights": (-2.0,)})()
    assert vars(fitness) == {}
    fitness.values = (3.0,)
    assert vars(fitness) == {"wvalues": (-6.0,)}


def test_terminals_tell_names_from_constants_and_ephemerals():
    pset = gp.PrimitiveSet("main", 1)
    pset.addTerminal(2)
    pset.addEphemeralConstant("inspected_constant", random.random)
    name, constant, ephemeral = pset.terminals[object]
    assert (name.conv_fct, constant.conv_fct) == (str, repr)
    assert isinstance(ephemeral, gp.MetaEphemeral)
    assert vars(ephemeral)["func"] is random.random


def test_raw_mersenne_twister_state_is_its_key_and_position():
    with preserve_global_state():
        seed_global_rngs(1)
        np.random.random(3)
        _, key, position, *_ = np.random.get_state()
        assert get_global_state_token()[1] == key.tobytes() + np.int32(position).tobytes()


def test_other_bit_generator_is_not_read_as_raw_memory(monkeypatch):
    monkeypatch.delattr("ctypes.string_at")
    with preserve_global_state():
        np.random.set_bit_generator(np.random.PCG64(1))
        token = get_global_state_token()
        assert get_global_state_token() == token
        np.random.random()
        assert get_global_state_token() != token
