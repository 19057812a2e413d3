"""The base class of tasks for classifier systems."""

import functools
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from deap.base import Toolbox
from numpy.random import Generator
from pydantic import Field
lazy import pandas as pd

from evosoc import operators
from evosoc.algorithms.lcs import XCS, ZCS, BucketBrigade, ClassifierSystem
from evosoc.algorithms.lcs.classifiers import (
    EXPERIENCE,
    MAX_PAYOFF,
    STATISTIC_NAMES,
    ClassifierPopulation,
    LCSParameters,
    create_classifier_population,
)
from evosoc.algorithms.lcs.trials import REWARD, STEPS, SUCCESS, TabularEnvironment, run_trials
from evosoc.core.operators import fitness
from evosoc.core.overrides import parse_call
from evosoc.core.population import INTEGERS
from evosoc.core.problem import Problem
from evosoc.core.rng import create_rng
from evosoc.core.settings import PositiveInt, Probability
from evosoc.errors import SettingError
from evosoc.io.files import write_csv
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.rules.layout import format_condition, to_rule_array
from evosoc.runner.generation import Generation
from evosoc.runner.result import Result

SystemName = Literal["brigade", "zcs", "xcs", "rule-sets"]
TrialCount = Annotated[int, Field(ge=1, le=1_000_000)]
MessageBits = Annotated[int, Field(ge=0, le=6)]

_SYSTEMS: dict[str, type[ClassifierSystem]] = {"brigade": BucketBrigade, "zcs": ZCS, "xcs": XCS}
_RULE_SETS = "rule-sets"
_METRIC_SOURCES = {
    "steps": ("learnt", STEPS),
    "reward": ("learnt", REWARD),
    "test_steps": ("tested", STEPS),
    "test_reward": ("tested", REWARD),
    "accuracy": ("tested", SUCCESS),
}
"""For each metric, its key in the algorithm's memory and its index in the records."""
_MAX_PRINTED_RULES = 10
_INITIAL_STRENGTH = 20.0
_RULE_SET_WILDCARD_PROBABILITY = 0.7
"""In a small set, rules have to be general to match at all."""
_RULE_SET_DISCOUNT = 0.95


class TaskDefaults(NamedTuple):
    """The default settings of the classifier systems on a task."""

    population: int = 400
    generations: int = 100
    wildcard_probability: float = 0.33


@fitness(kind="relative", weights=(1.0,), accepts=INTEGERS)
def compute_initial_strengths(rules: Genomes, rng: Generator, *, task: ClassifierTask) -> Floats:
    """Return the strength with which each rule starts."""
    if task.system == "brigade":
        return rng.uniform(0.1 * MAX_PAYOFF, 0.3 * MAX_PAYOFF, len(rules))
    return np.full(len(rules), _INITIAL_STRENGTH)


@fitness(kind="noisy", weights=(1.0,), accepts=INTEGERS)
def compute_rule_set_payoffs(genomes: Genomes, rng: Generator, *, task: ClassifierTask) -> Floats:
    """Return the payoff of each rule set. All sets are tested on the same trials."""
    seed = int(rng.integers(2**63))
    return np.array([task.compute_payoff(task.test_rule_set(genome, seed)) for genome in genomes])


