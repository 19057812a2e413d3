"""`Agents` and `Agent`, in a loop of the caller's own."""

import inspect
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pytest

import evosoc
from evosoc.agents.api import compute_longest_spells
from evosoc.agents.learner import AgentLearner
from evosoc.operators import trees

PSET = trees.primitive_set(["effort"], ["add", "sub", "mul", "div", "average", "when"], (0, 10))


def run_time_steps(agents, compute_outcomes, step_count=30):
    for _ in range(step_count):
        agents.observe(compute_outcomes(agents.act()))
    return agents


def test_agents_learn_the_sign_of_their_own_slope():
    signs = np.tile([1, -1], 50)
    history = run_time_steps(
        evosoc.Agents(100, PSET, (0, 10), seed=1), lambda effort: 5 + signs * (effort - 5)
    ).history(models=False)
    last = history.query("date == 29")["action"].to_numpy()
    assert np.median(last[signs > 0]) > 9
    assert np.median(last[signs < 0]) < 1


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({}, np.ones(11)),
        ({"recall": 4}, np.arange(11) >= 7),
        ({"fade": 0.3}, 0.7 ** np.arange(11)[::-1]),
    ],
)
def test_recorded_error_is_the_weighted_rms_error_on_stored_observations(settings, weights):
    rng = np.random.default_rng(0)
    history = run_time_steps(
        evosoc.Agent(PSET, (0, 10), seed=1, **settings), lambda effort: effort + rng.normal(), 12
    ).history()
    past, last = history[:11], history.iloc[11]
    residuals = trees.parse(last["model"], PSET)(past["action"].to_numpy()) - past["outcome"]
    assert last["error"] == pytest.approx(np.sqrt(np.average(residuals**2, weights=weights)))


def test_rehearsal_keeps_an_observation_in_place_of_a_newer_one():
    def get_stored_outcomes(rehearsal):
        scripted_actions = iter([1, 9, 1.1, 5])
        agent = evosoc.Agent(
            PSET,
            (0, 10),
            recall=3,
            fade=0.1,
            rehearsal=rehearsal,
            infer=lambda predict: next(scripted_actions),
        )
        return set(run_time_steps(agent, float, 4)._agents["outcomes"][0])

    assert get_stored_outcomes(0) == {9, 1.1, 5}
    assert 9 not in get_stored_outcomes(0.9)


def test_models_satisfy_knowledge_despite_contrary_observations():
    grid = np.linspace(0, 10, 6)
    agent = evosoc.Agent(
        PSET,
        (0, 10),
        seed=1,
        knowledge=lambda predict: (np.diff(predict(grid)) > 0).all(axis=1),
        breeding="combine+grow+specialise+generalise",
    )
    run_time_steps(agent, lambda effort: 10 - effort)
    assert all((np.diff(agent.model(date=step)(grid)) > 0).all() for step in range(30))
    with pytest.raises(evosoc.EvosocError, match="prior knowledge"):
        evosoc.Agent(PSET, (0, 1), knowledge=lambda predict: predict(grid)[:, 0] > np.inf)


def test_entailing_infers_actions_from_logical_models():
    pset = trees.primitive_set(["umbrella", "rain"], ["and_", "or_", "not_", "eq"], None)
    agents, rng, is_correct = (
        evosoc.Agents(20, pset, (0, 1), infer=evosoc.entailing([0, 1]), seed=1),
        np.random.default_rng(0),
        [],
    )
    for _ in range(40):
        rain = rng.integers(0, 2, 20)
        is_correct.append(agents.act(rain) == rain)
        agents.observe(is_correct[-1])
    assert np.mean(is_correct[-10:]) > 0.75


def test_lock_in_returns_the_longest_spell():
    assert compute_longest_spells(
        np.array([[1, 1], [1.05, 2], [1.12, 2], [1.12, 2]]), 0.1
    ).tolist() == [
        2,
        3,
    ]
    assert (
        run_time_steps(evosoc.Agent(PSET, (0, 10), infer=lambda predict: 3), float, 7).lock_in()
        == 7
    )


def test_agent_rejects_invalid_calls_and_settings():
    agent = evosoc.Agent(PSET, (0, 10))
    with pytest.raises(evosoc.EvosocError, match="act before"):
        agent.observe(1)
    agent.act()
    with pytest.raises(evosoc.EvosocError, match="finite"):
        agent.observe(np.nan)
    with pytest.raises(evosoc.EvosocError, match="Did you mean 'combine'"):
        evosoc.Agent(PSET, (0, 10), breeding="combin")


@pytest.mark.parametrize(
    "actions", [[0, 1], {0, 1}, range(2), np.arange(2), (False, True), (0, 1, 2), 2], ids=repr
)
def test_agents_reject_actions_that_could_be_discrete(actions):
    with pytest.raises(evosoc.EvosocError, match="continuous interval"):
        evosoc.Agents(3, PSET, actions)


def test_agents_accept_a_list_of_actions_with_infer():
    agents = evosoc.Agents(9, PSET, [0, 1], infer=evosoc.entailing([0, 1]), seed=1)
    assert set(agents.act()) <= {0, 1}


@pytest.mark.parametrize("count", [0, 2.5, True, "3", [3]])
def test_agents_reject_an_invalid_count(count):
    with pytest.raises(evosoc.EvosocError, match="count must be an integer"):
        evosoc.Agents(count, PSET, (0, 1))


