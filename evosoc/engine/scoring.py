"""Turns genomes into complete rows of scores: objective values, constraints and failures."""

from evosoc.adapter.slots import Slot
from evosoc.core.objectives import Objectives
from evosoc.core.operators import FitnessKind, SimulatedEvaluation
from evosoc.core.population import create_object_array
from evosoc.core.rng import RandomStreams
from evosoc.core.serialization import to_json_value
from evosoc.engine.backends import Backend, ObjectBackend
from evosoc.engine.constraints import compute_violations
from evosoc.engine.conversion import IndividualConverter
from evosoc.engine.evaluation import Evaluator, call_auxiliary_slot
from evosoc.engine.options import EngineOptions
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes


class ScoringPipeline:
    """Combines `evaluate` with `constraints`, and decides whether scores can be reused.

    Attributes
    ----------
    evaluator : Evaluator or None
        None if the toolbox has no `evaluate`, or the caller supplies the scores.
    cost_per_evaluation : int
        The amount that one evaluation takes from the budget.
    """

    def __init__(
        self,
        evaluator: Evaluator | None,
        constraints: Slot | None,
        objectives: Objectives,
        converter: IndividualConverter,
        streams: RandomStreams,
        options: EngineOptions,
    ) -> None:
        self.evaluator = None if options.is_evaluated_externally else evaluator
        self.constraints = constraints
        self.cost_per_evaluation = 1
        is_simulated = evaluator and isinstance(evaluator.operator, SimulatedEvaluation)
        if evaluator and is_simulated and options.counts_simulations:
            self.cost_per_evaluation = evaluator.slot.settings["trials"]
        self._toolbox_evaluator = evaluator
        self._objectives = objectives
        self._converter = converter
        self._streams = streams
        self._options = options

    @property
    def fitness_type(self) -> FitnessKind:
        """The type of the fitness. By default, external scores are assumed to be relative."""
        if self.evaluator:
            return self.evaluator.fitness_type
        return self._options.fitness_type or "relative"

    @property
    def reevaluates_parents(self) -> bool:
        """Whether scores expire after a generation."""
        return self.fitness_type != "deterministic"

    @property
    def needs_fixed_size(self) -> bool:
        """Whether scores are known to depend on the number of genomes in an evaluation."""
        evaluator = self._toolbox_evaluator
        if self._options.is_size_independent:
            return False
        if evaluator is None:
            return self._options.fitness_type == "relative"
        if evaluator.operator is None or evaluator.operator.size_independent:
            return False
        return evaluator.fitness_type == "relative"

    def evaluate_counted(self, genomes: Genomes, backend: Backend) -> Floats:
        """Return scores that count towards the budget. A failure gets the worst score."""
        assert self.evaluator is not None
        scores = self.evaluate_uncounted(genomes, backend)
        if self._options.tolerates_errors:
            self.evaluator.replace_failures(scores, self._objectives)
        return scores

    def evaluate_uncounted(self, genomes: Genomes, backend: Backend) -> Floats:
        """Return scores, with NaN for a failure. Modified individuals are stored in `genomes`."""
        assert self.evaluator is not None
        scores = self.evaluator.compute_scores(genomes, backend, self._objectives)
        return self.append_ranking_column(genomes, scores, backend)

    def evaluate_copies(self, genomes: Genomes, backend: Backend) -> Floats:
        """Return `evaluate_uncounted` of copies, so that `evaluate` cannot modify `genomes`."""
        if self.evaluator and self.evaluator.operator:
            return self.evaluate_uncounted(genomes, backend)
        return self.evaluate_uncounted(*self._copy_as_objects(genomes))

    def is_edited_by_evaluate(self, genomes: Genomes) -> bool:
        """Return whether `evaluate` changes the genes of copies of `genomes`."""
        if self.evaluator and self.evaluator.operator:
            return False
        copies, backend = self._copy_as_objects(genomes)
        original_genes = list(map(to_json_value, copies))
        self.evaluate_uncounted(copies, backend)
        return list(map(to_json_value, copies)) != original_genes

    def append_ranking_column(self, genomes: Genomes, scores: Floats, backend: Backend) -> Floats:
        """Return objective values with the violations or fitness attributes that rank them."""
        objectives, slot = self._objectives, self.constraints
        if objectives.custom_fitness:
            indices = backend.index_fitness_attributes(genomes, objectives.custom_fitness)
            return objectives.append_ranking_values(scores, indices)
        if slot is None or len(genomes) == 0:
            return scores
        values = call_auxiliary_slot(slot, genomes, backend, self._streams.environment)
        return objectives.append_ranking_values(scores, compute_violations(values, genomes))

    def continue_from(self, previous: ScoringPipeline, has_fitness_changed: bool) -> None:
        """Take over the observations of the pipeline that this one replaces during a run."""
        objectives, previous_objectives = self._objectives, previous._objectives
        if (
            objectives.weights != previous_objectives.weights
            or objectives.is_constrained != previous_objectives.is_constrained
        ):
            raise SettingError("The weights and the constraints cannot change during a run.")
        # Existing scores hold indices into the previous table of fitness attributes.
        objectives.custom_fitness = previous_objectives.custom_fitness
        if self.evaluator and previous.evaluator:
            self.evaluator.restore_state(previous.evaluator.export_state())
            if has_fitness_changed:
                self.evaluator.stop_reusing_scores()

    def _copy_as_objects(self, genomes: Genomes) -> tuple[Genomes, Backend]:
        copies = create_object_array(self._converter.copy_individuals(genomes))
        return copies, ObjectBackend(self._converter, copies[0])
