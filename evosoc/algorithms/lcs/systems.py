"""The classifier systems as algorithms. The population is the rules, and a score is a strength.

A generation is a number of learning trials, followed by a test without learning.
"""

from typing import Annotated, ClassVar, NoReturn, Protocol, runtime_checkable

import numpy as np
from numpy.random import Generator
from pydantic import Field

from evosoc.algorithms.base import Algorithm
from evosoc.algorithms.genetic import GeneticAlgorithm
from evosoc.algorithms.lcs.classifiers import (
    ACTION_SET_SIZE,
    BRIGADE_ID,
    COUNTER_COUNT,
    FITNESS,
    NUMEROSITY,
    STATISTIC_NAMES,
    STRENGTH,
    TIME_STEP,
    XCS_ID,
    ZCS_ID,
    ClassifierPopulation,
    LCSParameters,
    create_classifier_population,
)
from evosoc.algorithms.lcs.xcs import INITIAL_FITNESS
from evosoc.algorithms.state import State, StrategyState
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import BREEDING_SLOTS, EMPTY_INDICES, AlgorithmContext
from evosoc.core.population import Population
from evosoc.core.settings import PositiveFloat, Probability
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.rules.layout import create_rules_from_masks

LearningRate = Annotated[float, Field(gt=0, le=1)]
_MIN_RULE_COUNT = 4


@runtime_checkable
class Environment(Protocol):
    """A task in which a classifier system runs trials."""

    @property
    def trials(self) -> int:
        """The number of learning trials in a generation."""

    def create_parameters(self) -> LCSParameters:
        """Return parameters with the task's dimensions and wildcard probability filled in."""

    def run_trials(
        self,
        lcs: ClassifierPopulation,
        parameters: LCSParameters,
        rng: Generator,
        is_learning: bool,
    ) -> Floats:
        """Run the learning trials of a generation, which modify `lcs`, or else its test.

        Returns
        -------
        numpy.ndarray
            Shape (3, trial_count): the steps, total reward and success of each trial.
        """


class ClassifierSystem(Algorithm):
    """The base of Michigan-style classifier systems.

    The memory holds the rules' statistics as "figures", the counters as "ledger", the "capacity",
    and the mean records of the last learning trials and test as "learnt" and "tested".
    """

    is_model_specific: ClassVar[bool] = True
    supports_ask_tell: ClassVar[bool] = False

    task: Environment | None = None
    """The environment. A classifier task supplies itself."""

    def get_environment(self) -> Environment:
        """Return `task`, or raise `IncompatibleError` if the problem has supplied none."""
        if self.task is None:
            raise IncompatibleError(
                f"{type(self).__name__} is a classifier system, so it needs one of the problems "
                "multiplexer, woods, signpost or Gym, with a `system` other than 'rule-sets'."
            )
        return self.task

    def create_parameters(self, capacity: int) -> LCSParameters:
        """Return the kernels' parameters for a population of `capacity` rules."""
        return self.get_environment().create_parameters()._replace(capacity=capacity)

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require an environment, rules in a typed array, and two rules for each choice."""
        parameters = self.create_parameters(size)
        is_constrained = context.objectives.is_constrained
        if not context.uses_arrays or context.cost_per_genome > 1 or is_constrained:
            raise IncompatibleError(
                "A classifier system takes evosoc's operators or DEAP's stock ones, and no local "
                "search or constraints."
            )
        choice_count = parameters.action_count << parameters.message_bits
        if size < (min_size := max(_MIN_RULE_COUNT, 2 * choice_count)):
            raise IncompatibleError(
                f"population={size} is too few rules for {choice_count} choices. It must be at "
                f"least {min_size}."
            )

    def compute_evaluation_bound(self, state: State, context: AlgorithmContext) -> int:
        """Return the number of learning trials, each of which counts as an evaluation."""
        return self.get_environment().trials

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Use the initial scores as strengths, and run a test."""
        statistics = np.zeros((len(STATISTIC_NAMES), len(population)))
        statistics[STRENGTH], statistics[FITNESS] = population.scores.T, INITIAL_FITNESS
        statistics[NUMEROSITY] = statistics[ACTION_SET_SIZE] = 1
        counters = np.zeros(COUNTER_COUNT)
        memory = {"figures": statistics, "ledger": counters, "capacity": len(population)}
        return self._run_trials(population.genomes, memory, context, is_learning=False)

    def ask(self, state: State, context: AlgorithmContext) -> NoReturn:
        """Raise `IncompatibleError`, since rules are not evaluated one by one."""
        raise IncompatibleError(
            f"{type(self).__name__} runs its own trials, so it has no offspring to evaluate."
        )

    def advance_generation(self, state: State, context: AlgorithmContext) -> State:
        """Return the state after a generation's learning trials and test."""
        rules, memory = self._vary_rules(state, context)
        population, memory = self._run_trials(rules, memory, context, is_learning=True)
        evaluations = state.evaluations + self.get_environment().trials
        return State(population, state.best_so_far, evaluations, memory)

    def _vary_rules(self, state: State, context: AlgorithmContext) -> tuple[Genomes, StrategyState]:
        """Return the rules and the memory after any variation between generations."""
        return state.population.genomes, state.memory

    def _run_trials(
        self, rules: Genomes, memory: StrategyState, context: AlgorithmContext, is_learning: bool
    ) -> tuple[Population, StrategyState]:
        environment, rng = self.get_environment(), context.environment_rng
        parameters = self.create_parameters(int(memory["capacity"]))
        lcs = create_classifier_population(rules, memory["figures"], parameters, context.rng)
        lcs.counters[:] = memory["ledger"]
        learning_means = np.full(3, np.nan)
        if is_learning:
            learning_means = environment.run_trials(lcs, parameters, rng, True).mean(axis=1)
        test_means = environment.run_trials(lcs, parameters, rng, False).mean(axis=1)
        used = np.flatnonzero(lcs.statistics[NUMEROSITY])
        statistics = lcs.statistics[:, used]
        genomes = create_rules_from_masks(
            lcs.condition_mask.T[used],
            lcs.condition_bits.T[used],
            lcs.choices[used],
            parameters.condition_length,
        )
        return Population(genomes.astype(rules.dtype), statistics[STRENGTH, :, None].copy()), {
            **memory,
            "figures": statistics,
            "ledger": lcs.counters,
            "learnt": learning_means,
            "tested": test_means,
        }


