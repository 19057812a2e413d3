"""Binary and Gray decoding of bit strings."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosoc.core.population import BITS, validate_representation
from evosoc.errors import SettingError, format_value


def decode(
    genomes: ArrayLike,
    bits: int | None = None,
    *,
    gray: bool = False,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
) -> NDArray[Any]:
    """Decode bit strings into numbers, most significant bit first.

    Parameters
    ----------
    genomes
        Bits, with shape (length,) or (individuals, length).
    bits
        The number of bits in each number, from 1 to 63. The default is the whole genome.
    gray
        Whether the bits are in Gray code, where consecutive numbers differ in one bit.
    low, high
        If given, the integers are mapped linearly to this closed interval.

    Returns
    -------
    numpy.ndarray
        The shape of `genomes`, with `length // bits` numbers on the last axis.

    Examples
    --------
    >>> operators.decode([1, 0, 1, 1], 2).tolist()
    [2, 3]
    >>> operators.decode([0, 0, 1, 1], 2, low=-3, high=3).tolist()
    [-3.0, 3.0]
    """
    genes = np.atleast_1d(genomes)
    length = genes.shape[-1]
    bits = length if bits is None else bits
    if not 1 <= bits <= 63 or length % bits:
        raise SettingError(
            f"Cannot split {length} genes into numbers of bits={bits}. bits must be from 1 to 63, "
            "and divide the genome length."
        )
    if (low is None) != (high is None):
        raise SettingError(
            "decode needs both low and high, or neither, got "
            f"low={format_value(low)} and high={format_value(high)}."
        )
    validate_representation("decode", BITS, genes.reshape(-1, length))
    digits = genes.astype(np.int8).reshape(*genes.shape[:-1], length // bits, bits)
    if gray:
        digits = np.bitwise_xor.accumulate(digits, axis=-1)
    numbers: NDArray[Any] = digits @ (1 << np.arange(bits, dtype=np.int64)[::-1])
    if low is None:
        return numbers
    fractions = numbers / (2.0**bits - 1)
    scaled: NDArray[Any] = np.asarray(low) * (1 - fractions) + np.asarray(high) * fractions
    return scaled
