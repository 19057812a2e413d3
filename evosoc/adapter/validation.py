"""Detects and corrects uses of DEAP's operators that would silently give wrong results."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from deap import tools

from evosoc import operators
from evosoc.adapter.slots import Slot, is_deap_tool
from evosoc.core.compatibility import IncompatibleError
from evosoc.core.objectives import Objectives
from evosoc.errors import ContractError, SettingError, format_value
from evosoc.numerics.types import Floats

_PROPORTIONAL_SELECTIONS = (tools.selRoulette, tools.selStochasticUniversalSampling)
_FINITE_SCORE_SELECTIONS = (
    *_PROPORTIONAL_SELECTIONS,
    tools.selNSGA2,
    tools.selNSGA3,
    tools.selAutomaticEpsilonLexicase,
)
_SLICE_SWAPPING_OPERATORS = (
    tools.cxOnePoint,
    tools.cxTwoPoint,
    tools.cxUniform,
    tools.mutShuffleIndexes,
)
_PERMUTATION_CROSSOVERS = (tools.cxPartialyMatched, tools.cxUniformPartialyMatched, tools.cxOrdered)
_PERMUTATION_BREAKING_OPERATORS = (
    *(tools.cxOnePoint, tools.cxTwoPoint, tools.cxUniform, tools.mutUniformInt),
    *(operators.one_point, operators.two_point, operators.uniform),
    *(operators.reset, operators.creep),
)
_REAL_VALUED_OPERATORS = (
    *(tools.mutGaussian, tools.mutPolynomialBounded),
    *(tools.cxBlend, tools.cxSimulatedBinary, tools.cxSimulatedBinaryBounded),
)


def _is_one_of(function: object, candidates: Sequence[object]) -> bool:
    return any(function is candidate for candidate in candidates)


def _wraps_one_of(function: Any, candidates: Sequence[object], depth: int = 4) -> bool:
    """Look through decorators. The result may reject a slot, but never replaces its function."""
    if _is_one_of(function, candidates):
        return True
    referents = [getattr(function, "__wrapped__", None)]
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):
            referents.append(cell.cell_contents)
    return depth > 0 and any(
        _wraps_one_of(referent, candidates, depth - 1) for referent in filter(callable, referents)
    )


def validate_selection(slot: Slot, objectives: Objectives) -> None:
    """Reject a DEAP selection that does not support these objectives."""
    if _wraps_one_of(slot.function, _PROPORTIONAL_SELECTIONS) and not objectives.maximise:
        raise IncompatibleError(
            f"{slot} favours the largest scores even when they are minimised. "
            "Use evosoc.operators.roulette or stochastic_universal."
        )
    if slot.function is tools.selTournamentDCD:
        raise IncompatibleError(
            "selTournamentDCD needs the crowding distances of a loop written around it. "
            "Use algorithm='nsga2', which is that loop."
        )
    sorts_by_log = slot.function is tools.selNSGA2 and slot.keywords.get("nd") == "log"
    if sorts_by_log and objectives.count == 1:
        raise IncompatibleError("selNSGA2 with nd='log' needs at least two objectives.")


def create_score_validator(slot: Slot) -> Callable[[Floats], None] | None:
    """Return a validator of each generation's scores, if the DEAP selection restricts them."""
    if not _wraps_one_of(slot.function, _FINITE_SCORE_SELECTIONS):
        return None
    is_proportional = _wraps_one_of(slot.function, _PROPORTIONAL_SELECTIONS)

    def validate_scores(scores: Floats) -> None:
        if not np.isfinite(scores).all():
            raise ContractError(
                f"{slot} does not support infinite scores. Use a finite worst value."
            )
        if is_proportional and (scores[:, 0].min() < 0 or scores[:, 0].max() == 0):
            raise ContractError(
                f"{slot} needs scores that are not negative and not all zero. "
                "Use evosoc.operators.roulette or stochastic_universal."
            )

    return validate_scores


def replace_failed_scores(slot: Slot, scores: Floats, objectives: Objectives) -> Floats:
    """Return `scores` with finite worst values for failures, for selections that need them."""
    scores = scores.copy()
    for column, sign in zip(scores.T, objectives.signs, strict=False):
        is_failed = column == -np.inf * sign
        finite = column[np.isfinite(column)] * sign
        if _wraps_one_of(slot.function, _PROPORTIONAL_SELECTIONS):
            column[is_failed] = 0 if finite.any() else 1
        else:
            column[is_failed] = (finite.min() - (np.ptp(finite) or 1) if len(finite) else 0) * sign
    return scores


def returns_sorted_selection(slot: Slot) -> bool:
    """Return whether the selection needs shuffling, so that parents do not mate with copies."""
    return _wraps_one_of(slot.function, (tools.selStochasticUniversalSampling,))


def lacks_selection_pressure(slot: Slot) -> bool:
    """Return whether selecting n of n individuals returns each exactly once."""
    return _is_one_of(
        slot.function, (tools.selBest, tools.selNSGA2, operators.best, operators.nsga2)
    )


