"""A sequence of symbols from a text file or a spreadsheet's export."""

import collections
import re
from pathlib import Path

from evosoc.errors import DataError, format_value
from evosoc.io.tables import TableSettings, load_table, read_text


def read_symbols(path: Path, column: str | None, settings: TableSettings) -> list[str]:
    """Read the symbols under the heading `column`, or else all the symbols of a file."""
    if column is None:
        lines = read_text(path, settings.encoding).splitlines()
        symbols = _split_symbols(path, [line for line in lines if line.strip(' \t,;"')])
    else:
        table = load_table(path, settings, required_heading=column)
        index = table.find_column(column)
        symbols = table.get_texts(index)
        if "" in symbols:
            raise DataError(f"{table.locate_cell(symbols.index(''), index)} is empty.")
    spellings = collections.defaultdict(list)
    for symbol in dict.fromkeys(symbols):
        spellings[symbol.lower()].append(symbol)
    # Words that differ in case are one word. Single letters may be meant to differ.
    return [symbol if len(symbol) == 1 else spellings[symbol.lower()][0] for symbol in symbols]


def _split_symbols(path: Path, lines: list[str]) -> list[str]:
    rows = [re.findall(r'[^\s,;"]+', line) for line in lines]
    if len(rows) == 1:
        return rows[0] if len(rows[0]) > 1 else list(rows[0][0])
    if rows and (max(map(len, rows)) > 1 or rows.count(rows[0]) == 1):
        raise DataError(
            f"{path} starts with {format_value(lines[0])}, so it may have a heading or "
            "several columns. Name the symbols' heading with column=, or put "
            "all the symbols on one line."
        )
    return [row[0] for row in rows]
