"""Crossover and mutation kernels for prefix trees. Every result is well typed and within limits.

`tables`, `limits` and `seed` are as in `growth`.
"""

import numpy as np

from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.splitmix import RngState, draw_uniform
from evosoc.numerics.types import Floats, Genomes, Indices
from evosoc.operators.trees.grammar import (
    ARGUMENTS,
    ARITY,
    DRAWABLE,
    RETURNS,
    TUNABLE,
    GrammarTables,
)
from evosoc.operators.trees.growth import (
    NODE_DEPTH,
    NODE_END,
    NODE_HEIGHT,
    NODE_TYPE,
    allocate_scratch,
    analyze_nodes,
    choose_candidate,
    copy_nodes,
    grow_subtree,
    store_tree,
    write_node,
)

SUBTREE, POINT, HOIST, SHRINK, CONSTANT, GROW, SPECIALISE, GENERALISE = range(8)


@jit_kernel
def swap_subtrees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    first: Indices,
    second: Indices,
    tables: GrammarTables,
    limits: tuple[int, int],
    seed: int,
) -> None:
    """Swap a random subtree of each `first` tree with a compatible one of its `second` tree."""
    symbols, is_subtype = tables[:2]
    code, value, node_info, workspace, rng_state = allocate_scratch(symbols, codes.shape[1], seed)
    candidates, left_info, right_info = workspace[2], node_info[0], node_info[1]
    for pair in range(len(first)):
        check_signals()
        left, right = first[pair], second[pair]
        analyze_nodes(symbols, codes[left], sizes[left], left_info)
        analyze_nodes(symbols, codes[right], sizes[right], right_info)
        cut = int(draw_uniform(rng_state) * sizes[left])
        count = 0
        for other_cut in range(sizes[right]):
            size_change = (right_info[other_cut, NODE_END] - other_cut) - (
                left_info[cut, NODE_END] - cut
            )
            candidates[count] = other_cut
            count += (
                (cut + other_cut > 0)
                & is_subtype[symbols[codes[right, other_cut], RETURNS], left_info[cut, NODE_TYPE]]
                & is_subtype[symbols[codes[left, cut], RETURNS], right_info[other_cut, NODE_TYPE]]
                & (max(sizes[left] + size_change, sizes[right] - size_change) <= limits[1])
                & (
                    max(
                        left_info[cut, NODE_DEPTH] + right_info[other_cut, NODE_HEIGHT],
                        right_info[other_cut, NODE_DEPTH] + left_info[cut, NODE_HEIGHT],
                    )
                    <= limits[0]
                )
            )
        if count == 0:
            continue
        rows, cuts = (left, right), (np.int64(cut), choose_candidate(candidates, count, rng_state))
        for side in range(2):
            recipient, donor = rows[side], rows[1 - side]
            offset = copy_nodes(
                code[side], value[side], 0, codes[recipient], values[recipient], 0, cuts[side]
            )
            offset = copy_nodes(
                code[side],
                value[side],
                offset,
                codes[donor],
                values[donor],
                cuts[1 - side],
                node_info[1 - side, cuts[1 - side], NODE_END],
            )
            candidates[side] = copy_nodes(
                code[side],
                value[side],
                offset,
                codes[recipient],
                values[recipient],
                node_info[side, cuts[side], NODE_END],
                sizes[recipient],
            )
        for side in range(2):
            store_tree(codes, values, sizes, rows[side], code[side], value[side], candidates[side])


@jit_helper
def _join_subtrees(
    tables: GrammarTables,
    code: Genomes,
    value: Floats,
    symbol: int,
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    argument_rows: Indices,
    max_size: int,
    workspace: Genomes,
    rng_state: RngState,
) -> int:
    """Write `symbol` with the trees in `argument_rows` as arguments. Return the size, or -1.

    A negative row, or one of the wrong type, is replaced by a new minimal subtree.
    """
    symbols, is_subtype, minimal_trees, ranges = tables
    write_node(ranges, code, value, 0, symbol, rng_state)
    offset = 1
    for argument in range(symbols[symbol, ARITY]):
        expected_type, row = symbols[symbol, ARGUMENTS + argument], argument_rows[argument]
        if row < 0 or not is_subtype[symbols[codes[row, 0], RETURNS], expected_type]:
            offset = grow_subtree(
                tables,
                code,
                value,
                offset,
                max_size,
                expected_type,
                0,
                minimal_trees[expected_type, 0],
                workspace,
                rng_state,
            )
        elif offset + sizes[row] <= max_size:
            offset = copy_nodes(code, value, offset, codes[row], values[row], 0, sizes[row])
        else:
            return -1
        if offset < 0:
            return -1
    return offset


@jit_kernel
def combine_trees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    first: Indices,
    second: Indices,
    root_primitives: Indices,
    tables: GrammarTables,
    limits: tuple[int, int],
    new_depth: int,
    seed: int,
) -> None:
    """Replace each parent by a new root over both, or by a new tree if that exceeds `limits`."""
    symbols = tables[0]
    code, value, node_info, workspace, rng_state = allocate_scratch(symbols, codes.shape[1], seed)
    argument_rows, child_sizes = np.empty(symbols.shape[1], np.intp), np.empty(2, np.int64)
    for pair in range(len(first)):
        check_signals()
        rows = first[pair], second[pair]
        for side in range(2):
            analyze_nodes(symbols, codes[rows[side]], sizes[rows[side]], node_info[0])
        for side in range(2):
            symbol = choose_candidate(root_primitives, len(root_primitives), rng_state)
            # The parents go last, so that a conditional such as cutbetween selects between them.
            argument_rows[:] = -1
            argument_rows[max(symbols[symbol, ARITY] - 1, 0)] = rows[1 - side]
            argument_rows[max(symbols[symbol, ARITY] - 2, 0)] = rows[side]
            child_sizes[side] = _join_subtrees(
                tables,
                code[side],
                value[side],
                symbol,
                codes,
                values,
                sizes,
                argument_rows,
                limits[1],
                workspace,
                rng_state,
            )
            if child_sizes[side] > 0:
                analyze_nodes(symbols, code[side], child_sizes[side], node_info[0])
            if child_sizes[side] < 0 or node_info[0, 0, NODE_HEIGHT] > limits[0]:
                child_sizes[side] = grow_subtree(
                    tables,
                    code[side],
                    value[side],
                    0,
                    limits[1],
                    0,
                    0,
                    min(new_depth, limits[0]),
                    workspace,
                    rng_state,
                )
        for side in range(2):
            if child_sizes[side] > 0:
                store_tree(
                    codes, values, sizes, rows[side], code[side], value[side], child_sizes[side]
                )


