"""The roles of a file's first rows: titles, the header, units and data."""

import itertools
import re
import statistics
from dataclasses import dataclass

from evosoc.errors import DataError, format_value
from evosoc.io.tables.cells import CellType, classify_cell

MAX_FOOTER_ROWS = 30
"""The number of last rows that `detect_footer` needs."""
_TOTAL = re.compile(r"\W*(grand )?(totals?|sum|average|mean)\W*", re.IGNORECASE)
_NOTE = re.compile(r"#(\s|$)|(sources?|notes?|last updated|data from \w+):", re.IGNORECASE)
_VALUE_TYPES = (CellType.NUMBER, CellType.DATE)
_MAX_METADATA_ROWS = 30
_YEARS = range(1800, 2201)
_UNIT = re.compile(
    r"[\[(].*[\])]|.*[/%°²³^$€£].*|-|[kcmµμn]?(m|g|s|l|n|j|w|v|pa|hz|wh|mol)\d?|[hkcft]|min|sec|ft"
    r"|in|lbs?|mph|usd|eur|gbp|ppm|bar|deg\w*|(kilo|centi|milli)?(met(er|re)|gram|second)s?"
    r"|(minute|hour|day|year|mile|dollar|euro|unit)s|percent|count",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """The structure of a table.

    Attributes
    ----------
    header_index
        The index of the row that names the columns, if any.
    data_index
        The index of the first row of data.
    column_types
        The predominant type of each column in the sample.
    """

    header_index: int | None
    data_index: int
    column_types: list[CellType]


class _Sample:
    """The non-blank rows of a sample, by their index in the file, with each cell's type."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = {index: row for index, row in enumerate(rows) if any(row)}
        self.types = {index: list(map(classify_cell, row)) for index, row in self.rows.items()}
        self.filled_counts = {index: sum(map(bool, row)) for index, row in self.rows.items()}
        # A title or a comment is text, and must not outvote the values of a short table.
        voters = [index for index, types in self.types.items() if set(types) & set(_VALUE_TYPES)]
        self.width = statistics.median_high(
            [self.filled_counts[index] for index in voters] or self.filled_counts.values()
        )
        wide_voters = [index for index in voters if 2 * self.filled_counts[index] > self.width]
        self.value_columns = {
            column
            for column, column_type in enumerate(self.classify_columns(wide_voters))
            if column_type in _VALUE_TYPES
        }

    def classify_columns(self, indices: list[int]) -> list[CellType]:
        columns = itertools.zip_longest(*(self.types[index] for index in indices))
        candidates = (*_VALUE_TYPES, CellType.TEXT)
        return [
            max(candidates, key=column.count) if set(column) & set(candidates) else CellType.MISSING
            for column in columns
        ]

    def count_cells(self, index: int, *types: CellType) -> int:
        """Count the cells of these types that a row has in columns of numbers or dates."""
        return sum(
            cell_type in types and column in self.value_columns
            for column, cell_type in enumerate(self.types[index])
        )

    def is_label_row(self, index: int) -> bool:
        return self.count_cells(index, CellType.TEXT) > self.count_cells(index, *_VALUE_TYPES)

    def is_wide(self, index: int) -> bool:
        return self.filled_counts[index] >= max(min(2, self.width), 0.6 * self.width)

    def is_units_row(self, index: int) -> bool:
        matches = [bool(_UNIT.fullmatch(cell)) for cell in self.rows[index] if cell]
        return 2 * sum(matches) >= len(matches)


def detect_layout(rows: list[list[str]], source: str, header_row: int | None) -> Layout:
    """Find the header and the first row of data.

    Parameters
    ----------
    rows
        The stripped cells of the file's first rows, of which at least one is not blank.
    source
        The file's name, for messages.
    header_row
        The user's setting: the header's row counted from 1, 0 for none, or None to detect it.
    """
    sample = _Sample(rows)
    if header_row is None:
        header_index = _find_text_header(sample)
        if header_index is None:
            header_index = _find_numeric_header(sample, source)
    elif header_row and header_row - 1 not in sample.rows:
        raise DataError(
            f"{source}: header_row={header_row} is blank, or not among the first {len(rows)} rows."
        )
    else:
        header_index = header_row - 1 if header_row else None
    if header_index is None:
        data_index = _find_headerless_start(sample)
    else:
        data_index = header_index + 1
        for index in [index for index in sample.rows if index > header_index]:
            is_dimensionless = set(sample.rows[index]) <= {"", "-"}
            is_label = sample.is_label_row(index) and (
                sample.is_units_row(index) or not sample.count_cells(index, *_VALUE_TYPES)
            )
            if not (is_dimensionless or is_label):
                break
            data_index = index + 1
    data_indices = [index for index in sample.rows if index >= data_index]
    return Layout(header_index, data_index, sample.classify_columns(data_indices))


def detect_footer(rows: list[list[str]], layout: Layout) -> dict[int, str]:
    """Find the notes and totals below the data.

    Parameters
    ----------
    rows
        The stripped cells of the file's last rows. The first non-blank one is taken as data.
    layout
        The structure of the file's first rows.

    Returns
    -------
    dict
        For the index of each non-blank row of the footer, the end of a sentence about it.
    """
    filled_rows = {index: list(filter(None, row)) for index, row in enumerate(rows) if any(row)}
    indices, labels = list(filled_rows), [texts[0] for texts in filled_rows.values()]
    gaps = [later - earlier > 1 for earlier, later in itertools.pairwise(indices)]
    has_text_labels = layout.column_types[:1] == [CellType.TEXT]
    footer = {}
    for position in range(len(indices) - 1, 0, -1):
        index, label = indices[position], labels[position]
        types = set(map(classify_cell, filled_rows[index]))
        is_separated = any(gaps[:position]) and not all(gaps)
        is_among_values = not has_text_labels and filled_rows[index] == rows[index][:1]
        if classify_cell(label) is not CellType.TEXT:
            break
        if _TOTAL.fullmatch(label) and labels.count(label) == 1:
            footer[index] = f"({format_value(label)}) was skipped as a summary."
        elif _NOTE.match(label) or (types == {CellType.TEXT} and (is_separated or is_among_values)):
            footer[index] = f"({format_value(label)}) was skipped as a note."
        else:
            break
    return dict(sorted(footer.items()))


def _find_text_header(sample: _Sample) -> int | None:
    """Find the row that has text above the columns of numbers."""
    indices = list(sample.rows)
    if not sample.value_columns:
        return max(indices, key=sample.filled_counts.__getitem__)
    data_indices = [
        index
        for index in indices
        if sample.is_wide(index)
        and sample.count_cells(index, *_VALUE_TYPES)
        and not sample.count_cells(index, CellType.TEXT)
    ]
    labels = [index for index in indices if sample.is_label_row(index) and sample.is_wide(index)]
    if not labels:
        return None
    # Lines such as "Year,2024" may precede the header, but most values follow it.
    preceding_count = sum(index < labels[0] for index in data_indices)
    if preceding_count > min(_MAX_METADATA_ROWS, len(data_indices) - preceding_count):
        return None
    if preceding_count and not any(index > labels[0] for index in data_indices):
        return None
    end = next((index for index in data_indices if index > labels[0]), indices[-1] + 1)
    labels = [index for index in labels if index < end]
    full_count = max(map(len, (sample.rows[index] for index in data_indices or labels)))

    def rank_candidate(index: int) -> tuple[int, ...]:
        row = sample.rows[index]
        return (
            len(row) <= full_count + row[0].startswith("#") or not any(row[full_count:]),
            sample.count_cells(index, CellType.TEXT),
            min(sample.filled_counts[index], full_count),
            # A blank row usually separates a title from the table.
            index + 1 in sample.rows,
        )

    best_rank = max(map(rank_candidate, labels))
    best = [index for index in labels if rank_candidate(index) == best_rank]
    # Of equal rows the first has the names, unless it is a title that contains a separator.
    while len(best) > 1 and not sample.is_units_row(best[1]):
        first_row = sample.rows[best[0]]
        next_cells = list(filter(None, sample.rows[best[1]]))
        has_repeats = len(set(next_cells)) < len(next_cells)
        if (sample.width > 3 or has_repeats) and not first_row[0].startswith("#"):
            break
        best.pop(0)
    return best[0]


def _find_numeric_header(sample: _Sample, source: str) -> int | None:
    """Find a header of years, dates, column numbers, or the numbers of a matrix's rows."""
    index, *later_indices = [index for index in sample.rows if sample.is_wide(index)] or [0]
    if not later_indices:
        return None
    # Metadata such as "Updated,2024" is narrower than a header, which names every column.
    for candidate in [index, *later_indices[:3]]:
        if sample.filled_counts[candidate] + (not sample.rows[candidate][0]) >= sample.width:
            index = candidate
            break
    row, types = sample.rows[index], sample.types[index]
    body = [sample.rows[later] for later in sample.rows if later > index]
    body_types = sample.classify_columns([later for later in sample.rows if later > index])
    if not body:
        return None
    for column, (cell_type, body_type) in enumerate(zip(types, body_types, strict=False)):
        if cell_type is CellType.DATE and body_type is CellType.NUMBER:
            return index
        if cell_type is CellType.TEXT and body_type in _VALUE_TYPES:
            below = [sample.types[later][column : column + 1] for later in later_indices]
            if 10 * below.count([CellType.TEXT]) <= len(below):
                return index
    columns = [column for column, cell_type in enumerate(types) if cell_type is CellType.NUMBER]
    headings = [row[column] for column in columns]
    if not headings or not all(re.fullmatch("[0-9]{1,18}", heading) for heading in headings):
        return None
    if columns[0] == 1 and headings == [cells[0] for cells in body]:
        return index
    numbers = list(map(int, headings))
    cells = [cells[column] for cells in body for column in columns if any(cells[column:][:1])]
    if _are_years(numbers, has_label=CellType.TEXT in types):
        if not any(re.fullmatch("[12][0-9]{3}", cell) for cell in cells):
            return index
        if len(numbers) > 2 or (CellType.TEXT in types and len(numbers) > 1):
            return index if len(numbers) > 3 else _raise_ambiguous(source, index, row)
    elif len(numbers) > 1 and numbers == list(range(len(numbers))):
        # pandas numbers the columns of an array from 0, and writes every float with a point.
        if not row[0] or all(re.search("[.,e]", cell) for cell in cells):
            return index
        if len(numbers) > 4:
            _raise_ambiguous(source, index, row)
    return None


def _are_years(numbers: list[int], has_label: bool) -> bool:
    steps = [later - earlier for earlier, later in itertools.pairwise(numbers)]
    return (
        all(number in _YEARS for number in numbers)
        and (has_label or bool(steps))
        and (all(0 < step <= 25 for step in steps) or all(-25 <= step < 0 for step in steps))
    )


def _raise_ambiguous(source: str, index: int, row: list[str]) -> int:
    raise DataError(
        f"{source}, row {index + 1}: {format_value(row)} may be a header or data. Set "
        f"header_row={index + 1} for a header, or header_row=0 for data."
    )


def _find_headerless_start(sample: _Sample) -> int:
    """Skip titles, comments, and a line that only counts the rows."""
    indices = list(sample.rows)
    counts = list(sample.filled_counts.values())
    for position, index in enumerate(indices):
        remaining = counts[position:]
        is_triangle = len(remaining) > 2 and all(
            later == earlier + 1 for earlier, later in itertools.pairwise(remaining)
        )
        has_text = CellType.TEXT in sample.types[index]
        if is_triangle and has_text == (CellType.TEXT in sample.types[indices[-1]]):
            return index
        if sample.rows[index][0].startswith("#") and not sample.is_wide(index):
            continue
        if sample.count_cells(index, *_VALUE_TYPES) and sample.is_wide(index):
            return index
        if len(sample.rows[index]) >= sample.width and not sample.is_label_row(index):
            return index
    return indices[0]