def validate_variation(slot: Slot, examples: list[Any], allows_repeats: bool) -> None:
    """Reject a `mate` or `mutate` that would corrupt `examples`, the first few individuals."""
    first = examples[0]
    if not hasattr(first, "__len__") or isinstance(first, set | dict):
        return
    if slot.function is tools.mutFlipBit:
        for example in examples:
            if not all(np.ndim(gene) == 0 and gene in (0, 1) for gene in example):
                raise IncompatibleError(
                    f"mutFlipBit works on bits, but a genome is {format_value(example)}. "
                    "Use mutUniformInt for integers, or a mutation of your own."
                )
    if _is_one_of(slot.function, _PERMUTATION_CROSSOVERS):
        for example in examples:
            are_integers = all(isinstance(gene, int | np.integer) for gene in example)
            if not are_integers or sorted(example) != list(range(len(example))):
                raise IncompatibleError(
                    f"{slot} needs each of the integers 0 to {len(example) - 1} once, but a "
                    f"genome is {format_value(example)}. evosoc's order and pmx take any labels."
                )
    if (
        _is_one_of(slot.function, _PERMUTATION_BREAKING_OPERATORS)
        and not allows_repeats
        and _are_permutations(examples)
    ):
        raise IncompatibleError(
            f"The genomes are permutations, and {slot} would repeat some items and lose "
            "others. Use order crossover and inversion, or pass repeats=True to allow it."
        )
    if isinstance(first, np.ndarray):
        if first.dtype.kind in "biu" and _wraps_one_of(slot.function, _REAL_VALUED_OPERATORS):
            raise IncompatibleError(
                f"{slot} makes real numbers, which an array of {first.dtype} would truncate. "
                "Start from an array of floats."
            )
        is_decorated = not _is_one_of(slot.function, _SLICE_SWAPPING_OPERATORS)
        if (
            is_decorated
            and slot.name == "mate"
            and _wraps_one_of(slot.function, _SLICE_SWAPPING_OPERATORS)
        ):
            _validate_both_children_change(slot, examples)


def _are_permutations(examples: list[Any]) -> bool:
    try:
        items = [frozenset(example) for example in examples]
    except TypeError:
        return False
    length = len(examples[0])
    if length < 3 or len(set(items)) > 1 or len(items[0]) < length:
        return False
    # Short strings of a few values can all be permutations by chance.
    log_probability = (math.lgamma(length + 1) - length * math.log(length)) * len(examples)
    are_distinct = len({tuple(example) for example in examples}) > 1
    return are_distinct and log_probability < math.log(1e-9)


def _validate_both_children_change(slot: Slot, examples: list[Any]) -> None:
    first_change_count = second_change_count = 0
    for first, second in zip(examples * 4, (examples[1:] + examples[:1]) * 4, strict=True):
        children = slot.call(copy.deepcopy(first), copy.deepcopy(second))
        first_change_count += not np.array_equal(children[0], first)
        second_change_count += not np.array_equal(children[1], second)
    if first_change_count and not second_change_count:
        raise IncompatibleError(
            "The decorated mate swaps slices of numpy arrays, so the second child never changes. "
            "Decorate evosoc.operators.two_point or one_point instead."
        )


def wrap_for_numpy(slot: Slot, example: Any) -> Callable[..., Any]:
    """Return the slot's call, corrected for numpy values if it is one of DEAP's operators."""
    if not is_deap_tool(slot.function):
        return slot.call
    # DEAP treats an array of bounds or sigmas as a scalar.
    keywords = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in slot.keywords.items()
    }
    call = functools.partial(slot.function, **keywords) if keywords else slot.function
    if slot.function is tools.mutPolynomialBounded:
        return _add_bounds_check(call, keywords["low"], keywords["up"])
    if isinstance(example, np.ndarray) and _is_one_of(slot.function, _SLICE_SWAPPING_OPERATORS):
        return functools.partial(_call_on_lists, call)
    return call


def _call_on_lists(call: Callable[..., Any], *parents: Any) -> tuple[Any, ...]:
    """Slices of an array are views, so DEAP's swaps would overwrite genes before reading them."""
    children = call(*(list(np.array(parent)) for parent in parents))
    if list(map(len, children)) != list(map(len, parents)):
        raise ContractError("Crossover changed the length of a numpy genome. Use lists instead.")
    for parent, child in zip(parents, children, strict=True):
        parent[:] = child
    return parents


def _add_bounds_check(call: Callable[..., Any], low: Any, high: Any) -> Callable[..., Any]:
    """Polynomial mutation gives NaN or complex genes outside its bounds."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    if not (np.isfinite(high - low) & (low < high)).all():
        raise SettingError(
            "mutPolynomialBounded needs finite bounds with low < up, got "
            f"low={format_value(low.tolist())} and up={format_value(high.tolist())}."
        )
    max_low, min_high = float(low.max()), float(high.min())

    def mutate(individual: Any) -> Any:
        may_be_outside = min(individual) < max_low or max(individual) > min_high
        if may_be_outside and (np.clip(individual, low, high) != individual).any():
            raise ContractError(
                f"mutPolynomialBounded got {format_value(individual)}, which is outside its "
                "bounds. Use a bounded crossover, such as cxSimulatedBinaryBounded."
            )
        return call(individual)

    return mutate
