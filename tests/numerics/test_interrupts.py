"""A signal handler's exception stops a long kernel, and reaches the caller unchanged."""

import signal

import numpy as np
import pytest

from evosoc import operators, problems
from evosoc.agents.kernels import select_survivors
from evosoc.operators import trees
from evosoc.operators.networks.network import Network
from evosoc.operators.tours.assembly import apply_edge_assembly
from evosoc.problems.dilemma.games import Game
from evosoc.problems.dilemma.players import lookup_players
from evosoc.problems.functions.kernels import rotate_points
from evosoc.problems.lexicon import SCENES, _train_pairs
from evosoc.problems.pole import _simulate_trials
from evosoc.problems.society import updating

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs interval timers")

SIGNAL_COUNT = 4


class Terminated(KeyboardInterrupt):
    pass


def create_round_robin(scale, rng, **settings):
    players = lookup_players(rng.integers(0, 2, (2 + 4000 * scale, 70)))
    return lambda: Game(**settings).play_round_robin(players, rng)


def create_noisy_round_robin(scale, rng):
    return create_round_robin(scale, rng, noise=0.01, rounds=20)


def create_long_game(scale, rng):
    return create_round_robin(0, rng, noise=1e-12, rounds=1 + 500_000_000 * scale)


def create_training(scale, rng):
    network, inputs = Network(4, 8, 1), rng.random((100, 4))
    weights = network.random(1, rng)
    return lambda: network.train(weights, inputs, inputs[:, :1], rng, epochs=1 + 10**5 * scale)


def create_network_errors(scale, rng):
    network, inputs = Network(4, 200, 1), rng.random((1 + 10**4 * scale, 4))
    weights = network.random(500, rng)
    return lambda: network.error(weights, inputs, inputs[:, :1])


def create_pole_balancing(scale, rng):
    network = Network(4, 2, 1)
    weights, starts = network.random(1000, rng), np.zeros((1 + 2000 * scale, 4))
    return lambda: _simulate_trials(network.topology, weights, starts, 1000)


def create_tree_predictions(scale, rng):
    pset = trees.primitive_set(["x"], ["add", "sin", "cos"], (0, 1))
    population = operators.random_trees(100, rng, pset=pset, method="full", depths=(8, 9))
    inputs = rng.random((1, 1 + 50_000 * scale))
    return lambda: trees.predict(population, pset, inputs)


def create_tour_assembly(scale, rng):
    distances = operators.Distances.of_points(rng.random((200, 2)))
    tours = operators.near_tours(10, rng, distances=distances).astype(np.int32)
    pairs = rng.integers(0, 10, (1 + 10**6 * scale, 2))
    return lambda: apply_edge_assembly(tours, pairs, distances, 30, False, rng)


def create_tour_descent(scale, rng):
    distances = operators.Distances.of_points(rng.random((100 + 100_000 * scale, 2)))
    tour = rng.permutation(len(distances))[None].astype(np.int32)
    cities, rng_state = distances.neighbourhood, np.ones(1, np.uint64)
    return lambda: operators.tours.local_search.run_local_search(
        tour, cities, (True, 3, 10), rng_state
    )


def create_crowd(scale, rng):
    crowd = problems.Barriers(steps=1 + 10**5 * scale)
    return lambda: crowd.simulate_final_agents(0, crowd.create_obstacle_mask())


def create_society(scale, rng):
    arguments = problems.Society(mutation=0.1).build_kernel_arguments(100)
    strategies, rng_state = np.zeros(100, np.int8), np.ones(1, np.uint64)
    return lambda: updating.advance_generations(
        *arguments, strategies, 1 + 10**6 * scale, rng_state
    )


def create_conversations(scale, rng):
    network = problems.Lexicon().create_network()
    weights, count = network.random(2, rng), 1 + 300_000 * scale
    pairs, scenes = np.tile([0, 1], (count, 1)), SCENES[np.zeros(count, int)]
    return lambda: _train_pairs(
        network.topology, weights, 0 * weights, pairs, scenes, 1.0, True, 0.1, 0.9
    )


def create_rotation(scale, rng):
    points, matrix = rng.random((1 + 3000 * scale, 1000)), rng.random((1000, 1000))
    return lambda: rotate_points(points, matrix)


def create_model_ranking(scale, rng):
    size = 1 + 50_000 * scale
    costs = rng.random(2 * size)
    return lambda: select_survivors(costs, costs, 1, size, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    "create_call",
    [
        create_round_robin,
        create_noisy_round_robin,
        create_long_game,
        create_training,
        create_network_errors,
        create_pole_balancing,
        create_tree_predictions,
        create_tour_assembly,
        create_tour_descent,
        create_crowd,
        create_society,
        create_conversations,
        create_rotation,
        create_model_ranking,
    ],
)
def test_signal_handler_exception_stops_kernel(create_call, rng):
    """Signals that arrive during an uninterruptible call merge into one. So the handler raises
    only once it has run several times in a row at one instruction."""
    locations, expected_error = [], Terminated("from the handler")

    def handle_signal(signal_number, frame):
        locations.append((frame.f_code, frame.f_lasti))
        if locations[-SIGNAL_COUNT:] == locations[-1:] * SIGNAL_COUNT:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise expected_error

    # The small call compiles the kernels.
    create_call(0, rng)()
    long_call = create_call(1, rng)
    previous_handler = signal.signal(signal.SIGVTALRM, handle_signal)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.005, 0.005)
        with pytest.raises(Terminated) as raised:
            long_call()
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
    assert raised.value is expected_error
