"""Knapsack instances: a table of items, or the formats of the published benchmark sets."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from evosoc.errors import DataError, format_value
from evosoc.io.tables import Table, TableSettings, load_table, read_text
from evosoc.io.tables.cells import CellType, classify_cell, parse_numbers
from evosoc.io.tables.table import split_words
from evosoc.numerics.types import Floats

MAX_ITEMS = 1_000_000
"""The limit on the items of an instance."""
_VALUE_WORDS = ("value", "profit", "benefit", "utility", "worth", "points", "price", "v", "p")
_WEIGHT_WORDS = ("weight", "mass", "size", "volume", "cost", "kg", "w")
_CAPACITY_WORDS = ("capacity", "limit", "budget")
_PISINGER_INSTANCE = re.compile(
    r"^n[ \t]+(\d+)\s+c[ \t]+(\d+)\s+z[ \t]+\d+\s+time.*\s+((?:\d+,\d+,\d+,[01]\s*)*)", re.MULTILINE
)


@dataclass(frozen=True)
class Instance:
    """The contents of an instance file.

    Attributes
    ----------
    goods
        A row of values and a row of weights.
    capacity
        The weight limit, if the file states one.
    names
        The items' names, if the file has any.
    notes
        Sentences about how the file was read.
    """

    goods: Floats
    capacity: float | None = None
    names: list[str] | None = None
    notes: list[str] = field(default_factory=list)


def read_instance(
    data: Any, settings: TableSettings, columns: tuple[str, ...] | None, instance_index: int
) -> Instance:
    """Read a knapsack instance.

    Parameters
    ----------
    data
        A file, a DataFrame or an array.
    settings
        How to read a table.
    columns
        The names of the value column and the weight column, if the user gave them.
    instance_index
        Which instance to take from a file that has several, counted from 0.
    """
    source, instances = "data", []
    if isinstance(data, str | os.PathLike) and not columns and settings.header_row is None:
        source = str(data)
        text = read_text(Path(data).expanduser(), settings.encoding)
        instances = _parse_pisinger(source, text) or _parse_counted_items(source, text)
    instances = instances or [_read_item_table(load_table(data, settings), columns)]
    if instance_index >= len(instances):
        raise DataError(
            f"instance={instance_index} is out of range: {source} has {len(instances)} instances, "
            "counted from 0."
        )
    instance = instances[instance_index]
    if len(instances) > 1:
        instance.notes.append(f"This is instance={instance_index} of {len(instances)} in the file.")
    if not 1 <= instance.goods.shape[1] <= MAX_ITEMS:
        raise DataError(f"{source} has {instance.goods.shape[1]:,} items, not 1 to {MAX_ITEMS:,}.")
    if len(faults := np.argwhere(~np.isfinite(instance.goods) | (instance.goods < 0))):
        row, item = faults[0]
        raise DataError(
            f"{source}: item {item + 1} has the {('value', 'weight')[row]} "
            f"{instance.goods[row, item]:g}, but it must be finite and at least 0."
        )
    if instance.capacity is not None and not 0 <= instance.capacity < np.inf:
        raise DataError(f"{source}: the capacity {instance.capacity:g} must be at least 0.")
    return instance


def _parse_pisinger(source: str, text: str) -> list[Instance]:
    """Parse blocks of `n`, `c`, `z` and `time` lines, followed by `index,profit,weight,x` lines."""
    instances = []
    for count, capacity, body in _PISINGER_INSTANCE.findall(text):
        items = np.array(body.replace(",", " ").split(), float).reshape(-1, 4)
        if len(items) != int(count):
            raise DataError(f"{source} declares n {count}, but lists {len(items)} items.")
        instances.append(Instance(np.ascontiguousarray(items[:, 1:3].T), float(capacity)))
    return instances


def _parse_counted_items(source: str, text: str) -> list[Instance]:
    """Parse the formats that consist of numbers and start with the number of items."""
    lines = [line for line in text.splitlines() if not line.lstrip().startswith("#")]
    # A comma separates cells only in a file that has no other separator.
    has_spaces = any(len(line.replace(", ", ",").replace(";", " ").split()) > 1 for line in lines)
    text = "\n".join(lines).replace(";", " ")
    text = text if has_spaces else text.replace(",", " ")
    rows = [row for line in text.splitlines() if (row := line.split())]
    lengths = [len(row) for row in rows]
    try:
        numbers = np.array([cell for row in rows for cell in row], float)
    except ValueError:
        return []
    if len(rows) < 2 or not numbers[0].is_integer() or numbers[0] < 1:
        return []
    count = int(numbers[0])
    if lengths[0] == 1 and len(rows) == count + 2 and lengths[1:] == [3] * count + [1]:
        items = numbers[1:-1].reshape(-1, 3)
        return [Instance(np.ascontiguousarray(items[:, 1:].T), float(numbers[-1]))]
    header_size = 1 if lengths[0] == 2 else 2 * (lengths[:2] == [1, 1])
    item_lengths, solution = lengths[header_size:], numbers[2 + 2 * count :]
    has_solution = len(solution) == count and np.isin(solution, (0, 1)).all()
    is_listed = count <= len(item_lengths) and set(item_lengths[:count]) == {2}
    if header_size and is_listed and (has_solution or not len(solution)):
        items = numbers[2 : 2 + 2 * count].reshape(-1, 2)
        return [Instance(np.ascontiguousarray(items.T), float(numbers[1]))]
    if len(set(lengths)) > 1 or lengths[0] > 3:
        start = int(lengths[0] == 1)
        if lengths[start] == 3 and (instances := _parse_or_library(source, numbers[start:])):
            return instances
    if header_size:
        raise DataError(
            f"{source} starts with the item count {count} and the capacity {numbers[1]:g}, but "
            f"{len(item_lengths)} lines follow, where {count} lines of `value weight` were "
            "expected. If every line is an item, set header_row=0 and capacity."
        )
    return []


def _parse_or_library(source: str, numbers: Floats) -> list[Instance]:
    """Parse `n m optimum`, n profits, m rows of n weights, and m capacities, repeatedly."""
    instances = []
    while len(numbers) >= 3 and all(size.is_integer() and size >= 1 for size in numbers[:2]):
        count, constraint_count = int(numbers[0]), int(numbers[1])
        end = 3 + count + constraint_count * (count + 1)
        if len(numbers) < end:
            return []
        if constraint_count != 1:
            raise DataError(
                f"{source} is a multidimensional instance with {constraint_count} constraints, but "
                "Knapsack has one weight limit."
            )
        goods = numbers[3 : end - 1].reshape(2, count).copy()
        instances.append(Instance(goods, float(numbers[end - 1])))
        numbers = numbers[end:]
    return [] if len(numbers) else instances


def _find_column(table: Table, indices: list[int], words: tuple[str, ...]) -> int | None:
    for word in words:
        matches = [i for i in indices if {word, word + "s"} & set(split_words(table.headings[i]))]
        matches = [i for i in matches if len(split_words(table.headings[i])) == 1] or matches
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def _read_item_table(table: Table, columns: tuple[str, ...] | None) -> Instance:
    types = [table.classify_column(index) for index in range(len(table.names))]
    numeric_indices = [index for index, found in enumerate(types) if found is CellType.NUMBER]
    capacity_index = _find_column(table, numeric_indices, _CAPACITY_WORDS)
    numeric_indices = [index for index in numeric_indices if index != capacity_index]
    if columns:
        indices = table.find_columns(columns)
    elif table.has_header:
        matches = [_find_column(table, numeric_indices, w) for w in (_VALUE_WORDS, _WEIGHT_WORDS)]
        indices = [index for index in dict.fromkeys(matches) if index is not None]
    else:
        indices = numeric_indices
    if len(indices) != 2:
        raise DataError(
            f"{table.source} has the columns {format_value(table.names)}. Set columns to the "
            "names of the value column and the weight column, in that order."
        )
    goods = np.array([table.read_finite_numbers(index) for index in indices])
    capacities = [
        float(parse_numbers([cell], table.decimal_mark or ".")[0])
        for row in table.title_rows
        if set(split_words(row[0])) & set(_CAPACITY_WORDS)
        for cell in [row[0].rpartition(":")[2].strip(), *row[1:]]
        if classify_cell(cell) is CellType.NUMBER
    ]
    if capacity_index is not None:
        values = table.read_numbers(capacity_index)
        capacities = np.unique(values[~np.isnan(values)]).tolist()
    names = table.get_texts(types.index(CellType.TEXT)) if CellType.TEXT in types else None
    value_name, weight_name = (table.names[index] for index in indices)
    notes = [f"Values are from the column {value_name}, and weights from {weight_name}."]
    capacity = capacities[0] if len(capacities) == 1 else None
    return Instance(goods, capacity, names, notes + table.notes)
