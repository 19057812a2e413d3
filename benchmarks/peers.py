"""The workloads as a user of each peer would write them, in that peer's fastest form.

OneMax uses tournaments of 3, two-point crossover at 0.6, and one flipped bit a genome.
"""

import array
import copy
import random
import time

import numpy as np


def create_deap_class(container, **attributes):
    from deap import base, creator

    name = f"Bits_{container.__name__}"
    if not hasattr(creator, name):
        creator.create(f"{name}_fitness", base.Fitness, weights=(1.0,))
        creator.create(name, container, fitness=getattr(creator, f"{name}_fitness"), **attributes)
    return getattr(creator, name)


def create_deap_onemax(length, arrays=False):
    from deap import base, tools

    individual_class = (
        create_deap_class(array.array, typecode="b") if arrays else create_deap_class(list)
    )
    toolbox = base.Toolbox()
    toolbox.register("bit", random.randint, 0, 1)
    toolbox.register("individual", tools.initRepeat, individual_class, toolbox.bit, length)
    toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    toolbox.register("evaluate", lambda individual: (sum(individual),))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", tools.cxTwoPoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=1 / length)
    if arrays:

        def clone_quickly(individual):
            clone = individual_class(individual)
            clone.fitness.wvalues = individual.fitness.wvalues
            return clone

        toolbox.register("clone", clone_quickly)
        toolbox.register("individual", lambda: individual_class(random.choices((0, 1), k=length)))
        toolbox.register("population", tools.initRepeat, list, toolbox.individual)
    return toolbox


def hide_operators(toolbox):
    """The same toolbox behind lambdas, so that evosoc has nothing to accelerate."""
    wrapped = copy.copy(toolbox)
    wrapped.register("population", lambda n: toolbox.population(n))
    wrapped.register("select", lambda pool, k: toolbox.select(pool, k))
    wrapped.register("mate", lambda first, second: toolbox.mate(first, second))
    wrapped.register("mutate", lambda individual: toolbox.mutate(individual))
    return wrapped


def run_ea_simple(toolbox, seed, population, generations, cxpb=0.6, mutpb=1.0):
    from deap import algorithms

    random.seed(seed)
    members, _ = algorithms.eaSimple(
        toolbox.population(population), toolbox, cxpb, mutpb, generations, verbose=False
    )
    return max(member.fitness.values[0] for member in members)


def run_numpy_onemax(seed, population, length, generations):
    rng, half = np.random.default_rng(seed), population // 2
    positions, rows = np.arange(length, dtype=np.int16), np.arange(population)
    bits = rng.integers(0, 2, (population, length), dtype=np.int8)
    ones = bits.sum(axis=1, dtype=np.int32)
    for _ in range(generations):
        entrants = rng.integers(0, population, (population, 3))
        bits = bits[entrants[rows, ones[entrants].argmax(axis=1)]]
        cuts = np.sort(rng.integers(0, length + 1, (half, 2), dtype=np.int16), axis=1)
        cuts *= rng.random((half, 1)) < 0.6
        exchanged = (bits[:half] ^ bits[half:]) & (
            (cuts[:, :1] <= positions) & (positions < cuts[:, 1:])
        )
        bits[:half] ^= exchanged
        bits[half:] ^= exchanged
        bits.reshape(-1)[rng.integers(0, bits.size, rng.binomial(bits.size, 1 / length))] ^= 1
        ones = bits.sum(axis=1, dtype=np.int32)
    return ones.max()


def create_evosax_onemax(population, length, generations):
    """evosax has only real genes, so those above zero count as ones."""

    def cost(genes):
        return -(genes > 0).sum(axis=1).astype("float32")

    return create_evosax_run(cost, population, length, generations, 0.1)


def create_evosax_run(cost, population, length, generations, sigma):
    """A compiled run by seed."""
    import jax
    import optax
    from evosax.algorithms import SimpleGA

    search = SimpleGA(
        population, jax.numpy.zeros(length), std_schedule=optax.constant_schedule(sigma)
    )
    settings = search.default_params.replace(crossover_rate=0.5)

    def generation(state, key):
        genes, state = search.ask(key, state, settings)
        return search.tell(key, genes, cost(genes), state, settings)[0], None

    @jax.jit
    def run_compiled(key):
        genes = jax.random.normal(key, (population, length))
        state = search.init(key, genes, cost(genes), settings)
        return jax.lax.scan(generation, state, jax.random.split(key, generations))[0].best_fitness

    return lambda seed: float(run_compiled(jax.random.key(seed)))


def run_deap_axelrod(seed):
    """50 round robins of 20 lookup tables, 151 moves a game, bred with DEAP."""
    from deap import algorithms, base, tools

    payoffs = (1, 5, 0, 3)

    def game(first_table, second_table, first_history, second_history):
        first_score = second_score = 0
        for _ in range(151):
            first_move, second_move = first_table[first_history], second_table[second_history]
            first_outcome, second_outcome = (
                first_move * 2 + second_move,
                second_move * 2 + first_move,
            )
            first_score += payoffs[first_outcome]
            second_score += payoffs[second_outcome]
            first_history, second_history = (
                (first_history * 4 + first_outcome) & 63,
                (second_history * 4 + second_outcome) & 63,
            )
        return first_score, second_score

    random.seed(seed)
    toolbox = base.Toolbox()
    toolbox.register("mate", tools.cxOnePoint)
    toolbox.register("mutate", tools.mutFlipBit, indpb=0.5 / 70)
    members = [create_deap_class(list)(random.choices((0, 1), k=70)) for _ in range(20)]
    for _ in range(50):
        tables, totals = list(map(list, members)), [0] * 20
        histories = [int("".join(map(str, table[64:])), 2) for table in tables]
        for one in range(20):
            for other in range(one):
                scores = game(tables[one], tables[other], histories[one], histories[other])
                totals[one] += scores[0]
                totals[other] += scores[1]
        for member, total in zip(members, totals, strict=True):
            member.fitness.values = (total,)
        members = algorithms.varAnd(tools.selTournament(members, 20, 2), toolbox, 0.6, 1.0)


def time_axelrod_library(seed, noise):
    """One round robin of 20 memory-3 lookup tables."""
    import axelrod
    from axelrod.strategies.lookerup import Plays

    rng, moves = random.Random(seed), tuple(axelrod.Action)
    depth = Plays(3, 3, 0)
    players = [
        axelrod.LookerUp(
            pattern=rng.choices(moves, k=64),
            parameters=depth,
            initial_actions=tuple(rng.choices(moves, k=3)),
        )
        for _ in range(20)
    ]
    start_time = time.perf_counter()
    for one in range(20):
        for other in range(one):
            match = axelrod.Match(
                (players[one], players[other]), turns=151, noise=noise, seed=rng.getrandbits(31)
            )
            match.play()
            match.final_score()
    return time.perf_counter() - start_time
