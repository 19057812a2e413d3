"""Runs the `select` slot."""

import numpy as np

from evosoc import operators
from evosoc.adapter import per_individual, validation
from evosoc.adapter.equivalents import adapt_selection_to_objectives
from evosoc.adapter.slots import Slot
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.individuals import set_fitness_values
from evosoc.core.objectives import Objectives, validate_scores
from evosoc.core.operators import Selection
from evosoc.core.population import Population
from evosoc.core.rng import RandomStreams
from evosoc.engine.backends import ArrayBackend, Backend
from evosoc.engine.evaluation import call_auxiliary_slot
from evosoc.numerics.types import Floats, Genomes, Indices


class Selector:
    """Selects individuals with a whole-population operator or a DEAP function.

    Parameters
    ----------
    slot, cases
        The `select` slot, and the `cases` slot for lexicase selection.
    objectives, streams
        Those of the run.
    tolerates_errors
        Whether scores may hold the infinite worst value of a failed evaluation.

    Attributes
    ----------
    slot : Slot
        The `select` slot, as it runs for these objectives.
    notes : list of str
        Conditions to report in the result.
    """

    def __init__(
        self,
        slot: Slot,
        cases: Slot | None,
        objectives: Objectives,
        streams: RandomStreams,
        tolerates_errors: bool,
    ) -> None:
        validation.validate_selection(slot, objectives)
        self.slot = slot = adapt_selection_to_objectives(slot, objectives)
        self.notes: list[str] = []
        self._operator = slot.operator if isinstance(slot.operator, Selection) else None
        self._objectives = objectives
        self._streams = streams
        self._validate_scores = validation.create_score_validator(slot)
        self._replaces_failures = tolerates_errors and self._validate_scores is not None
        self._shuffles = validation.returns_sorted_selection(slot)
        self._cases = None
        if self._shuffles:
            self.notes.append(f"The result of {slot} is shuffled, so that copies do not mate.")
        if self._operator:
            self._operator.validate_objective_count(objectives.count)
        if self._operator and self._operator.sees == "cases":
            if objectives.is_constrained and cases:
                raise IncompatibleError(f"{slot} selects by cases, and would ignore constraints.")
            self._cases = cases
            if objectives.count == 1 and cases is None:
                self.notes.append(f"{slot} has one case here, so it selects only among the best.")

    def check_pressure(self) -> None:
        """Add a note if selecting as many parents as there are individuals has no effect."""
        if validation.lacks_selection_pressure(self.slot):
            alternative = "truncation" if self._objectives.count == 1 else "algorithm='nsga2'"
            self.notes.append(
                f"{self.slot} keeps every individual when it selects n of n. Try {alternative}."
            )

    def select_indices(self, population: Population, count: int, backend: Backend) -> Indices:
        """Return the indices of `count` selected individuals."""
        genomes, scores = population.genomes, population.scores
        operator, objectives, rng = self._operator, self._objectives, self._streams.variation
        if self._replaces_failures:
            scores = validation.replace_failed_scores(self.slot, scores, objectives)
        if self._validate_scores:
            self._validate_scores(objectives.apply_constraints(scores))
        if operator is None:
            indices = self._select_per_individual(genomes, scores, count, backend)
            return rng.permutation(indices) if self._shuffles else indices
        if objectives.has_custom_dominance and operator is operators.nsga2:
            ranks = objectives.argsort_by_front(scores).argsort()
            return operators.best.select(-ranks.astype(float), count, rng, {}, genomes)
        fitness = (
            self._compute_case_fitness(self._cases, genomes, backend)
            if self._cases
            else objectives.compute_selection_fitness(scores)
        )
        return operator.select(fitness, count, rng, self.slot.settings, genomes)

    def _select_per_individual(
        self, genomes: Genomes, scores: Floats, count: int, backend: Backend
    ) -> Indices:
        individuals, objectives = backend.get_individuals(genomes), self._objectives
        # Stored individuals have their fitness already, but without any adjustment.
        is_adjusted = objectives.is_constrained or self._replaces_failures
        if is_adjusted or isinstance(backend, ArrayBackend):
            set_fitness_values(
                individuals, objectives.apply_constraints(scores), objectives.weights
            )
        indices = per_individual.select_indices(self.slot, individuals, count)
        backend.commit(individuals, genomes, checks_fitness=False)
        return indices

    def _compute_case_fitness(self, slot: Slot, genomes: Genomes, backend: Backend) -> Floats:
        cases = call_auxiliary_slot(slot, genomes, backend, self._streams.environment)
        scores = validate_scores(cases, genomes, np.size(cases[0]))
        fitness: Floats = scores * self._objectives.signs[0]
        return fitness
