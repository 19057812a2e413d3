"""Lamarckian and Baldwinian local search, applied to each new genome."""

from dataclasses import dataclass

import numpy as np

from evosoc.core.context import Offspring
from evosoc.core.population import Population
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats
lazy from evosoc.engine.context import Engine


@dataclass(frozen=True)
class LocalSearch:
    """Hill climbing with the `improve` slot as the move operator."""

    is_inherited: bool
    """Whether improvements change the genome (Lamarck), or only its score (Baldwin)."""
    step_count: int
    """The number of moves that are tried on each genome."""

    def run_hill_climbing(self, engine: Engine, offspring: Offspring, scores: Floats) -> Floats:
        """Improve the unevaluated offspring, accepting each move that is no worse.

        Parameters
        ----------
        engine
            Applies and evaluates the moves.
        offspring
            Its `genomes` or `learned_genomes` receive the improved genomes.
        scores
            The scores of the rows `offspring.unevaluated_indices`.

        Returns
        -------
        numpy.ndarray
            The improved scores, with the shape of `scores`.
        """
        if engine.fitness_type == "relative":
            raise SettingError(
                "local_search needs scores that do not depend on the other genomes, but the "
                "fitness is relative."
            )
        indices, all_indices = offspring.unevaluated_indices, np.arange(len(scores))
        best = Population(offspring.genomes.take(indices, 0), scores.copy())
        for _ in range(self.step_count):
            candidates = engine.gather_individuals(best, all_indices, all_indices).genomes
            engine.apply_variation("improve", candidates, (all_indices,), best)
            candidate_scores = engine.evaluate_genomes(candidates)
            is_accepted = engine.objectives.is_no_worse(candidate_scores, best.scores)
            best.genomes[is_accepted] = candidates[is_accepted]
            best.scores[is_accepted] = candidate_scores[is_accepted]
        if self.is_inherited:
            offspring.genomes[indices] = best.genomes
        else:
            offspring.learned_genomes = offspring.genomes.copy()
            offspring.learned_genomes[indices] = best.genomes
        return best.scores
