"""A DEAP primitive set as lookup tables, and trees as records.

A tree record holds its `size`, and in prefix order each node's symbol (`code`) and constant
(`value`). Entries beyond `size` are 0.
"""

import functools
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from deap import gp
from numpy.random import Generator

from evosoc.core.compatibility import IncompatibleError
from evosoc.core.rng import draw_seeds, preserve_global_state, seed_global_rngs
from evosoc.errors import SettingError, format_value
from evosoc.numerics.types import Floats, Genomes
from evosoc.operators.trees import interpreter
from evosoc.operators.trees.primitives import Builtin, Uniform, find_builtin

ARITY, RETURNS, HEIGHT, SIZE, DRAWABLE, TUNABLE, COLUMN, ARGUMENTS = range(8)
"""Columns of `Grammar.symbols`. HEIGHT and SIZE describe the symbol's minimal complete tree."""
_UNREACHABLE = 10**6
MAX_NODES = 10_000
_MAX_DIVERSITY_PAIRS = 64

type GrammarTables = tuple[Genomes, Genomes, Genomes, Floats]
"""A grammar's `symbols`, `is_subtype`, `minimal_trees` and `ranges`."""


class Tree(gp.PrimitiveTree):  # type: ignore[misc]
    """A DEAP tree with a `fitness`."""


@functools.cache
def get_tree_dtype(capacity: int) -> np.dtype[Any]:
    """Return the structured dtype of trees with up to `capacity` nodes."""
    # At least two, so that numba sees the same array layout for every capacity.
    shape = (max(capacity, 2),)
    return np.dtype([("value", "f8", shape), ("code", "i2", shape), ("size", "i4")], align=True)


