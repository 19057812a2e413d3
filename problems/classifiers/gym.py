"""A user's own environment, with Gymnasium's `reset` and `step`."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from evosoc.algorithms.lcs.classifiers import (
    MAX_PAYOFF,
    XCS_ID,
    ClassifierPopulation,
    LCSParameters,
)
from evosoc.algorithms.lcs.trials import (
    REWARD,
    STEPS,
    SUCCESS,
    apply_reward,
    begin_trial,
    bootstrap_last_step,
    choose_action,
)
from evosoc.core.population import are_bits
from evosoc.core.settings import PositiveFloat, PositiveInt
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.rules.layout import pack_bits
from evosoc.problems.classifiers.environments import (
    get_actions,
    infer_step_limit,
    open_environment,
    open_probe,
)
from evosoc.problems.classifiers.task import ClassifierTask, TrialCount


def _encode_binary(space: Any, observation: Any) -> list[Any]:
    """Encode Discrete, MultiDiscrete and Tuple observations in binary, and flatten others."""
    if isinstance(getattr(space, "spaces", None), tuple):
        pairs = zip(space.spaces, observation, strict=True)
        return [digit for pair in pairs for digit in _encode_binary(*pair)]
    counts = getattr(
        space, "nvec", getattr(space, "n", None) if np.ndim(observation) == 0 else None
    )
    if counts is None:
        return list(np.ravel(observation))
    values = np.ravel(observation - getattr(space, "start", 0)).tolist()
    return [
        value >> position & 1
        for value, count in zip(values, np.ravel(counts).tolist(), strict=True)
        for position in reversed(range(max((count - 1).bit_length(), 1)))
    ]


class Gym(ClassifierTask):
    """A classifier system learns in your own environment.

    A trial is one episode. After termination the last step is worth its reward alone. After
    truncation, by the environment or by `limit`, it is also worth the estimated value of the next
    observation.

    Examples
    --------
    >>> import gymnasium
    >>> task = problems.Gym(environment=gymnasium.make("FrozenLake-v1"), system="zcs")
    >>> result = evosoc.run(task, generations=1, seed=1)
    >>> 0 <= result.metrics["test_reward"] <= 1
    True
    """

    default_metrics: ClassVar[tuple[str, ...]] = ("test_reward", "reward", "test_steps")

    environment: Any
    """An environment with Gymnasium's `reset`, `step` and a discrete `action_space`, or a function
    that creates one. A run steps and closes only copies, or what the function returns."""
    encode: Callable[[Any], Any] | None = None
    """Converts an observation to bits. Discrete and binary observations do not need it."""
    payoff: PositiveFloat = 1
    """The magnitude of the largest reward."""
    limit: PositiveInt | None = None  # type: ignore[assignment]
    """The maximum steps in a trial. By default the environment's own, or 200 if it has none."""
    trials: TrialCount = 50
    """The number of learning trials in a generation."""
    tests: TrialCount = 20
    """The number of trials in each test."""

    def _encode_bits(self, environment: Any, observation: Any) -> Genomes:
        space = getattr(environment, "observation_space", None)
        bits = np.ravel(
            self.encode(observation) if self.encode else _encode_binary(space, observation)
        )
        if not bits.size or not are_bits(bits):
            raise SettingError(
                f"A percept must be bits, got {format_value(bits)}. Give an `encode` that "
                "turns an observation into 0s and 1s."
            )
        return bits.astype(np.uint8)

    def get_dimensions(self) -> tuple[int, int]:
        """Return the number of bits in an observation, and the number of actions."""
        with open_probe(self.environment) as environment:
            action_count = len(get_actions(environment))
            reset_result = environment.reset(seed=0)
            if not isinstance(reset_result, tuple) or len(reset_result) != 2:
                raise ContractError("reset must return (observation, info), as in Gymnasium.")
            return len(self._encode_bits(environment, reset_result[0])), action_count

    @functools.cached_property
    def _step_limit(self) -> int:
        if self.limit is not None:
            return self.limit
        with open_probe(self.environment) as environment:
            return infer_step_limit(environment)

    def _encode_percept(self, environment: Any, observation: Any) -> Genomes:
        bits = self._encode_bits(environment, observation)
        if len(bits) + self.message_bits != self.shape["bits"]:
            raise ContractError(
                f"The observation {format_value(observation)} differs in length from the first."
            )
        return np.asarray(pack_bits(bits[None])[0])

    def _scale_reward(self, reward: float, parameters: LCSParameters) -> float:
        if reward < 0 and parameters.system != XCS_ID:
            raise SettingError(
                f"system={self.system!r} does not accept negative rewards, got reward={reward}. "
                "Use system='xcs' or system='rule-sets'."
            )
        return reward * MAX_PAYOFF / self.payoff

    def list_revisions(self) -> list[str]:
        """Return the names of changes to this model that older directories cannot resume."""
        return ["the truncation and the step limit of Gym"]

    def compute_payoff(self, records: Floats) -> float:
        """Return a rule set's mean reward for an episode."""
        return float(records[REWARD].mean())

    def run_trials(
        self,
        lcs: ClassifierPopulation,
        parameters: LCSParameters,
        rng: Generator,
        is_learning: bool,
    ) -> Floats:
        """Run the trials of one generation in a new instance of the environment.

        Parameters
        ----------
        lcs, parameters
            The rules, and the parameters of their system.
        rng
            The source of each episode's seed.
        is_learning
            Whether to run `trials` episodes that update `lcs`, or `tests` greedy episodes.

        Returns
        -------
        ndarray of shape (3, episode_count)
            The steps, total reward and success of each episode.
        """
        records = np.zeros((3, self.trials if is_learning else self.tests))
        step_limit = self._step_limit
        with open_environment(self.environment) as environment:
            for record in records.T:
                seed = int(rng.integers(2**31))
                record[[STEPS, REWARD, SUCCESS]] = self._run_episode(
                    environment, lcs, parameters, seed, step_limit, is_learning
                )
        return records

    def _run_episode(
        self,
        environment: Any,
        lcs: ClassifierPopulation,
        parameters: LCSParameters,
        seed: int,
        step_limit: int,
        is_learning: bool,
    ) -> tuple[int, float, bool]:
        actions = get_actions(environment)
        observation, _ = environment.reset(seed=seed)
        begin_trial(lcs)
        step_count, total_reward = 0, 0.0
        while True:
            choice = choose_action(
                lcs, parameters, self._encode_percept(environment, observation), is_learning
            )
            observation, reward, terminated, truncated, _ = environment.step(actions[choice])
            reward = float(reward)
            if not math.isfinite(reward):
                raise ContractError(f"Rewards must be finite, but step returned reward={reward}.")
            step_count, total_reward = step_count + 1, total_reward + reward
            if is_learning:
                apply_reward(
                    lcs, parameters, self._scale_reward(reward, parameters), bool(terminated)
                )
            if terminated:
                return step_count, total_reward, reward > 0
            if truncated or step_count == step_limit:
                if is_learning:
                    percept = self._encode_percept(environment, observation)
                    bootstrap_last_step(lcs, parameters, percept)
                return step_count, total_reward, False
