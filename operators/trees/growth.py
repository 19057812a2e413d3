"""Kernels that grow prefix trees and measure their nodes.

`tables` is a grammar's `GrammarTables`, and `limits` is the maximum depth and size. Kernels take a
`seed`, since passing a Generator would cost more than varying an agent's few models.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, draw_uniform
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.trees.grammar import (
    ARGUMENTS,
    ARITY,
    COLUMN,
    DRAWABLE,
    HEIGHT,
    RETURNS,
    SIZE,
    GrammarTables,
)
from evosoc.operators.trees.interpreter import INVALID_TREES_MESSAGE

NODE_DEPTH, NODE_TYPE, NODE_END, NODE_HEIGHT = range(4)
"""Columns of `node_info`: depth, expected type, the index after the subtree, and its height."""


def draw_kernel_seed(rng: Generator) -> int:
    """Return a `seed` for the tree kernels, which fits in an int64."""
    return int(rng.bit_generator.random_raw()) >> 1


@jit_helper
def choose_candidate(candidates: Genomes, count: int, rng_state: RngState) -> Any:
    """Return a uniform choice among the first `count` of `candidates`."""
    return candidates[int(draw_uniform(rng_state) * count)]


@jit_helper
def analyze_nodes(symbols: Genomes, code: Genomes, size: Any, node_info: Genomes) -> None:
    """Validate a tree, and fill a row of `node_info` for each of its nodes."""
    if not 0 < size <= len(code):
        raise ValueError(INVALID_TREES_MESSAGE)
    for index in range(size - 1, -1, -1):
        if not 0 <= code[index] < len(symbols):
            raise ValueError(INVALID_TREES_MESSAGE)
        end, height = index + 1, 0
        for argument in range(symbols[code[index], ARITY]):
            if end >= size:
                raise ValueError(INVALID_TREES_MESSAGE)
            node_info[end, NODE_TYPE], node_info[end, NODE_DEPTH] = (
                symbols[code[index], ARGUMENTS + argument],
                index,
            )
            height = max(height, node_info[end, NODE_HEIGHT] + 1)
            end = node_info[end, NODE_END]
        node_info[index, NODE_END], node_info[index, NODE_HEIGHT] = end, height
    if node_info[0, NODE_END] != size:
        raise ValueError(INVALID_TREES_MESSAGE)
    node_info[0, NODE_DEPTH] = node_info[0, NODE_TYPE] = 0
    for index in range(1, size):
        node_info[index, NODE_DEPTH] = node_info[node_info[index, NODE_DEPTH], NODE_DEPTH] + 1


@jit_helper
def write_node(
    ranges: Floats, code: Genomes, value: Floats, index: int, symbol: int, rng_state: RngState
) -> None:
    """Write `symbol` at `index`, with a value drawn from its row of `ranges`."""
    low, high = ranges[symbol, 0], ranges[symbol, 1]
    code[index], value[index] = (
        symbol,
        low if low == high else low + (high - low) * draw_uniform(rng_state),
    )


@jit_helper
def grow_subtree(
    tables: GrammarTables,
    code: Genomes,
    value: Floats,
    offset: int,
    stop: int,
    expected_type: int,
    min_depth: int,
    max_depth: int,
    workspace: Genomes,
    rng_state: RngState,
) -> int:
    """Grow a subtree from `offset` to at most `stop`. Return its end, or -1 if none fits.

    Leaves occur from `min_depth` on, where the types allow. A symbol is drawn only if its minimal
    completion fits in the remaining depth and size, so no backtracking is needed.
    """
    symbols, is_subtype, minimal_trees, ranges = tables
    reserved_size, pending_count = minimal_trees[expected_type, 1], 1
    if offset + reserved_size > stop or minimal_trees[expected_type, 0] > max_depth:
        return -1
    types, depths, candidates = workspace[0], workspace[1], workspace[2]
    types[0], depths[0] = expected_type, 0
    while pending_count:
        pending_count -= 1
        node_type, depth = types[pending_count], depths[pending_count]
        reserved_size -= minimal_trees[node_type, 1]
        count = 0
        for allow_leaves in range(int(depth >= min_depth), 2):
            for symbol in range(len(symbols)):
                candidates[count] = symbol
                count += (
                    (symbols[symbol, DRAWABLE] > 0)
                    & is_subtype[symbols[symbol, RETURNS], node_type]
                    & (symbols[symbol, ARITY] + allow_leaves > 0)
                    & (depth + symbols[symbol, HEIGHT] <= max_depth)
                    & (offset + reserved_size + symbols[symbol, SIZE] <= stop)
                )
            if count:
                break
        symbol = choose_candidate(candidates, count, rng_state)
        write_node(ranges, code, value, offset, symbol, rng_state)
        offset += 1
        reserved_size += symbols[symbol, SIZE] - 1
        for argument in range(symbols[symbol, ARITY] - 1, -1, -1):
            types[pending_count], depths[pending_count] = (
                symbols[symbol, ARGUMENTS + argument],
                depth + 1,
            )
            pending_count += 1
    return offset


@jit_helper
def copy_nodes(
    code: Genomes,
    value: Floats,
    offset: int,
    source_code: Genomes,
    source_value: Floats,
    start: Any,
    stop: Any,
) -> int:
    """Copy the source nodes from `start` to `stop` to `offset`, and return the new end."""
    for index in range(start, stop):
        code[offset], value[offset] = source_code[index], source_value[index]
        offset += 1
    return offset


@jit_helper
def store_tree(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    row: int,
    code: Genomes,
    value: Floats,
    size: int,
) -> None:
    """Write a tree of `size` nodes to `row`, and zero the rest of the previous tree."""
    for index in range(max(size, sizes[row])):
        codes[row, index], values[row, index] = (
            (code[index], value[index]) if index < size else (np.int16(0), 0.0)
        )
    sizes[row] = size


@jit_kernel
def allocate_scratch(symbols: Genomes, capacity: int, seed: int) -> tuple[Any, ...]:
    """Allocate two trees' codes, values and `node_info`, a workspace, and a generator state."""
    workspace = np.empty((3, max(capacity, len(symbols)) + 1), np.int64)
    return (
        np.empty((2, capacity), np.int16),
        np.empty((2, capacity)),
        np.empty((2, capacity, 4), np.int64),
        workspace,
        np.full(1, seed, np.uint64),
    )


