"""Records the exact evaluation at which a run reaches each best fitness, or its target."""

import array
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from evosoc.core.population import Population
from evosoc.engine.context import Engine
from evosoc.numerics.types import Floats, Genomes
from evosoc.runner.fresh_scores import TARGET_STREAM, compute_fresh_means

# A candidate must reach the target in each of these samples in turn, and then in a full one. Most
# outliers fail the first, and the sequence limits false positives among a run's many candidates.
_SCREENING_SAMPLE_COUNTS = (1, 2, 4, 8, 15)
_MAX_FRESH_FRACTION = 0.1
_MIN_FRESH_ALLOWANCE = 100


@dataclass(frozen=True)
class ConfirmedHit:
    """A genome whose fresh scores reach the target.

    Attributes
    ----------
    evaluation
        The count of evaluations at which it was first scored.
    member
        The genome, with the score that it got then.
    fresh_scores
        The mean of its last full sample of fresh scores.
    """

    evaluation: int
    member: Population
    fresh_scores: Floats


class HittingTimes:
    """Observes each batch of scores in the order of evaluation.

    Attributes
    ----------
    improvements : array.array
        Under deterministic fitness, the evaluation count and the first objective of each new best.
    hit : ConfirmedHit or None
        Under noisy fitness, the first genome that is confirmed to reach `target`.
    fresh_count : int
        The evaluations that confirming has taken.
    """

    def __init__(self, target: float | None, rescore_count: int) -> None:
        self.target, self._rescore_count = target, rescore_count
        self._evaluations = 0
        self.improvements = array.array("d")
        self.hit: ConfirmedHit | None = None
        self.fresh_count = 0

    def rewind(self, evaluations: int) -> None:
        """Continue from that count, and forget what an unfinished generation added after it."""
        self._evaluations, self.hit = evaluations, None
        while self.improvements and self.improvements[-2] > evaluations:
            del self.improvements[-2:]

    def get_improvements(self, evaluations: int) -> Floats:
        """Return (evaluation, best fitness) rows up to that count."""
        rows = np.array(self.improvements).reshape(-1, 2)
        return rows[rows[:, 0] <= evaluations]

    def observe(self, engine: Engine, genomes: Genomes, scores: Floats) -> None:
        """Count a batch of evaluations."""
        start, cost = self._evaluations, engine.cost_per_evaluation
        self._evaluations += len(scores) * cost
        fitness_type, objectives = engine.fitness_type, engine.objectives
        if fitness_type == "deterministic":
            values = (
                objectives.get_reported_scores(scores)[:, 0]
                if scores.shape[1] > 1
                else scores[:, 0]
            )
            self._add_improvements(values, objectives.maximise, start, cost)
        elif fitness_type == "noisy" and self.target is not None and self.hit is None:
            batch = Population(genomes, scores)
            for index in np.flatnonzero(self.reaches_target(engine, scores)).tolist():
                if self._confirm_hit(engine, batch, index, start + (index + 1) * cost):
                    break

    def _add_improvements(self, values: Floats, maximise: bool, start: int, cost: int) -> None:
        sign = 1.0 if maximise else -1.0
        best_value = self.improvements[-1] * sign if self.improvements else -np.inf
        if values.item(values.argmax() if maximise else values.argmin()) * sign <= best_value:
            return
        for index in np.flatnonzero(values * sign > best_value).tolist():
            if (value := values.item(index)) * sign > best_value:
                best_value = value * sign
                self.improvements.extend((start + (index + 1) * cost, value))

    def reaches_target(self, engine: Engine, scores: Floats) -> NDArray[np.bool_]:
        """Return whether each row of scores is at least as good as the target."""
        objectives = engine.objectives
        assert self.target is not None
        margins = objectives.get_reported_scores(scores)[:, 0] - self.target
        is_reached: NDArray[np.bool_] = margins * objectives.signs[0] >= 0
        return is_reached

    def _confirm_hit(self, engine: Engine, batch: Population, index: int, evaluation: int) -> bool:
        # The allowance follows the count of evaluations alone, so it favours no population size.
        allowance = (
            _MIN_FRESH_ALLOWANCE + _MAX_FRESH_FRACTION * evaluation / engine.cost_per_evaluation
        )
        if self.fresh_count > allowance:
            return False
        with engine.streams.use_side_stream(TARGET_STREAM, evaluation):
            for sample_count in (*_SCREENING_SAMPLE_COUNTS, self._rescore_count):
                means, evaluation_count = compute_fresh_means(engine, batch, [index], sample_count)
                self.fresh_count += evaluation_count
                if not self.reaches_target(engine, means)[0]:
                    return False
        self.hit = ConfirmedHit(evaluation, batch.take(np.array([index])), means[0])
        return True
