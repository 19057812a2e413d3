"""Values and individuals as JSON data and back. Decoding runs no stored code."""

import array
import ast
import collections
import copy
import functools
import itertools
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from deap import creator, gp

from evosoc.errors import StorageError, format_value

_CONTAINERS: dict[str, Any] = {
    container.__name__: container for container in (list, tuple, set, frozenset, collections.deque)
}


class NotStorableError(StorageError):
    """A value that cannot be stored as plain data."""


def _create_not_storable_error(value_type: type) -> NotStorableError:
    return NotStorableError(
        f"These individuals hold {value_type.__name__} objects, which cannot be stored as plain "
        "data. Leave out `out`, or keep to numbers, text, arrays, GP trees and Python's containers."
    )


@dataclass(frozen=True)
class StoredNode:
    """A node of a stored GP tree, before it is matched with a primitive set.

    Attributes
    ----------
    category
        "primitive", "terminal" (a name in the set), "constant" or "ephemeral".
    name
        Its name in the primitive set.
    signature
        The names of its argument types, and last that of its return type.
    value
        The value of a constant or an ephemeral.
    """

    category: str
    name: str
    signature: tuple[str, ...]
    value: Any = None


class StoredTree(list[StoredNode]):
    """A stored GP tree in prefix order. `class_name` names its class in `deap.creator`."""

    __slots__ = ("__dict__", "class_name")
    class_name: str


def to_json_value(genome: Any) -> Any:
    """Return a genome as readable JSON data. This form does not keep types."""
    if isinstance(genome, np.ndarray | np.generic | array.array):
        return to_json_value(genome.tolist())
    if isinstance(genome, dict):
        return {str(key): to_json_value(value) for key, value in genome.items()}
    if isinstance(genome, set | frozenset):
        return sorted(
            map(to_json_value, genome),
            key=lambda item: (
                type(item).__name__,
                item if isinstance(item, int | float) else str(item),
            ),
        )
    if isinstance(genome, list | tuple) and type(genome).__str__ is object.__str__:
        return (
            list(genome)
            if set(map(type, genome)) <= {int, float, bool}
            else list(map(to_json_value, genome))
        )
    if hasattr(genome, "__dict__") and str(genome) == object.__repr__(genome):
        return to_json_value(
            {name: value for name, value in vars(genome).items() if name != "fitness"}
        )
    return genome if isinstance(genome, int | float | str | None) else str(genome)


def get_native_class(individual_class: type) -> type:
    """Return the built-in class that holds an individual's genes."""
    return next(
        ancestor
        for ancestor in individual_class.__mro__
        if ancestor.__module__ in ("builtins", "array", "numpy", "collections")
    )


def encode_individual(individual: Any, dropped_names: set[str]) -> Any:
    """Convert an individual's genes and attributes to JSON data.

    Parameters
    ----------
    individual
        A DEAP individual. Its fitness values are not included.
    dropped_names
        Receives the names of attributes that are left out, since they are not plain data.

    Raises
    ------
    NotStorableError
        If the genes are not plain data.
    """
    native_class = get_native_class(type(individual))
    genes: Any = None
    if isinstance(individual, gp.PrimitiveTree):
        genes = individual
    elif native_class is np.ndarray:
        genes = np.asarray(individual)
    elif native_class is array.array:
        genes = individual.tolist()
    elif native_class in (*_CONTAINERS.values(), dict, str):
        genes = str.__str__(individual) if native_class is str else native_class(individual)
    elif native_class is not object or hasattr(individual, "__slots__"):
        raise _create_not_storable_error(native_class)
    attributes = dict(vars(individual))
    fitness_attributes = get_fitness_attributes(attributes.pop("fitness"))
    parts = [encode_value(genes), encode_attributes(attributes, dropped_names)]
    if genes is None and dropped_names & attributes.keys():
        raise _create_not_storable_error(type(attributes[min(dropped_names & attributes.keys())]))
    if fitness_attributes:
        parts.append(encode_attributes(fitness_attributes, dropped_names))
    return {"tuple": parts}


