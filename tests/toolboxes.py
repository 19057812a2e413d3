"""Toolboxes in plain DEAP, which import nothing from evosoc."""

import array
import itertools
import operator
import random

import numpy as np
from deap import base, creator, gp, tools
from scipy import stats

_CLASS_COUNTER = itertools.count()


def create_individual_class(
    container=list, weights=(1.0,), fitness_base=base.Fitness, **attributes
):
    """Return a new `creator` class with a unique name."""
    name = f"Individual{next(_CLASS_COUNTER)}"
    creator.create(f"{name}Fitness", fitness_base, weights=weights)
    creator.create(name, container, fitness=getattr(creator, f"{name}Fitness"), **attributes)
    return getattr(creator, name)


def sum_genes(individual):
    """Return the sum of the genes, as a DEAP fitness tuple."""
    return (float(sum(individual)),)


def create_string_toolbox(container=list, weights=(1.0,), length=30, gene=None, **attributes):
    """Return DEAP's OneMax. `gene` is a function and its arguments, which replace random bits."""
    individual_class = create_individual_class(container, weights, **attributes)
    toolbox = base.Toolbox()
    toolbox.register("gene", *(gene or (random.randint, 0, 1)))
    toolbox.register("individual", tools.initRepeat, individual_class, toolbox.gene, length)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", sum_genes)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.05)
    toolbox.register("select", tools.selTournament, tournsize=3)
    return toolbox


def create_array_toolbox():
    """Return OneMax on `array.array` individuals."""
    return create_string_toolbox(array.array, typecode="b")


def create_ndarray_toolbox():
    """Return OneMax on `numpy.ndarray` individuals."""
    toolbox = create_string_toolbox(np.ndarray)
    toolbox.register("mate", tools.cxUniform, indpb=0.3)
    return toolbox


def create_integer_toolbox():
    """Return a minimisation of integers that do not fit in one byte."""
    toolbox = create_string_toolbox(weights=(-1.0,), gene=(random.randint, -3, 300))
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutUniformInt, low=-3, up=300, indpb=0.1)
    return toolbox


def _cross_sets(first, second):
    intersection = first & second
    second ^= first
    first &= intersection
    return first, second


def create_set_toolbox():
    """Return a toolbox of set individuals with user-defined operators."""
    toolbox = create_string_toolbox(set, length=8, gene=(random.randrange, 40))
    toolbox.register("mate", _cross_sets)
    toolbox.register("mutate", _replace_item)
    return toolbox


def _replace_item(individual):
    if len(individual) > 1:
        individual.discard(random.choice(sorted(individual)))
    individual.add(random.randrange(40))
    return (individual,)


def create_ragged_toolbox():
    """Return a toolbox whose crossover changes the length of genomes."""
    toolbox = create_string_toolbox(length=8)
    toolbox.register("mate", tools.cxMessyOnePoint)
    toolbox.register("evaluate", lambda individual: (sum(individual) - 0.6 * len(individual),))
    return toolbox


def create_two_objective_toolbox():
    """Return a toolbox with two conflicting objectives and `selNSGA2`."""
    toolbox = create_string_toolbox(weights=(1.0, -1.0))
    toolbox.register("evaluate", lambda individual: (sum(individual[:20]), sum(individual[10:])))
    toolbox.register("select", tools.selNSGA2)
    return toolbox


def clip_children(function):
    """Decorate an operator so that it clips genes to [0, 1]."""

    def wrapper(*arguments, **keywords):
        children = function(*arguments, **keywords)
        for child in children:
            child[:] = [min(max(gene, 0.0), 1.0) for gene in child]
        return children

    return wrapper


def create_decorated_toolbox():
    """Return a real-valued toolbox whose operators have a decorator."""
    toolbox = create_string_toolbox(length=10, gene=(random.random,))
    toolbox.register("mate", tools.cxBlend, alpha=0.5)
    toolbox.register("mutate", tools.mutGaussian, mu=0, sigma=0.5, indpb=0.3)
    toolbox.decorate("mate", clip_children)
    toolbox.decorate("mutate", clip_children)
    return toolbox


def _draw_constant():
    return random.randint(-2, 2)


PRIMITIVES = gp.PrimitiveSet("main", 1)
for _primitive in (operator.add, operator.sub, operator.mul):
    PRIMITIVES.addPrimitive(_primitive, 2)
PRIMITIVES.addEphemeralConstant("small", _draw_constant)


def _compute_error(tree):
    function = gp.compile(tree, PRIMITIVES)
    return (min(1e3, sum(abs(function(x) - x**3 - x - 1) for x in (-2, -1, 0.5, 1.5))),)


def create_tree_toolbox():
    """Return a symbolic regression with `deap.gp`."""
    individual_class = create_individual_class(gp.PrimitiveTree, (-1.0,))
    toolbox = base.Toolbox()
    toolbox.register("expr", gp.genHalfAndHalf, pset=PRIMITIVES, min_=1, max_=2)
    toolbox.register("individual", tools.initIterate, individual_class, toolbox.expr)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", _compute_error)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=toolbox.expr, pset=PRIMITIVES)
    for slot in ("mate", "mutate"):
        toolbox.decorate(slot, gp.staticLimit(operator.attrgetter("height"), 4))
    return toolbox


def assert_same_frequencies(first, second):
    """Assert that two samples of hashable outcomes could come from one distribution."""
    outcomes = {*first, *second}
    table = [[sample.count(outcome) for outcome in outcomes] for sample in (first, second)]
    assert len(outcomes) == 1 or stats.chi2_contingency(table).pvalue > 1e-4


def sum_genes_with_noise(individual):
    """Return `sum_genes` plus noise from both global generators."""
    return (sum(individual) + random.gauss(0, 3) + np.random.normal(),)


BIT_STRING_CLASS = create_individual_class()


def create_bit_toolbox(evaluate=sum_genes, length=20):
    """Return OneMax with a fixed individual class, so that it can resume an earlier run."""
    toolbox = create_string_toolbox(length=length)
    toolbox.register("individual", tools.initRepeat, BIT_STRING_CLASS, toolbox.gene, length)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", evaluate)
    return toolbox
