"""Evolution strategies (Rechenberg; Schwefel) and real-valued evolutionary programming (Fogel).

Their step sizes adapt during a run. They are kept in the memory and not in the genomes, so these
algorithms work on any real vectors.
"""

import math
from typing import Any, ClassVar, Literal

import numpy as np

from evosoc.algorithms.base import Metrics
from evosoc.algorithms.continuous import ContinuousOptimizer
from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.survival import select_pairwise_survivors, select_tournament_survivors
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import BoundedCount, PositiveFloat, PositiveInt
from evosoc.numerics.types import Floats

_MIN_STEP_SIZE = 1e-200
_MAX_UNBOUNDED_STEP_SIZE = 1e100
_TARGET_SUCCESS_RATE = 0.2
_DEFAULT_MU = 15
_DEFAULT_CHILDREN_PER_PARENT = 7


def _compute_mean_step_size(generation: Any) -> float:
    """Return the geometric mean of the step sizes, in the units of the genes."""
    memory = generation.memory
    return float(np.exp(np.log(memory["steps"]).mean()) * memory["ranges"].mean())


def _clip_step_sizes(step_sizes: Floats, context: AlgorithmContext) -> Floats:
    # At a bound, larger steps change nothing, and so could grow without limit.
    maximum = 1.0 if context.bounds else _MAX_UNBOUNDED_STEP_SIZE
    clipped: Floats = step_sizes.clip(_MIN_STEP_SIZE, maximum)
    return clipped


def _mutate_step_sizes(
    step_sizes: Floats, gene_count: int, learning_rate: float, context: AlgorithmContext
) -> Floats:
    """Apply Schwefel's log-normal rule."""
    log_factors = learning_rate * context.rng.standard_normal((len(step_sizes), 1))
    if step_sizes.shape[1] > 1:
        per_gene_noise = context.rng.standard_normal(step_sizes.shape)
        log_factors = log_factors + per_gene_noise / math.sqrt(2 * gene_count**0.5)
    return _clip_step_sizes(step_sizes * np.exp(log_factors), context)


def _sample_children(
    centres: Floats, step_sizes: Floats, state: State, context: AlgorithmContext
) -> Offspring[Floats]:
    """Return a Gaussian mutant for each row of `step_sizes`, which becomes the `ask_context`."""
    noise = context.rng.standard_normal((len(step_sizes), centres.shape[1]))
    children = context.create_offspring_from_array(
        centres + noise * step_sizes * state.memory["ranges"]
    )
    children.ask_context = step_sizes
    return children


class _StepSizeOptimizer(ContinuousOptimizer):
    """Its memory holds "steps", shape (n, 1) or (n, gene_count), as fractions of "ranges"."""

    per_individual_keys: ClassVar[tuple[str, ...]] = ("steps",)

    step_size: PositiveFloat = 0.2
    """The initial standard deviation of a mutation, as a fraction of each gene's range."""

    def get_metrics(self) -> Metrics:
        """Return the column "step_size"."""
        return {"step_size": _compute_mean_step_size}

    def _get_step_size_count(self, gene_count: int) -> int:
        return 1

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Give each individual the initial `step_size`."""
        vectors = context.to_array(population)
        shape = len(vectors), self._get_step_size_count(vectors.shape[1])
        return population, {
            "steps": np.full(shape, self.step_size),
            "ranges": context.estimate_gene_ranges(vectors),
        }


class OneFifthES(_StepSizeOptimizer):
    """Rechenberg's (1+1) strategy: the step size grows if over a fifth of the children succeed.

    In a larger population each individual runs an independent search.
    """

    def get_default_population_size(self) -> int:
        """Return 1."""
        return 1

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[Floats]:
        """Return the parents, followed by a mutant of each."""
        vectors = context.to_array(state.population)
        children = _sample_children(vectors, state.memory["steps"], state, context)
        return context.prepend_parents(state.population, children)

    def update_state(
        self, state: State, offspring: Offspring[Floats], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the better of each parent and its child, and apply the one-fifth rule."""
        survivors = select_pairwise_survivors(offspring, context)
        is_success = survivors >= len(survivors)
        damping = math.sqrt(len(state.memory["ranges"]) + 1)
        factors = np.exp((is_success - _TARGET_SUCCESS_RATE) / damping)
        step_sizes = _clip_step_sizes(offspring.ask_context * factors[:, None], context)
        return offspring.take(survivors), {**state.memory, "steps": step_sizes}


