"""`Gym` against Gymnasium's contract: truncation, step limits and `close`."""

import random
import threading
from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiBinary
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit

import evosoc
from evosoc import problems
from evosoc.algorithms.lcs.classifiers import (
    STRENGTH,
    TOTAL_REWARD,
    TOTAL_TAX,
    create_classifier_population,
)
from evosoc.algorithms.lcs.systems import XCS, ZCS, BucketBrigade
from evosoc.operators import rules
from evosoc.problems.classifiers.environments import DEFAULT_STEP_LIMIT


class ConstantEnvironment(gymnasium.Env):
    """Starts in state 0, stays in state 1, and pays `reward` for every step."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def __init__(self, terminate_at=None, truncate_at=None, reward=1.0):
        self.terminate_at, self.truncate_at, self.reward = terminate_at, truncate_at, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return 0, {}

    def step(self, action):
        self.step_count += 1
        terminated = self.step_count == self.terminate_at
        return 1, self.reward, terminated, self.step_count == self.truncate_at, {}


class EchoEnvironment(gymnasium.Env):
    """Pays 1 for the action that equals the observation, and never terminates."""

    observation_space, action_space = Discrete(4, start=-1), Discrete(4, start=-1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(-1, 3))
        return self.state, {}

    def step(self, action):
        return self.state, float(action == self.state), False, False, {}


class TrackedEnvironment(ConstantEnvironment):
    """Records each instance that is reset, and fails if it is used after `close`."""

    used_instances: ClassVar[list] = []
    close_count = 0

    def reset(self, *, seed=None, options=None):
        assert self.close_count == 0
        self.used_instances.append(self)
        return super().reset(seed=seed)

    def close(self):
        self.close_count += 1


@pytest.fixture
def used_instances():
    TrackedEnvironment.used_instances.clear()
    return TrackedEnvironment.used_instances


def learn_one_step(system, environment, **task_settings):
    """Return the strengths of two rules for state 0 and two for state 1, after one trial."""
    task = problems.Gym(environment=environment, trials=1, **task_settings)
    settings = {
        XCS: {"discount": 0.5, "ga_gap": 1e9, "exploration": 0},
        ZCS: {"discount": 0.5, "ga_rate": 0, "tax": 0},
        BucketBrigade: {"tax": 0.2},
    }
    parameters = system(task=task, rate=0.5, **settings[system]).create_parameters(capacity=4)
    # Rows of strength, numerosity, error and fitness. Only action 0 has strength in state 0.
    statistics = np.array([[600.0, 0, 100, 300], [1] * 4, [0] * 4, [1] * 4])
    rng = np.random.default_rng(0)
    lcs = create_classifier_population(
        rules.parse(["0 -> 0", "0 -> 1", "1 -> 0", "1 -> 1"]), statistics, parameters, rng
    )
    task.run_trials(lcs, parameters, rng, is_learning=True)
    return lcs.statistics[STRENGTH, :4].tolist()


@pytest.mark.parametrize(
    ("system", "terminal_strength", "bootstrap_value"),
    [
        # A first update sets the prediction. The best next prediction is 300.
        (XCS, 1000, 0.5 * 300),
        # The next actions have probabilities 1/4 and 3/4, and pay half of their strength.
        (ZCS, 600 + 0.5 * (1000 - 600), 0.5 * 0.5 * (100 / 4 + 300 * 3 / 4)),
        # The next winner bids half of 300, of which 20% is tax.
        (BucketBrigade, 600 - 300 + 1000, 0.5 * 300 * 0.8),
    ],
)
def test_truncation_bootstraps_and_termination_does_not(system, terminal_strength, bootstrap_value):
    terminated = [terminal_strength, 0, 100, 300]
    truncated = pytest.approx([terminal_strength + bootstrap_value, 0, 100, 300])
    assert learn_one_step(system, ConstantEnvironment(terminate_at=1)) == terminated
    assert learn_one_step(system, TimeLimit(ConstantEnvironment(terminate_at=1), 1)) == terminated
    assert learn_one_step(system, TimeLimit(ConstantEnvironment(), 1)) == truncated
    assert learn_one_step(system, ConstantEnvironment(truncate_at=1)) == truncated
    assert learn_one_step(system, ConstantEnvironment(), limit=1) == truncated


@pytest.mark.slow
def test_xcs_learns_the_infinite_horizon_values_from_truncated_episodes():
    task = problems.Gym(environment=TimeLimit(EchoEnvironment(), 1), trials=200)
    result = evosoc.run(task, generations=15, seed=1)
    assert result.metrics["test_reward"] == 1
    strengths = task.rules(result)["strength"][:8]
    assert [strengths.min(), strengths.max()] == pytest.approx([710 / 0.29, 1000 / 0.29], rel=0.02)


def test_brigade_counters_account_for_bootstrapped_strength():
    task = problems.Gym(environment=TimeLimit(EchoEnvironment(), 2), system="brigade")
    initial, *_, last = evosoc.evolve(task, generations=3, seed=1)
    counters = last.memory["ledger"]
    gained_strength = last.scores.sum() - initial.scores.sum()
    assert gained_strength == pytest.approx(counters[TOTAL_REWARD] - counters[TOTAL_TAX])


def create_registered_environment(max_episode_steps):
    spec = gymnasium.envs.registration.EnvSpec("Constant-v0", ConstantEnvironment)
    return gymnasium.make(spec, max_episode_steps=max_episode_steps)


@pytest.mark.parametrize(
    ("environment", "limit", "expected_steps"),
    [
        (create_registered_environment(500), None, 500),
        (RecordEpisodeStatistics(TimeLimit(ConstantEnvironment(), 10_001)), None, 10_001),
        (ConstantEnvironment(truncate_at=500), None, 500),
        (ConstantEnvironment(terminate_at=365), None, 365),
        (ConstantEnvironment(), None, DEFAULT_STEP_LIMIT),
        (TimeLimit(ConstantEnvironment(), 500), 30, 30),
        (TimeLimit(ConstantEnvironment(), 30), 500, 30),
    ],
)
def test_episode_length_follows_the_environment_unless_limit_is_lower(
    environment, limit, expected_steps
):
    task = problems.Gym(environment=environment, limit=limit, tests=1)
    assert evosoc.run(task, generations=0, seed=1).metrics["test_steps"] == expected_steps


@pytest.mark.parametrize("system", ["xcs", "rule-sets"])
def test_copies_are_closed_and_the_callers_instance_stays_reusable(system, used_instances):
    environment = TrackedEnvironment(terminate_at=2)
    task = problems.Gym(environment=environment, system=system, trials=3, tests=1)
    first, second = (evosoc.run(task, generations=2, seed=1) for _ in range(2))
    assert first.history.equals(second.history)
    assert {instance.close_count for instance in used_instances} == {1}
    assert environment not in used_instances
    assert environment.close_count == 0


@pytest.mark.parametrize(
    ("reward", "expected_message"), [(-1, "negative rewards"), (np.nan, "must be finite")]
)
def test_copies_are_closed_after_an_error(reward, expected_message, used_instances):
    task = problems.Gym(environment=TrackedEnvironment(2, reward=reward), system="zcs")
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(task, generations=1, seed=1)
    assert {instance.close_count for instance in used_instances} == {1}


def test_factory_replaces_an_environment_that_cannot_be_copied(used_instances):
    def create_environment():
        environment = TrackedEnvironment(terminate_at=2)
        environment.lock = threading.Lock()
        return environment

    with pytest.raises(evosoc.EvosocError, match=r"cannot be copied.*function that creates it"):
        evosoc.run(problems.Gym(environment=create_environment()), generations=1, seed=1)
    result = evosoc.run(problems.Gym(environment=create_environment), generations=1, seed=1)
    assert result.metrics["test_reward"] == 2
    assert {instance.close_count for instance in used_instances} == {1}


def test_probing_does_not_change_the_first_run_of_an_environment_that_uses_global_random():
    class NoisyEnvironment(ConstantEnvironment):
        def step(self, action):
            self.reward = random.random()
            return super().step(action)

    task = problems.Gym(environment=NoisyEnvironment(terminate_at=3), trials=3, tests=2)
    first, second = (evosoc.run(task, generations=2, seed=1) for _ in range(2))
    assert first.history.equals(second.history)


def test_multi_binary_action_space_is_rejected():
    environment = ConstantEnvironment(terminate_at=1)
    environment.action_space = MultiBinary(3)
    with pytest.raises(evosoc.EvosocError, match="Discrete action_space"):
        evosoc.run(problems.Gym(environment=environment), generations=1, seed=1)
