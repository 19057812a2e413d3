"""Evaluation in this process or on worker processes, with the same scores either way."""

import concurrent.futures
import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosoc.core.rng import LinkedGenerators, get_global_state_token, seed_global_rngs
from evosoc.core.user_state import UserState
from evosoc.errors import EvosocError, format_value
from evosoc.numerics.types import Genomes
from evosoc.parallel import pickling
lazy from evosoc.parallel.executors import map_on_shared_pool

Evaluate = Callable[[Any], Any]

# Several chunks for each worker, so that one slow chunk does not leave the other workers idle.
_CHUNKS_PER_WORKER = 4


@dataclass
class EvaluationJob:
    """What a process needs in order to evaluate.

    Attributes
    ----------
    call
        Evaluates an individual, or an array of genomes.
    user_state
        The variables of the user's `evaluate`, which `call` wraps.
    """

    call: Evaluate
    user_state: UserState

    def __getstate__(self) -> tuple[Any, ...]:
        return self.call, self.user_state.roots, self.user_state.export_parameters()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.call, roots, parameters = state
        self.user_state = UserState(roots)
        self.user_state.import_values(parameters)

    def pack(self, attachment: object = None) -> bytes:
        """Serialize the job, with an `attachment` that all its tasks share."""
        return pickling.pack_job((self, attachment), self.user_state.roots)


@contextlib.contextmanager
def _open_job(packed_job: bytes) -> Iterator[tuple[EvaluationJob, Any]]:
    job, attachment = pickling.unpack_job(packed_job)
    with LinkedGenerators(job.user_state.generators):
        yield job, attachment


def evaluate_packed(packed_job: bytes, task: tuple[int, Any]) -> Any:
    """Evaluate the individual of a (seed, individual) pair, in a process of the user's pool."""
    with _open_job(packed_job) as (job, _):
        return evaluate_seeded(job.call, task)


def evaluate_seeded(evaluate: Evaluate, task: tuple[int, Any]) -> Any:
    """Seed the global generators, and evaluate the individual of a (seed, individual) pair."""
    seed_global_rngs(task[0])
    return evaluate(task[1])


def evaluate_each(evaluate: Evaluate, individuals: Any, seeds: list[int] | None) -> list[Any]:
    """Return the value of each individual, each under its own seed if there are `seeds`."""
    values: list[Any] = []
    try:
        if seeds is None:
            values.extend(map(evaluate, individuals))
        else:
            values.extend(
                evaluate_seeded(evaluate, task) for task in zip(seeds, individuals, strict=True)
            )
    except Exception as error:
        if len(values) < len(individuals):
            error.add_note(
                f"Raised by evaluate on the genome {format_value(individuals[len(values)])}."
            )
        raise
    return values


def evaluate_individuals_on_workers(
    job: EvaluationJob, individuals: list[Any], seeds: list[int] | None, worker_count: int
) -> tuple[list[Any], bool]:
    """Run `evaluate_each` on worker processes.

    Individuals that `evaluate` modifies are replaced in `individuals`.

    Returns
    -------
    values : list
        What `evaluate` returned for each individual.
    has_used_rng : bool
        Whether it drew from the global generators.
    """
    classes = [type(individuals[0]), type(individuals[0].fitness)]
    packed_job = job.pack(classes)
    chunks = _split_into_chunks(len(individuals), worker_count)
    tasks = (
        (packed_job, pickling.dumps(individuals[chunk], classes), seeds and seeds[chunk])
        for chunk in chunks
    )
    replies = _map_on_workers(_evaluate_individuals, tasks, worker_count)
    values, has_used_rng = [], False
    for chunk, reply in zip(chunks, replies, strict=True):
        chunk_values, has_chunk_used_rng, modified = pickling.loads(reply, classes)
        values += chunk_values
        has_used_rng |= has_chunk_used_rng
        if modified is not None:
            individuals[chunk] = modified
    return values, has_used_rng


def _evaluate_individuals(packed_job: bytes, data: bytes, seeds: list[int] | None) -> bytes:
    with _open_job(packed_job) as (job, classes):
        individuals = pickling.loads(data, classes)
        original_data, rng_marker = pickling.dumps(individuals, classes), get_global_state_token()
        values = evaluate_each(job.call, individuals, seeds)
        has_used_rng = get_global_state_token() != rng_marker
    # Only modified individuals are returned: a GP tree with ephemerals differs from its copy.
    is_modified = pickling.dumps(individuals, classes) != original_data
    return pickling.dumps((values, has_used_rng, individuals if is_modified else None), classes)


def evaluate_rows_on_workers(job: EvaluationJob, genomes: Genomes, worker_count: int) -> list[Any]:
    """Return the values of a whole-population function, from workers that each take some rows."""
    packed_job = job.pack()
    chunks = _split_into_chunks(len(genomes), worker_count)
    tasks = ((packed_job, pickling.dumps(genomes[chunk])) for chunk in chunks)
    replies = _map_on_workers(_evaluate_rows, tasks, worker_count)
    return [value for values in replies for value in values]


def _evaluate_rows(packed_job: bytes, data: bytes) -> Any:
    with _open_job(packed_job) as (job, _):
        return np.atleast_1d(job.call(pickling.loads(data))).tolist()


def find_call_counter(
    job: EvaluationJob, argument: Any, is_repeatable: bool, worker_count: int
) -> str | None:
    """Return the path of a variable through which scores may depend on earlier calls, if any.

    Parameters
    ----------
    job
        It is called on a worker, twice at most.
    argument
        An individual, or genomes.
    is_repeatable
        Whether scores are believed to repeat. A counter then matters only if they do not.
    worker_count
        The size of the pool that evaluates.
    """
    tasks = [(job.pack(argument), is_repeatable)]
    return _map_on_workers(_find_call_counter, tasks, worker_count)[0]


def _find_call_counter(packed_job: bytes, is_repeatable: bool) -> str | None:
    outcomes = set()
    with _open_job(packed_job) as (job, argument):

        def call_once() -> None:
            seed_global_rngs(0)
            rng_marker = get_global_state_token()
            # The evaluation that follows reports any error.
            with contextlib.suppress(Exception):
                outcomes.add(repr(job.call(copy.deepcopy(argument))))
            if get_global_state_token() != rng_marker:
                outcomes.add("noisy")

        user_state = UserState(job.user_state.roots)
        user_state.take_snapshot()
        path = user_state.find_accumulating_path(call_once)
    return None if is_repeatable and len(outcomes) < 2 else path


def _split_into_chunks(item_count: int, worker_count: int) -> list[slice]:
    chunk_size = -(-item_count // (worker_count * _CHUNKS_PER_WORKER))
    return [slice(start, start + chunk_size) for start in range(0, item_count, chunk_size)]


def _map_on_workers[Value](
    function: Callable[..., Value], tasks: Iterable[tuple[object, ...]], worker_count: int
) -> list[Value]:
    try:
        return map_on_shared_pool(function, tasks, worker_count)
    except concurrent.futures.BrokenExecutor as error:
        raise EvosocError(
            "A worker process died in evaluate: it crashed, exited or ran out of memory. "
            "Use workers=1 to see the cause."
        ) from error
