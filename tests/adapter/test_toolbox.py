"""A toolbox is read once, into a specification that no run modifies."""

import dataclasses

import pytest
import toolboxes
from deap import gp, tools

import evosoc
from evosoc import operators
from evosoc.adapter.equivalents import substitute_compiled_operator
from evosoc.adapter.slots import parse_slot
from evosoc.adapter.toolbox import ToolboxSnapshot, read_toolbox
from evosoc.adapter.typed_crossover import order_gp_types


def test_spec_is_immutable_and_independent_of_toolbox():
    toolbox = toolboxes.create_string_toolbox()
    spec = read_toolbox(toolbox)
    toolbox.register("mate", tools.cxOnePoint)
    assert (spec.mate.func, spec.improve) == (tools.cxTwoPoint, None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        spec.mate = None


def test_substitution_returns_new_slot():
    slot = parse_slot(read_toolbox(toolboxes.create_string_toolbox()), "select")
    compiled = substitute_compiled_operator(slot, accelerate=True)
    assert (compiled.operator, compiled.settings) == (operators.tournament, {"size": 3})
    assert (slot.path, compiled.path) == ("foreign", "twin")


def test_snapshot_finds_registered_functions_and_edited_keywords():
    toolbox = toolboxes.create_string_toolbox()
    snapshot = ToolboxSnapshot(toolbox)
    assert not snapshot.has_changed()
    toolbox.mutate.keywords["indpb"] = 0.5
    assert snapshot.has_changed()
    toolbox.register("mate", tools.cxOnePoint)
    assert snapshot.find_changed_slots() == ["mate", "mutate"]


def test_invalid_entry_is_an_error_only_if_the_algorithm_calls_it():
    toolbox = toolboxes.create_decorated_toolbox()
    toolbox.select = "tournament"
    assert evosoc.run(toolbox, algorithm="de", bounds=(0, 1), generations=1, seed=1).generations
    with pytest.raises(evosoc.EvosocError, match=r"toolbox\.select must be a function"):
        evosoc.run(toolbox, generations=1, seed=1)


@pytest.mark.parametrize("crossover", [gp.cxOnePoint, gp.cxOnePointLeafBiased])
def test_deap_typed_crossover_looks_up_set_in_its_module(crossover):
    """`order_gp_types` depends on this detail of DEAP."""
    assert {"set", "intersection"} <= set(crossover.__code__.co_names)
    with order_gp_types():
        assert crossover.__globals__["set"]([3, 1, 2]).intersection({1, 3}) == [3, 1]
