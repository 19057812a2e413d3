"""Builds an `Engine` from a toolbox, and chooses the storage format of its genomes."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evosoc.adapter import validation
from evosoc.adapter.bounds import Bounds, resolve_bounds
from evosoc.adapter.equivalents import preserves_dtype, substitute_compiled_operator
from evosoc.adapter.samplers import resolve_sampler
from evosoc.adapter.slots import Slot, parse_slot, require_slot
from evosoc.adapter.toolbox import ToolboxSpec
from evosoc.core.context import Offspring
from evosoc.core.operators import Evaluation, Variation
from evosoc.core.population import BITS, are_bits, create_object_array, validate_representation
from evosoc.core.rng import RandomStreams, preserve_global_state
from evosoc.core.user_state import UserState
from evosoc.engine.batch_evaluation import BatchEvaluator
from evosoc.engine.context import Engine
from evosoc.engine.conversion import Clone, IndividualConverter, pack_losslessly
from evosoc.engine.evaluation import Evaluator
from evosoc.engine.individual_evaluation import IndividualEvaluator
from evosoc.engine.initialization import InitialPopulation, PopulationInitializer
from evosoc.engine.options import EngineOptions
from evosoc.engine.sampling import GenomeSampler
from evosoc.engine.scoring import ScoringPipeline
from evosoc.engine.selection import Selector
from evosoc.engine.variation import VARIATION_SLOTS
from evosoc.numerics.types import Genomes

_VALIDATED_GENOME_COUNT = 16


def build_engine(
    spec: ToolboxSpec,
    streams: RandomStreams,
    user_state: UserState,
    options: EngineOptions,
    population: Any = None,
) -> tuple[Engine, Offspring]:
    """Return an engine, and the initial population as unevaluated offspring.

    Call it inside `streams.use_as_global_rng()`.

    Parameters
    ----------
    spec, streams, user_state, options
        The run's toolbox, random streams, user variables and settings.
    population
        Individuals or genomes, which are copied; a size; or None for the sampler's size.
    """
    slots = _parse_slots(spec, options)
    constraints = parse_slot(
        ToolboxSpec(constraints=options.constraints), "constraints", role="evaluate"
    )
    evaluation = _get_evaluation_operator(slots)
    sampler_spec = resolve_sampler(spec, options.accelerate)
    bounds = resolve_bounds(spec, sampler_spec, options.bounds, bool(options.breeding_slots))
    sampler = GenomeSampler(sampler_spec, bounds, evaluation.weights if evaluation else None)
    slots = {
        name: _complete_settings(slot, bounds.operator_defaults) for name, slot in slots.items()
    }
    evaluator = _create_evaluator(spec, slots.get("evaluate"), streams, user_state, options)
    cases, user_clone = parse_slot(spec, "cases", role="evaluate"), _get_user_clone(spec)

    initializer = PopulationInitializer(sampler, user_state.primitive_sets)
    initial = initializer.create_population(population, streams.initialization)
    objectives = initial.objectives
    if constraints:
        objectives.enable_constraints(options.penalty)
    if evaluation:
        evaluation.validate_direction(objectives.weights)
    selector = None
    if "select" in slots:
        selector = Selector(slots["select"], cases, objectives, streams, options.tolerates_errors)
        slots["select"] = selector.slot

    converter = IndividualConverter(initial.factory, objectives.weights, user_clone)
    genomes = _choose_storage(initial, slots, user_clone, options.allows_repeats)
    engine = Engine(
        options=options,
        streams=streams,
        user_state=user_state,
        slots=slots,
        sampler=sampler,
        selector=selector,
        scoring=ScoringPipeline(evaluator, constraints, objectives, converter, streams, options),
        converter=converter,
        initial=replace(initial, genomes=genomes),
    )
    return engine, engine.wrap_genomes(genomes)


def _parse_slots(spec: ToolboxSpec, options: EngineOptions) -> dict[str, Slot]:
    names = (*options.breeding_slots, "evaluate")
    slots = {name: slot for name in names if (slot := parse_slot(spec, name))}
    if options.local_search:
        move = parse_slot(spec, "improve", role="mutate") or parse_slot(spec, "mutate")
        slots["improve"] = replace(require_slot(move, "improve"), name="improve")
    return {
        name: substitute_compiled_operator(slot, options.accelerate) for name, slot in slots.items()
    }


def _get_evaluation_operator(slots: Mapping[str, Slot]) -> Evaluation | None:
    operator = slots["evaluate"].operator if "evaluate" in slots else None
    return operator if isinstance(operator, Evaluation) else None


def _get_user_clone(spec: ToolboxSpec) -> Clone | None:
    slot = parse_slot(spec, "clone")
    return None if slot is None or slot.function is copy.deepcopy else slot.call


def _complete_settings(slot: Slot, default_bounds: Bounds) -> Slot:
    operator = slot.operator
    if operator and slot.path == "evosoc":
        settings = operator.fill_default_settings(slot.settings, default_bounds)
        if len(settings) > len(slot.settings):
            slot = slot.bind_operator(operator, settings)
    if isinstance(operator, Variation):
        operator.validate_required(slot.settings)
    return slot


def _create_evaluator(
    spec: ToolboxSpec,
    slot: Slot | None,
    streams: RandomStreams,
    user_state: UserState,
    options: EngineOptions,
) -> Evaluator | None:
    if slot is None:
        return None
    user_state = user_state.restrict("evaluate")
    if isinstance(slot.operator, Evaluation):
        return BatchEvaluator(slot, streams, user_state, options)
    return IndividualEvaluator(slot, streams, user_state, options, parse_slot(spec, "map"))


def _choose_storage(
    initial: InitialPopulation,
    slots: Mapping[str, Slot],
    user_clone: Clone | None,
    allows_repeats: bool,
) -> Genomes:
    """Return the initial genomes as a typed array if possible, and otherwise as objects."""
    genomes = initial.genomes
    variation_slots = [slots[name] for name in VARIATION_SLOTS if name in slots]
    _validate_variation(initial, variation_slots, allows_repeats)
    if genomes.dtype == object and user_clone and len(vars(user_clone(genomes[0]))) != 1:
        # The clone adds attributes, which a row cannot hold.
        return genomes
    rows = _convert_to_rows(initial, variation_slots)
    if rows is None:
        return genomes if genomes.dtype == object else create_object_array(initial.factory(genomes))
    for slot in (*variation_slots, slots.get("select")):
        if slot and slot.operator:
            validate_representation(str(slot), slot.operator.accepts, rows)
    return rows


def _validate_variation(
    initial: InitialPopulation, slots: Sequence[Slot], allows_repeats: bool
) -> None:
    genomes = initial.genomes[:_VALIDATED_GENOME_COUNT]
    is_typed = genomes.dtype != object
    # Compiled operators cannot corrupt bit strings, which saves most runs the conversion.
    if is_typed and genomes.ndim == 2 and are_bits(genomes) and all(map(_is_compiled, slots)):
        return
    examples = initial.factory(genomes) if is_typed else genomes.tolist()
    with preserve_global_state():
        for slot in slots:
            validation.validate_variation(slot, examples, allows_repeats)


def _is_compiled(slot: Slot) -> bool:
    return slot.operator is not None


def _convert_to_rows(initial: InitialPopulation, slots: Sequence[Slot]) -> Genomes | None:
    """Return the genomes as rows, if variation is certain to preserve their dtype and shape."""
    if not all(map(_is_compiled, slots)):
        return None
    rows = pack_losslessly(initial.genomes, initial.individual_class)
    representations = [slot.operator.accepts for slot in slots if slot.operator]
    if rows is None or (rows.dtype.kind in "SU" and any(representations)):
        return None
    if rows.dtype.kind == "i" and issubclass(initial.individual_class or object, list):
        # Python's integers have no fixed width, so they get one byte only if they remain bits.
        remain_bits = BITS in representations and are_bits(rows)
        rows = rows.astype(np.int8 if remain_bits else np.int64, copy=False)
    return rows if all(preserves_dtype(slot, rows) for slot in slots) else None