def get_fitness_attributes(fitness: Any) -> dict[str, Any]:
    """Return what user code has set on a DEAP fitness besides its values."""
    return {
        name: value
        for name, value in vars(fitness).items()
        if name not in ("wvalues", "weights", "crowding_dist")
    }


def encode_attributes(attributes: Mapping[str, Any], dropped_names: set[str]) -> Any:
    """Convert attributes to JSON data. Those that cannot be stored go to `dropped_names`."""
    pairs = []
    for name, value in attributes.items():
        try:
            pairs.append([name, encode_value(value)])
        except NotStorableError, RecursionError:
            dropped_names.add(name)
    return {"dict": pairs}


def decode_genome(data: Any) -> Any:
    """Convert the data of `encode_individual` to a built-in container with its attributes."""
    genes, attributes, *fitness_attributes = decode_value(data)
    genome: Any = genes
    if genes is None:
        genome = types.SimpleNamespace()
    elif not isinstance(genes, StoredTree):
        container: Any = type(genes)
        genome_class = _get_genome_class(container)
        genome = genes.view(genome_class) if isinstance(genes, np.ndarray) else genome_class(genes)
    vars(genome).update(attributes)
    if fitness_attributes:
        genome._fitness_attributes = fitness_attributes[0]
    return genome


@functools.cache
def _get_genome_class(container: type) -> type:
    """Return a subclass of a built-in container, since only that can hold attributes."""
    return type("Genome", (container,), {"__reduce_ex__": _reduce_genome})


def _reduce_genome(genome: Any, protocol: int) -> tuple[Any, ...]:
    container: Any = type(genome).__base__
    genes = np.asarray(genome) if container is np.ndarray else container(genome)
    return decode_genome, (encode_value((genes, vars(genome))),)


def create_individual(genome: Any, example: Any, primitive_sets: Sequence[Any]) -> Any:
    """Return an unevaluated individual of the example's class.

    Parameters
    ----------
    genome
        Its genes, in any container, and any attributes. They are not copied.
    example
        An individual of the run. It supplies the attributes that `genome` lacks.
    primitive_sets
        The DEAP primitive sets in which the nodes of stored trees are looked up.
    """
    individual_class, genes = type(example), genome
    if isinstance(genome, StoredTree):
        genes = [_find_node(node, primitive_sets) for node in genome]
    elif isinstance(genome, list):
        genes = [_resolve_tree(gene, primitive_sets) for gene in genome]
    if isinstance(example, np.ndarray):
        individual = np.array(genes, example.dtype).view(individual_class)
    elif isinstance(example, str | tuple | frozenset):
        individual = get_native_class(individual_class).__new__(individual_class, genes)
    else:
        individual = copy.deepcopy(example)
        if isinstance(example, set | dict):
            individual.clear()
            individual.update(genes)
        elif isinstance(example, list | array.array | collections.deque):
            individual.clear()
            individual.extend(genes)
    attributes = copy.deepcopy(vars(example)) | getattr(genome, "__dict__", {})
    vars(attributes["fitness"]).update(attributes.pop("_fitness_attributes", {}))
    vars(individual).update(attributes)
    return individual


def _resolve_tree(gene: Any, primitive_sets: Sequence[Any]) -> Any:
    """Resolve a gene that is a tree, as in individuals with automatically defined functions."""
    if not isinstance(gene, StoredTree):
        return gene
    tree_class: Any = getattr(creator, gene.class_name, None)
    if not (isinstance(tree_class, type) and issubclass(tree_class, gp.PrimitiveTree)):
        tree_class = gp.PrimitiveTree
    return tree_class([_find_node(node, primitive_sets) for node in gene])


def _describe_node(node: Any) -> StoredNode:
    """Return a node's stored form. `node` may be an ephemeral's class, as a primitive set has."""
    signature = tuple(
        getattr(node_type, "__name__", "") for node_type in (*getattr(node, "args", ()), node.ret)
    )
    if isinstance(node, gp.Primitive):
        return StoredNode("primitive", node.name, signature)
    if isinstance(node, type):
        return StoredNode("ephemeral", node.__name__, signature)
    if isinstance(type(node), gp.MetaEphemeral):
        return StoredNode("ephemeral", type(node).__name__, signature, node.value)
    if node.conv_fct is str:
        return StoredNode("terminal", str(node.value), signature)
    return StoredNode("constant", "", signature, node.value)


