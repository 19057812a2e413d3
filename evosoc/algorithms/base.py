"""The base class of all algorithms: frozen settings, and methods over an explicit state."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, cast

from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.user_hooks import Hooks, UserHooks
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import Settings
from evosoc.numerics.types import Floats, Genomes, Indices

Metrics = Mapping[str, Callable[[Any], float]]
"""For each column of the history, a function of a `Generation`."""


class Algorithm(Settings):
    """The base class of search algorithms.

    A subclass defines `ask`, and if it needs them `update_state`, `initialize_state` and
    `validate_problem`. Its settings are annotated class attributes, which `run` accepts by name.
    Pass the class as `algorithm=`, or give it a name with `evosoc.register`. Evaluation budgets,
    checkpoints, worker processes, islands and `Optimiser` then work without further code.

    An instance is immutable. Keep all that changes in `state.memory`, and draw random numbers
    from `context.rng`.

    Examples
    --------
    >>> class HillClimber(evosoc.Algorithm):
    ...     sigma: float = 0.1
    ...
    ...     def ask(self, state, context):
    ...         return context.rng.normal(context.to_array(state.population), self.sigma)
    ...
    ...     def update_state(self, state, offspring, context):
    ...         candidates = state.population.join(offspring)
    ...         order = context.objectives.argsort_by_fitness(candidates.scores)
    ...         return candidates.take(order[: len(state.population)]), state.memory
    >>> result = evosoc.run(problems.Sphere(length=2), algorithm=HillClimber, sigma=0.05, seed=1)
    >>> result.best_fitness < 0.001
    True
    """

    slots: ClassVar[tuple[str, ...]] = ()
    """Those of the toolbox's "select", "mate" and "mutate" that it calls through the context."""
    compares_with_parents: ClassVar[bool] = True
    """Whether a user-defined `update_state` reads the scores of `state.population`.

    If it does and scores expire, the population is evaluated again with each batch of offspring.
    False saves those evaluations.
    """
    is_model_specific: ClassVar[bool] = False
    """Whether it is part of a model, so that no other algorithm can replace it."""
    detects_convergence: ClassVar[bool] = False
    """Whether it defines `has_converged`, so that a run needs no termination criterion."""
    supports_ask_tell: ClassVar[bool] = True
    """Whether its offspring can be evaluated by the caller of an `Optimiser`."""
    per_individual_keys: ClassVar[tuple[str, ...]] = ()
    """The keys of `state.memory` whose arrays have a row for each individual."""
    has_user_defined_ask: ClassVar[bool] = False
    """Set for each subclass. If it is true, the hooks are called through `UserHooks`."""

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        super().__pydantic_init_subclass__(**keywords)
        cls.has_user_defined_ask = _is_user_defined(cls.ask)

    # The hooks that users override.

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Reject a problem that the algorithm does not support, before any evaluation.

        Parameters
        ----------
        context
            The run's operators and properties.
        size
            The size of the initial population.

        Raises
        ------
        evosoc.algorithms.IncompatibleError
            To reject the problem. The lab then omits the algorithm from its menu.
        """

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Return the population and the memory of generation 0.

        Parameters
        ----------
        population
            The initial genomes, already evaluated.
        context
            The run's operators, random numbers and properties.

        Returns
        -------
        population : Population
            By default the argument.
        memory : dict
            Numbers, strings and arrays by name. By default it is empty.
        """
        return population, {}

    @abc.abstractmethod
    def ask(self, state: State, context: AlgorithmContext) -> Genomes | Offspring:
        """Return the genomes to evaluate next.

        Under an `evaluations` budget it is called once more in each generation, with the same
        random numbers, to count its result. It should therefore change nothing but `state`.

        Parameters
        ----------
        state
            A private copy of the current state. `update_state` receives any changes to
            `state.memory`.
        context
            The run's operators, random numbers and properties.

        Returns
        -------
        numpy.ndarray or Offspring
            Any number of genomes, shape (n, gene_count), which are clipped to the bounds of real
            genes; or the result of `context.create_offspring` or `context.sample_offspring`.
        """

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Return the population and the memory of the next generation.

        Parameters
        ----------
        state
            The current state. Under noisy or relative fitness `state.population` has new scores,
            from the same batch as those of `offspring`. Scores in `state.memory` are not renewed,
            so keep every individual that you compare in the population.
        offspring
            The genomes from `ask`, with their scores. Rank scores with `context.objectives`,
            which knows the direction and the constraints.
        context
            The run's operators, random numbers and properties.

        Returns
        -------
        population : Population
            By default `offspring`. Build another with `Population.join` and `Population.take`.
        memory : dict
            Numbers, strings and arrays by name. By default `state.memory`.
        """
        return offspring, state.memory

    # Further hooks, which only built-in algorithms need.

    @property
    def keeps_best_so_far(self) -> bool:
        """Whether its result under noisy fitness is the best ever, not the last generation's."""
        return False

    @property
    def samples_from_centroid(self) -> bool:
        """Whether all children come from one point, so that a single migrant would be lost."""
        return False

    def get_inner_algorithm(self) -> Algorithm:
        """Return the algorithm that creates the offspring: this one, unless it wraps another."""
        return self

    def get_default_population_size(self) -> int | None:
        """Return a population size that overrides the problem's default, or None."""
        return None

    def get_metrics(self) -> Metrics:
        """Return the algorithm's own columns of the history."""
        return {}

    def get_added_metrics(self) -> Metrics:
        """Return the further columns that format 1 lacks, which do not identify a run."""
        return {}

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the numbers of unchanged parents and of children in the result of `ask`."""
        return 0, size

    def get_round_count(self, size: int) -> int:
        """Return how many times `ask` is called in a generation of `size` individuals."""
        return 1

    def compute_evaluation_bound(self, state: State, context: AlgorithmContext) -> int:
        """Return the maximum number of genomes that the next generation evaluates."""
        size = len(state.population)
        parent_count, child_count = self.get_offspring_counts(size, context)
        batch_size = parent_count + child_count if context.reevaluates_parents else child_count
        return self.get_round_count(size) * batch_size

    def argsort_by_fitness(self, scores: Floats, context: AlgorithmContext) -> Indices:
        """Return the indices of `scores`, best first by this algorithm's ranking."""
        return context.objectives.argsort_by_fitness(scores)

    def has_converged(self, state: State) -> bool:
        """Return whether a run without a budget should end."""
        return False

    def evaluate_offspring(self, offspring: Offspring, context: AlgorithmContext) -> Floats:
        """Return the scores of the rows `offspring.unevaluated_indices`."""
        return context.evaluate(offspring)

    # The methods that a run calls.

    def get_hooks(self) -> Hooks:
        """Return the object on which to call `initialize_state`, `ask` and `update_state`."""
        if not self.has_user_defined_ask:
            return cast("Hooks", self)
        reads_parent_scores = self.compares_with_parents and _is_user_defined(self.update_state)
        return UserHooks(self, reads_parent_scores)

    def get_batch_size(self, size: int, context: AlgorithmContext) -> int:
        """Return how many genomes are evaluated together after generation 0, if scores expire."""
        return sum(self.get_hooks().get_offspring_counts(size, context))

    def get_max_evaluations(self, state: State, context: AlgorithmContext) -> int:
        """Return the maximum number of genomes that `advance_generation` evaluates."""
        if not self.get_inner_algorithm().has_user_defined_ask:
            return self.compute_evaluation_bound(state, context)
        # Only a dry run shows how many genomes a user's `ask` returns.
        with context.preserve_rng_state():
            offspring = self.propose_offspring(state, context)
        return self.get_round_count(len(state.population)) * len(offspring.unevaluated_indices)

    def create_initial_state(
        self, offspring: Offspring, scores: Floats, context: AlgorithmContext
    ) -> State:
        """Return the state of generation 0, from the initial genomes and their `scores`."""
        context.assign_scores(offspring, scores)
        best_so_far = _copy_best(offspring, context)
        population, memory = self.get_hooks().initialize_state(offspring, context)
        evaluations = len(offspring) * context.cost_per_genome
        return State(population, best_so_far, evaluations, memory, self.keeps_best_so_far)

    def propose_offspring(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the batch to evaluate: the result of `ask`, with any parents to re-evaluate."""
        return self.get_hooks().ask(state, context)

    def tell(
        self, state: State, offspring: Offspring, scores: Floats, context: AlgorithmContext
    ) -> State:
        """Return the next state, from the result of `propose_offspring` and its `scores`."""
        context.assign_scores(offspring, scores)
        best_so_far, keeps_best_so_far = state.best_so_far, self.keeps_best_so_far
        # Before survivor selection, since the best child may not survive.
        if (
            keeps_best_so_far or context.fitness_type == "deterministic"
        ) and context.objectives.has_improvement(offspring.scores, best_so_far.scores):
            best_so_far = _copy_best(offspring, context)
        population, memory = self.get_hooks().update_state(state, offspring, context)
        evaluations = state.evaluations + len(scores) * context.cost_per_genome
        return State(population, best_so_far, evaluations, memory, keeps_best_so_far)

    def advance_generation(self, state: State, context: AlgorithmContext) -> State:
        """Return the state of the next generation. `state` is not modified."""
        offspring = self.get_hooks().ask(state, context)
        return self.tell(state, offspring, self.evaluate_offspring(offspring, context), context)


def advance_in_rounds(algorithm: Algorithm, state: State, context: AlgorithmContext) -> State:
    """Return the next state of an algorithm whose rounds may modify the population in place."""
    state, hooks = state.copy(), algorithm.get_hooks()
    for _ in range(algorithm.get_round_count(len(state.population))):
        offspring = hooks.ask(state, context)
        scores = algorithm.evaluate_offspring(offspring, context)
        state = algorithm.tell(state, offspring, scores, context)
    return state


def _is_user_defined(method: Callable[..., Any]) -> bool:
    if not hasattr(method, "__code__"):
        return True
    # An example in a docstring has the module name of that docstring, but no source file.
    has_source_file = not method.__code__.co_filename.startswith("<")
    return not (has_source_file and str(method.__module__).startswith("evosoc."))


def _copy_best(offspring: Offspring, context: AlgorithmContext) -> Population:
    index = context.objectives.find_best_index(offspring.scores)
    genomes = offspring.genomes if offspring.learned_genomes is None else offspring.learned_genomes
    return Population(genomes[index : index + 1].copy(), offspring.scores[index : index + 1].copy())
