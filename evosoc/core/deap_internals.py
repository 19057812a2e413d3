"""The private attributes of `deap.creator` that evosoc reads."""

from typing import Any

from deap import creator


def get_creator_arguments(created_class: Any) -> tuple[str, type, dict[str, Any]]:
    """Return the name, base class and attributes that `creator.create` made a class from."""
    name, base_class, attributes = created_class.reduce_args
    return name, base_class, attributes


def get_replacement_class(container: type) -> type:
    """Return the base class that `creator.create` uses in place of a container class.

    DEAP replaces `array.array` and `numpy.ndarray` by subclasses that copy their attributes.
    """
    replacement: type = creator.class_replacers.get(container, container)
    return replacement