class Grammar:
    """The tables of a primitive set, and the codec between tree records and DEAP's trees.

    Symbols and types are indexed in the order in which they were added to the set, so that a seed
    reproduces a result. DEAP orders types by their memory address.

    Attributes
    ----------
    nodes
        DEAP's primitive, terminal or ephemeral class for each symbol.
    first_literal
        From this symbol on there is one for each type, for constants that are not in the set.
    symbols
        A row for each symbol, with the columns `ARITY` to `ARGUMENTS`.
    program
        For each symbol, the interpreter's operation, the arity, and a variable's input row or -1.
    ranges
        The bounds of each constant. They are NaN if a user's function draws it.
    implementations
        Each primitive's function, and each terminal's value or a sample of it.
    is_subtype
        Whether the type of each row is a subtype of that of each column. Type 0 is the root's.
    minimal_trees
        The height and size of the minimal complete tree of each type.
    root_primitives
        The primitives that can be the root of a tree.
    """

    individual_class = Tree

    def __init__(self, pset: gp.PrimitiveSetTyped) -> None:
        self.variables = list(pset.arguments)
        self.nodes: list[Any] = list(pset.mapping.values())
        types = [
            pset.ret,
            *(
                node_type
                for node in self.nodes
                for node_type in (node.ret, *getattr(node, "args", ()))
            ),
        ]
        self.types = list(dict.fromkeys(types))
        self.is_subtype = np.array(
            [[issubclass(actual, expected) for expected in self.types] for actual in self.types]
        )
        self.symbol_indices = {node.name: symbol for symbol, node in enumerate(self.nodes)}
        self.first_literal = len(self.nodes)

        self.nodes += [gp.Terminal(0.0, False, node_type) for node_type in self.types]
        symbol_count, max_arity = (
            len(self.nodes),
            max(len(getattr(node, "args", ())) for node in self.nodes),
        )
        self.symbols = np.zeros((symbol_count, ARGUMENTS + max(max_arity, 1)), np.int64)
        self.program = np.zeros((symbol_count, 3), np.int64)
        self.ranges = np.zeros((symbol_count, 2))

        self.implementations: list[Any] = []

        for symbol, node in enumerate(self.nodes):
            self._register_symbol(symbol, node, pset.context)
        self.is_compiled = interpreter.USER_DEFINED not in self.program[:, 0]
        self._user_ephemerals = np.flatnonzero(np.isnan(self.ranges[:, 0])).tolist()
        self.minimal_trees = self._compute_minimal_trees()
        self.tables: GrammarTables = self.symbols, self.is_subtype, self.minimal_trees, self.ranges

        self.root_primitives = np.flatnonzero(
            (self.symbols[:, ARITY] > 0) & self.is_subtype[self.symbols[:, RETURNS], 0]
        )

    def _register_symbol(self, symbol: int, node: Any, context: Mapping[str, Any]) -> None:
        row = self.symbols[symbol]
        row[RETURNS], row[DRAWABLE], row[COLUMN] = (
            self.types.index(node.ret),
            symbol < self.first_literal,
            -1,
        )
        if isinstance(node, gp.Primitive):
            implementation = find_builtin(context.get(node.name), node.args) or context.get(
                node.name
            )
            row[ARITY] = node.arity
            row[ARGUMENTS : ARGUMENTS + node.arity] = list(map(self.types.index, node.args))
            operation = (
                implementation.operation
                if isinstance(implementation, Builtin)
                else interpreter.USER_DEFINED
            )
        elif isinstance(node, type):
            with preserve_global_state():
                implementation = vars(node)["func"]()
            if not isinstance(implementation, numbers.Real):
                raise SettingError(
                    f"The ephemeral {node.__name__} returns {format_value(implementation)}, but "
                    "evosoc's trees hold only numbers. Use DEAP's operators."
                )
            generator = vars(node)["func"]
            self.ranges[symbol] = (
                (generator.low, generator.high) if isinstance(generator, Uniform) else np.nan
            )
            operation, row[TUNABLE] = interpreter.CONSTANT, isinstance(implementation, float)
        elif node.conv_fct is str and node.value in self.variables:
            implementation, operation, row[COLUMN] = (
                None,
                interpreter.VARIABLE,
                self.variables.index(node.value),
            )
        else:
            implementation = context.get(node.value) if node.conv_fct is str else node.value
            is_numeric = isinstance(implementation, numbers.Real)
            operation = interpreter.CONSTANT if is_numeric else interpreter.USER_DEFINED
            self.ranges[symbol], row[TUNABLE] = (
                implementation if is_numeric else 0,
                symbol >= self.first_literal and node.ret in (object, float),
            )
        self.program[symbol] = operation, row[ARITY], row[COLUMN]
        self.implementations.append(implementation)

    def _compute_minimal_trees(self) -> Genomes:
        """Return the height and size of each type's minimal tree, and store each symbol's.

        A symbol with an argument that can never be completed is never drawn.
        """
        minimal_trees = [(_UNREACHABLE, _UNREACHABLE)] * len(self.types)
        for _ in range(len(self.types) + 1):
            for row in self.symbols[: self.first_literal]:
                arguments = [
                    minimal_trees[node_type]
                    for node_type in row[ARGUMENTS : ARGUMENTS + row[ARITY]]
                ]
                row[HEIGHT] = 1 + max((height for height, _ in arguments), default=-1)
                row[SIZE] = 1 + sum(size for _, size in arguments)
                for node_type in np.flatnonzero(self.is_subtype[row[RETURNS]]):
                    minimal_trees[node_type] = min(
                        minimal_trees[node_type], (int(row[HEIGHT]), int(row[SIZE]))
                    )
        if minimal_trees[0][0] >= _UNREACHABLE:
            missing_types = [
                node_type.__name__
                for node_type, (height, _) in zip(self.types, minimal_trees, strict=True)
                if height >= _UNREACHABLE
            ]
            raise SettingError(
                f"No tree of this primitive set can be completed. Add a terminal of type "
                f"{' or '.join(missing_types)}."
            )
        return np.array(minimal_trees, np.int64)

    def find_symbol(self, name: str) -> int:
        """Return the symbol of the compiled primitive `name`, a key of `PRIMITIVES`."""
        for symbol, implementation in enumerate(self.implementations):
            if isinstance(implementation, Builtin) and implementation.name == name:
                return symbol
        raise IncompatibleError(f"pset lacks the primitive {name!r}, which is required here.")

    def draw_constants(self, trees: Genomes, rng: Generator) -> None:
        """Draw the user-defined ephemeral constants, which the kernels leave as NaN, in place."""
        if self._user_ephemerals:
            with preserve_global_state():
                seed_global_rngs(draw_seeds(rng, 1)[0])
                for symbol in self._user_ephemerals:
                    is_pending = (trees["code"] == symbol) & np.isnan(trees["value"])
                    draw = vars(self.nodes[symbol])["func"]
                    trees["value"][is_pending] = [
                        draw() for _ in range(np.count_nonzero(is_pending))
                    ]

    def create_node(self, symbol: int, value: float) -> Any:
        """Return the DEAP node for `symbol`, with `value` if it is a constant."""
        node = self.nodes[symbol]
        if symbol >= self.first_literal:
            return gp.Terminal(
                node.ret(value) if node.ret in (int, bool) else value, False, node.ret
            )
        if isinstance(node, type):
            constant: Any = object.__new__(node)
            is_integer = isinstance(self.implementations[symbol], numbers.Integral)
            constant.value = (
                (bool if isinstance(self.implementations[symbol], bool) else int)(value)
                if is_integer
                else value
            )
            return constant
        return node

    def unpack(self, trees: Genomes) -> list[list[Any]]:
        """Return each tree as a list of DEAP nodes."""
        return [
            list(map(self.create_node, code[:size].tolist(), value[:size].tolist(), strict=False))
            for code, value, size in zip(*interpreter.get_tree_fields(trees), strict=True)
        ]

    def pack(self, individuals: Sequence[Any], capacity: int = 0) -> Genomes:
        """Return DEAP's trees as records, with at least the given capacity in nodes."""
        if not all(
            isinstance(individual, list) and individual and hasattr(individual[0], "arity")
            for individual in individuals
        ):
            raise SettingError(f"Expected GP trees, but got {format_value(individuals[0])}.")
        trees = np.zeros(len(individuals), get_tree_dtype(max(capacity, *map(len, individuals), 1)))
        for code, value, nodes in zip(trees["code"], trees["value"], individuals, strict=True):
            code[: len(nodes)], value[: len(nodes)] = zip(
                *map(self._encode_node, nodes), strict=True
            )
        trees["size"] = list(map(len, individuals))
        return trees

    def _encode_node(self, node: Any) -> tuple[int, float]:
        symbol = self.symbol_indices.get(node.name)
        if symbol is not None and not isinstance(self.nodes[symbol], type):
            return symbol, self.ranges[symbol, 0]
        if node.arity == 0 and isinstance(node.value, numbers.Real) and node.ret in self.types:
            if symbol is None:
                symbol = self.first_literal + self.types.index(node.ret)
            return symbol, float(node.value)
        raise SettingError(f"The tree holds {node.name}, which is not in the primitive set.")

    @staticmethod
    def compute_diversity(trees: Genomes) -> float:
        """Return the fraction of differing nodes, over pairs of rows half a population apart."""
        half = len(trees) // 2
        pair_count = min(half, _MAX_DIVERSITY_PAIRS)
        first, second = trees[:pair_count], trees[half : half + pair_count]
        differing = (first["code"] != second["code"]) | (first["value"] != second["value"])
        return np.count_nonzero(differing) / max(
            int(np.maximum(first["size"], second["size"]).sum()), 1
        )


@functools.lru_cache(maxsize=256)
def _create_grammar(pset: gp.PrimitiveSetTyped, *contents: object) -> Grammar:
    return Grammar(pset)


def get_grammar(pset: gp.PrimitiveSetTyped) -> Grammar:
    """Return the cached `Grammar` of `pset`."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise SettingError(
            f"pset must be a DEAP PrimitiveSet or PrimitiveSetTyped, not {format_value(pset)}."
        )
    # The counts and arguments are part of the cache key, since a set is mutable.
    return _create_grammar(pset, pset.prims_count, pset.terms_count, *pset.arguments)


def get_tree_codec(settings: Mapping[str, Any]) -> Grammar:
    """Return the codec for an operator's `settings`, which include `pset`."""
    return get_grammar(settings["pset"])


def validate_trees(genomes: Genomes) -> None:
    """Raise `IncompatibleError` unless `genomes` have the fields of tree records."""
    if genomes.dtype.names != ("value", "code", "size"):
        raise IncompatibleError(
            f"This operator works on GP trees, got genomes of dtype {genomes.dtype}. Create them "
            "with random_trees."
        )
