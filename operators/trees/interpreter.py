"""The compiled primitives, and the interpreter that evaluates a population of trees.

True is 1 and false is 0. NaN means that a model does not apply to a case.
"""

from typing import Any

import numpy as np

from evosoc.numerics.fast_math import exp, log
from evosoc.numerics.interrupts import check_signals
from evosoc.numerics.jit import jit_helper, jit_kernel
from evosoc.numerics.types import Floats, Genomes, Indices

CONSTANT, VARIABLE, USER_DEFINED, ADD, SUB, MUL, DIV, NEG, MAX, MIN, AVERAGE, LOG, EXP = range(13)
SQRT, SQUARE, SIN, COS, CMP, CUTBETWEEN, LT, GT, EQ, AND, OR, NOT, IF, WHEN, POW = range(13, 28)

COUNT, SQUARED_ERROR, SUM, SQUARES, PRODUCTS, SHIFT = range(6)
"""Weighted sums over the rows where a tree applies. The last four are of prediction - SHIFT."""

SUM_COUNT = 6

INVALID_TREES_MESSAGE = "These genomes are not trees of this primitive set."
_BLOCK_SIZE = 256
_MAX_BATCH_SIZE = 1024


@jit_kernel(inline=True)
def _evaluate_operation(operation: int, a: Any, b: Any, c: Any) -> Any:
    """Return the result of `operation` on its operands. This defines the primitives."""
    if operation == ADD:
        return a + b
    if operation == SUB:
        return a - b
    if operation == MUL:
        return a * b
    if operation == DIV:
        return a / b if b != 0 else 1.0
    if operation == NEG:
        return -a
    if operation == MAX:
        return b if b > a else a
    if operation == MIN:
        return b if b < a else a
    if operation == AVERAGE:
        return (a + b) / 2
    if operation == LOG:
        return log(a)
    if operation == EXP:
        return exp(a)
    if operation == SQRT:
        return np.sqrt(abs(a))
    if operation == SQUARE:
        return a * a
    if operation == POW:
        return exp(b * log(a)) if a != 0 else 0.0 if b > 0 else 1.0 if b <= 0 else b
    if operation == SIN:
        return np.sin(a)
    if operation == COS:
        return np.cos(a)
    if operation == CMP:
        return 1.0 if a > b else -1.0 if a < b else 0.0
    if operation == CUTBETWEEN:
        return b if a < 1 else c
    if operation == LT:
        return 1.0 if a < b else 0.0
    if operation == GT:
        return 1.0 if a > b else 0.0
    if operation == EQ:
        return 1.0 if a == b else 0.0
    if operation == AND:
        return 1.0 if (a != 0) & (b != 0) else 0.0
    if operation == OR:
        return 1.0 if (a != 0) | (b != 0) else 0.0
    if operation == NOT:
        return 1.0 if a == 0 else 0.0
    if operation == IF:
        return b if a != 0 else c
    return c if a > b else np.nan


@jit_kernel(inline=True)
def _apply_to_rows(
    operation: int, cells: Floats, out: Any, a: Any, b: Any, c: Any, count: Any
) -> None:
    for row in range(count):
        cells[out + row] = _evaluate_operation(
            operation, cells[a + row], cells[b + row], cells[c + row]
        )


@jit_kernel(inline=True)
def apply_operation(
    operation: int, cells: Floats, out: Any, a: Any, b: Any, c: Any, count: Any
) -> None:
    """Apply `operation` to `count` cells from the offsets `a`, `b` and `c`, writing at `out`.

    A constant operation gets a specialised loop without branches, which can be vectorised.
    """
    if operation == ADD:
        _apply_to_rows(ADD, cells, out, a, b, c, count)
    elif operation == SUB:
        _apply_to_rows(SUB, cells, out, a, b, c, count)
    elif operation == MUL:
        _apply_to_rows(MUL, cells, out, a, b, c, count)
    elif operation == DIV:
        _apply_to_rows(DIV, cells, out, a, b, c, count)
    elif operation == MAX:
        _apply_to_rows(MAX, cells, out, a, b, c, count)
    elif operation == MIN:
        _apply_to_rows(MIN, cells, out, a, b, c, count)
    elif operation == AVERAGE:
        _apply_to_rows(AVERAGE, cells, out, a, b, c, count)
    elif operation == LOG:
        _apply_to_rows(LOG, cells, out, a, b, c, count)
    elif operation == EXP:
        _apply_to_rows(EXP, cells, out, a, b, c, count)
    elif operation == SQRT:
        _apply_to_rows(SQRT, cells, out, a, b, c, count)
    elif operation == SQUARE:
        _apply_to_rows(SQUARE, cells, out, a, b, c, count)
    elif operation == POW:
        _apply_to_rows(POW, cells, out, a, b, c, count)
    elif operation == CMP:
        _apply_to_rows(CMP, cells, out, a, b, c, count)
    elif operation == CUTBETWEEN:
        _apply_to_rows(CUTBETWEEN, cells, out, a, b, c, count)
    else:
        _apply_to_rows(operation, cells, out, a, b, c, count)


