"""`Engine`, the facade through which algorithms and runs use the engine's components."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, override

import numpy as np
from numpy.random import Generator

from evosoc.adapter.slots import Slot, require_slot
from evosoc.core.context import EMPTY_INDICES, AlgorithmContext, Offspring
from evosoc.core.objectives import Objectives
from evosoc.core.operators import FitnessKind
from evosoc.core.population import Population, create_object_array
from evosoc.core.rng import RandomStreams
from evosoc.core.user_state import UserState
from evosoc.engine.backends import ArrayBackend, Backend, ObjectBackend
from evosoc.engine.conversion import IndividualConverter, get_genome_array
from evosoc.engine.evaluation import Evaluator
from evosoc.engine.initialization import InitialPopulation
from evosoc.engine.options import EngineOptions
from evosoc.engine.plan import ExecutionPlan
from evosoc.engine.sampling import GenomeSampler
from evosoc.engine.scoring import ScoringPipeline
from evosoc.engine.selection import Selector
from evosoc.engine.variation import ArrayVariator, ObjectVariator, Variator
from evosoc.errors import ContractError, warn
from evosoc.numerics.indexing import put_rows, unite_indices
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.reals.space import clip_to_bounds

EvaluationObserver = Callable[["Engine", Genomes, Floats], None]
"""Receives each batch of evaluations that counts towards the budget."""


class Engine(AlgorithmContext):
    """Implements `AlgorithmContext` by delegation. Create one with `build_engine`.

    Genomes are rows of a typed array while every operator preserves their type, and DEAP
    individuals in an array of objects after `convert_to_objects`.

    Attributes
    ----------
    slots : mapping of Slot
        The breeding slots, `evaluate` and `improve`, as they run at present.
    converter : IndividualConverter
        Creates DEAP individuals, without a reference to the engine.
    evaluator : Evaluator or None
        None if the toolbox has no `evaluate`, or the caller supplies the scores.
    operator_bounds : mapping
        The default `low` and `high` of operators.
    cost_per_evaluation : int
        The amount that one evaluation takes from the budget.
    """

    _backend: Backend
    _variator: Variator

    def __init__(
        self,
        *,
        options: EngineOptions,
        streams: RandomStreams,
        user_state: UserState,
        slots: Mapping[str, Slot],
        sampler: GenomeSampler,
        selector: Selector | None,
        scoring: ScoringPipeline,
        converter: IndividualConverter,
        initial: InitialPopulation,
    ) -> None:
        self.streams = streams
        self.user_state = user_state
        self.slots = slots
        self.converter = converter
        self.evaluator: Evaluator | None = scoring.evaluator
        self.operator_bounds = sampler.bounds.operator_defaults
        self.cost_per_evaluation = scoring.cost_per_evaluation
        self.tolerates_errors = options.tolerates_errors
        self._local_search = search = options.local_search
        self.uses_baldwin_effect = search is not None and not search.is_inherited
        self._cost_per_genome = self.cost_per_evaluation * (1 + search.step_count if search else 1)
        self._breeding_slots = options.breeding_slots
        self._objectives = initial.objectives
        self._sampler, self._selector, self._scoring = sampler, selector, scoring
        self._observer: EvaluationObserver | None = None
        self._notes: list[str] = []
        self._initial_notes = initial.list_notes()
        example = initial.genomes[0]
        self._gene_count = len(example) if hasattr(example, "__len__") else 0
        if initial.genomes.dtype == object:
            self._switch_to_objects(example)
        else:
            self._backend = ArrayBackend(converter, initial.genomes, initial.individual_class)
            self._variator = ArrayVariator(slots, sampler.bounds, streams.variation)

    # Properties of the run

    @property
    @override
    def rng(self) -> Generator:
        return self.streams.variation

    @property
    @override
    def environment_rng(self) -> Generator:
        return self.streams.environment

    @property
    @override
    def objectives(self) -> Objectives:
        return self._objectives

    @property
    @override
    def fitness_type(self) -> FitnessKind:
        return self._scoring.fitness_type

    @property
    @override
    def reevaluates_parents(self) -> bool:
        return self._scoring.reevaluates_parents

    @property
    @override
    def needs_fixed_size(self) -> bool:
        return self._scoring.needs_fixed_size

    @property
    @override
    def cost_per_genome(self) -> int:
        return self._cost_per_genome

    @property
    @override
    def bounds(self) -> Mapping[str, Any]:
        return self._sampler.bounds.real_genes

    @property
    @override
    def may_have_hidden_bounds(self) -> bool:
        return self._sampler.bounds.may_be_hidden

    @property
    @override
    def gene_count(self) -> int:
        return self._gene_count

    @property
    @override
    def genome_template(self) -> Genomes | None:
        return self._backend.template

    @property
    @override
    def uses_arrays(self) -> bool:
        return self._backend.template is not None

    @functools.cached_property
    def calls_user_code(self) -> bool:
        """Whether breeding runs any code but evosoc's, which might use the global generators."""
        return not self.uses_arrays or not all(
            slot.operator and slot.operator.is_builtin
            for slot in self._list_slots()
            if slot.name != "evaluate"
        )

    # Selection and variation

    @override
    def select(self, population: Population, count: int) -> Indices:
        if self._selector is None:
            raise self._create_missing_slot_error("select")
        return self._selector.select_indices(population, count, self._backend)

    @override
    def create_offspring(
        self,
        population: Population,
        parent_indices: Indices,
        mating_pairs: Sequence[Indices],
        mutant_indices: Indices,
    ) -> Offspring:
        count = len(parent_indices)
        if self._scoring.reevaluates_parents:
            unevaluated = np.arange(count)
        else:
            unevaluated = unite_indices(count, mating_pairs[0], mating_pairs[1], mutant_indices)
        children = self._backend.gather(population, parent_indices, unevaluated)
        if len(mating_pairs[0]):
            self.apply_variation("mate", children.genomes, mating_pairs, population)
        if len(mutant_indices):
            self.apply_variation("mutate", children.genomes, (mutant_indices,), population)
        return Offspring(children.genomes, children.scores, unevaluated)

    def apply_variation(
        self, slot_name: str, genomes: Genomes, indices: Sequence[Indices], source: Population
    ) -> None:
        """Run a variation slot in place. The other parameters are those of `Variator.apply`."""
        slot = self.slots.get(slot_name)
        if slot is None:
            raise self._create_missing_slot_error(slot_name)
        self._variator.apply(slot, genomes, indices, source)

    @override
    def create_offspring_from_array(self, genomes: Genomes) -> Offspring:
        if bounds := self.bounds:
            clip_to_bounds(genomes, np.arange(len(genomes)), **bounds)
        return self.wrap_genomes(self._backend.import_computed(genomes))

    @override
    def sample_offspring(self, count: int) -> Offspring:
        rng = self.streams.initialization
        genomes = self._sampler.sample_genomes(count, rng, self.converter.factory)
        return self.wrap_genomes(self._backend.import_sampled(genomes))

    @override
    def wrap_genomes(self, genomes: Genomes) -> Offspring:
        scores = np.zeros((len(genomes), self._objectives.column_count))
        return Offspring(genomes, scores, np.arange(len(genomes)))

    @override
    def prepend_parents(self, parents: Population, children: Offspring) -> Offspring:
        unevaluated = children.unevaluated_indices + len(parents)
        if self._scoring.reevaluates_parents:
            all_indices = np.arange(len(parents))
            parents = self._backend.gather(parents, all_indices, all_indices)
            unevaluated = np.concatenate([all_indices, unevaluated])
        joined = parents.join(children)
        return Offspring(joined.genomes, joined.scores, unevaluated, children.ask_context)

    # Storage

    @override
    def gather_individuals(
        self, population: Population, indices: Indices, writable_positions: Indices = EMPTY_INDICES
    ) -> Population:
        return self._backend.gather(population, indices, writable_positions)

    @override
    def to_array(self, population: Population) -> Genomes:
        return get_genome_array(population.genomes)

    @override
    def to_individuals(self, population: Population, with_fitness: bool = True) -> list[Any]:
        return self.converter(population, with_fitness)

    @override
    def convert_to_objects(self, population: Population, with_fitness: bool = True) -> Population:
        if population.genomes.dtype != object:
            genomes = create_object_array(self.converter(population, with_fitness))
            population = Population(genomes, population.scores)
        self._switch_to_objects(population.genomes[0])
        return population

    def _switch_to_objects(self, example: Any) -> None:
        selects_individuals = self._selector is not None and self._selector.slot.operator is None
        self._backend = ObjectBackend(self.converter, example, selects_individuals)
        self._variator = ObjectVariator(self.slots, self._sampler.bounds, self.rng, example)
        self.slots = {**self.slots, **self._variator.slots}

    @override
    def estimate_gene_ranges(self, genomes: Floats) -> Floats:
        return self._sampler.estimate_gene_ranges(genomes)

    def compute_diversity(self, genomes: Genomes) -> float:
        """Return the diversity of `genomes`, by the measure that suits their representation."""
        return self._sampler.compute_diversity(genomes)

    # Evaluation

    @override
    def evaluate(self, offspring: Offspring) -> Floats:
        indices, genomes = offspring.unevaluated_indices, offspring.genomes
        if len(indices) == 0:
            return offspring.scores[:0]
        if len(indices) != len(genomes):
            genomes = genomes.take(indices, 0)
        scores = self.evaluate_genomes(genomes)
        if self._backend.template is None:
            # A worker process returns new objects for the individuals that it has modified.
            offspring.genomes[indices] = genomes
        if self._local_search is None:
            return scores
        return self._local_search.run_hill_climbing(self, offspring, scores)

    def evaluate_genomes(self, genomes: Genomes) -> Floats:
        """Return scores that count towards the budget, and report them to the observer."""
        scores = self._scoring.evaluate_counted(genomes, self._backend)
        if self._observer:
            self._observer(self, genomes, scores)
        return scores

    def evaluate_uncounted(self, genomes: Genomes) -> Floats:
        """Return scores, with NaN for a failure. Modified individuals are stored in `genomes`."""
        return self._scoring.evaluate_uncounted(genomes, self._backend)

    def evaluate_copies(self, genomes: Genomes) -> Floats:
        """Return `evaluate_uncounted` of copies, so that `evaluate` cannot modify `genomes`."""
        return self._scoring.evaluate_copies(genomes, self._backend)

    def is_edited_by_evaluate(self, genomes: Genomes) -> bool:
        """Return whether `evaluate` changes the genes of copies of `genomes`."""
        return self._scoring.is_edited_by_evaluate(genomes)

    def append_ranking_column(self, genomes: Genomes, scores: Floats) -> Floats:
        """Return externally computed objective values as complete rows of scores."""
        return self._scoring.append_ranking_column(genomes, scores, self._backend)

    @override
    def assign_scores(self, offspring: Offspring, scores: Floats) -> None:
        if len(scores) == len(offspring.scores):
            offspring.scores = scores
        elif len(scores):
            put_rows(offspring.scores, offspring.unevaluated_indices, scores)
        self._backend.store_fitness(offspring, scores)

    def set_observer(self, observer: EvaluationObserver) -> None:
        """Call `observer` with each batch of evaluations that counts towards the budget."""
        self._observer = observer

    def continue_from(self, previous: Engine, has_fitness_changed: bool) -> None:
        """Replace `previous`, after the user has changed the toolbox during a run.

        Parameters
        ----------
        previous
            Its observer, and its observations about the fitness, are kept.
        has_fitness_changed
            Whether `evaluate` or `constraints` was replaced, which invalidates existing scores.
        """
        self._scoring.continue_from(previous._scoring, has_fitness_changed)
        self._observer = previous._observer

    @override
    @contextlib.contextmanager
    def preserve_rng_state(self) -> Iterator[None]:
        state = self.streams.get_state()
        try:
            yield
        finally:
            self.streams.restore_state(self.streams.encode_state(state))

    # Validation and reporting

    @override
    def find_operator_settings(self, slot_name: str, operator: object) -> Mapping[str, Any] | None:
        is_constraints = slot_name == "constraints"
        slot = self._scoring.constraints if is_constraints else self.slots.get(slot_name)
        return slot.settings if slot and slot.operator is operator else None

    @override
    def require_slots(self, *slot_names: str) -> None:
        for name in slot_names:
            require_slot(self.slots.get(name), name)

    @override
    def check_memory(self, genome_count: int) -> None:
        self._sampler.check_memory(genome_count)

    @override
    def check_selection_pressure(self) -> None:
        if self._selector:
            self._selector.check_pressure()

    def _create_missing_slot_error(self, slot_name: str) -> ContractError:
        if slot_name in self._breeding_slots:
            self.require_slots(slot_name)
        return ContractError(
            f"The algorithm calls {slot_name!r} without declaring it. Add {slot_name!r} to its "
            "class attribute `slots`."
        )

    def add_note(self, text: str) -> None:
        """Add `text` to `notes`, unless it is there already."""
        if text not in self._notes:
            self._notes.append(text)

    def warn_once(self, text: str) -> None:
        """Add `text` to `notes` and issue it as a warning, unless it is there already."""
        if text not in self._notes:
            self._notes.append(text)
            warn(text)

    @property
    def notes(self) -> tuple[str, ...]:
        """The conditions that affect how the result should be read."""
        return (
            *self._notes,
            *(self._selector.notes if self._selector else ()),
            *self._initial_notes,
            *(self.evaluator.notes if self.evaluator else ()),
        )

    def create_plan(self) -> ExecutionPlan:
        """Return a report of how each slot runs at present."""
        slots = self._list_slots()
        return ExecutionPlan(
            paths={slot.name: slot.path for slot in slots},
            operators={slot.name: str(slot) for slot in slots},
            genomes=self._backend.description,
            fitness=self.fitness_type,
            notes=self.notes,
        )

    def _list_slots(self) -> list[Slot]:
        slots = (self._sampler.spec.slot, *self.slots.values(), self._scoring.constraints)
        return [slot for slot in slots if slot]
