"""Fast deep copies of DEAP's individuals."""

import array
import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from deap import gp

from evosoc.core.deap_internals import get_replacement_class
from evosoc.core.individuals import NUMBER_TYPES, Vector

_IMMUTABLE_TYPES = NUMBER_TYPES | {str, bytes, type(None)}


def create_clone_function(example: Any) -> Callable[[Any], Any]:
    """Return an equivalent of `copy.deepcopy` that is faster for individuals like `example`."""
    individual_class = type(example)
    if individual_class is Vector:
        return _clone_vector
    copy_genes = _create_gene_copier(individual_class)
    if copy_genes is None:
        return copy.deepcopy

    def clone_individual(individual: Any) -> Any:
        clone = copy_genes(individual) if type(individual) is individual_class else None
        if clone is None:
            return copy.deepcopy(individual)
        attributes = vars(individual)
        if len(attributes) == 1:
            clone.fitness = individual.fitness.__deepcopy__({})
        else:
            vars(clone).update(copy.deepcopy(attributes, {id(individual): clone}))
        return clone

    return clone_individual


def _create_gene_copier(individual_class: Any) -> Callable[[Any], Any] | None:
    """Return a function that copies an individual without its attributes.

    This function or that one returns None if the genes need a deep copy.
    """
    container = individual_class.__base__
    if "__deepcopy__" in vars(individual_class):
        return None
    if container is get_replacement_class(array.array):
        return functools.partial(array.array.__new__, individual_class, individual_class.typecode)
    if container is get_replacement_class(np.ndarray):
        return np.ndarray.copy
    if container not in (list, set, gp.PrimitiveTree):
        return None
    native_class: Any = set if container is set else list

    def copy_genes(individual: Any) -> Any:
        # Trees share their nodes in DEAP too.
        if container is native_class and not _IMMUTABLE_TYPES.issuperset(map(type, individual)):
            return None
        clone = native_class.__new__(individual_class)
        # Sorted, so that a set's iteration order does not depend on its history.
        genes = individual if native_class is list else sorted(individual, key=hash)
        native_class.__init__(clone, genes)
        return clone

    return copy_genes


def _clone_vector(individual: Any) -> Any:
    clone = Vector(individual)
    clone.shared = getattr(individual, "shared", {})
    vars(clone).update(copy.deepcopy(vars(individual), {id(individual): clone}))
    return clone
