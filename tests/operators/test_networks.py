"""Networks, against numpy and finite differences."""

import numpy as np
import pytest
from scipy import special

import evosoc
from evosoc.operators.networks import Network, binary, binned, one_unit_each, scaled

ACTIVATIONS = {
    "sigmoid": special.expit,
    "tanh": np.tanh,
    "relu": lambda sums: np.maximum(sums, 0),
    "linear": lambda sums: sums,
    "softmax": lambda sums: special.softmax(sums, axis=1),
}
NETWORKS = [
    Network(*layers, hidden=hidden, output=output)
    for layers, hidden, output in [
        ((1, 1), "sigmoid", "sigmoid"),
        ((36, 4, 10), "sigmoid", "sigmoid"),
        ((5, 7, 3, 2), "tanh", "linear"),
        ((3, 9, 4), "relu", "softmax"),
        ((2, 1, 6, 3), "tanh", "tanh"),
    ]
]


def compute_reference_outputs(network, weights, inputs):
    matrices = network.matrices(weights)
    for matrix in matrices:
        activation = network.output if matrix is matrices[-1] else network.hidden
        inputs = ACTIVATIONS[activation](inputs @ matrix[:, :-1].T + matrix[:, -1])
    return inputs


def sample_cases(network, count, rng):
    return rng.normal(size=(count, network.layers[0])), rng.dirichlet(
        np.ones(network.layers[-1]), count
    )


@pytest.mark.parametrize("count", [1, 5, 131])
@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_population_outputs_and_errors_equal_numpy(network, count, rng):
    weights, (inputs, targets) = network.random(3, rng, 2), sample_cases(network, count, rng)
    expected = np.array([compute_reference_outputs(network, row, inputs) for row in weights])
    assert network.outputs(weights, inputs) == pytest.approx(expected, abs=1e-12)
    errors = np.linalg.norm(expected - targets, axis=2).mean(axis=1)
    assert network.error(weights, inputs, targets) == pytest.approx(errors)


def estimate_gradient(network, weights, inputs, targets):
    def compute_loss(trial):
        outputs = compute_reference_outputs(network, trial, inputs)
        if network.output == "softmax":
            return -(targets * np.log(outputs)).sum()
        return ((targets - outputs) ** 2).sum() / 2

    steps = np.eye(network.size) * 1e-6
    return (
        np.array([compute_loss(weights + step) - compute_loss(weights - step) for step in steps])
        / 2e-6
    )


@pytest.mark.parametrize("network", NETWORKS, ids=str)
def test_training_follows_finite_differences_with_momentum(network, rng):
    start, case = network.random(1, rng, 1)[0], sample_cases(network, 1, rng)
    weights, change = start, 0
    for epochs in (1, 2, 3):
        change = 0.6 * change - 0.3 * estimate_gradient(network, weights, *case)
        weights = weights + change
        trained = network.train(start, *case, rng, epochs=epochs, rate=0.3, momentum=0.6)
        assert trained == pytest.approx(weights, abs=1e-7)


def test_fit_keeps_best_restart_and_xor_needs_a_hidden_layer():
    inputs, targets = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    multilayer, single_layer = Network(2, 3, 1), Network(2, 1)
    fit = multilayer.fit(inputs, targets, epochs=2000, rate=0.5, seed=1)
    assert fit.error == fit.errors.min() == multilayer.error(fit.weights, inputs, targets)
    assert multilayer.accuracy(fit.weights, inputs, targets) == 1
    assert (
        single_layer.accuracy(single_layer.fit(inputs, targets, seed=1).weights, inputs, targets)
        < 1
    )


def test_encodings_give_expected_activations():
    assert scaled([10, 15], 10, 30).tolist() == [[0], [0.25]]
    assert binned([1, 18, 70], [18, 65]).tolist() == np.eye(3).tolist()
    assert one_unit_each(["b", "a"], ["a", "b", "c"]).tolist() == [[0, 1, 0], [1, 0, 0]]
    assert binary(["f", "b"], "abcdefgh").tolist() == [[1, 0, 1], [0, 0, 1]]


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Network(3), "layers"),
        (lambda: Network(2, 1).fit([[1, 2, 3]], [1]), "rows of 2"),
        (lambda: Network(2, 1).fit([[1, 2]], [7]), "cannot reach"),
        (lambda: Network(2, 1).fit([[1, np.nan]], [1]), "not finite"),
        (lambda: Network(1, 1, output="linear").fit([1e3, 1], [1, 2], seed=1), "diverged"),
        (lambda: one_unit_each(["z"], "abc"), "not among"),
    ],
)
def test_invalid_networks_and_data_are_rejected(invalid_call, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        invalid_call()
