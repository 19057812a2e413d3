"""The direction of each objective, the ranking of scores, and their validation."""

import numbers
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.fitness_classes import CustomFitness, overrides_any
from evosoc.core.pareto import argsort_by_crowding, compute_front_indices
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.indexing import are_all_within
from evosoc.numerics.jit import jit_kernel
from evosoc.numerics.types import Floats, Indices

_MAX_EXACT_INTEGER = 2.0**53


class Objectives:
    """Ranks scores by DEAP's weights and by any constraints.

    Only the signs of the weights matter, since DEAP compares objective by objective. Each method
    takes `scores` of shape (n, `column_count`), in the problem's own sign.

    Parameters
    ----------
    weights
        A non-zero number for each objective. A positive one maximises.
    fitness_class
        The user's DEAP fitness class, which may define its own order or dominance.

    Attributes
    ----------
    count : int
        The number of objectives.
    signs : Floats
        1 or -1 for each objective.
    maximise : bool
        Whether the first objective is maximised.
    custom_fitness : CustomFitness or None
        If there is one, scores have a last column that it reads.
    is_constrained : bool
        If so, scores have a last column with the constraint violation.
    """

    def __init__(self, weights: Any, fitness_class: type | None = None) -> None:
        if not (
            isinstance(weights, Sequence)
            and weights
            and all(
                isinstance(weight, numbers.Real) and abs(float(weight)) > 0 for weight in weights
            )
        ):
            raise SettingError(
                f"weights={format_value(weights)} is not allowed. Give a tuple of non-zero "
                "numbers: (1.0,) maximises and (-1.0,) minimises."
            )
        self.weights = tuple(weights)
        self.count = len(weights)
        self.signs: Floats = np.sign(np.array(weights, dtype=float))
        # One number multiplies a narrow table several times faster than a row of them.
        self._sign: Floats = self.signs[0] if len(set(self.signs.tolist())) == 1 else self.signs
        self.maximise = bool(self.signs[0] > 0)
        self.has_custom_order = overrides_any(
            fitness_class, ("__lt__", "__le__", "__gt__", "__ge__")
        )
        self.has_custom_dominance = overrides_any(
            fitness_class, ("dominates", "__eq__", "__hash__")
        )
        is_custom = self.has_custom_order or self.has_custom_dominance
        self.custom_fitness = CustomFitness(fitness_class) if fitness_class and is_custom else None
        self.is_constrained = False
        self.penalty: float | None = None

    @property
    def column_count(self) -> int:
        """The number of columns in an array of scores."""
        return self.count + (self.is_constrained or self.custom_fitness is not None)

    def enable_constraints(self, penalty: float | None) -> None:
        """Rank by violations too: with a `penalty` for each unit, or for None by Deb's rule."""
        if self.custom_fitness is not None:
            raise IncompatibleError(
                "A fitness class with its own order or `dominates` cannot take constraints too."
            )
        self.is_constrained, self.penalty = True, penalty

    def append_ranking_values(self, scores: Floats, values: Any) -> Floats:
        """Return objective values with each row's violation, or its index in `custom_fitness`."""
        return np.column_stack([scores, values])

    def replace_failures(self, scores: Floats) -> int:
        """Give the rows that contain NaN the worst scores, in place, and return their number."""
        has_failed = np.isnan(scores).any(axis=1)
        scores[has_failed, : self.count] = -np.inf * self.signs
        return int(has_failed.sum())

    def get_violations(self, scores: Floats) -> Floats:
        """Return each row's constraint violation."""
        return scores[:, -1].copy() if self.is_constrained else np.zeros(len(scores))

    def apply_constraints(self, scores: Floats) -> Floats:
        """Return the objective columns, with infeasible genomes made worse."""
        if not self.is_constrained:
            return scores if self.custom_fitness is None else scores[:, : self.count]
        if self.penalty is None:
            return self._rank_feasible_first(scores)
        return scores[:, :-1] - self.signs * self.penalty * scores[:, -1:]

    def _rank_feasible_first(self, scores: Floats) -> Floats:
        """Apply Deb's rule: infeasible rows go below the worst feasible one, by violation."""
        fitness, is_infeasible = scores[:, :-1] * self.signs, scores[:, -1] > 0
        if is_infeasible.any():
            finite = fitness[~is_infeasible & np.isfinite(fitness).all(axis=1)]
            worst, best = (finite.min(axis=0), finite.max(axis=0)) if len(finite) else (0.0, 0.0)
            # Wide enough that rounding cannot close the gaps.
            span = np.where(
                best > worst, np.maximum(best - worst, np.abs(worst) * 1e-6), 1 + np.abs(worst)
            )
            violation_ranks = 1 + np.unique(scores[is_infeasible, -1], return_inverse=True)[1]
            fitness[is_infeasible] = worst - span * violation_ranks[:, None] / len(scores)
        return fitness * self.signs

    def get_reported_scores(self, scores: Floats) -> Floats:
        """Return the objective columns, with the worst possible value for infeasible genomes."""
        if not self.is_constrained:
            return self.apply_constraints(scores)
        return np.where(scores[:, -1:] > 0, -np.inf * self.signs, scores[:, :-1])

    def compute_selection_fitness(self, scores: Floats) -> Floats:
        """Return fitness for selection, larger being better: shape (n,), or (n, count)."""
        if self.custom_fitness is not None and self.has_custom_order:
            return self.custom_fitness.compute_ranks(scores)
        scores = self.apply_constraints(scores)
        if self.count > 1:
            return scores * self._sign
        return scores[:, 0] if self.maximise else -scores[:, 0]

    def compute_sort_keys(self, scores: Floats) -> Floats:
        """Return a number for each row, larger being better, in the order of DEAP's ranking."""
        return compute_lexicographic_ranks(self.compute_selection_fitness(scores))

    def find_best_index(self, scores: Floats) -> int:
        """Return the index of the first best row. Feasible rows win, under a penalty too."""
        if self.custom_fitness is not None:
            return int(self.compute_sort_keys(scores).argmax())
        if scores.shape[1] > 1:
            return _find_lexicographic_best(scores, self.signs)
        return int(scores.argmax() if self.maximise else scores.argmin())

    def has_improvement(self, scores: Floats, best_score: Floats) -> bool:
        """Return whether any row of `scores` beats the one row of `best_score`."""
        if scores.shape[1] > 1:
            return self.find_best_index(np.concatenate([best_score, scores])) > 0
        if self.maximise:
            return bool(scores.item(scores.argmax()) > best_score.item())
        return bool(scores.item(scores.argmin()) < best_score.item())

    def argsort_by_fitness(self, scores: Floats) -> Indices:
        """Return the row indices from best to worst. Ties keep their order."""
        return np.argsort(-self.compute_sort_keys(scores), kind="stable")

    def compute_fronts(self, scores: Floats) -> Indices:
        """Return each row's Pareto front, from 0. The rows must all be feasible."""
        if self.custom_fitness is not None and self.has_custom_dominance:
            return self.custom_fitness.compute_fronts(scores)
        return compute_front_indices(scores[:, : self.count] * self.signs)

    def argsort_by_front(self, scores: Floats) -> Indices:
        """Return the rows front by front, and within a front the least crowded first."""
        if self.has_custom_dominance:
            return argsort_by_crowding(
                scores[:, : self.count] * self.signs, self.compute_fronts(scores)
            )
        return argsort_by_crowding(self.compute_selection_fitness(scores).reshape(len(scores), -1))

    def is_no_worse(self, scores: Floats, rivals: Floats) -> Any:
        """Return whether each row is at least as good as that row of `rivals` in all objectives.

        A smaller violation of the constraints decides first, under a penalty too.
        """
        if self.custom_fitness is not None:
            all_scores = np.concatenate([scores, rivals])
            if self.has_custom_order:
                ranks, rival_ranks = self.compute_sort_keys(all_scores).reshape(2, -1)
                return ranks >= rival_ranks
            pairs = all_scores.reshape(2, len(scores), -1).swapaxes(0, 1)
            fronts = np.array(list(map(self.compute_fronts, pairs)))
            return (fronts[:, 0] < fronts[:, 1]) | (scores == rivals).all(axis=1)
        fitness, rival_fitness = (rows[:, : self.count] * self.signs for rows in (scores, rivals))
        is_no_worse = (fitness >= rival_fitness).all(axis=1)
        if not self.is_constrained:
            return is_no_worse
        return np.where(scores[:, -1] == rivals[:, -1], is_no_worse, scores[:, -1] < rivals[:, -1])

    def to_user_score(self, score: Floats) -> float | tuple[float, ...]:
        """Return one row of scores as a float, or as a tuple for several objectives."""
        score = self.get_reported_scores(score[None])[0]
        return float(score[0]) if self.count == 1 else tuple(score.tolist())


