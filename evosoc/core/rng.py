"""A run's random streams, and its control of Python's and numpy's global generators."""

import contextlib
import contextvars
import ctypes
import random
import secrets
import time
import types
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.random import MT19937, Generator

from evosoc.core.rng_lock import RNG_LOCK, RngLock
from evosoc.core.serialization import decode_value, encode_value
from evosoc.core.user_generators import (
    digest_generator_states,
    get_generator_states,
    seed_generators,
    set_generator_states,
)

GlobalState = tuple[Any, Any]
StreamsState = tuple[list[Any], GlobalState, list[Any]]

_SIDE_STREAM = 4
_MT19937_STATE_BYTES = 625 * 4
"""624 words and a position."""
_LINKED_GENERATORS: contextvars.ContextVar[Sequence[Any]] = contextvars.ContextVar(
    "linked_generators", default=()
)


def resolve_seed(seed: int | None) -> int:
    """Return `seed`, or for None a new one that is short to retype and exact in a spreadsheet."""
    return secrets.randbits(32) if seed is None else seed


def create_rng(seed: int, *purpose: int) -> Generator:
    """Return a generator that is independent of those for other seeds and purposes."""
    return Generator(np.random.PCG64(np.random.SeedSequence(seed, spawn_key=purpose)))


def create_rng_from_global_state() -> Generator:
    """Return a generator that follows `random.seed`, as DEAP's own operators do."""
    return Generator(np.random.PCG64(random.getrandbits(128)))


def draw_seeds(rng: Generator, count: int) -> list[int]:
    """Return `count` 64-bit seeds from `rng`."""
    seeds: list[int] = rng.bit_generator.random_raw(count).tolist()
    return seeds


def seed_global_rngs(seed: int) -> None:
    """Seed `random`, `numpy.random` and any generators that are linked to them."""
    # Both are Mersenne twisters, so equal keys would make them draw the same numbers.
    random.seed(seed)
    _install_mersenne_twister()
    np.random.seed([seed & 0xFFFFFFFF, (seed >> 32) & 0xFFFFFFFF, 1])
    seed_generators(_LINKED_GENERATORS.get(), seed)


class LinkedGenerators:
    """A context in which `seed_global_rngs` and `get_global_state_token` cover user generators."""

    def __init__(self, generators: Sequence[Any]) -> None:
        self._generators = generators

    def __enter__(self) -> None:
        self._token = _LINKED_GENERATORS.set(self._generators)

    def __exit__(self, *error: object) -> None:
        _LINKED_GENERATORS.reset(self._token)


def _install_mersenne_twister() -> None:
    if type(np.random.get_bit_generator()) is not MT19937:
        np.random.set_bit_generator(MT19937(0))


def get_global_state() -> GlobalState:
    """Return both global generators' states. numpy's must be a Mersenne twister."""
    state: Any = np.random.get_state()
    return random.getstate(), (state[1].tobytes(), *state[2:])


def get_global_state_token() -> tuple[Any, ...]:
    """Return a value that changes whenever a global or linked generator is drawn from."""
    bit_generator = np.random.get_bit_generator()
    # This discards a cached normal deviate, which could otherwise be drawn without a trace.
    np.random.set_bit_generator(bit_generator)
    if type(bit_generator) is MT19937:
        # `get_state` copies the words one by one, at 30 times the cost.
        numpy_token = ctypes.string_at(bit_generator.ctypes.state_address, _MT19937_STATE_BYTES)
    else:
        numpy_token = digest_generator_states([bit_generator])
    return random.getstate(), numpy_token, digest_generator_states(_LINKED_GENERATORS.get())


def set_global_state(state: GlobalState) -> None:
    """Return both global generators to a state from `get_global_state`."""
    python_state, (key, *rest) = state
    random.setstate(python_state)
    _install_mersenne_twister()
    # numpy reads the key item by item, which is several times faster from a list.
    numpy_state: Any = ("MT19937", np.frombuffer(key, np.uint32).tolist(), *rest)
    np.random.set_state(numpy_state)


class _GeneratorSnapshot:
    """The caller's global generators and some of the user's, to be restored after a run."""

    def __init__(self, generators: Sequence[Any] = ()) -> None:
        self._bit_generator = np.random.get_bit_generator()
        self._python_state = random.getstate()
        self._numpy_state: Any = np.random.get_state(legacy=False)
        self.generators, self.states = generators, get_generator_states(generators)

    def restore(self) -> None:
        random.setstate(self._python_state)
        np.random.set_bit_generator(self._bit_generator)
        if type(self._bit_generator) is MT19937:
            words = self._numpy_state["state"]
            words["key"] = np.asarray(words["key"]).tolist()
        np.random.set_state(self._numpy_state)
        set_generator_states(self.generators, self.states)


@contextlib.contextmanager
def preserve_global_state() -> Iterator[None]:
    """Hold the global generators for the block, and restore their states afterwards."""
    with RNG_LOCK.hold():
        snapshot = _GeneratorSnapshot()
        try:
            yield
        finally:
            snapshot.restore()


@contextlib.contextmanager
def seed_user_code(
    generators: Sequence[Any], user_code: Collection[types.CodeType], seed: int
) -> Iterator[None]:
    """Seed the global generators and a user's for the block, and restore their states after."""
    with _hold_rng_lock(user_code):
        snapshot = _GeneratorSnapshot(generators)
        try:
            with LinkedGenerators(generators):
                seed_global_rngs(seed)
            yield
        finally:
            snapshot.restore()


