"""Random numbers for kernels that cannot know beforehand how many they need.

A `Generator` inside a kernel costs a function call for each draw. Steele, Lea and Flood's
SplitMix64 is a few instructions, and its whole state is one word.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from evosoc.numerics.jit import jit_helper

RngState = NDArray[np.uint64]
STRIDE = np.uint64(0x9E3779B97F4A7C15)


def create_rng_state(rng: Generator) -> RngState:
    """Return a state that is seeded from `rng`."""
    return rng.bit_generator.random_raw(1)


@jit_helper(inline=True)
def draw_word(rng_state: RngState) -> Any:
    """Advance the state, and return 64 random bits."""
    rng_state[0] += STRIDE
    return scramble_state(rng_state[0])


@jit_helper(inline=True)
def scramble_state(state: Any) -> Any:
    """Return the random word of a state, which advances by `STRIDE`."""
    word = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@jit_helper(inline=True)
def draw_uniform(rng_state: RngState) -> float:
    """Return a uniform value in [0, 1)."""
    return float(np.int64(draw_word(rng_state) >> np.uint64(11)) * 2.0**-53)


@jit_helper(inline=True)
def draw_integer(rng_state: RngState, count: int) -> int:
    """Return a uniform integer in [0, count)."""
    return int(draw_uniform(rng_state) * count)


@jit_helper(inline=True)
def shuffle_in_place(rng_state: RngState, items: Any) -> None:
    """Permute `items` uniformly."""
    for index in range(len(items) - 1, 0, -1):
        other = draw_integer(rng_state, index + 1)
        items[index], items[other] = items[other], items[index]