@jit_kernel
def _find_lexicographic_best(scores: Floats, signs: Floats) -> int:
    """Compare any column of violations first, and then one objective after another."""
    best_index = 0
    for row in range(1, len(scores)):
        for column in range(len(signs) - scores.shape[1], len(signs)):
            value, best_value = scores[row, column], scores[best_index, column]
            if value != best_value:
                best_index = (
                    row
                    if (value > best_value) == (column >= 0 and signs[column] > 0)
                    else best_index
                )
                break
    return best_index


def compute_lexicographic_ranks(fitness: Floats) -> Floats:
    """Return one rank for each row: the first objective decides, and later ones break ties."""
    if fitness.ndim == 1:
        return fitness
    order = np.lexsort(fitness.T[::-1])
    ordered = fitness[order]
    ranks = np.zeros(len(fitness))
    ranks[order[1:]] = np.cumsum((ordered[1:] != ordered[:-1]).any(axis=1))
    return ranks


def validate_scores(
    values: Any, genomes: Any, objective_count: int, allow_nan: bool = False
) -> Floats:
    """Return what `evaluate` gave for `genomes` as floats of shape (n, `objective_count`).

    Raises
    ------
    ContractError
        If a score is missing, is not a real number, is NaN without `allow_nan`, or is an integer
        that a float cannot tell from another score.
    """
    count = len(genomes)
    if not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0 or len(values) != count:
        raise ContractError(
            f"Expected a score for each of {count} genomes, but got {format_value(values)}. "
            "Check what evaluate, and any map that you registered, returns."
        )
    try:
        array = np.asarray(values)
    except ValueError:
        array = np.empty(0, dtype=object)
    if array.dtype.kind not in "biuf" or array.size != count * objective_count:
        array = np.array(
            [_convert_score(*pair, objective_count) for pair in zip(values, genomes, strict=True)]
        )
    scores = array.astype(np.float64, order="C").reshape(count, objective_count)
    # A NaN fails this comparison too, so valid scores cost one pass.
    if not are_all_within(scores, 1 - _MAX_EXACT_INTEGER, _MAX_EXACT_INTEGER):
        if not allow_nan:
            _reject_nan(scores, genomes)
        if not (values is array and array.dtype.kind == "f") and not np.isnan(scores).any():
            _reject_merged_integers(values, scores)
    return scores


