"""The array layout of classifier rules, and their text and bit-mask forms.

A rule is a row of integers: the symbols of its condition, and then the index of its action. A rule
set is several rules concatenated.
"""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evosoc.errors import DataError, SettingError, format_value
from evosoc.numerics.types import Genomes

WILDCARD = 2
"""The don't-care symbol, which is written as #."""
_MAX_ACTIONS = 2**15


def to_rule_array(genomes: ArrayLike, condition_length: int, action_count: int) -> Genomes:
    """Validate rules or rule sets, and return them with shape (rules, condition_length + 1)."""
    genes = np.asarray(genomes)
    if genes.dtype.kind not in "biu" or genes.shape[-1] % (condition_length + 1):
        raise SettingError(
            f"A rule must be {condition_length} integers and an action, got {format_value(genes)}."
        )
    rules = genes.reshape(-1, condition_length + 1)
    is_invalid = (rules < 0) | (
        rules > np.append(np.full(condition_length, WILDCARD), action_count - 1)
    )
    if is_invalid.any():
        raise SettingError(
            f"{format_value(rules[is_invalid.any(axis=1)][0])} is not a valid rule. "
            f"A condition holds 0, 1 and {WILDCARD} for #, and the actions are 0 to "
            f"{action_count - 1}."
        )
    return rules


def parse(texts: str | Iterable[str]) -> Genomes:
    """Parse classifier rules from text.

    Parameters
    ----------
    texts
        Rules such as "01#1 -> 0", as a sequence or as the lines of one string.

    Returns
    -------
    numpy.ndarray
        Shape (rules, condition length + 1). The wildcard # is stored as 2.

    Examples
    --------
    >>> operators.rules.parse(["01# -> 1", "1## -> 0"]).tolist()
    [[0, 1, 2, 1], [1, 2, 2, 0]]
    """
    rules = []
    for line in texts.strip().splitlines() if isinstance(texts, str) else texts:
        match = re.fullmatch(r"([01#*]+)(?:->|:)(\d{1,4})", "".join(line.split()))
        if match:
            rules.append(
                [*(min("01#*".index(symbol), WILDCARD) for symbol in match[1]), int(match[2])]
            )
        elif line.strip():
            raise DataError(
                f"Cannot read the rule {format_value(line)}. Expected text such as '01#1 -> 0'."
            )
    if len(set(map(len, rules))) != 1:
        raise DataError(
            "Expected one or more rules with conditions of one length, got the lengths "
            f"{sorted({len(rule) - 1 for rule in rules})}."
        )
    return np.array(rules, np.int16)


def format_condition(condition: Iterable[int]) -> str:
    """Return a condition as a string of 0, 1 and #."""
    return "".join("01#"[gene] for gene in condition)


def text(rule: Genomes) -> str:
    """Format one rule as text that `parse` reads.

    Examples
    --------
    >>> operators.rules.text(np.array([0, 1, 2, 1]))
    '01# -> 1'
    """
    return f"{format_condition(rule[:-1])} -> {rule[-1]}"


def pack_bits(bits: Genomes) -> Genomes:
    """Pack rows of bits into rows of 64-bit words, least significant bit first."""
    packed = np.packbits(bits, axis=1, bitorder="little")
    padded = np.zeros((len(packed), -(-packed.shape[1] // 8) * 8), np.uint8)
    padded[:, : packed.shape[1]] = packed
    return padded.view("<u8")


def compute_condition_masks(rules: Genomes) -> tuple[Genomes, Genomes]:
    """Return the packed masks of each condition's specified bits, and of those that are 1."""
    return pack_bits(rules[:, :-1] != WILDCARD), pack_bits(rules[:, :-1] == 1)


def create_rules_from_masks(
    condition_mask: Genomes, condition_bits: Genomes, actions: Genomes, condition_length: int
) -> Genomes:
    """Return the rules that `compute_condition_masks` encodes, with `actions` appended."""
    is_specified, is_one = (
        np.unpackbits(np.ascontiguousarray(words).view(np.uint8), 1, condition_length, "little")
        for words in (condition_mask, condition_bits)
    )
    return np.column_stack([is_one + WILDCARD * (1 - is_specified), actions]).astype(np.int16)


def matches(rules: ArrayLike, messages: ArrayLike) -> NDArray[np.bool_]:
    """Return whether the condition of each rule matches each message.

    Parameters
    ----------
    rules
        Shape (rules, bits + 1).
    messages
        Bits, with shape (messages, bits) or (bits,).

    Returns
    -------
    numpy.ndarray
        Booleans with shape (rules, messages).

    Examples
    --------
    >>> rules = operators.rules.parse("1# -> 0")
    >>> operators.rules.matches(rules, [[1, 0], [0, 0]]).tolist()
    [[True, False]]
    """
    bits = np.atleast_2d(messages)
    condition_mask, condition_bits = compute_condition_masks(
        to_rule_array(rules, bits.shape[1], _MAX_ACTIONS)
    )
    return np.asarray(
        (pack_bits(bits) & condition_mask[:, None] == condition_bits[:, None]).all(axis=2)
    )