@contextlib.contextmanager
def _hold_rng_lock(user_code: Collection[types.CodeType]) -> Iterator[RngLock]:
    with RNG_LOCK.hold() as lock, LinkedGenerators(()):
        outer_user_code = lock.user_code
        lock.user_code = {*outer_user_code, *user_code}
        try:
            yield lock
        finally:
            lock.user_code = outer_user_code


class RandomStreams:
    """A run's independent random streams.

    Runs with one seed therefore share their first population, whatever else differs.

    Attributes
    ----------
    initialization : Generator
        For sampling genomes.
    variation : Generator
        For selection, crossover and mutation.
    environment : Generator
        For evaluation.
    """

    _lock: RngLock
    _snapshot: _GeneratorSnapshot

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.initialization, self.variation, self.environment = (
            create_rng(seed, index) for index in range(3)
        )
        self._global_seed = draw_seeds(self.variation, 1)[0]
        self._global_state: GlobalState | None = None
        self._user_generators: Sequence[Any] = ()
        self._user_states: list[Any] = []
        self._user_code: Collection[types.CodeType] = ()

    @contextlib.contextmanager
    def use_as_global_rng(self, *, is_last_use: bool = False) -> Iterator[None]:
        """Make the global generators and the user's further streams of this run, for the block.

        With `is_last_use`, their final state is not copied, which a very short run would notice.
        """
        with _hold_rng_lock(self._user_code) as self._lock:
            self._swap_in()
            try:
                yield
            finally:
                if is_last_use:
                    self._snapshot.restore()
                else:
                    self._swap_out()

    def _swap_in(self) -> None:
        self._snapshot = _GeneratorSnapshot(self._user_generators)
        if self._global_state is None:
            seed_global_rngs(self._global_seed)
        else:
            set_global_state(self._global_state)
        set_generator_states(self._user_generators, self._user_states)

    def _swap_out(self) -> None:
        _install_mersenne_twister()
        self._global_state = get_global_state()
        self._user_states = get_generator_states(self._user_generators)
        self._snapshot.restore()

    def yield_to_waiting_thread(self) -> float:
        """Release the global generators to a waiting thread, and return the seconds waited.

        Call it inside `use_as_global_rng`.
        """
        if not self._lock.has_waiter:
            return 0.0
        started_at = time.perf_counter()
        self._swap_out()
        try:
            self._lock.hand_over()
        finally:
            self._swap_in()
        return time.perf_counter() - started_at

    def set_user_generators(
        self, generators: Sequence[Any], user_code: Collection[types.CodeType]
    ) -> None:
        """Seed a user's generators from this run, in place of any that were set before.

        Call it inside `use_as_global_rng`.

        Parameters
        ----------
        generators
            Their own states are restored whenever `use_as_global_rng` ends.
        user_code
            The code objects of the run's user functions.
        """
        snapshot = self._snapshot
        set_generator_states(snapshot.generators, snapshot.states)
        snapshot.generators, snapshot.states = generators, get_generator_states(generators)
        self._user_generators, self._user_code = generators, user_code
        self._lock.user_code = {*self._lock.user_code, *user_code}
        if generators:
            seed_generators(generators, draw_seeds(self.environment, 1)[0])

    @contextlib.contextmanager
    def use_side_stream(self, *purpose: int) -> Iterator[None]:
        """Draw from a separate stream for `purpose` in the block, and leave the run's unchanged.

        Call it inside `use_as_global_rng`.
        """
        snapshot = _GeneratorSnapshot(self._user_generators)
        environment, self.environment = (
            self.environment,
            create_rng(self._seed, _SIDE_STREAM, *purpose),
        )
        try:
            with LinkedGenerators(self._user_generators):
                seed_global_rngs(draw_seeds(self.environment, 1)[0])
            yield
        finally:
            self.environment = environment
            snapshot.restore()

    def _list_generators(self) -> tuple[Generator, ...]:
        return self.initialization, self.variation, self.environment

    def get_state(self) -> StreamsState:
        """Return the state of every stream. Call it inside `use_as_global_rng`."""
        stream_states = [rng.bit_generator.state for rng in self._list_generators()]
        return stream_states, get_global_state(), get_generator_states(self._user_generators)

    @staticmethod
    def encode_state(state: StreamsState) -> dict[str, Any]:
        """Convert the result of `get_state` to JSON data."""
        stream_states, (python_state, (key, *rest)), user_states = state
        return {
            "own": stream_states,
            "python": python_state,
            "numpy": [np.frombuffer(key, np.uint32).tolist(), *rest],
            "user": encode_value(user_states),
        }

    def restore_state(self, data: dict[str, Any]) -> None:
        """Restore the result of `encode_state`. Call it inside `use_as_global_rng`."""
        for rng, stream_state in zip(self._list_generators(), data["own"], strict=True):
            rng.bit_generator.state = stream_state
        version, key, gauss = data["python"]
        numpy_key, *rest = data["numpy"]
        set_global_state(
            ((version, tuple(key), gauss), (np.array(numpy_key, np.uint32).tobytes(), *rest))
        )
        # Format 1 has no user states, and a generator that the run itself made has none either.
        user_states = decode_value(data["user"]) if "user" in data else []
        if len(user_states) == len(self._user_generators):
            set_generator_states(self._user_generators, user_states)