@pytest.mark.parametrize(("count", "search"), [(7, 5), (65, 5), (5, 1), (9, 2)])
@pytest.mark.parametrize("setting", ["goal", "inputs"])
def test_agents_reject_a_per_agent_vector_that_is_not_a_column(setting, count, search):
    cost = np.linspace(0, 6, count)
    functions = {
        "goal": lambda sales, price: sales * (price - cost),
        "inputs": lambda price: (price - cost,),
    }
    agents = evosoc.Agents(count, PSET, (0, 10), search=search, **{setting: functions[setting]})
    with pytest.raises(evosoc.EvosocError, match=rf"{setting} .*cost\[:, None\]"):
        run_time_steps(agents, np.negative, 2)


@pytest.mark.parametrize("count", [64, 65])
def test_goal_applies_a_column_to_each_agent(count):
    optima = np.linspace(0, 10, count)
    agents = evosoc.Agents(
        count, PSET, (0, 10), goal=lambda _, action: -abs(action - optima[:, None]), seed=1
    )
    assert run_time_steps(agents, np.negative, 1).act() == pytest.approx(optima, abs=10 / 64 + 1e-9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"goal": lambda sales, price: (sales * price).sum()}, "goal must return"),
        ({"goal": lambda sales, price: sales.max(axis=1, keepdims=True)}, "goal must return"),
        ({"goal": lambda sales, price: None}, "goal must return"),
        ({"goal": np.multiply, "infer": lambda predict: 1}, "goal has no effect"),
        ({"inputs": lambda price: 2 * price}, "inputs must return a tuple"),
        ({"infer": lambda predict: np.ones(3)}, "result of infer"),
        ({"infer": lambda predict: None}, "finite actions"),
        ({"infer": lambda predict: predict(np.ones((3, 2)))[:, 0]}, "predict takes"),
    ],
)
def test_agents_reject_callbacks_with_invalid_results(settings, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        run_time_steps(evosoc.Agents(4, PSET, (0, 10), **settings), np.negative, 2)


@pytest.mark.parametrize("shape", [(2, 2), (3,), (4, 2), (0,)])
def test_agents_reject_context_and_outcomes_of_another_shape(shape):
    agents = evosoc.Agents(4, trees.primitive_set(["effort", "rain"], ["add"]), (0, 10))
    with pytest.raises(evosoc.EvosocError, match=r"context must be .*\(4,\)"):
        agents.act(np.ones(shape))
    agents.act(np.ones(4))
    with pytest.raises(evosoc.EvosocError, match=r"outcomes must be .*\(4,\)"):
        agents.observe(np.ones(shape))


def test_observe_uses_the_context_values_from_the_time_of_act():
    agents = evosoc.Agents(2, trees.primitive_set(["effort", "rain"], ["add"]), (0, 10))
    rain = np.array([1.0, 2.0])
    agents.act(rain)
    rain += 10
    agents.observe(0)
    assert agents._agents["seen"][:, 1, 0].tolist() == [1, 2]


def test_functions_may_modify_their_arguments():
    def subtract_in_place(*arrays):
        arrays[-1][...] -= 1
        return arrays[-1]

    def get_history(subtract):
        settings = {"goal": subtract, "inputs": lambda action: (subtract(action),)}
        return run_time_steps(
            evosoc.Agents(2, PSET, (0, 10), seed=1, **settings), np.negative, 4
        ).history()

    assert get_history(subtract_in_place).equals(get_history(lambda *arrays: arrays[-1] - 1))


def test_knowledge_predicts_on_a_mesh():
    pset = trees.primitive_set(["x", "y"], ["add", "sub", "mul"], (0, 10))
    x, y = np.meshgrid([1.0, 2.0, 3.0], [4.0, 5.0])

    shapes = []

    def is_correct(predict):
        shapes.append(predict(x, y).shape)
        expected = predict(x.ravel(), y.ravel()).reshape(-1, 2, 3)
        np.testing.assert_array_equal(predict(x, y), expected)
        return np.ones(len(expected), bool)

    evosoc.Agent(pset, (0, 10), knowledge=is_correct, seed=1)
    assert shapes[0] == (20, 2, 3)


@pytest.mark.parametrize("has_pending_action", [False, True])
@pytest.mark.parametrize(
    ("module", "settings"),
    [
        (pickle, {}),
        (pickle, {"infer": evosoc.entailing([2, 7])}),
        (pickle, {"goal": np.multiply, "breeding": {"subtree_crossover": 3, "copy": 1}}),
        (cloudpickle, {"goal": lambda sales, price: sales * price}),
    ],
)
@pytest.mark.parametrize("count", [None, 3])
def test_unpickled_agents_continue_as_an_unbroken_run(count, module, settings, has_pending_action):
    def create_agents():
        if count is None:
            return evosoc.Agent(PSET, (0, 10), seed=1, **settings)
        return evosoc.Agents(count, PSET, (0, 10), seed=1, **settings)

    expected = run_time_steps(create_agents(), np.cos, 10)
    agents = run_time_steps(create_agents(), np.cos, 4)
    if has_pending_action:
        actions = agents.act()
        agents = pickle.loads(module.dumps(agents))
        agents.observe(np.cos(actions))
    else:
        agents = run_time_steps(pickle.loads(module.dumps(agents)), np.cos, 1)
    run_time_steps(agents, np.cos, 5)
    pd.testing.assert_frame_equal(agents.history(), expected.history(), check_exact=True)


@pytest.mark.parametrize("agent_class", [evosoc.Agent, evosoc.Agents])
def test_signature_lists_every_setting_with_its_default(agent_class):
    parameters = inspect.signature(agent_class).parameters
    for name, field in AgentLearner.model_fields.items():
        expected = inspect.Parameter.empty if field.is_required() else field.default
        assert parameters[name].default == expected


def test_agent_rejects_a_negative_seed():
    with pytest.raises(evosoc.SettingError, match="seed=-1"):
        evosoc.Agent(PSET, (0, 10), seed=-1)
