"""Machines against the axelrod library, XCS against xcsf, and Lomborg's society against itself."""

import itertools
import resource
import time

import numpy as np
from timing import compare_timings, create_timer, measure_seconds, pin_to_one_core, print_header

import evosoc
from evosoc import operators, problems
from evosoc.problems.dilemma import Game, lookup_players, machine_players


def benchmark_machines():
    import axelrod

    strategies = [
        strategy
        for strategy in axelrod.all_strategies
        if strategy.strategy is axelrod.FSMPlayer.strategy
    ][:10]

    game = Game()

    def time_peer(_):
        for first, second in itertools.combinations(strategies, 2):
            axelrod.Match((first(), second()), turns=151).play()

    for count in (20, 500):
        genomes = operators.random_machines(count, np.random.default_rng(0), states=8)

        def time_evosoc(_, genomes=genomes, games=count * (count - 1) / 2):
            elapsed = measure_seconds(
                lambda: [game.play_round_robin(machine_players(genomes)) for _ in range(50)]
            )
            return elapsed / 50 * 45 / games

        compare_timings(
            f"45 games in a round robin of {count} machines; axelrod",
            time_evosoc,
            create_timer(time_peer),
            1000,
        )


def is_perfect(predict, bits, rng):
    """On 10,000 inputs. Neither side's time includes this."""
    inputs, width = rng.integers(0, 2, (10_000, bits)), bits.bit_length() - 1
    return all(
        (predict(part) == compute_answers(part, width)).all() for part in np.split(inputs, 100)
    )


def compute_answers(inputs, width):
    return inputs[np.arange(len(inputs)), width + inputs[:, :width] @ 2 ** np.arange(width)[::-1]]


def time_evosoc_xcs(bits, seed):
    start_time, rng = time.perf_counter(), np.random.default_rng(seed)
    for generation in evosoc.evolve(problems.Multiplexer(bits=bits), generations=5000, seed=seed):
        if generation.record["accuracy"] == 1:
            paused, (payoffs, _, _, fitness, *_) = time.perf_counter(), generation.memory["figures"]
            genomes = generation.genomes

            def predict(inputs, genomes=genomes, payoffs=payoffs, fitness=fitness):
                votes = operators.rules.matches(genomes, inputs).T * fitness
                sides = [genomes[:, -1] == action for action in (0, 1)]
                means = [votes @ (payoffs * side) / (votes @ side + 1e-300) for side in sides]
                return np.argmax(means, axis=0)

            if is_perfect(predict, bits, rng):
                return paused - start_time
            start_time += time.perf_counter() - paused
    return np.inf


def time_xcsf(bits, seed):
    import xcsf

    rng, elapsed = np.random.default_rng(seed), 0.0
    size, wild = (800, 0.33) if bits == 11 else (2000, 0.5)
    breeding = {"select_type": "tournament", "select_size": 0.4, "theta_ea": 25}
    model = xcsf.XCS(
        x_dim=bits,
        y_dim=1,
        n_actions=2,
        omp_num_threads=1,
        random_state=seed + 1,
        pop_init=False,
        pop_size=size,
        e0=0.01,
        alpha=0.1,
        beta=0.2,
        nu=5,
        theta_sub=20,
        set_subsumption=False,
        ea=breeding | {"p_crossover": 0.8, "subsumption": True},
        condition={"type": "ternary", "args": {"bits": 1, "p_dontcare": wild}},
        action={"type": "integer"},
        prediction={"type": "constant"},
    )
    while not elapsed or not is_perfect(
        lambda part: model.predict(1.0 * part).argmax(1), bits, rng
    ):
        start_time = time.perf_counter()
        inputs, actions = rng.integers(0, 2, (500, bits)), rng.integers(0, 2, 500)
        rewards = 1.0 * (actions == compute_answers(inputs, bits.bit_length() - 1))
        for trial in zip(1.0 * inputs, actions.tolist(), rewards.tolist(), strict=True):
            model.fit(*trial)
        elapsed += time.perf_counter() - start_time
    return elapsed


def generation(agents):
    generations = evosoc.evolve(problems.Lomborg(), population=agents, seed=1)
    next(generations)
    return create_timer(lambda _: next(generations))


def benchmark_lomborg():
    million, rng = generation(1_000_000), np.random.default_rng(0)
    compare_timings(
        "A generation of 100,000; of 1,000,000", generation(100_000), million, "at most 12", 9
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    players = lookup_players(rng.integers(0, 2, (1000, 70)))
    round_robin_timer = create_timer(lambda _: Game(noise=0.01).play_round_robin(players, rng))
    compare_timings(
        "500,000 games in that generation; in a noisy round robin",
        million,
        round_robin_timer,
        0.5,
        9,
    )


if __name__ == "__main__":
    pin_to_one_core()
    print_header()
    benchmark_lomborg()
    for length in (11, 20):
        compare_timings(
            f"XCS, {length} bits; xcsf",
            lambda seed, bits=length: time_evosoc_xcs(bits, seed),
            lambda seed, bits=length: time_xcsf(bits, seed),
            5,
        )
    print("37 bits, in seconds:", *(f"{time_evosoc_xcs(37, seed):.1f}" for seed in range(5)))
    benchmark_machines()
