"""Selection equals DEAP's under ties and custom fitness classes. Typed trees are reproducible."""

import operator
import random

import numpy as np
import pytest
import toolboxes
from deap import base, gp, tools
from hypothesis import given
from hypothesis import strategies as st

import evosoc
from evosoc.operators.selection.deap_variants import select_nsga2_like_deap

pytestmark = pytest.mark.usefixtures("send_test_module_by_value")


@pytest.mark.parametrize("weights", [(-1.0,), (1.0, 1.0), (-1.0, 0.3), (1.0, -2.0, -1.0)])
@given(
    seed=st.integers(0, 10**6), size=st.integers(1, 60), level_count=st.sampled_from([2, 4, 9, 999])
)
def test_compiled_nsga2_selects_same_indices_as_deap(weights, seed, size, level_count):
    rng = np.random.default_rng(seed)
    scores, count = (
        rng.integers(0, level_count, (size, len(weights))) / 10,
        rng.integers(1, size + 1),
    )
    fitness_class = type("Fitness", (base.Fitness,), {"weights": weights})
    members = [
        type("Member", (), {"index": index, "fitness": fitness_class(tuple(values))})
        for index, values in enumerate(scores.tolist())
    ]
    indices = select_nsga2_like_deap(scores * np.sign(weights), count, rng, weights=weights)
    assert indices.tolist() == [member.index for member in tools.selNSGA2(members, count)]


@pytest.mark.parametrize("sort", ["standard", "log"])
def test_run_selects_same_survivors_as_deap(sort):
    toolbox = toolboxes.create_two_objective_toolbox()
    toolbox.register("select", tools.selNSGA2, nd=sort)
    settings = {"algorithm": "mu+lambda", "population": 30, "generations": 5, "seed": 1}
    wrapped = evosoc.run(toolbox, select=lambda *arguments: toolbox.select(*arguments), **settings)
    result = evosoc.run(toolbox, **settings)
    assert result.plan["select"] == ("twin" if sort == "standard" else "foreign")
    assert result.population == wrapped.population


class FeasibleFirst(base.Fitness):
    def dominates(self, other, obj=slice(None)):
        violation, other_violation = (max(0.5 - side.values[0], 0) for side in (self, other))
        if violation or other_violation:
            return violation < other_violation
        return super().dominates(other, obj)


class FlaggedFitness(base.Fitness):
    feasible = True

    def __le__(self, other):
        return (self.feasible, self.wvalues) <= (other.feasible, other.wvalues)

    def __lt__(self, other):
        return (self.feasible, self.wvalues) < (other.feasible, other.wvalues)

    def __deepcopy__(self, memo):
        clone = super().__deepcopy__(memo)
        clone.feasible = self.feasible
        return clone


def create_real_toolbox(fitness_base, weights, evaluate):
    toolbox = toolboxes.create_string_toolbox(
        weights=weights, length=2, gene=(random.random,), fitness_base=fitness_base
    )
    toolbox.register("evaluate", evaluate)
    toolbox.register("mate", tools.cxSimulatedBinaryBounded, eta=20, low=0, up=1)
    toolbox.register("mutate", tools.mutPolynomialBounded, eta=20, low=0, up=1, indpb=0.5)
    return toolbox


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "mu+lambda", "select": tools.selNSGA2},
        {"algorithm": "mu+lambda", "select": "nsga2"},
        {"algorithm": "nsga2"},
    ],
)
def test_overridden_dominates_determines_front(settings):
    toolbox = create_real_toolbox(FeasibleFirst, (-1.0, -1.0), lambda x: (x[0], 1 - x[0] + x[1]))
    settings = settings | {"population": 30, "seed": 1}
    assert evosoc.run(toolbox, generations=0, **settings).front_scores[:, 0].min() >= 0.5
    assert evosoc.run(toolbox, generations=10, **settings).scores[:, 0].min() >= 0.5


def evaluate_and_flag(individual):
    individual.fitness.feasible = individual[0] >= 0.5
    return (individual[0],)


@pytest.mark.parametrize(
    "settings", [{}, {"select": "tournament", "elite": 2}, {"algorithm": "de"}, {"workers": 2}]
)
@pytest.mark.slow
def test_fitness_attributes_determine_order(settings, tmp_path):
    toolbox = create_real_toolbox(FlaggedFitness, (-1.0,), evaluate_and_flag)
    settings = settings | {"population": 30, "seed": 1}
    evosoc.run(toolbox, generations=3, out=tmp_path, **settings)
    result = evosoc.run(toolbox, generations=15, out=tmp_path, **settings)
    assert 0.5 <= result.best_fitness <= np.median(result.scores) < 0.53
    assert result.history.equals(evosoc.run(toolbox, generations=15, **settings).history)


def create_typed_toolbox(crossover):
    """New types each time, so that their addresses differ."""
    node_types = [type(f"Type{index}", (), {}) for index in range(5)]
    pset = gp.PrimitiveSetTyped("main", [], node_types[0])
    for index, node_type in enumerate(node_types):
        arguments = [node_types[index - 1], node_types[index - 2]]
        pset.addPrimitive(operator.add, arguments, node_type, name=f"add{index}")
        pset.addTerminal(index, node_type, name=f"leaf{index}")
    tree_class, toolbox = toolboxes.create_individual_class(gp.PrimitiveTree), base.Toolbox()
    toolbox.register("individual", lambda: tree_class(gp.genFull(pset, 2, 3)))
    toolbox.register("evaluate", len)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", crossover)
    toolbox.decorate("mate", gp.staticLimit(len, 60))
    return toolbox


@pytest.mark.parametrize(
    "crossover", [gp.cxOnePoint, lambda *parents: gp.cxOnePointLeafBiased(*parents, 0.2)]
)
def test_typed_crossover_is_reproducible(crossover):
    settings = {"population": 20, "generations": 5, "mutpb": 0, "seed": 1}
    results = [evosoc.run(create_typed_toolbox(crossover), **settings) for _ in range(5)]
    assert len({tuple(map(str, result.population)) for result in results}) == 1
    assert "set" not in vars(gp)
