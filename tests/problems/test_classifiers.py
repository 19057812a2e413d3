"""Classifier systems, against published results and the conservation of strength."""

from types import SimpleNamespace

import numpy as np
import pytest

import evosoc
from evosoc import problems
from evosoc.algorithms import ZCS
from evosoc.algorithms.lcs.classifiers import TOTAL_REWARD, TOTAL_TAX
from evosoc.operators import rules


def test_woods1_has_the_published_optimum_and_zcs_approaches_it():
    assert problems.Woods().optimum == 1.6875
    steps = [
        evosoc.run(problems.Woods(), seed=seed).history["steps"][-10:].mean() for seed in range(8)
    ]
    assert 2 < np.median(steps) < 4


def test_xcs_finds_the_shortest_paths_and_their_discounted_payoffs():
    woods = problems.Woods(system="xcs")
    result = evosoc.run(woods, generations=30, seed=1)
    assert result.metrics["test_steps"] == woods.optimum
    levels = 1000 * 0.71 ** np.arange(4)
    assert all(
        np.abs(levels - strength).min() < 10 for strength in woods.rules(result)["strength"][:10]
    )


def test_xcs_finds_all_of_the_multiplexers_perfect_rules():
    problem = problems.Multiplexer(bits=6)
    result = evosoc.run(problem, generations=20, seed=1)
    table = problem.rules(result)
    perfect = {
        f"{address:02b}{'#' * address}{bit}{'#' * (3 - address)} -> {action}": 1000
        * (bit == action)
        for address in range(4)
        for bit in (0, 1)
        for action in (0, 1)
    }
    assert dict(table[["rule", "strength"]][:16].to_numpy()) == pytest.approx(perfect, abs=1)
    assert (table["copies"].sum(), result.metrics["accuracy"]) == (400, 1)


@pytest.mark.parametrize(
    "task",
    [problems.Woods(), problems.Signpost(corridor=2, messages=3), problems.Multiplexer(wild=0)],
    ids=lambda task: type(task).__name__,
)
def test_strength_changes_only_by_rewards_and_taxes(task):
    first, *later = evosoc.evolve(task, system="brigade", population=60, generations=8, seed=1)
    for generation in later:
        counters = generation.memory["ledger"]
        gained = generation.scores.sum() - first.scores.sum()
        assert gained == pytest.approx(counters[TOTAL_REWARD] - counters[TOTAL_TAX], abs=1e-5)
    assert counters[TOTAL_TAX] > 0
    assert (later[-1].genomes != first.genomes).any()


@pytest.mark.parametrize("turnover", [0, 0.05, 1])
@pytest.mark.parametrize("tax", [0, 0.1, 1])
@pytest.mark.parametrize(
    "task",
    [problems.Multiplexer(bits=6, wild=0), problems.Signpost(corridor=1), problems.Woods(wild=0)],
    ids=lambda task: type(task).__name__,
)
def test_brigade_at_rate_1_conserves_strength_and_keeps_it_non_negative(task, tax, turnover):
    settings = {"rate": 1, "tax": tax, "turnover": turnover, "generations": 6, "seed": 2}
    initial, *generations = evosoc.evolve(task, system="brigade", **settings)
    for generation in generations:
        counters = generation.memory["ledger"]
        assert generation.scores.min() >= 0
        assert generation.scores.sum() - initial.scores.sum() == pytest.approx(
            counters[TOTAL_REWARD] - counters[TOTAL_TAX], abs=1e-5
        )


def test_brigade_at_rate_1_learns_the_multiplexer():
    task = problems.Multiplexer(bits=6, system="brigade")
    results = [evosoc.run(task, rate=1, tax=0, turnover=1, seed=seed) for seed in range(5)]
    assert min(result.metrics["accuracy"] for result in results) > 0.9