@functools.lru_cache(maxsize=16)
def _index_nodes(pset: Any, *contents: object) -> dict[tuple[Any, ...], Any]:
    index: dict[tuple[Any, ...], Any] = {}
    for node in pset.mapping.values():
        stored = _describe_node(node)
        index[stored.category, stored.name, stored.signature] = node
        for node_type in (node.ret, *getattr(node, "args", ())):
            index["constant", "", (getattr(node_type, "__name__", ""),)] = node_type
    return index


def _find_node(stored: StoredNode, primitive_sets: Sequence[Any]) -> Any:
    """Look a node up. `gp.compile` evaluates names, so only the user's sets may supply them."""
    for pset in primitive_sets:
        index = _index_nodes(pset, len(pset.mapping), *pset.arguments)
        match = index.get((stored.category, stored.name, stored.signature))
        if match is None:
            continue
        if stored.category == "constant":
            return gp.Terminal(stored.value, False, match)
        if stored.category == "ephemeral":
            match = object.__new__(match)
            match.value = stored.value
        return match
    raise StorageError(
        f"A stored tree holds the {stored.category} {format_value(stored.name or stored.value)}, "
        "which is in none of the toolbox's primitive sets."
    )


def encode_value(value: Any) -> Any:
    """Convert a value to JSON data that keeps its types, or raise `NotStorableError`."""
    value_type = type(value)
    if value is None or value_type in (bool, int, float, str):
        return value
    if value_type is collections.deque:
        return {"deque": [list(map(encode_value, value)), value.maxlen]}
    if value_type in _CONTAINERS.values():
        return {value_type.__name__: list(map(encode_value, value))}
    if value_type is dict:
        return {"dict": [[encode_value(key), encode_value(item)] for key, item in value.items()]}
    if isinstance(value, array.array):
        return {"array": [value.typecode, value.tolist()]}
    is_numpy = value_type is np.ndarray or isinstance(value, np.generic)
    if is_numpy and value.dtype.kind in "biufU":
        tag = "ndarray" if value_type is np.ndarray else "scalar"
        return {tag: [value.dtype.str, value.tolist()]}
    if value_type is itertools.count:
        return {"count": list(get_count_arguments(value))}
    if isinstance(value, gp.PrimitiveTree | StoredTree):
        is_stored = isinstance(value, StoredTree)
        nodes = [
            [node.category, node.name, node.signature, encode_value(node.value)]
            for node in (value if is_stored else map(_describe_node, value))
        ]
        return {"tree": [value.class_name if is_stored else value_type.__name__, nodes]}
    if isinstance(value, list) and isinstance(value_type, creator.MetaCreator) and not vars(value):
        return {"list": list(map(encode_value, value))}
    raise _create_not_storable_error(value_type)


def get_count_arguments(counter: Any) -> tuple[Any, ...]:
    """Return the arguments that recreate an `itertools.count`, which shows them only as text."""
    return tuple(ast.literal_eval(f"[{repr(counter).removeprefix('count(')[:-1]}]"))


def decode_value(data: Any) -> Any:
    """Convert the data of `encode_value` back."""
    if not isinstance(data, dict):
        return data
    [(tag, content)] = data.items()
    if tag == "dict":
        return {decode_value(key): decode_value(item) for key, item in content}
    if tag == "array":
        return array.array(*content)
    if tag in ("ndarray", "scalar"):
        values = np.array(content[1], dtype=content[0])
        return values if tag == "ndarray" else values[()]
    if tag == "deque":
        return collections.deque(map(decode_value, content[0]), content[1])
    if tag == "count":
        return itertools.count(*content)
    if tag == "tree":
        tree = StoredTree(
            StoredNode(category, name, tuple(signature), decode_value(value))
            for category, name, signature, value in content[1]
        )
        tree.class_name = content[0]
        return tree
    return _CONTAINERS[tag](map(decode_value, content))