class ClassifierTask(Problem):
    """A problem that is the `Environment` of a classifier system.

    A subclass defines `get_dimensions`, and either `create_tables` or `run_trials`.
    """

    default_metrics: ClassVar[tuple[str, ...]] = ("accuracy",)
    """The metrics that a run records. Studies compare the first."""

    system: SystemName = "xcs"
    """The textbook's bucket brigade, ZCS, XCS, or a GA on whole sets of rules."""
    message_bits: MessageBits = 0
    """The length of the messages that rules read and post, which are their only memory."""
    messages: Annotated[int, Field(ge=1, le=1000)] = 1
    """How many of the latest messages the list keeps. Each step reads one of them at random."""
    wild: Probability | None = None
    """The probability of the wildcard # in a new condition. By default it suits the task."""
    trials: TrialCount = 100
    """The number of learning trials in a generation."""
    limit: PositiveInt = 50
    """The maximum number of steps in a trial."""
    set_size: Annotated[int, Field(ge=1, le=10_000)] = 32
    """The number of rules in each rule set."""

    def get_dimensions(self) -> tuple[int, int]:
        """Return the number of bits in a percept, and the number of actions."""
        raise NotImplementedError

    def create_tables(self, rng: Generator, is_learning: bool) -> TabularEnvironment:
        """Return the environment of one generation's learning trials, or of its test."""
        raise NotImplementedError

    def get_defaults(self) -> TaskDefaults:
        """Return the default settings of the classifier systems."""
        return TaskDefaults()

    def format_action(self, action: int) -> str:
        """Return the name of an action in a printed rule."""
        return str(action)

    @functools.cached_property
    def shape(self) -> dict[str, Any]:
        """The dimensions of the rules. Output directories store a digest of it."""
        percept_bits, action_count = self.get_dimensions()
        default_wild = self.get_defaults().wildcard_probability
        if self.system == _RULE_SETS:
            default_wild = _RULE_SET_WILDCARD_PROBABILITY
        return {
            "message_bits": self.message_bits,
            "messages": self.messages,
            "wild": default_wild if self.wild is None else self.wild,
            "bits": percept_bits + self.message_bits,
            "actions": action_count,
        }

    @property
    def choice_count(self) -> int:
        """The number of combinations of an action and a message."""
        return int(self.shape["actions"] << self.message_bits)

    def create_parameters(self) -> LCSParameters:
        """Return the kernels' parameters for a fixed rule set on this task."""
        return LCSParameters(
            condition_length=self.shape["bits"],
            message_bits=self.message_bits,
            action_count=self.shape["actions"],
            message_capacity=self.messages,
            wildcard_probability=self.shape["wild"],
        )

    def run_trials(
        self,
        lcs: ClassifierPopulation,
        parameters: LCSParameters,
        rng: Generator,
        is_learning: bool,
    ) -> Floats:
        """Return the steps, reward and success of each trial, with shape (3, trial_count)."""
        tables = self.create_tables(rng, is_learning)
        return run_trials(lcs, parameters, tables, self.limit, is_learning)

    def test_rule_set(self, genome: Any, seed: int = 0) -> Floats:
        """Return the records of a test of a rule set, whose most specific matching rule fires."""
        parameters, rng = self.create_parameters(), create_rng(seed)
        lcs = create_classifier_population(genome, np.ones((2, 1)), parameters, rng)
        return self.run_trials(lcs, parameters, rng, False)

    def compute_payoff(self, records: Floats) -> float:
        """Return a rule set's mean reward, discounted for each step before the last."""
        return float((records[REWARD] * _RULE_SET_DISCOUNT ** (records[STEPS] - 1)).mean())

    def _compute_metric(self, name: str, generation: Generation) -> float:
        memory_key, index = _METRIC_SOURCES[name]
        if self.system == _RULE_SETS:
            return float(self.test_rule_set(generation.best)[index].mean())
        return float(generation.memory[memory_key][index])

    def translate_settings(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Read the choice of a classifier system by `algorithm` as the setting `system`."""
        system, keywords = _parse_system(settings.get("algorithm"))
        if system is None or self.system == _RULE_SETS:
            return settings
        if "system" in self.model_fields_set and system != self.system:
            raise SettingError(
                f"algorithm={system!r} conflicts with system={self.system!r}. Give only one."
            )
        if duplicates := keywords.keys() & settings.keys():
            raise SettingError(f"{min(duplicates)} is given twice. Give it once.")
        remaining = {name: value for name, value in settings.items() if name != "algorithm"}
        return remaining | keywords | {"system": system}

    def toolbox(self) -> Toolbox:
        """Create the toolbox of `system`, in which a genome is one rule or one rule set."""
        toolbox, evolves_sets = Toolbox(), self.system == _RULE_SETS
        toolbox.shared = {"bits": self.shape["bits"], "actions": self.choice_count}
        toolbox.register(
            "population",
            operators.random_rules,
            **toolbox.shared,
            wild=self.shape["wild"],
            rules=self.set_size if evolves_sets else 1,
        )
        toolbox.register("mutate", operators.rule_mutation, **toolbox.shared)
        toolbox.unfit = ("insert", "inversion", "swap")
        toolbox.metrics = {
            name: functools.partial(self._compute_metric, name) for name in _METRIC_SOURCES
        }
        toolbox.defaults = {
            "metrics": list(self.default_metrics),
            "outcome": self.default_metrics[0],
            "costs": ["steps", "test_steps"],
            "benefits": ["accuracy", "reward", "test_reward"],
        }
        if evolves_sets:
            toolbox.register("evaluate", compute_rule_set_payoffs, task=self)
            toolbox.register("select", operators.tournament, size=4)
            toolbox.register("mate", operators.two_point)
            toolbox.defaults |= {"population": 50, "generations": 100, "cxpb": 0.7, "mutpb": 1.0}
        else:
            toolbox.register("evaluate", compute_initial_strengths, task=self)
            toolbox.register("select", operators.roulette, scaling="raw")
            toolbox.register("mate", operators.one_point)
            defaults = self.get_defaults()
            toolbox.defaults |= {
                "population": defaults.population,
                "generations": defaults.generations,
                "budget": "generations",
                "algorithm": _SYSTEMS[self.system](task=self),
                "to_evolve": "Choose with system=brigade, zcs, xcs or rule-sets.",
            }
        return toolbox

    def describe(self, genome: Any) -> str:
        """Return a line for each rule: percept, message -> action, message."""
        lines, width = [], self.message_bits
        for rule in to_rule_array(genome, self.shape["bits"], self.choice_count):
            message, action = divmod(int(rule[-1]), self.shape["actions"])
            condition, choice = format_condition(rule[: -1 - width]), self.format_action(action)
            if width:
                condition += f", {format_condition(rule[-1 - width : -1])}"
                choice += f", {message:0{width}b}"
            lines.append(f"{condition} -> {choice}")
        return "\n".join(lines)

    def rules(self, result: Generation) -> pd.DataFrame:
        """Return a table of the rules of a result or a generation.

        Under XCS the most numerous come first, and under ZCS and the bucket brigade the strongest.

        Examples
        --------
        >>> task = problems.Multiplexer(bits=3)
        >>> task.rules(evosoc.run(task, generations=1, seed=1)).columns.tolist()
        ['rule', 'strength', 'copies', 'error', 'fitness', 'experience']
        """
        if self.system == _RULE_SETS:
            return pd.DataFrame({"rule": self.describe(result.best).splitlines()})
        column_names = STATISTIC_NAMES[: EXPERIENCE + 1]
        table = pd.DataFrame(dict(zip(column_names, result.memory["figures"], strict=False)))
        table.insert(0, "rule", self.describe(result.genomes).splitlines())
        if self.system != "xcs":
            table = table.groupby("rule", as_index=False)[["strength", "copies"]].sum()
        sort_column = "copies" if self.system == "xcs" else "strength"
        return table.sort_values(sort_column, ascending=False, kind="stable", ignore_index=True)

    def format_summary(self, result: Result) -> list[str]:
        """Return the first rules as a table."""
        table = self.rules(result)
        printed = table if self.system == _RULE_SETS else table.head(_MAX_PRINTED_RULES)
        heading = f"Best: {len(printed)} of {len(table):,} rules"
        return [f"{heading}\n{printed.to_string(index=False, float_format='{:.4g}'.format)}"]

    def save(self, result: Result, directory: Path, /) -> None:
        """Write all the rules to rules.csv."""
        write_csv(directory / "rules.csv", self.rules(result))


def _parse_system(algorithm: object) -> tuple[str | None, dict[str, Any]]:
    """Return the name and settings of the classifier system that `algorithm` is, if it is one."""
    if isinstance(algorithm, str):
        name, keywords = parse_call(algorithm)
        return (name.lower(), keywords) if name.lower() in _SYSTEMS else (None, {})
    for name, system_class in _SYSTEMS.items():
        if algorithm is system_class:
            return name, {}
        if isinstance(algorithm, ClassifierSystem) and type(algorithm) is system_class:
            return name, {key: getattr(algorithm, key) for key in algorithm.model_fields_set}
    return None, {}
