"""The base class of evaluators, which call `evaluate` and track the type of the fitness."""

import functools
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.adapter.slots import Slot
from evosoc.core.objectives import Objectives, validate_scores
from evosoc.core.operators import Evaluation, FitnessKind
from evosoc.core.rng import RandomStreams
from evosoc.core.user_state import UserState
from evosoc.engine.backends import Backend
from evosoc.engine.options import EngineOptions
from evosoc.engine.workers import EvaluationJob, find_call_counter
from evosoc.errors import SettingError, warn
from evosoc.numerics.types import Floats, Genomes

_REEVALUATION_NOTICE = (
    "so every individual is scored again in each generation and no best-so-far is kept."
)


class Evaluator(ABC):
    """Calls `evaluate`, in this process or on workers.

    Parameters
    ----------
    slot
        The `evaluate` slot.
    streams, options
        Those of the run. With `options.tolerates_errors`, a failure gives NaN scores.
    user_state
        The variables and generators that `evaluate` can reach.

    Attributes
    ----------
    operator : Evaluation or None
        The whole-population function, or None if `evaluate` takes one individual.
    declared_type : str or None
        The fitness type that the user or the operator declares.
    fitness_type : {"deterministic", "noisy", "relative"}
        The declared type, or else the one observed so far.
    seeds_each_call : bool
        Whether each call on an individual gets its own seed, which `workers` cannot change.
    needs_population : bool
        Whether a noisy score may also depend on the other genomes of a call.
    error_count : int
        The number of tolerated failures, in evaluations that count towards the budget.
    first_error : str
        The message of the first tolerated failure.
    """

    def __init__(
        self, slot: Slot, streams: RandomStreams, user_state: UserState, options: EngineOptions
    ) -> None:
        self.slot = slot
        self.operator = slot.operator if isinstance(slot.operator, Evaluation) else None
        self.is_builtin = self.operator is not None and self.operator.is_builtin
        self.declared_type = _resolve_declared_type(slot, options.fitness_type)
        self.fitness_type: FitnessKind = self.declared_type or "deterministic"
        self.workers = options.workers
        self.notes: list[str] = []
        self.seeds_each_call = self.fitness_type != "deterministic"
        self.needs_population = False
        self.error_count, self.first_error = 0, ""
        self._has_checked_type = False
        self._tolerates_errors = options.tolerates_errors
        self._streams = streams
        call = slot.call
        if options.tolerates_errors:
            call = functools.partial(call_tolerantly, call)
        self._job = EvaluationJob(call, UserState({}) if self.is_builtin else user_state)
        self._user_generators = self._job.user_state.generators
        self._may_count_calls = self.declared_type != "deterministic" and not self.is_builtin

    @abstractmethod
    def compute_scores(self, genomes: Genomes, backend: Backend, objectives: Objectives) -> Floats:
        """Return scores of shape (len(genomes), objectives.count).

        Individuals that `evaluate` modifies are committed to `genomes`.
        """

    def classify_fitness(
        self, genomes: Genomes, scores: Floats, noise_evidence: str | None
    ) -> None:
        """Determine the type of an undeclared fitness. Any further calls are not counted.

        Parameters
        ----------
        genomes, scores
            A population, and its objective values.
        noise_evidence
            The observation that scores do not repeat, if there is one yet.
        """
        dependence = self._find_dependence(genomes, scores, noise_evidence is not None)
        self.needs_population = dependence == "unknown"
        if dependence == "relative":
            self._change_type("relative", "gave scores that depend on the other genomes")
        elif noise_evidence or dependence:
            self._change_type("noisy", noise_evidence or "scored the same genomes differently")

    def replace_failures(self, scores: Floats, objectives: Objectives) -> None:
        """Give rows that contain NaN the worst scores, and add them to `error_count`."""
        self.error_count += objectives.replace_failures(scores)

    def stop_reusing_scores(self) -> None:
        """Treat scores as noisy from now on, since the function that computes them has changed."""
        if self.fitness_type == "deterministic":
            self.fitness_type, self.seeds_each_call = "noisy", True
            self.notes.append(
                f"The fitness was registered again during the run, {_REEVALUATION_NOTICE}"
            )

    def export_state(self) -> dict[str, Any]:
        """Return the observations so far, as JSON data. The keys are stored."""
        return {
            "kind": self.fitness_type,
            "seeded": self.seeds_each_call,
            "notes": list(self.notes),
            "needs_population": self.needs_population,
            "error_count": self.error_count,
            "first_error": self.first_error,
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Continue from the result of `export_state`. Format 1 has only the first three keys."""
        self.fitness_type, self.seeds_each_call = state["kind"], state["seeded"]
        self.notes = list(dict.fromkeys(state["notes"] + self.notes))
        self.needs_population = state.get("needs_population", not self.declared_type)
        self.error_count = state.get("error_count", 0)
        self.first_error = state.get("first_error", "")
        self._has_checked_type = True

    def _find_dependence(self, genomes: Genomes, scores: Floats, is_noisy: bool) -> str | None:
        """Return the result of `find_dependence`. A call on one individual has no dependence."""
        return None

    def _check_call_counter(self, job: EvaluationJob, argument: Any) -> None:
        """Stop using workers if each would count its own calls, which would change the scores."""
        if self._may_count_calls:
            self._may_count_calls = False
            is_repeatable = self.fitness_type == "deterministic"
            if path := find_call_counter(job, argument, is_repeatable, self.workers):
                self._disable_workers(f"each call changes the variables of {path!r}")

    def _disable_workers(self, reason: str) -> None:
        self.workers = 1
        self._add_warning(f"{self.slot} runs in one process: {reason}.")

    def _convert_to_scores(self, values: Any, genomes: Any, objective_count: int) -> Floats:
        if not self._tolerates_errors:
            return validate_scores(values, genomes, objective_count)
        if isinstance(values, list):
            failures = [value for value in values if isinstance(value, Failure)]
            if failures:
                self.first_error = self.first_error or failures[0].message
                nan_row = [np.nan] * objective_count
                values = [nan_row if isinstance(value, Failure) else value for value in values]
        return validate_scores(values, genomes, objective_count, allow_nan=True)

    def _change_type(self, fitness_type: FitnessKind, evidence: str) -> None:
        if self.declared_type or self.fitness_type != "deterministic":
            return
        self.fitness_type, self.seeds_each_call = fitness_type, True
        self._add_warning(
            f"evaluate {evidence}, {_REEVALUATION_NOTICE} Pass fitness={fitness_type!r} to "
            "confirm this."
        )

    def _add_warning(self, note: str) -> None:
        self.notes.append(note)
        warn(note)


def _resolve_declared_type(slot: Slot, requested: FitnessKind | None) -> FitnessKind | None:
    operator_type = slot.operator.kind if isinstance(slot.operator, Evaluation) else None
    if requested == "deterministic" and operator_type not in (None, requested):
        raise SettingError(
            f"fitness='deterministic' is not allowed: the fitness of {slot} is {operator_type}, "
            "so its scores cannot be reused."
        )
    return "relative" if operator_type == "relative" else requested or operator_type


@dataclass(frozen=True)
class Failure:
    """The result of a call that raised an exception."""

    message: str


def call_tolerantly(evaluate: Callable[[Any], Any], argument: Any) -> Any:
    """Return `evaluate(argument)`, or a `Failure` if it raises an exception."""
    try:
        return evaluate(argument)
    except Exception as error:
        return Failure(traceback.format_exception_only(error)[0].strip())


def call_auxiliary_slot(slot: Slot, genomes: Genomes, backend: Backend, rng: Generator) -> Any:
    """Return the unvalidated results of `constraints` or `cases`, one for each genome."""
    if isinstance(slot.operator, Evaluation):
        return slot.operator.compute_scores(genomes, rng, slot.settings)
    return list(map(slot.call, backend.get_individuals(genomes)))
