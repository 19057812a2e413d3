"""Reynolds's cultural algorithm: the best individuals update beliefs, which guide mutation."""

import math
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evosoc.algorithms.base import Metrics
from evosoc.algorithms.continuous import ContinuousOptimizer
from evosoc.algorithms.state import State, StrategyState
from evosoc.algorithms.survival import select_tournament_survivors
from evosoc.core.context import AlgorithmContext, Offspring
from evosoc.core.population import Population
from evosoc.core.settings import BoundedCount, PositiveFloat


def _compute_norm_width(generation: Any) -> float:
    return float((generation.memory["norm_high"] - generation.memory["norm_low"]).mean())


class Cultural(ContinuousOptimizer):
    """Evolutionary programming with a belief space: an exemplar, and a norm for each gene.

    A norm is an interval. A child moves towards the exemplar, by a step that is proportional to
    the norm's width.
    """

    accepted: Annotated[float, Field(gt=0, le=1)] = 0.2
    """The fraction of the population, best first, that may change the beliefs."""
    influence: PositiveFloat = 0.3
    """The standard deviation of a step, in widths of the norm."""
    opponents: BoundedCount = 10
    """The number of random opponents of each parent and child in survivor selection."""

    def get_metrics(self) -> Metrics:
        """Return the column "norm_width"."""
        return {"norm_width": _compute_norm_width}

    def initialize_state(
        self, population: Population, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Start with norms that span each gene's range, and update them once."""
        vectors = context.to_array(population)
        worst_index = context.objectives.compute_sort_keys(population.scores).argmin()
        worst_scores = np.tile(population.scores[worst_index], (vectors.shape[1], 1))
        centre, half_widths = vectors.mean(axis=0), context.estimate_gene_ranges(vectors) / 2
        beliefs = {
            "norm_low": centre - half_widths,
            "norm_high": centre + half_widths,
            "low_scores": worst_scores,
            "high_scores": worst_scores,
        }
        return population, self._update_beliefs(beliefs, population, context)

    def ask(self, state: State, context: AlgorithmContext) -> Offspring:
        """Return the parents, followed by a mutant of each."""
        vectors, beliefs = context.to_array(state.population), state.memory
        widths = beliefs["norm_high"] - beliefs["norm_low"]
        steps = self.influence * widths * context.rng.standard_normal(vectors.shape)
        directions = np.sign(beliefs["exemplar"] - vectors)
        children = context.create_offspring_from_array(
            vectors + np.where(directions == 0, steps, directions * np.abs(steps))
        )
        return context.prepend_parents(state.population, children)

    def update_state(
        self, state: State, offspring: Offspring, context: AlgorithmContext
    ) -> tuple[Population, StrategyState]:
        """Keep the half with the most wins, and update the beliefs from it."""
        population = offspring.take(select_tournament_survivors(offspring, self.opponents, context))
        return population, self._update_beliefs(state.memory, population, context)

    def _update_beliefs(
        self, beliefs: StrategyState, population: Population, context: AlgorithmContext
    ) -> StrategyState:
        """A norm widens to include any accepted individual, and narrows only to a better one."""
        objectives = context.objectives
        count = max(2, math.ceil(self.accepted * len(population)))
        accepted = population.take(objectives.argsort_by_fitness(population.scores)[:count])
        vectors = context.to_array(accepted)
        # The best individual always survives, so the exemplar is the best so far.
        updated = {"exemplar": vectors[0].copy()}
        for side, sign in (("low", -1), ("high", 1)):
            outermost = (sign * vectors).argmax(axis=0)
            values = vectors[outermost, np.arange(len(outermost))]
            scores = accepted.scores[outermost]
            old_values, old_scores = beliefs[f"norm_{side}"], beliefs[f"{side}_scores"]
            sort_keys = objectives.compute_sort_keys(np.concatenate([old_scores, scores]))
            old_keys, new_keys = sort_keys.reshape(2, -1)
            # If scores expire, an old one is no reason to keep a norm.
            is_replaced = (
                (sign * values > sign * old_values)
                | (new_keys >= old_keys)
                | context.reevaluates_parents
            )
            updated[f"norm_{side}"] = np.where(is_replaced, values, old_values)
            updated[f"{side}_scores"] = np.where(is_replaced[:, None], scores, old_scores)
        return updated
