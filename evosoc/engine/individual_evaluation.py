"""Evaluation by a function that takes one DEAP individual."""

import functools
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.pool import Pool
from typing import Any, override

from evosoc.adapter.slots import Slot
from evosoc.core.objectives import Objectives
from evosoc.core.rng import (
    LinkedGenerators,
    RandomStreams,
    draw_seeds,
    get_global_state_token,
    seed_global_rngs,
)
from evosoc.core.user_state import UserState
from evosoc.engine.backends import ArrayBackend, Backend
from evosoc.engine.conversion import Clone
from evosoc.engine.evaluation import Evaluator
from evosoc.engine.fitness_type import do_scores_agree, get_score_scale
from evosoc.engine.options import EngineOptions
from evosoc.engine.workers import (
    evaluate_each,
    evaluate_individuals_on_workers,
    evaluate_packed,
    evaluate_seeded,
)
from evosoc.errors import SettingError
from evosoc.numerics.types import Floats, Genomes

_NOISE_PROBE_COUNT = 8


class IndividualEvaluator(Evaluator):
    """Calls a DEAP-style `evaluate`, through the toolbox's `map_slot` if it has its own."""

    def __init__(
        self,
        slot: Slot,
        streams: RandomStreams,
        user_state: UserState,
        options: EngineOptions,
        map_slot: Slot | None,
    ) -> None:
        super().__init__(slot, streams, user_state, options)
        self._may_modify_fitness = not user_state.code or user_state.mentions("fitness")
        self._map_slot = None if map_slot is None or map_slot.function is map else map_slot
        if self.workers > 1 and self._map_slot:
            raise SettingError(
                f"workers={self.workers} conflicts with the toolbox's own map. Use only one."
            )

    @override
    def compute_scores(self, genomes: Genomes, backend: Backend, objectives: Objectives) -> Floats:
        is_sequential = self.workers == 1 and self._map_slot is None
        if is_sequential and isinstance(backend, ArrayBackend):
            checks_fitness = self._may_modify_fitness or objectives.custom_fitness is not None
            sequence = backend.iterate_individuals(genomes, checks_fitness)
            return self._evaluate_individuals(sequence, objectives.count, backend.clone)
        individuals = backend.get_individuals(genomes)
        scores = self._evaluate_individuals(individuals, objectives.count, backend.clone)
        backend.commit(individuals, genomes, checks_fitness=True)
        return scores

    def _evaluate_individuals(self, individuals: Any, objective_count: int, clone: Clone) -> Floats:
        """Return the scores. A list of `individuals` receives any changes made to them."""
        if self.workers > 1:
            self._check_call_counter(self._job, individuals[0])
        with LinkedGenerators(self._user_generators):
            probe_scores = None
            if not self._has_checked_type and not self.declared_type:
                copies = list(map(clone, individuals[:_NOISE_PROBE_COUNT]))
                probe_values = self._compute_values(copies)
                probe_scores = self._convert_to_scores(probe_values, copies, objective_count)
            values = self._compute_values(individuals)
            scores = self._convert_to_scores(values, individuals, objective_count)
        if probe_scores is not None and not do_scores_agree(
            probe_scores, scores[: len(probe_scores)], 1e-3 * get_score_scale(scores)
        ):
            self._change_type("noisy", "scored the same genomes differently in a second call")
        self._has_checked_type = True
        return scores

    def _compute_values(self, individuals: list[Any]) -> list[Any]:
        if self.seeds_each_call:
            *seeds, final_seed = draw_seeds(self._streams.environment, len(individuals) + 1)
            try:
                return self._dispatch_calls(individuals, seeds)[0]
            finally:
                # Numbers that `evaluate` draws, here or on a worker, then never affect variation.
                seed_global_rngs(final_seed)
        state_token = get_global_state_token()
        values, has_worker_drawn = self._dispatch_calls(individuals, None)
        if not has_worker_drawn and get_global_state_token() == state_token:
            return values
        # Seeding costs more than a cheap `evaluate`, so it starts only once it is seen to matter.
        self.seeds_each_call = True
        self._change_type("noisy", "draws random numbers")
        return self._compute_values(individuals)

    def _dispatch_calls(
        self, individuals: list[Any], seeds: list[int] | None
    ) -> tuple[list[Any], bool]:
        """Return the results, and whether a worker drew random numbers."""
        if self._map_slot is not None:
            return self._call_map(self._map_slot, individuals, seeds), False
        if self.workers > 1:
            return evaluate_individuals_on_workers(self._job, individuals, seeds, self.workers)
        return evaluate_each(self._job.call, individuals, seeds), False

    def _call_map(self, slot: Slot, individuals: list[Any], seeds: list[int] | None) -> list[Any]:
        pool = getattr(slot.function, "__self__", None)
        if seeds is not None and type(pool) in (Pool, ProcessPoolExecutor):
            evaluate = (
                functools.partial(evaluate_packed, self._job.pack())
                if self._user_generators
                else functools.partial(evaluate_seeded, self._job.call)
            )
            return list(slot.call(evaluate, list(zip(seeds, individuals, strict=True))))
        return list(slot.call(self._job.call, individuals))
