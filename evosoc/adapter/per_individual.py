"""Calls a user's or DEAP's `select`, `mate` and `mutate` on DEAP individuals."""

import copy
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evosoc.adapter.slots import Slot
from evosoc.errors import ContractError, format_value
from evosoc.numerics.types import Genomes, Indices


def select_indices(slot: Slot, individuals: list[Any], count: int) -> Indices:
    """Call the `select` slot, and return the indices of the `count` selected individuals."""
    # A new list, since a selection may sort or empty its argument.
    selected = slot.call(list(individuals), count)
    selected = [] if selected is None else list(selected)
    if len(selected) != count:
        raise ContractError(
            f"{slot} returned {len(selected)} individuals when asked for {count} of "
            f"{len(individuals)}. Use a selection that can return that many for these scores."
        )
    index_by_id = dict(zip(map(id, individuals), range(len(individuals)), strict=True))
    try:
        return np.fromiter(map(index_by_id.__getitem__, map(id, selected)), np.intp, count)
    except KeyError:
        return _find_indices_of_copies(slot, individuals, selected)


def _find_indices_of_copies(slot: Slot, individuals: list[Any], selected: list[Any]) -> Indices:
    indices_by_score = defaultdict(list)
    for index, individual in enumerate(individuals):
        indices_by_score[individual.fitness.wvalues].append(index)
    indices = []
    for candidate in selected:
        score = getattr(getattr(candidate, "fitness", None), "wvalues", None)
        matches = (
            index for index in indices_by_score[score] if _are_equal(individuals[index], candidate)
        )
        if (match := next(matches, None)) is None:
            raise ContractError(
                f"{slot} returned {format_value(candidate)}, which is not in the population. A "
                "selection must return individuals that it was given, or copies of them."
            )
        indices.append(match)
    return np.array(indices, dtype=np.intp)


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, np.ndarray):
        return np.array_equal(first, second)
    return bool(first == second) and vars(first).keys() == vars(second).keys()


def apply_variation(
    slot: Slot, call: Callable[..., Any], genomes: Genomes, parent_indices: Sequence[Indices]
) -> None:
    """Replace parents by their children, in place.

    Parameters
    ----------
    slot, call
        A `mate` or `mutate` slot, and the function to call for it.
    genomes
        DEAP individuals, in an array of objects.
    parent_indices
        One index array for each argument of `call`, all of equal length.
    """
    argument_lists = [genomes[indices].tolist() for indices in parent_indices]
    parent_groups = list(zip(*argument_lists, strict=True))
    results: list[Any] = []
    try:
        results.extend(map(call, *argument_lists, strict=False))
    except Exception as error:
        parents = parent_groups[len(results)]
        error.add_note(f"Raised by {slot.name}, {slot}, on {format_value(parents)}.")
        if isinstance(error, ValueError) and any(map(_has_too_few_genes, parents)):
            raise ContractError(
                f"{slot} needs at least two genes, got {format_value(parents)}."
            ) from error
        raise
    for group_index, (children, parents) in enumerate(zip(results, parent_groups, strict=True)):
        # The children are nearly always the parents themselves, modified in place.
        if not (
            type(children) is tuple
            and len(children) == len(parents)
            and children[0] is parents[0]
            and children[-1] is parents[-1]
        ):
            normalized = _normalize_children(slot, children, parents)
            for indices, child in zip(parent_indices, normalized, strict=True):
                genomes[indices[group_index]] = child


def _has_too_few_genes(individual: Any) -> bool:
    return hasattr(individual, "__len__") and len(individual) < 2


def _normalize_children(slot: Slot, children: Any, parents: tuple[Any, ...]) -> list[Any]:
    """Return new children as distinct individuals with their parents' class and attributes."""
    if type(children) not in (tuple, list) or len(children) != len(parents):
        statement = "return first, second" if len(parents) == 2 else "return (individual,)"
        raise ContractError(f"{slot} returned {format_value(children)}. End it with: {statement}")
    normalized: list[Any] = []
    for child, parent in zip(children, parents, strict=True):
        if type(child) in (list, set, dict, np.ndarray):
            child = type(parent)(child)
        elif not hasattr(child, "__dict__"):
            raise ContractError(f"{slot} returned {format_value(child)} instead of an individual.")
        elif any(child is sibling for sibling in normalized):
            # gp.staticLimit can return one parent as both children.
            child = copy.deepcopy(child)
        # numpy's arithmetic and slices keep the class, but drop the fitness and other attributes.
        for name in vars(parent).keys() - vars(child).keys():
            setattr(child, name, copy.deepcopy(vars(parent)[name]))
        if any(child.fitness is sibling.fitness for sibling in normalized):
            child.fitness = copy.deepcopy(child.fitness)
        normalized.append(child)
    return normalized