@jit_kernel
def mutate_trees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    rows: Indices,
    mutation_types: Indices,
    tables: GrammarTables,
    limits: tuple[int, int],
    new_depth: int,
    step: float,
    when_symbol: int,
    seed: int,
) -> None:
    """Apply each of `mutation_types` to its tree in `rows`. New subtrees have up to `new_depth`."""
    symbols, is_subtype, _, ranges = tables
    scratch_codes, scratch_values, scratch_info, workspace, rng_state = allocate_scratch(
        symbols, codes.shape[1], seed
    )
    code, value, node_info, candidates = (
        scratch_codes[0],
        scratch_values[0],
        scratch_info[0],
        workspace[2],
    )
    argument_rows = np.full(3, -1, np.intp)
    for index in range(len(rows)):
        check_signals()
        row, mutation_type = rows[index], mutation_types[index]
        parent_code, parent_value, size = codes[row], values[row], np.int64(sizes[row])
        analyze_nodes(symbols, parent_code, size, node_info)
        count = 0
        for position in range(1 if mutation_type in (GROW, SPECIALISE) else size):
            candidates[count] = position
            count += (
                symbols[parent_code[position], ARITY] > 0
                if mutation_type == SHRINK
                else symbols[parent_code[position], TUNABLE] > 0
                if mutation_type == CONSTANT
                else parent_code[position] == when_symbol
                if mutation_type == GENERALISE
                else position > 0 and is_subtype[symbols[parent_code[position], RETURNS], 0]
                if mutation_type == HOIST
                else True
            )
        if count == 0:
            continue
        node = choose_candidate(candidates, count, rng_state)
        end, expected_type, count = node_info[node, NODE_END], node_info[node, NODE_TYPE], 0
        offset = copy_nodes(code, value, 0, parent_code, parent_value, 0, node)
        if mutation_type == CONSTANT:
            normal = np.sqrt(-2 * np.log(1 - draw_uniform(rng_state))) * np.cos(
                2 * np.pi * draw_uniform(rng_state)
            )
            parent_value[node] += step * normal * (abs(parent_value[node]) + 0.1)
            continue
        if mutation_type == POINT:
            for symbol in range(len(symbols)):
                is_compatible = (
                    symbols[symbol, DRAWABLE] > 0
                    and symbols[symbol, ARITY] == symbols[parent_code[node], ARITY]
                )
                is_compatible = (
                    is_compatible and is_subtype[symbols[symbol, RETURNS], expected_type]
                )
                child = node + 1
                for argument in range(symbols[symbol, ARITY] * is_compatible):
                    is_compatible &= is_subtype[
                        symbols[parent_code[child], RETURNS], symbols[symbol, ARGUMENTS + argument]
                    ]
                    child = node_info[child, NODE_END]
                candidates[count] = symbol
                count += is_compatible and (
                    symbol != parent_code[node] or ranges[symbol, 0] != ranges[symbol, 1]
                )
            if count:
                write_node(
                    ranges,
                    parent_code,
                    parent_value,
                    node,
                    choose_candidate(candidates, count, rng_state),
                    rng_state,
                )
            continue
        if mutation_type == HOIST:
            offset, end = copy_nodes(code, value, 0, parent_code, parent_value, node, end), size
        elif mutation_type in (SHRINK, GENERALISE):
            child = node + 1
            while child < end:
                candidates[count] = child
                count += is_subtype[symbols[parent_code[child], RETURNS], expected_type] and (
                    mutation_type == SHRINK or node_info[child, NODE_END] == end
                )
                child = node_info[child, NODE_END]
            child = choose_candidate(candidates, count, rng_state) if count else node
            offset = copy_nodes(
                code, value, offset, parent_code, parent_value, child, node_info[child, NODE_END]
            )
        elif mutation_type == SPECIALISE:
            argument_rows[2] = row
            offset = _join_subtrees(
                tables,
                code,
                value,
                when_symbol,
                codes,
                values,
                sizes,
                argument_rows,
                limits[1],
                workspace,
                rng_state,
            )
            if offset > 0:
                analyze_nodes(symbols, code, offset, node_info)
                offset = offset if node_info[0, NODE_HEIGHT] <= limits[0] else -1
        else:
            height = min(
                max(int(draw_uniform(rng_state) * (new_depth + 1)), tables[2][expected_type, 0]),
                limits[0] - node_info[node, NODE_DEPTH],
            )
            offset = grow_subtree(
                tables,
                code,
                value,
                offset,
                limits[1] - (size - end),
                expected_type,
                0,
                height,
                workspace,
                rng_state,
            )
        if offset >= 0:
            store_tree(
                codes,
                values,
                sizes,
                row,
                code,
                value,
                copy_nodes(code, value, offset, parent_code, parent_value, end, size),
            )
