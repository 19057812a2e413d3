"""Re-evaluates a few genomes, to test whether the scores that a run holds are still valid."""

from typing import Literal

import numpy as np

from evosoc.algorithms.state import State
from evosoc.engine.context import Engine
from evosoc.engine.fitness_type import do_scores_agree
from evosoc.numerics.types import Floats
from evosoc.runner.fresh_scores import AUDIT_STREAM


def audit_scores(
    engine: Engine, state: State, sample_size: int, scale: float
) -> Literal["same", "varying", "changed"]:
    """Compare the stored scores of the best genome and some members with new ones.

    Parameters
    ----------
    sample_size
        The maximum number of genomes to score. They do not count as evaluations.
    scale
        The size of a typical score, to which rounding error is relative.

    Returns
    -------
    str
        "same"; "varying" if new scores also differ from each other; or "changed" if they do not.
    """
    # After Baldwinian learning, a member holds the score of another genome.
    member_count = 0 if engine.uses_baldwin_effect else min(sample_size - 1, len(state.population))
    ranking = engine.objectives.argsort_by_fitness(state.population.scores)
    indices = ranking[np.arange(member_count) * len(ranking) // max(member_count, 1)]
    sample = state.best_so_far.join(state.population.take(indices))
    objective_count = engine.objectives.count
    stored_scores = sample.scores[:, :objective_count].copy()
    if engine.tolerates_errors:
        stored_scores[np.isinf(stored_scores)] = np.nan

    def evaluate_sample(attempt: int) -> Floats:
        assert engine.evaluator is not None
        if not engine.evaluator.seeds_each_call:
            # It has drawn nothing so far, and a side stream costs more than a cheap evaluation.
            return engine.evaluate_copies(sample.genomes)[:, :objective_count]
        with engine.streams.use_side_stream(AUDIT_STREAM, state.evaluations, attempt):
            return engine.evaluate_copies(sample.genomes)[:, :objective_count]

    scores = evaluate_sample(0)
    if do_scores_agree(scores, stored_scores, scale):
        return "same"
    if not do_scores_agree(evaluate_sample(1), scores, scale):
        return "varying"
    with engine.streams.use_side_stream(AUDIT_STREAM, state.evaluations, 0):
        # An `evaluate` that improves its individual gives it a new score each time.
        return "same" if engine.is_edited_by_evaluate(sample.genomes) else "changed"
