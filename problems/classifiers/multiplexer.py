"""The Boolean multiplexer: the first bits are the address of the data bit to output."""

from typing import Literal

import numpy as np
from numpy.random import Generator

from evosoc.algorithms.lcs.classifiers import MAX_PAYOFF
from evosoc.algorithms.lcs.trials import TERMINAL_STATE, TabularEnvironment
from evosoc.operators.rules.layout import pack_bits
from evosoc.problems.classifiers.task import ClassifierTask, TaskDefaults, TrialCount

_DEFAULTS_BY_BITS = {
    3: TaskDefaults(100, 5, 0.33),
    6: TaskDefaults(400, 10, 0.33),
    11: TaskDefaults(800, 40, 0.33),
    20: TaskDefaults(2000, 120, 0.5),
    37: TaskDefaults(5000, 800, 0.65),
}


class Multiplexer(ClassifierTask):
    """A classifier system learns to output the data bit that the address bits select.

    Examples
    --------
    >>> evosoc.run(problems.Multiplexer(bits=3, system="xcs"), seed=1).metrics["accuracy"]
    1.0
    """

    bits: Literal[3, 6, 11, 20, 37] = 11
    """The input length: address bits, most significant first, followed by the data bits."""
    trials: TrialCount = 500
    """The number of learning trials in a generation."""
    tests: TrialCount = 2048
    """The number of random inputs in a test. If there are no more inputs, all are tested."""

    def get_dimensions(self) -> tuple[int, int]:
        """Return `bits`, and two actions."""
        return self.bits, 2

    def get_defaults(self) -> TaskDefaults:
        """Return the defaults for `bits`."""
        return _DEFAULTS_BY_BITS[self.bits]

    def create_tables(self, rng: Generator, is_learning: bool) -> TabularEnvironment:
        """Return a state for each input, in which every action ends the trial."""
        if is_learning or 2**self.bits > self.tests:
            count = self.trials if is_learning else self.tests
            inputs = rng.integers(0, 2, (count, self.bits), np.uint8)
        else:
            inputs = (np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1).astype(np.uint8)
        address_bits, states = self.bits.bit_length() - 1, np.arange(len(inputs))
        addresses = inputs[:, :address_bits] @ 2 ** np.arange(address_bits)[::-1]
        rewards = MAX_PAYOFF * (inputs[states, address_bits + addresses][:, None] == np.arange(2))
        next_states = np.full(rewards.shape, TERMINAL_STATE, np.intp)
        return TabularEnvironment(pack_bits(inputs), next_states, rewards, states)
