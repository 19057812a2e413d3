"""Random number generators that user code holds, which a run seeds like the global ones."""

import functools
import pickle
import random
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import BitGenerator, RandomState, SeedSequence

from evosoc.numerics.jit import jit_kernel

NUMBA_GENERATORS = "numba"
"""Stands for the generators inside numba, which can be seeded but whose state cannot be read."""


def seed_generators(generators: Sequence[Any], seed: int) -> None:
    """Give each generator a stream of its own that depends only on `seed` and its index."""
    for index, generator in enumerate(generators):
        entropy = [seed, index]
        if generator is NUMBA_GENERATORS:
            _seed_numba(*SeedSequence(entropy).generate_state(2).tolist())
        elif isinstance(generator, random.Random):
            generator.seed(seed + ((index + 1) << 64))
        elif isinstance(generator, SeedSequence):
            SeedSequence.__init__(generator, entropy)
        elif isinstance(generator, RandomState):
            generator.set_state(_get_bit_generator_class(generator)(entropy).state)
        else:
            generator.state = type(generator)(entropy).state


def get_generator_states(generators: Sequence[Any]) -> list[Any]:
    """Return each generator's state, as data that `set_generator_states` takes."""
    return list(map(_get_state, generators))


def set_generator_states(generators: Sequence[Any], states: Sequence[Any]) -> None:
    """Return each generator to a state from `get_generator_states`."""
    for generator, state in zip(generators, states, strict=True):
        if isinstance(generator, random.Random):
            generator.setstate(state)
        elif isinstance(generator, SeedSequence):
            SeedSequence.__init__(generator, **state)
        elif isinstance(generator, RandomState):
            generator.set_state(state)
        elif isinstance(generator, BitGenerator):
            generator.state = state


def digest_generator_states(generators: Sequence[Any]) -> bytes:
    """Return bytes that change whenever one of the generators is drawn from."""
    return pickle.dumps(get_generator_states(generators)) if generators else b""


def _get_state(generator: Any) -> Any:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, RandomState):
        return generator.get_state(legacy=False)
    return None if generator is NUMBA_GENERATORS else generator.state


@functools.lru_cache(maxsize=64)
def _get_bit_generator_class(generator: RandomState) -> Any:
    return getattr(np.random, generator.get_state(legacy=False)["bit_generator"])


@jit_kernel
def _seed_numba(python_seed: int, numpy_seed: int) -> None:
    random.seed(python_seed)
    np.random.seed(numpy_seed)
