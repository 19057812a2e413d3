"""GP workloads as a DEAP user would write them, with numpy primitives and quick clones."""

import random

import numpy as np
from deap import algorithms, base, creator, gp, tools

creator.create("LeastError", base.Fitness, weights=(-1.0,))
creator.create("Model", gp.PrimitiveTree, fitness=creator.LeastError)


def clone_quickly(tree, memo=None):
    clone = creator.Model(tree)
    clone.fitness.wvalues = tree.fitness.wvalues
    return clone


creator.Model.__deepcopy__ = clone_quickly

PRIMITIVES = {
    "add": (np.add, 2),
    "sub": (np.subtract, 2),
    "mul": (np.multiply, 2),
    "div": (lambda a, b: np.where(b != 0, np.divide(a, b), 1.0), 2),
    "max": (np.maximum, 2),
    "min": (np.minimum, 2),
    "log": (lambda a: np.log(np.abs(a) + 1e-300), 1),
    "exp": (lambda a: np.exp(np.minimum(a, 700)), 1),
    "average": (lambda a, b: (a + b) / 2, 2),
    "cutbetween": (lambda a, b, c: np.where(a < 1, b, c), 3),
}


def create_primitive_set(names, constant):
    pset = gp.PrimitiveSet("model", 2)
    for name in names:
        pset.addPrimitive(*PRIMITIVES[name], name=name)
    pset.addEphemeralConstant("constant", constant)
    return pset


def _draw_coefficient():
    return random.uniform(-1, 1)


def _draw_amount():
    return random.uniform(0, 100)


@np.errstate(all="ignore")
def run_regression(seed, inputs, targets):
    pset = create_primitive_set(["add", "sub", "mul", "div"], _draw_coefficient)

    def error(tree):
        mean = float(np.mean((gp.compile(tree, pset)(*inputs) - targets) ** 2))
        return (mean if mean < 1e30 else 1e30,)

    toolbox = base.Toolbox()
    toolbox.register("clone", clone_quickly)
    toolbox.register("evaluate", error)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=lambda pset, type_: gp.genGrow(pset, 0, 2), pset=pset
    )
    for slot in ("mate", "mutate"):
        toolbox.decorate(slot, gp.staticLimit(len, 50))
    random.seed(seed)
    trees = [creator.Model(gp.genHalfAndHalf(pset, 2, 4)) for _ in range(1000)]
    algorithms.eaSimple(trees, toolbox, 0.9, 0.1, 20, verbose=False)


@np.errstate(all="ignore")
def run_agent(seed, utility, memory=30, dates=100):
    """Edmonds and Moss's agent. Each model is compiled and measured only once."""
    random.seed(seed)
    pset = create_primitive_set(PRIMITIVES, _draw_amount)
    roots = pset.primitives[object]

    def model(nodes):
        tree = gp.PrimitiveTree(nodes)
        if len(tree) > 128 or (depth := tree.height) > 10:
            return grow_model()
        volume = len({node.name for node in tree} & set(pset.arguments))
        return tree, gp.compile(tree, pset), (1 + 0.02 * depth) / (1 + 0.05 * volume)

    def grow_model():
        return model(gp.genGrow(pset, 0, 2))

    def combine_models():
        root = random.choice(roots)
        branches = [gp.genGrow(pset, 0, 0), random.choice(models)[0], random.choice(models)[0]]
        return model([root, *(node for branch in branches[-root.arity :] for node in branch)])

    def cost(candidate):
        errors = candidate[1](actions, 100 - actions) - utilities
        error = (errors @ errors / len(errors)) ** 0.5
        return error * candidate[2] if error < np.inf else np.inf

    models = [grow_model() for _ in range(memory)]
    actions = np.array([random.uniform(0, 100)])
    for _ in range(dates - 1):
        utilities = utility(actions, 100 - actions)
        offspring = [
            combine_models() if random.random() < 0.5 else grow_model() for _ in range(memory)
        ]
        models = sorted(models + offspring, key=cost)[:memory]
        action = step = 50.0
        for _ in range(5):
            step /= 2
            left, right = (
                models[0][1](probe, 100 - probe) for probe in (action - step, action + step)
            )
            action += step if right > left or (right == left and random.random() < 0.5) else -step
        actions = np.append(actions, action)
