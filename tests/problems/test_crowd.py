"""The crowd, against a reference implementation that keeps each agent as an object."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import evosoc
from evosoc import problems
from evosoc.problems.crowd.scene import move_agents

DIRECTIONS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (0, 0)]


def scramble_state(state):
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ state >> shift) * factor % 2**64
    return state ^ state >> 31


def scan_surroundings(agent, all_agents, crowd):
    view = crowd.side if crowd.view is None else crowd.view
    visible_agents = [
        other
        for other in all_agents
        if other is not agent and max(abs(other.x - agent.x), abs(other.y - agent.y)) <= view
    ]
    allies = [other for other in visible_agents if other.party == agent.party]
    opponents = [other for other in visible_agents if other.party != agent.party]
    lead = len(allies) - len(opponents)
    if crowd.mood:
        change = (lead >= crowd.margin) - (-lead >= crowd.margin)
        agent.aggression = min(max(agent.aggression + change, 0), 30)
    if not crowd.approach:
        targets = []
    elif agent.aggression > crowd.confront_above:
        targets = sorted(
            opponents,
            key=lambda other: (
                (other.x - agent.x) ** 2 + (other.y - agent.y) ** 2,
                other.y,
                other.x,
            ),
        )[:1]
    elif -lead >= crowd.margin:
        targets = allies
    else:
        targets = [other for other in allies if other.circle == agent.circle]
    agent.goal_x = round(sum(other.x for other in targets) / len(targets)) if targets else -1
    agent.goal_y = round(sum(other.y for other in targets) / len(targets)) if targets else -1


def update_agent(agent, all_agents, crowd, obstacle_mask):
    if agent.fighting:
        agent.fighting -= 1
        if not agent.fighting:
            agent.aggression, agent.goal_x, agent.goal_y = 0, -1, -1
        return
    if agent.wait == 0:
        scan_surroundings(agent, all_agents, crowd)
        agent.wait = crowd.intervals[agent.kind]
    agent.wait -= 1
    draw, agents_by_cell = (
        scramble_state(agent.luck) % 2**32,
        {(other.x, other.y): other for other in all_agents},
    )
    for offset in range(8 * (crowd.fights and agent.aggression > crowd.fight_above)):
        dx, dy = DIRECTIONS[(draw + offset) % 8]
        victim = agents_by_cell.get((agent.x + dx, agent.y + dy))
        if victim and victim.party != agent.party and not victim.fighting:
            agent.fighting = victim.fighting = crowd.fight_length
            agent.attacks += 1
            victim.attacked += 1
            return
    goal_direction = int(np.sign(agent.goal_x - agent.x)), int(np.sign(agent.goal_y - agent.y))
    for dx, dy in [goal_direction] * (agent.goal_x >= 0) + [DIRECTIONS[draw * 9 >> 32]]:
        x, y = agent.x + dx, agent.y + dy
        if (
            min(x, y) >= 0
            and max(x, y) < crowd.side
            and not obstacle_mask[y, x]
            and (x, y) not in agents_by_cell
        ):
            agent.x, agent.y = x, y
            return


def take_step(all_agents, crowd, obstacle_mask):
    order = []
    for position, agent in enumerate(all_agents):
        agent.luck = (agent.luck + 0x9E3779B97F4A7C15) % 2**64
        other = (scramble_state(agent.luck) >> 32) * (position + 1) >> 32
        order.append(agent)
        order[position], order[other] = order[other], agent
    for agent in order:
        update_agent(agent, all_agents, crowd, obstacle_mask)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"side": 70, "view": 30, "start": "sides", "obstacles": (60, 5, 3, 40)},
        {"view": None, "obstacles": (5, 5, 8, 2)},
        {"mood": False},
        {"approach": False},
        {"fights": False, "circle": 1},
    ],
    ids=str,
)
def test_kernel_matches_the_reference_implementation(changes, rng):
    small_settings = {"side": 20, "view": 5, "margin": 3, "confront_above": 3, "fight_above": 6}
    crowd = problems.Crowd(**small_settings | {"hardcore": 0.3, "fight_length": 7} | changes)
    obstacle_mask = crowd.create_obstacle_mask()
    agents = crowd.place_agents(50, rng, obstacle_mask)
    names = agents.dtype.names
    all_agents = [SimpleNamespace(**dict(zip(names, row, strict=True))) for row in agents.tolist()]
    fights = move_agents(agents, obstacle_mask, crowd.create_rules(), 80)
    for _ in range(80):
        take_step(all_agents, crowd, obstacle_mask)
    assert [tuple(vars(other).values()) for other in all_agents] == agents.tolist()
    assert fights.sum() == agents["attacks"].sum() == agents["attacked"].sum()
    assert (fights.sum() > 0) == (crowd.mood and crowd.fights)


@given(st.integers(3, 70), st.floats(0, 1), st.integers(0, 2**32))
def test_agents_occupy_distinct_free_cells(side, density, seed):
    count = max(int(density * (side**2 - 2)), 1)
    crowd = problems.Crowd(side=side, agents=count, obstacles=(1, 1, 2, 1), steps=40, margin=2)
    episode = crowd.simulate(seed)
    x, y = episode.agents["x"], episode.agents["y"]
    assert len(set(zip(x, y, strict=True))) == count
    assert min(x.min(), y.min()) >= 0
    assert not episode.blocked[y, x].any()


def test_run_equals_simulate_and_random_walk_does_not_cluster():
    result, episode = evosoc.run(problems.Crowd(), seed=4), problems.Crowd().simulate(4)
    assert (result.genomes == episode.agents).all()
    assert result.metrics == {"fights": episode.fights.sum(), "clustering": episode.clustering[-1]}
    walk = problems.Crowd(approach=False, fights=False, steps=4000).simulate(4)
    assert walk.clustering.mean() == pytest.approx(1, abs=0.05)


def test_animation_has_a_frame_for_each_step(tmp_path):
    problems.Crowd(steps=30).simulate(1).animate(tmp_path / "crowd.gif")
    with Image.open(tmp_path / "crowd.gif") as animation:
        assert animation.n_frames == 31


@pytest.mark.slow
def test_evolved_barriers_reduce_fights_on_new_seeds():
    problem = problems.Barriers()
    best = evosoc.run(problem, seed=1).best
    assert problem.count_unreachable_cells(best) == 0
    assert (problem.assess(best, runs=200).loc[["none", "random"], "low"] > 0).all()


def test_fence_across_the_grid_disconnects_it():
    assert problems.Barriers(fences=1, length=200).count_unreachable_cells([0.5, 0.5, 0.3]) > 1000


@pytest.mark.slow
def test_calibration_recovers_the_true_settings():
    problem = problems.Calibration(minority=0.15, hardcore=0.2)
    estimates = problem.decode_settings(evosoc.run(problem, seed=1).best)
    assert estimates == pytest.approx({"minority": 0.15, "hardcore": 0.2}, abs=0.04)


@pytest.mark.slow
def test_evolved_network_reduces_harm_to_the_minority():
    problem = problems.Behaviour()
    assert problem.assess(evosoc.run(problem, seed=1).best).loc["usual rules", "low"] > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"agents": 101, "side": 10}, "too few free cells"),
        ({"hardcore": 0.6, "hangers_on": 0.6}, "add up"),
        ({"obstacles": (90, 0, 20, 1)}, "not within"),
    ],
)
def test_crowd_rejects_invalid_settings(settings, message):
    with pytest.raises(evosoc.EvosocError, match=message):
        evosoc.run(problems.Crowd(), seed=1, **settings)