def _convert_score(value: Any, genome: Any, objective_count: int) -> list[float]:
    parts = [
        part.item() if isinstance(part, np.ndarray | np.generic) and part.size == 1 else part
        for part in (value if isinstance(value, tuple | list) or np.ndim(value) else [value])
    ]
    if not all(isinstance(part, numbers.Real | Decimal) for part in parts):
        raise ContractError(
            f"evaluate returned {format_value(value)} for the genome {format_value(genome)}. "
            "It must return a real number for each objective."
        )
    if len(parts) != objective_count:
        raise ContractError(
            f"evaluate returned {len(parts)} values, {format_value(value)}, but the fitness has "
            f"{objective_count} weights. Give one weight for each objective."
        )
    return [float(part) for part in parts]


def _reject_nan(scores: Floats, genomes: Any) -> None:
    rows = np.flatnonzero(np.isnan(scores).any(axis=1))
    if len(rows):
        raise ContractError(
            f"evaluate returned NaN for the genome {format_value(genomes[rows[0]])}. NaN cannot "
            "be ranked: return a very bad score for such genomes, or pass on_error='worst'."
        )


def _reject_merged_integers(values: Any, scores: Floats) -> None:
    exact_scores = {tuple(np.array(value, dtype=object).ravel().tolist()) for value in values}
    if len(exact_scores) > len(np.unique(scores, axis=0)):
        raise ContractError(
            "evaluate returned different integers above 2**53 that are equal as floats. "
            "Subtract a constant from the score, or split it into two objectives."
        )