class BucketBrigade(ClassifierSystem, GeneticAlgorithm):
    """The textbook's bucket brigade. The toolbox's operators vary rules between generations."""

    slots: ClassVar[tuple[str, ...]] = BREEDING_SLOTS

    rate: LearningRate = 0.5
    """The bid ratio: the fraction of its priority that a rule pays to fire."""
    tax: Probability = 0.1
    """The fraction of a bid that does not reach its recipient, which favours short chains."""
    turnover: Probability = 0.05
    """The fraction of the rules, the weakest, that each generation's children replace."""
    mutpb: Probability = 1.0
    """The probability that a child is passed to the mutation operator."""

    def create_parameters(self, capacity: int) -> LCSParameters:
        """Return the kernels' parameters for a population of `capacity` rules."""
        parameters = super().create_parameters(capacity)
        return parameters._replace(system=BRIGADE_ID, learning_rate=self.rate, tax=self.tax)

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require a classifier task, and the toolbox's operators."""
        ClassifierSystem.validate_problem(self, context, size)
        GeneticAlgorithm.validate_problem(self, context, size)

    def _vary_rules(self, state: State, context: AlgorithmContext) -> tuple[Genomes, StrategyState]:
        """Parents divide their strength with their children, so the total is conserved."""
        population = state.population
        child_count = round(self.turnover * len(population))
        if child_count == 0 or state.memory["ledger"][TIME_STEP] == 0:
            return population.genomes, state.memory
        parents = context.select(population, child_count)
        rules, statistics = population.genomes.copy(), state.memory["figures"].copy()
        strengths = statistics[STRENGTH]
        weakest = strengths.argsort(kind="stable")[:child_count]
        rules[weakest] = self.vary_parents(population, EMPTY_INDICES, parents, context).genomes
        strengths /= 1 + np.bincount(parents, minlength=len(rules))
        strengths[weakest] += strengths[parents]
        return rules, {**state.memory, "figures": statistics}


class ZCS(ClassifierSystem):
    """Wilson's strength-based classifier system ZCS (1994), with his settings for Woods1."""

    rate: LearningRate = 0.2
    """The learning rate."""
    discount: Probability = 0.71
    """The discount factor: the fraction of a payment that reaches the previous step."""
    tax: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """The fraction of its strength that a matching rule loses when another action is chosen."""
    ga_rate: Probability = 0.25
    """The probability, at each step, that the GA creates two children."""
    crossover: Probability = 0.5
    """The probability of one-point crossover between them."""
    mutation: Probability = 0.002
    """The mutation probability of each of their symbols."""

    def create_parameters(self, capacity: int) -> LCSParameters:
        """Return the kernels' parameters for a population of `capacity` rules."""
        parameters = super().create_parameters(capacity)
        return parameters._replace(
            system=ZCS_ID,
            learning_rate=self.rate,
            discount=self.discount,
            tax=self.tax,
            ga_probability=self.ga_rate,
            crossover_probability=self.crossover,
            mutation_probability=self.mutation,
        )


class XCS(ClassifierSystem):
    """Wilson's accuracy-based classifier system XCS (1995): accurate rules reproduce.

    Examples
    --------
    >>> task = problems.Multiplexer(bits=3)
    >>> evosoc.run(task, algorithm="xcs", rate=0.3, seed=1).metrics["accuracy"]
    1.0
    """

    rate: LearningRate = 0.2
    """The learning rate."""
    discount: Probability = 0.71
    """The discount factor: the fraction of a payoff that counts for the previous step."""
    tolerance: PositiveFloat = 10.0
    """The error threshold below which a rule is accurate, where the largest reward is 1,000."""
    exploration: Probability = 1.0
    """The probability of a random action while learning."""
    ga_gap: Annotated[float, Field(ge=0)] = 25.0
    """The GA threshold: the mean number of steps between runs of the GA in an action set."""
    crossover: Probability = 0.8
    """The probability of uniform crossover between two children."""
    mutation: Probability | None = None
    """The mutation probability of each symbol: by default 0.4 per rule, and at most 0.04."""

    def create_parameters(self, capacity: int) -> LCSParameters:
        """Return the kernels' parameters for a population of `capacity` rules."""
        parameters = super().create_parameters(capacity)
        # Mutation drives conditions towards half wildcards, which is too specific for long ones.
        default_mutation = min(0.04, 0.4 / parameters.condition_length)
        return parameters._replace(
            system=XCS_ID,
            learning_rate=self.rate,
            discount=self.discount,
            error_threshold=self.tolerance,
            exploration_probability=self.exploration,
            ga_threshold=self.ga_gap,
            crossover_probability=self.crossover,
            mutation_probability=default_mutation if self.mutation is None else self.mutation,
        )