class SelfAdaptiveES(_StepSizeOptimizer):
    """An evolution strategy in which each child inherits, and first mutates, its step sizes."""

    mu: PositiveInt | None = None
    """The number of survivors. By default the size of the initial population, or 15."""
    lambda_: PositiveInt | None = None
    """The number of children. By default, seven times `mu`."""
    plus: bool = False
    """Whether the parents compete with their children: (mu+lambda) in place of (mu,lambda)."""
    recombine: bool = True
    """Whether children start from the parents' mean. Otherwise each has one parent."""
    steps: Literal["one", "each"] = "one"
    """One step size for a genome, or one for each gene."""

    def get_default_population_size(self) -> int:
        """Return `mu`, or 15."""
        return self.mu or _DEFAULT_MU

    @property
    def samples_from_centroid(self) -> bool:
        """True with intermediate recombination."""
        return self.recombine

    def _get_step_size_count(self, gene_count: int) -> int:
        return gene_count if self.steps == "each" else 1

    def get_offspring_counts(self, size: int, context: AlgorithmContext) -> tuple[int, int]:
        """Return the parents if `plus`, and `lambda_` children."""
        child_count = self.lambda_ or _DEFAULT_CHILDREN_PER_PARENT * (self.mu or size)
        return (size if self.plus else 0), child_count

    def validate_problem(self, context: AlgorithmContext, size: int) -> None:
        """Require more candidates than survivors."""
        super().validate_problem(context, size)
        if sum(self.get_offspring_counts(size, context)) <= (self.mu or size):
            raise IncompatibleError(
                f"lambda_={self.lambda_} is too few to select mu={self.mu or size} from."
            )

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[Floats]:
        """Return the parents if `plus`, followed by `lambda_` children."""
        centres, step_sizes = context.to_array(state.population), state.memory["steps"]
        size, gene_count = centres.shape
        child_count = self.get_offspring_counts(size, context)[1]
        is_recombining = self.recombine and size > 1
        if is_recombining:
            centres = centres.mean(axis=0)[None]
            step_sizes = step_sizes.mean(axis=0)[None].repeat(child_count, 0)
        else:
            parents = (context.rng.random(child_count) * size).astype(np.intp)
            centres, step_sizes = centres[parents], step_sizes[parents]
        divisor = 2 if is_recombining or self.steps == "each" else 1
        learning_rate = (gene_count * divisor) ** -0.5
        step_sizes = _mutate_step_sizes(step_sizes, gene_count, learning_rate, context)
        children = _sample_children(centres, step_sizes, state, context)
        return context.prepend_parents(state.population, children) if self.plus else children

    def update_state(
        self, state: State, offspring: Offspring[Floats], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the best `mu` individuals, with their step sizes."""
        step_sizes = offspring.ask_context
        if self.plus:
            step_sizes = np.concatenate([state.memory["steps"], step_sizes])
        order = context.objectives.argsort_by_fitness(offspring.scores)
        survivors = order[: self.mu or len(state.population)]
        return offspring.take(survivors), {**state.memory, "steps": step_sizes[survivors]}


class SelfAdaptiveEP(_StepSizeOptimizer):
    """Evolutionary programming: one child each, a step size for each gene, and no crossover."""

    opponents: BoundedCount = 10
    """The number of random opponents of each parent and child in survivor selection."""

    def _get_step_size_count(self, gene_count: int) -> int:
        return gene_count

    def ask(self, state: State, context: AlgorithmContext) -> Offspring[Floats]:
        """Return the parents, followed by a mutant of each."""
        vectors = context.to_array(state.population)
        gene_count = vectors.shape[1]
        learning_rate = (2 * gene_count) ** -0.5
        step_sizes = _mutate_step_sizes(state.memory["steps"], gene_count, learning_rate, context)
        children = _sample_children(vectors, step_sizes, state, context)
        return context.prepend_parents(state.population, children)

    def update_state(
        self, state: State, offspring: Offspring[Floats], context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the half with the most wins, with their step sizes."""
        survivors = select_tournament_survivors(offspring, self.opponents, context)
        step_sizes = np.concatenate([state.memory["steps"], offspring.ask_context])
        return offspring.take(survivors), {**state.memory, "steps": step_sizes[survivors]}
