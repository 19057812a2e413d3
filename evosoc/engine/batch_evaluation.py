"""Evaluation by a function that takes a whole population."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, override

import numpy as np

from evosoc.adapter.slots import Slot
from evosoc.core.objectives import Objectives
from evosoc.core.operators import Evaluation, SimulatedEvaluation
from evosoc.core.rng import LinkedGenerators, RandomStreams, draw_seeds, get_global_state_token
from evosoc.core.user_generators import seed_generators
from evosoc.core.user_state import UserState
from evosoc.engine.backends import Backend
from evosoc.engine.evaluation import Evaluator, Failure, call_tolerantly
from evosoc.engine.fitness_type import find_dependence
from evosoc.engine.options import EngineOptions
from evosoc.engine.workers import evaluate_rows_on_workers
from evosoc.errors import ContractError
from evosoc.numerics.types import Floats, Genomes

_RNG_CHECK_INTERVAL = 8
_CLASSIFICATION_STREAM = 0


class BatchEvaluator(Evaluator):
    """Calls a function that is decorated with `fitness` or `simulated`."""

    operator: Evaluation

    def __init__(
        self, slot: Slot, streams: RandomStreams, user_state: UserState, options: EngineOptions
    ) -> None:
        super().__init__(slot, streams, user_state, options)
        self._call_count = 0
        is_simulated = isinstance(self.operator, SimulatedEvaluation)
        if self.workers > 1 and not (is_simulated or self.declared_type == "deterministic"):
            self._disable_workers(
                "a whole-population fitness is split over workers only if it is declared "
                "deterministic"
            )

    @override
    def compute_scores(self, genomes: Genomes, backend: Backend, objectives: Objectives) -> Floats:
        # Comparing generator states costs as much as a cheap call, so a declared type is checked
        # only at intervals.
        is_trusted = self.declared_type and (
            self.is_builtin or self._call_count % _RNG_CHECK_INTERVAL
        )
        self._call_count += 1
        if self.fitness_type != "deterministic" or is_trusted:
            return self._evaluate_batch(genomes, objectives.count, self.workers)
        with LinkedGenerators(self._user_generators):
            initial_states = self._get_rng_states()
            # Only a call in this process shows whether the function draws random numbers.
            workers = self.workers if self._has_checked_type else 1
            scores = self._evaluate_batch(genomes, objectives.count, workers)
            has_drawn = self._get_rng_states() != initial_states
        if has_drawn and self.declared_type:
            raise ContractError(
                f"{self.slot} is declared deterministic, but it draws random numbers. "
                "Declare it noisy."
            )
        if has_drawn or not (self._has_checked_type or self.declared_type):
            self.classify_fitness(genomes, scores, "draws random numbers" if has_drawn else None)
        self._has_checked_type = True
        return scores

    def _get_rng_states(self) -> tuple[Any, ...]:
        return self._streams.environment.bit_generator.state, get_global_state_token()

    def _evaluate_batch(self, genomes: Genomes, objective_count: int, workers: int) -> Floats:
        operator, rng, settings = self.operator, self._streams.environment, self.slot.settings
        is_simulated = isinstance(operator, SimulatedEvaluation)
        evaluate: Callable[[Genomes], Any] = (
            operator.bind_seeds(rng, settings)
            if isinstance(operator, SimulatedEvaluation)
            else functools.partial(operator.compute_scores, rng=rng, settings=settings)
        )
        if self._tolerates_errors and self.fitness_type != "relative":
            evaluate = functools.partial(_evaluate_by_bisection, evaluate)
        if workers > 1:
            job = dataclasses.replace(self._job, call=evaluate)
            self._check_call_counter(job, genomes[:1])
            workers = self.workers
        if workers > 1:
            values = evaluate_rows_on_workers(job, genomes, workers)
        elif is_simulated:
            with LinkedGenerators(self._user_generators):
                values = evaluate(genomes)
        else:
            values = evaluate(genomes)
        if is_simulated and self._user_generators:
            seed_generators(self._user_generators, draw_seeds(rng, 1)[0])
        return self._convert_to_scores(values, genomes, objective_count)

    @override
    def _find_dependence(self, genomes: Genomes, scores: Floats, is_noisy: bool) -> str | None:
        if len(genomes) < 2:
            return None

        def evaluate_with_seed(batch: Genomes, seed: int) -> Floats:
            with self._streams.use_side_stream(_CLASSIFICATION_STREAM, seed):
                return self._evaluate_batch(batch, scores.shape[1], 1)

        reference_scores = evaluate_with_seed(genomes, 0) if is_noisy else scores
        return find_dependence(evaluate_with_seed, genomes, reference_scores)


def _evaluate_by_bisection(evaluate: Callable[[Genomes], Any], genomes: Genomes) -> list[Any]:
    """Halve a failing batch until each failure is isolated to one genome."""
    values = call_tolerantly(evaluate, genomes)
    if not isinstance(values, Failure):
        return list(np.atleast_1d(values).tolist())
    if len(genomes) == 1:
        return [values]
    halves = np.array_split(genomes, 2)
    return [value for half in halves for value in _evaluate_by_bisection(evaluate, half)]