@jit_kernel
def _apply_elementwise(operation: int, arguments: Floats) -> Floats:
    out = np.empty(arguments.shape[1])
    last = len(arguments) - 1
    for row in range(len(out)):
        out[row] = _evaluate_operation(
            operation, arguments[0, row], arguments[min(1, last), row], arguments[last, row]
        )
    return out


def apply_elementwise(operation: int, *arguments: Any) -> Any:
    """Apply one primitive to numbers or arrays, with broadcasting."""
    columns = np.array(np.broadcast_arrays(*arguments), dtype=float)
    return _apply_elementwise(operation, columns.reshape(len(columns), -1)).reshape(
        columns.shape[1:]
    )


@jit_kernel
def _merge_common_subtrees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    first: int,
    stop: int,
    program: Genomes,
    nodes: Genomes,
    table: Genomes,
    stack: Genomes,
    roots: Indices,
) -> int:
    """List the distinct subtrees of rows `first` to `stop`, children first, and return the count.

    A row of `nodes` holds the operation, three children (or the bits of a constant, or a variable's
    column), the last node that reads it, and the first tree whose root it is.
    """
    node_total = 0
    for tree in range(first, stop):
        node_total += sizes[tree]
    mask = 15
    while mask < 2 * node_total:
        mask = 2 * mask + 1
    table[: mask + 1] = -1
    count = 0
    for tree in range(first, stop):
        top = 0
        for position in range(sizes[tree] - 1, -1, -1):
            symbol = codes[tree, position]
            if not 0 <= symbol < len(program) or program[symbol, 1] > top:
                raise ValueError(INVALID_TREES_MESSAGE)
            operation, arity = program[symbol, 0], program[symbol, 1]
            if arity:
                a, b, c = stack[top - 1], stack[top - min(2, arity)], stack[top - arity]
                top -= arity
            else:
                b = c = 0
                a = (
                    np.float64(values[tree, position]).view(np.int64)
                    if operation == CONSTANT
                    else program[symbol, 2]
                )
            hash_key = np.uint64((a ^ (a >> 32)) + (b << 21) + (c << 42) + (operation << 58))
            slot = np.int64((hash_key * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(36)) & mask
            node = np.int64(table[slot])
            while node >= 0 and (
                (nodes[node, 0] != operation)
                | (nodes[node, 1] != a)
                | (nodes[node, 2] != b)
                | (nodes[node, 3] != c)
            ):
                slot = (slot + 1) & mask
                node = np.int64(table[slot])
            if node < 0:
                node = np.int64(count)
                table[slot] = node
                nodes[node, 0], nodes[node, 1], nodes[node, 2], nodes[node, 3] = operation, a, b, c
                nodes[node, 4], nodes[node, 5] = node, -1
                if arity:
                    nodes[a, 4] = nodes[b, 4] = nodes[c, 4] = node
                count += 1
            stack[top] = node
            top += 1
        if top != 1:
            raise ValueError(INVALID_TREES_MESSAGE)
        if nodes[stack[0], 5] < 0:
            nodes[stack[0], 5] = tree
        roots[tree] = nodes[stack[0], 5]
    return count


@jit_helper
def _allocate_blocks(nodes: Genomes, count: int, slots: Genomes, free: Genomes) -> int:
    """Assign each node a memory block, reusing those of dead nodes. Return the block count."""
    block_count = free_count = 0
    for node in range(count):
        if nodes[node, 0] <= VARIABLE or free_count == 0:
            slots[node] = block_count
            block_count += 1
        else:
            free_count -= 1
            slots[node] = free[free_count]
        if nodes[node, 0] > VARIABLE:
            for child in (nodes[node, 1], nodes[node, 2], nodes[node, 3], np.int64(node)):
                if nodes[child, 4] == node and nodes[child, 0] > VARIABLE:
                    nodes[child, 4] = -1
                    free[free_count] = slots[child]
                    free_count += 1
    return block_count


@jit_kernel(fastmath={"reassoc", "contract"})
def _accumulate_sums(
    sums: Floats,
    tree: int,
    cells: Floats,
    offset: Any,
    targets: Floats,
    weights: Floats,
    group: int,
    start: Any,
    count: Any,
) -> None:
    # Relative to the first prediction, so that a large offset does not cancel the variance.
    if start == 0 and np.isfinite(cells[offset]):
        sums[tree, SHIFT] = cells[offset]
    shift = sums[tree, SHIFT]
    weight_sum = errors = total = squares = products = 0.0
    for row in range(count):
        predicted, target = cells[offset + row], targets[group, start + row]
        weight = weights[group, start + row] if predicted == predicted else 0.0
        predicted = predicted if weight > 0 else shift
        weight_sum += weight
        errors += weight * (predicted - target) * (predicted - target)
        total += weight * (predicted - shift)
        squares += weight * (predicted - shift) * (predicted - shift)
        products += weight * (predicted - shift) * target
    sums[tree, COUNT] += weight_sum
    sums[tree, SQUARED_ERROR] += errors
    sums[tree, SUM] += total
    sums[tree, SQUARES] += squares
    sums[tree, PRODUCTS] += products


@jit_kernel
def _interpret_trees(
    codes: Genomes,
    values: Floats,
    sizes: Genomes,
    program: Genomes,
    inputs: Floats,
    targets: Floats,
    weights: Floats,
) -> Floats:
    group_count, _, row_count = inputs.shape
    tree_count, capacity = codes.shape
    group_size = tree_count // group_count
    for size in sizes:
        if not 0 < size <= capacity:
            raise ValueError(INVALID_TREES_MESSAGE)
    has_targets = targets.shape[1] > 0
    out = np.zeros((tree_count, SUM_COUNT if has_targets else row_count))
    # Trees share subtrees in batches, which bounds the memory.
    batch_size = min(group_size, _MAX_BATCH_SIZE)
    max_node_count = batch_size * sizes.max()
    nodes = np.empty((max_node_count, 6), np.int64)
    table = np.empty(4 * max_node_count + 16, np.int32)
    slots, free, stack = np.empty((3, max_node_count), np.int64)
    roots = np.empty(tree_count, np.intp)
    width = (min(row_count, _BLOCK_SIZE) + 7) // 8 * 8
    cells, work = np.empty(0), 0
    for group in range(group_count):
        for first in range(group * group_size, (group + 1) * group_size, batch_size):
            stop = min(first + batch_size, (group + 1) * group_size)
            count = _merge_common_subtrees(
                codes, values, sizes, first, stop, program, nodes, table, stack, roots
            )
            cell_count = _allocate_blocks(nodes, count, slots, free) * width + 8
            if len(cells) < cell_count:
                cells = np.empty(cell_count)
            # Blocks start on a cache line, and are always filled to a whole number of vectors.
            alignment_offset = (-(cells.ctypes.data // 8)) % 8
            for node in range(count):
                slots[node] = slots[node] * width + alignment_offset
            for start in range(0, row_count, width):
                length = np.uint64(min(width, row_count - start))
                for node in range(count):
                    work = check_signals(work + width)
                    operation, offset = nodes[node, 0], np.uint64(slots[node])
                    if operation > VARIABLE:
                        a, b, c = (
                            np.uint64(slots[nodes[node, 1]]),
                            np.uint64(slots[nodes[node, 2]]),
                            np.uint64(slots[nodes[node, 3]]),
                        )
                        apply_operation(operation, cells, offset, a, b, c, np.uint64(width))
                    elif operation == VARIABLE:
                        for row in range(width):
                            cells[slots[node] + row] = inputs[
                                group, nodes[node, 1], min(start + row, row_count - 1)
                            ]
                    elif start == 0:
                        constant = np.int64(nodes[node, 1]).view(np.float64)
                        for row in range(np.uint64(width)):
                            cells[offset + row] = constant
                    tree = nodes[node, 5]
                    if tree >= 0 and has_targets:
                        _accumulate_sums(
                            out,
                            tree,
                            cells,
                            offset,
                            targets,
                            weights,
                            group,
                            np.uint64(start),
                            length,
                        )
                    elif tree >= 0:
                        for row in range(length):
                            out[tree, np.uint64(start) + row] = cells[offset + row]
            for tree in range(first, stop):
                for column in range(out.shape[1] * (roots[tree] != tree)):
                    out[tree, column] = out[roots[tree], column]
    return out


_EMPTY = np.empty((1, 0))


def interpret(
    trees: Genomes,
    program: Genomes,
    inputs: Floats,
    targets: Floats = _EMPTY,
    weights: Floats = _EMPTY,
) -> Floats:
    """Return each tree's predictions or, given `targets`, its weighted sums.

    `inputs` has shape (groups, variables, rows), and the trees are split evenly among the groups.
    `targets` and `weights` have shape (groups, rows). The caller validates the shapes.
    """
    return _interpret_trees(*get_tree_fields(trees), program, inputs, targets, weights)


def get_tree_fields(trees: Genomes) -> tuple[Genomes, Floats, Genomes]:
    """Return the `code`, `value` and `size` arrays of `trees`."""
    return trees["code"], trees["value"], trees["size"]


@jit_kernel
def sum_predictions(predictions: Floats, targets: Floats, weights: Floats) -> Floats:
    """Return the same weighted sums as `interpret`, from predictions that were made in Python."""
    tree_count, row_count = predictions.shape
    sums, cells = np.zeros((tree_count, SUM_COUNT)), predictions.reshape(-1)
    for tree in range(tree_count):
        group = tree // (tree_count // len(targets))
        _accumulate_sums(
            sums,
            tree,
            cells,
            np.uint64(tree * row_count),
            targets,
            weights,
            group,
            np.uint64(0),
            np.uint64(row_count),
        )
    return sums
