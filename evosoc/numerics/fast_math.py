"""exp, log and a count of bits for kernels. The C library takes one number at a time, while these
fill whole vector registers."""

import math
from typing import Any

import numpy as np

from evosoc.numerics.jit import jit_helper, jit_kernel

EXP_LIMIT = 700.0
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LOG_SERIES = tuple(2 / power for power in range(21, 0, -2))
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094173e-06
_ROUNDER = 1.5 * 2**52


@jit_kernel(fastmath={"contract"})
def exp(value: Any) -> Any:
    """Return the exponential of a value that is first clipped to `EXP_LIMIT`."""
    value = EXP_LIMIT if value > EXP_LIMIT else -EXP_LIMIT if value < -EXP_LIMIT else value
    # Adding the rounder leaves the nearest whole number in the lowest bits.
    rounded = np.float64(value * 1.4426950408889634 + _ROUNDER)
    twos = rounded - _ROUNDER
    rest = (value - twos * _LN2_HIGH) - twos * _LN2_LOW
    total = 0.0
    for term in range(14):
        total = total * rest + _EXP_SERIES[term]
    return total * np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)


@jit_kernel(fastmath={"contract"})
def log(value: Any) -> Any:
    """Return the logarithm of the absolute value. 0 gives 0."""
    size = abs(value)
    tiny = size < 1e-300
    bits = np.float64(size * 2.0**200 if tiny else size).view(np.int64)
    # The power of two that leaves a factor between the square roots of 1/2 and of 2.
    power = (bits - 0x3FE6A09E667F3BCD) >> 52
    factor = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (factor - 1) / (factor + 1)
    total = 0.0
    for term in range(11):
        total = total * (ratio * ratio) + _LOG_SERIES[term]
    twos = float(np.int32(power)) - (200.0 if tiny else 0.0)
    return twos * _LN2_HIGH + (total * ratio + twos * _LN2_LOW) if 0 < size < np.inf else size


@jit_helper(inline=True)
def count_set_bits(word: Any) -> int:
    """Return the number of set bits. The compiler knows this as one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + ((word >> np.uint64(2)) & pairs)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))