@jit_kernel
def generate_trees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    min_depth: Indices,
    max_depth: Indices,
    tables: GrammarTables,
    seed: int,
) -> None:
    """Fill each row with a random tree, within that row's `min_depth` and `max_depth`."""
    code, value, _, workspace, rng_state = allocate_scratch(tables[0], codes.shape[1], seed)
    for row in range(len(codes)):
        check_signals()
        size = grow_subtree(
            tables,
            code[0],
            value[0],
            0,
            codes.shape[1],
            0,
            min_depth[row],
            max_depth[row],
            workspace,
            rng_state,
        )
        store_tree(codes, values, sizes, row, code[0], value[0], size)


@jit_kernel
def measure_trees(codes: Genomes, sizes: Genomes, symbols: Genomes) -> Genomes:
    """Return the depth and the number of distinct variables of each tree, with shape (2, trees)."""
    measures = np.zeros((2, len(codes)), np.int64)
    _measure_rows(
        codes,
        sizes,
        symbols,
        measures,
        np.empty((codes.shape[1], 4), np.int64),
        np.full(len(symbols), -1),
    )
    return measures


@jit_helper
def _measure_rows(
    codes: Genomes,
    sizes: Genomes,
    symbols: Genomes,
    measures: Genomes,
    node_info: Genomes,
    last_seen_row: Genomes,
) -> None:
    for row in range(len(codes)):
        analyze_nodes(symbols, codes[row], sizes[row], node_info)
        measures[0, row] = node_info[0, NODE_HEIGHT]
        for index in range(sizes[row]):
            symbol = codes[row, index]
            measures[1, row] += (symbols[symbol, COLUMN] >= 0) & (last_seen_row[symbol] != row)
            last_seen_row[symbol] = row