def test_chain_converges_to_bids_that_equal_income():
    chain = rules.parse(["## 00 -> 2", "00 01 -> 4", "11 10 -> 0"] + ["11 00 -> 0"] * 13)
    task = problems.Signpost(corridor=1, message_bits=2, trials=500)
    settings = {"population": chain, "turnover": 0, "rate": 0.01, "tax": 0.2, "generations": 20}
    strengths = evosoc.run(task, **settings, seed=1).scores[:3]
    # The last rule is right half of the time.
    bids = 0.01 * strengths * [3 / 5, 1, 1]
    assert bids == pytest.approx([500 * 0.8**2, 500 * 0.8, 500], rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("system", ["brigade", "rule-sets"])
def test_signpost_needs_messages(system):
    def compute_accuracy(bits):
        task = problems.Signpost(system=system, message_bits=bits)
        runs = [evosoc.run(task, generations=30, seed=seed) for seed in range(3)]
        return np.median([result.history["accuracy"][-5:].median() for result in runs])

    assert (compute_accuracy(0), compute_accuracy(1)) == (0.5, 1)


def test_brigade_uses_toolbox_operators():
    task = problems.Multiplexer(system="brigade", bits=6)
    default, other = (evosoc.run(task, seed=1, **slots) for slots in ({}, {"mate": "uniform"}))
    assert (default.genomes != other.genomes).any()
    with pytest.raises(evosoc.EvosocError, match="does not use 'mate'"):
        evosoc.run(task, system="xcs", mate="uniform", seed=1)


class Corridor:
    """Five cells, with the reward at the right end."""

    action_space, observation_space = SimpleNamespace(n=2), SimpleNamespace(n=5)

    def __init__(self, step_reward=0, bits=None):
        self.step_reward, self.bits = step_reward, bits

    def reset(self, seed=None):
        self.position = 0
        return self.bits or self.position, {}

    def step(self, action):
        self.position = max(self.position + 2 * action - 1, 0)
        return (
            self.position,
            1 if self.position == 4 else self.step_reward,
            self.position == 4,
            False,
            {},
        )


@pytest.mark.slow
@pytest.mark.parametrize("system", ["brigade", "zcs", "xcs", "rule-sets"])
def test_learns_in_a_users_environment(system):
    task = problems.Gym(environment=Corridor(), system=system, limit=30, tests=1)
    assert evosoc.run(task, generations=10, seed=1).history["test_steps"][-4:].min() == 4
    assert not hasattr(task.environment, "position")


def test_map_is_read_from_spreadsheet_export(tmp_path):
    rows = [";".join(row) for row in problems.Woods().map.lower().split("/")]
    (tmp_path / "map.csv").write_text("\r\n".join(["My woods;;;;", ";;;;", *rows, ""]), "utf-8-sig")
    assert (problems.Woods(data=tmp_path / "map.csv").grid == problems.Woods().grid).all()


@pytest.mark.parametrize(
    ("task", "expected_message"),
    [
        (problems.Woods(map="..F/.."), "not as long"),
        (problems.Woods(map="..X/..F"), "has 'X'"),
        (problems.Woods(map="..O"), "needs some food"),
        (problems.Woods(map="OOOOO/O.OFO/OOOOO"), "row 2, column 2"),
        (problems.Gym(environment=Corridor(-1), system="zcs"), "negative"),
        (problems.Gym(environment=Corridor(bits=[0.5, 1])), "encode"),
        (problems.Gym(environment=object()), "action_space"),
    ],
)
def test_invalid_task_is_rejected(task, expected_message):
    with pytest.raises(evosoc.EvosocError, match=expected_message):
        evosoc.run(task, generations=1, seed=1)


@pytest.mark.parametrize(
    ("algorithm", "settings"), [("zcs", {"rate": 0.3}), ("ZCS(rate=0.3)", {}), (ZCS(rate=0.3), {})]
)
def test_algorithm_selects_system(algorithm, settings):
    task, budget = problems.Multiplexer(bits=3), {"generations": 1, "seed": 1}
    expected = evosoc.run(task, system="zcs", rate=0.3, **budget)
    result = evosoc.run(task, algorithm=algorithm, **settings, **budget)
    assert result.history.equals(expected.history)


@pytest.mark.parametrize(
    ("problem", "expected_message"),
    [
        (problems.OneMax(), "needs one of the problems multiplexer"),
        (problems.Multiplexer(system="rule-sets"), "other than 'rule-sets'"),
        (problems.Multiplexer(system="zcs"), "conflicts with system='zcs'"),
    ],
)
def test_xcs_rejects_other_problems_and_systems(problem, expected_message):
    with pytest.raises(evosoc.SettingError, match=expected_message):
        evosoc.run(problem, algorithm="xcs", seed=1)


def test_optimiser_rejects_classifier_system():
    with pytest.raises(evosoc.SettingError, match="XCS"):
        evosoc.Optimiser(problems.Multiplexer(), seed=1)


def test_compare_accepts_systems_as_algorithms():
    studies = [
        evosoc.compare(
            problems.Multiplexer(bits=3, trials=50),
            {factor: ["xcs", "zcs"]},
            generations=1,
            replicates=8,
            seed=1,
            workers=1,
        )
        for factor in ("algorithm", "system")
    ]
    assert studies[0].runs["accuracy"].equals(studies[1].runs["accuracy"])
