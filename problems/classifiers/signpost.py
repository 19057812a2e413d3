"""A T-maze, which cannot be solved without internal messages."""

from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.algorithms.lcs.classifiers import MAX_PAYOFF
from evosoc.algorithms.lcs.trials import TERMINAL_STATE, TabularEnvironment
from evosoc.operators.rules.layout import pack_bits
from evosoc.problems.classifiers.task import ClassifierTask, MessageBits, SystemName

_TEST_TRIAL_COUNT = 100


class Signpost(ClassifierTask):
    """An agent passes a sign, and must remember its direction on reaching the fork.

    Examples
    --------
    >>> evosoc.run(problems.Signpost(message_bits=0), generations=2, seed=1).metrics["accuracy"]
    0.5
    """

    system: SystemName = "brigade"
    """The textbook's bucket brigade, ZCS, XCS, or a GA on whole sets of rules."""
    message_bits: MessageBits = 1
    """The length of the messages that rules read and post, which are their only memory."""
    corridor: Annotated[int, Field(ge=0, le=40)] = 0
    """The number of cells between the sign and the fork. Both actions lead on through them."""

    def get_dimensions(self) -> tuple[int, int]:
        """Return two bits and two actions."""
        return 2, 2

    def format_action(self, action: int) -> str:
        """Return "left" or "right"."""
        return ("left", "right")[action]

    def create_tables(self, rng: Generator, is_learning: bool) -> TabularEnvironment:
        """Return the maze, in which a state is 2 * cell + side.

        The percept is 10 or 01 at the sign, 00 in the corridor, and 11 at the fork.
        """
        percepts = [(1, 0), (0, 1), *[(0, 0)] * (2 * self.corridor), (1, 1), (1, 1)]
        next_states = (np.arange(len(percepts))[:, None] + 2).repeat(2, axis=1)
        rewards = np.zeros(next_states.shape)
        next_states[-2:], rewards[-2:] = TERMINAL_STATE, MAX_PAYOFF * np.eye(2)
        sides = rng.integers(0, 2, self.trials) if is_learning else np.arange(_TEST_TRIAL_COUNT) % 2
        return TabularEnvironment(pack_bits(np.array(percepts)), next_states, rewards, sides)
