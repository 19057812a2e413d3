"""Networks against scikit-learn and numpy, and the crowd against Mesa.

python benchmarks/networks.py [DIRECTORY with optdigits.tra and optdigits.tes]
"""

import sys
import warnings
from pathlib import Path

import mesa
import numpy as np
from mesa.space import SingleGrid
from sklearn.neural_network import MLPClassifier
from timing import compare_timings, create_timer, pin_to_one_core, print_header

import evosoc
from evosoc import problems
from evosoc.operators.networks import Network


def compare_accuracy(data):
    print("| Hidden units | evosoc | scikit-learn |\n|---|--:|--:|")
    for hidden in (4, 16, 32, 100):
        problem = problems.Digits(data=data, hidden=hidden)
        (inputs, targets), (tests, answers) = problem.examples.train, problem.examples.test
        time_evosoc = [
            evosoc.run(problem, population=1, seed=seed).metrics["test_accuracy"]
            for seed in range(5)
        ]
        time_peer = [
            MLPClassifier((hidden,), random_state=seed)
            .fit(inputs, targets.argmax(axis=1))
            .score(tests, answers.argmax(axis=1))
            for seed in range(5)
        ]
        print(
            f"| {hidden} | {np.median(time_evosoc):.1%} | {np.median(time_peer):.1%} |",
            flush=True,
        )


def benchmark_training(data, hidden):
    problem = problems.Digits(data=data, hidden=hidden)
    inputs, targets = problem.examples.train
    settings = {"activation": "logistic", "solver": "sgd", "batch_size": 1, "max_iter": 3}
    compare_timings(
        f"Online training, {hidden} hidden; scikit-learn",
        create_timer(lambda seed: evosoc.run(problem, population=1, generations=3, seed=seed)),
        create_timer(
            lambda _: MLPClassifier((hidden,), **settings).fit(inputs, targets.argmax(axis=1))
        ),
        20,
        repeats=3,
    )


def benchmark_evaluation(layers, cases):
    network, rng = Network(*layers), np.random.default_rng(0)
    weights = network.random(1000, rng)
    inputs, targets = rng.random((cases, layers[0])), rng.random((cases, layers[-1]))
    stacks = [np.array(stack) for stack in zip(*map(network.matrices, weights), strict=True)]
    parts = [
        (stack[..., :-1].swapaxes(1, 2).copy(), stack[:, None, :, -1].copy()) for stack in stacks
    ]

    def evaluate_batched(_):
        units = inputs
        for matrix, bias in parts:
            units = 1 / (1 + np.exp(-(units @ matrix + bias)))
        return np.sqrt(((units - targets) ** 2).sum(axis=2)).mean(axis=1)

    assert np.allclose(evaluate_batched(0), network.error(weights, inputs, targets))
    compare_timings(
        f"1,000 networks of {layers} on {cases} cases; numpy",
        create_timer(lambda _: network.error(weights, inputs, targets)),
        create_timer(evaluate_batched),
        2,
        repeats=21,
    )


class Walker(mesa.Agent):
    """Less than a crowd's agent does: a random step, and a count in every eighth."""

    def move(self):
        grid, parties = self.model.grid, self.model.marks
        free = [cell for cell in grid.get_neighborhood(self.pos, True) if grid.is_cell_empty(cell)]
        if free:
            parties[self.pos] = 0
            grid.move_agent(self, self.random.choice(free))
            parties[self.pos] = self.party

    def count(self):
        x, y = self.pos
        view = self.model.marks[max(x - 10, 0) : x + 11, max(y - 10, 0) : y + 11]
        self.seen = np.count_nonzero(view == 1), np.count_nonzero(view == 2)


def run_mesa(seed, steps=1000):
    model = mesa.Model(seed=seed)
    model.grid, model.marks = SingleGrid(100, 100, False), np.zeros((100, 100), np.int8)
    for number, cell in enumerate(model.random.sample(range(10_000), 400)):
        agent = Walker(model)
        model.grid.place_agent(agent, divmod(cell, 100))
        agent.party = model.marks[agent.pos] = 1 + number % 2
    for step in range(steps):
        model.agents.shuffle_do("move")
        if step % 8 == 0:
            model.agents.do("count")


def benchmark_crowds():
    crowd = problems.Crowd()
    compare_timings(
        "The crowd by simulate; Mesa", create_timer(crowd.simulate), create_timer(run_mesa), 50
    )
    compare_timings(
        "The crowd by run; Mesa",
        create_timer(lambda seed: evosoc.run(crowd, seed=seed)),
        create_timer(run_mesa),
        50,
    )
    for agents in (10_000, 100_000):
        large = crowd.replace(agents=agents, side=round(5 * agents**0.5))

        def simulate_small_crowds(_, count=agents // crowd.agents):
            return [crowd.simulate(seed) for seed in range(count)]

        compare_timings(
            f"{agents:,} agents; as many in crowds of 400",
            create_timer(large.simulate),
            create_timer(simulate_small_crowds),
            1,
            3,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    pin_to_one_core()
    directory = Path(sys.argv[1]) if sys.argv[1:] else None
    print_header()
    for units in (4, 100):
        benchmark_training(directory, units)
    for shape, count in (((2, 3, 1), 4), ((4, 8, 2), 16), ((4, 8, 2), 100), ((36, 4, 10), 100)):
        benchmark_evaluation(shape, count)
    benchmark_crowds()
    compare_accuracy(directory)
