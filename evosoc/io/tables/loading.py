"""Builds a `Table` from a text file, a workbook, a DataFrame or an array."""

import csv
import io
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
lazy import warnings

import numpy as np
lazy import clevercsv
lazy import pandas as pd

from evosoc.errors import DataError, format_value
from evosoc.io.tables.cells import MISSING_MARKERS, CellType, classify_cell, count_decimal_marks
from evosoc.io.tables.files import WORKBOOK_SUFFIXES, read_sheet, read_utf8
from evosoc.io.tables.layout import MAX_FOOTER_ROWS, Layout, detect_footer, detect_layout
from evosoc.io.tables.settings import TableSettings
from evosoc.io.tables.table import DECIMAL_MARKS, Table, sanitize_text
from evosoc.numerics.memory import check_memory

MAX_COLUMNS = 50_000
"""The limit on the width of a text file."""
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_MIN_SAMPLE_LINES, _MAX_SAMPLE_LINES, _SAMPLE_BYTES = 30, 300, 100_000
_DIALECT_LINES, _DIALECT_LINE_LENGTH = 40, 2000
# Under this decimal mark, the parser leaves every number with a point or a comma as text.
_UNDECIDED_MARK = "\x01"


def load_table(
    data: Any, settings: TableSettings | None = None, required_heading: str | None = None
) -> Table:
    """Load a table.

    Parameters
    ----------
    data
        The path of a text file, a gzip file or an .xlsx workbook; a DataFrame or a mapping of
        columns; or a 2-D array, whose columns have no headings.
    settings
        Overrides of what is detected.
    required_heading
        A heading, in any letter case, that identifies the header of a table of text.

    Returns
    -------
    Table

    Raises
    ------
    DataError
        If the data is no table, or its layout is ambiguous.
    """
    settings = settings or TableSettings()
    if not isinstance(data, str | os.PathLike):
        return _wrap_in_memory_data(data, settings)
    path = Path(data).expanduser()
    load = _load_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else _load_text
    table = load(path, settings, required_heading)
    _remove_surplus_columns(table)
    return table


def _wrap_in_memory_data(data: Any, settings: TableSettings) -> Table:
    has_header = isinstance(data, pd.DataFrame | pd.Series | Mapping) or bool(
        getattr(getattr(data, "dtype", None), "names", None)
    )
    try:
        frame = pd.DataFrame(data)
    except (TypeError, ValueError) as error:
        raise DataError(
            f"data must be a file, a DataFrame or a 2-D array, got {format_value(data)}: {error}"
        ) from None
    if frame.columns.empty:
        raise DataError(f"data has no columns: {format_value(data)}.")
    headings = [str(name) if has_header else "" for name in frame.columns]
    row_labels = frame.index
    frame = frame.set_axis(range(len(headings)), axis=1)
    if row_labels.nlevels == 1 and (
        row_labels.name is not None or row_labels.dtype.kind not in "iu"
    ):
        heading = "" if row_labels.name is None else str(row_labels.name)
        if not heading or heading not in headings:
            frame.insert(0, -1, row_labels)
            frame, headings = frame.rename(columns=lambda index: index + 1), [heading, *headings]
    return Table("data", headings, frame, settings)


def _find_layout(
    path: Path, rows: list[list[str]], settings: TableSettings, required_heading: str | None
) -> Layout:
    if not any(map(any, rows)):
        raise DataError(f"{path} has no rows.")
    if required_heading is None:
        return detect_layout(rows, str(path), settings.header_row)
    for index, row in enumerate(rows):
        spellings = [cell.replace(" ", "").casefold() for cell in row]
        if required_heading.replace(" ", "").casefold() in spellings:
            return Layout(index, index + 1, [CellType.TEXT] * max(map(len, rows)))
    raise DataError(f"{path} has no heading {required_heading!r}.")


def _create_table(
    path: Path, rows: list[list[str]], layout: Layout, frame: pd.DataFrame, settings: TableSettings
) -> Table:
    table = Table(str(path), [], frame, settings)
    title_end = layout.data_index if layout.header_index is None else layout.header_index
    table.title_rows = [row for row in rows[:title_end] if any(row)]
    if layout.header_index is None:
        table.headings = [""] * frame.shape[1]
        skipped_indices = range(layout.data_index)
    else:
        table.headings = list(map(sanitize_text, rows[layout.header_index]))
        skipped_indices = range(layout.header_index + 1, layout.data_index)
    role = "a title" if layout.header_index is None else "units"
    for index in [index for index in skipped_indices if any(rows[index])][:3]:
        text = format_value(" ".join(filter(None, rows[index])))
        table.notes.append(f"Row {index + 1} ({text}) was skipped as {role}.")
    return table


def _spell_cells(row: tuple[Any, ...]) -> list[str]:
    return ["" if cell is None else str(cell).strip() for cell in row]


def _load_workbook(path: Path, settings: TableSettings, required_heading: str | None) -> Table:
    title, values = read_sheet(path, settings.sheet)
    width = max(map(len, values), default=0)
    rows = [_spell_cells(row) + [""] * (width - len(row)) for row in values[:_MAX_SAMPLE_LINES]]
    # A table need not start in column A.
    margin = min(
        (
            next(index for index, cell in enumerate(row) if cell is not None)
            for row in values
            if row.count(None) < len(row)
        ),
        default=0,
    )
    rows = [row[margin:] for row in rows]
    layout = _find_layout(path, rows, settings, required_heading)
    cells = pd.DataFrame(
        [(row + (None,) * (width - len(row)))[margin:] for row in values], dtype=object
    )
    tail_index = max(layout.data_index, len(values) - MAX_FOOTER_ROWS)
    tail = [_spell_cells(row[margin:]) for row in values[tail_index:]]
    footer = {} if required_heading else detect_footer(tail, layout)
    end = tail_index + min(footer, default=len(tail))
    cells = cells.set_axis(cells.index + 1).iloc[layout.data_index : end].dropna(how="all")
    table = _create_table(path, rows, layout, cells.infer_objects(), settings)
    table.reread_column = cells.__getitem__
    table.notes += [f"Row {tail_index + index + 1} {note}" for index, note in footer.items()]
    if title is not None and settings.sheet is None:
        table.notes.append(f"The sheet {title!r} was read; the setting sheet selects another.")
    return table


def _sample_lines(content: bytes) -> list[str]:
    lines: list[str] = []
    byte_count = 0
    stream = io.TextIOWrapper(io.BytesIO(content), "utf-8", "surrogateescape", newline="")
    for line in itertools.islice(stream, _MAX_SAMPLE_LINES):
        if byte_count > _SAMPLE_BYTES and len(lines) >= _MIN_SAMPLE_LINES:
            break
        lines.append(line)
        byte_count += len(line)
    return lines


def _detect_delimiter(path: Path, lines: list[str], allow_space: bool) -> str:
    candidates = [mark for mark in _DELIMITERS.values() if allow_space or mark != " "]
    if ".tsv" in path.suffixes and any("\t" in line for line in lines):
        candidates = ["\t"]
    # Titles come first, so the last lines of the sample are the most typical.
    sample = [line for line in lines if line.strip() and not line.startswith("# ")]
    # In columns that are aligned with spaces, a tab is only more padding.
    padding = "[ \t]+" if sample and re.search(r"\d  +\d", sample[-1]) else " +"
    text = "\n".join(
        re.sub(padding, " ", line[:_DIALECT_LINE_LENGTH].strip(" \r\n"))
        for line in sample[-_DIALECT_LINES:]
    )
    text = text.replace("\0", "")
    dialect = clevercsv.Detector().detect(text, delimiters=candidates) if text else None
    return str(dialect.delimiter) if dialect and dialect.delimiter else ","


def _split_rows(path: Path, lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Return the stripped cells of each row, and the number of lines that precede each row."""
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows, line_counts = [], [0]
    try:
        for row in reader:
            if len(row) > MAX_COLUMNS:
                raise DataError(f"{path} has more than {MAX_COLUMNS:,} columns.")
            rows.append([cell.strip() for cell in row])
            line_counts.append(reader.line_num)
    except csv.Error as error:
        raise DataError(f"Cannot read {path} as a table: {error}.") from None
    return rows, line_counts


def _align_header(header: list[str], body: list[list[str]], may_have_row_names: bool) -> list[str]:
    """Remove NumPy's comment mark, and add the heading that R omits above its row names."""
    if header[0] == "#" and all(len(row) < len(header) for row in body):
        return header[1:]
    if header[0].startswith("# "):
        return [header[0][2:], *header[1:]]
    is_one_short = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    if is_one_short and len({row[0] for row in body}) == len(body):
        types = {classify_cell(row[0]) for row in body}
        if types != {CellType.NUMBER} or (may_have_row_names and body[0][0].isdecimal()):
            return ["", *header]
    return header


def _cut_footer(
    path: Path, content: bytes, offset: int, delimiter: str, layout: Layout
) -> tuple[bytes, list[str]]:
    """Return the content without its footer, which would make numeric columns slow to parse."""
    lines = content[max(offset, len(content) - _SAMPLE_BYTES) :].splitlines(keepends=True)
    lines = lines[-MAX_FOOTER_ROWS:]
    # A line with an unpaired quote is part of a cell that spans lines.
    while any(line.count(b'"') % 2 for line in lines[1:]):
        lines.pop(0)
    rows = [_split_rows(path, [line.decode(errors="replace")], delimiter)[0][0] for line in lines]
    footer = detect_footer(rows, layout)
    if not footer:
        return content, []
    end = len(content) - sum(map(len, lines[min(footer) :]))
    first_row = (content.count(b"\n", 0, end) or content.count(b"\r", 0, end)) + 1 - min(footer)
    content = content[:end].rstrip(b"\r\n")
    return content, [f"Row {first_row + index} {note}" for index, note in footer.items()]


def _choose_text_dtype(sample: list[str]) -> str:
    """Repeated values are parsed faster as categories, and distinct ones as objects."""
    is_repetitive = len(sample) > _MAX_SAMPLE_LINES // 2 and 4 * len(set(sample)) < len(sample)
    return "category" if is_repetitive and all(sample) else "object"


def _load_text(path: Path, settings: TableSettings, required_heading: str | None) -> Table:
    content = read_utf8(path, settings.encoding)
    lines = _sample_lines(content)
    if settings.separator:
        delimiter = _DELIMITERS[settings.separator]
    else:
        delimiter = _detect_delimiter(path, lines, allow_space=required_heading is None)
    rows, line_counts = _split_rows(path, lines, delimiter)
    layout = _find_layout(path, rows, settings, required_heading)
    body = [row for row in rows[layout.data_index :] if any(row)]
    header: list[str] = []
    if layout.header_index is not None:
        # With commas, a surplus cell is more often an unquoted 1,000 than an unquoted row name.
        may_have_row_names = delimiter != "," or lines[-1].startswith('"')
        header = _align_header(rows[layout.header_index], body, may_have_row_names)
        rows[layout.header_index] = header
    skipped_text = "".join(lines[: line_counts[layout.data_index]])
    offset, footer_notes = len(skipped_text.encode(errors="surrogateescape")), list[str]()
    if required_heading is None:
        content, footer_notes = _cut_footer(path, content, offset, delimiter, layout)
    # The last row of a lower triangle is its longest.
    last_line = content[-_SAMPLE_BYTES:].rstrip().rpartition(b"\n")[2].rpartition(b"\r")[2]
    last_rows = _split_rows(path, [last_line.decode(errors="replace")], delimiter)[0]
    width = max(map(len, [header, *body, *last_rows]))
    if width > 100:
        check_memory(24 * width * content.count(b"\n"), f"The table in {path.name}")

    number_columns = [
        index
        for index, column_type in enumerate(layout.column_types)
        if column_type is CellType.NUMBER
    ]
    counts, _ = count_decimal_marks(
        row[index] for row in body for index in number_columns if index < len(row)
    )
    detected_mark = counts.most_common(1)[0][0] if counts else None
    parser_mark = DECIMAL_MARKS[settings.decimal] if settings.decimal else detected_mark

    def parse_body(**options: Any) -> pd.DataFrame:
        stream = io.BytesIO(content)
        stream.seek(offset)
        try:
            # A column that is numeric only in some chunks is converted cell by cell later.
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                frame: pd.DataFrame = pd.read_csv(
                    stream,
                    sep=r"\s+" if delimiter == " " else delimiter,
                    header=None,
                    names=range(width),
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    **options,
                )
        except (pd.errors.ParserError, UnicodeError) as error:
            cause = re.sub(
                r"(?<=line )\d+|(?<=row )\d+",
                lambda match: str(int(match[0]) + layout.data_index),
                str(error).strip().rpartition("C error: ")[2],
            )
            raise DataError(f"Cannot read {path} as a table: {cause}.") from None
        return frame.set_axis(frame.index + layout.data_index + 1)

    text_columns = {
        index: _choose_text_dtype([row[index] for row in body if index < len(row)])
        for index, column_type in enumerate(layout.column_types)
        if column_type in (CellType.TEXT, CellType.DATE)
    }
    frame = parse_body(
        decimal=parser_mark or (_UNDECIDED_MARK if delimiter == ";" else "."),
        dtype=text_columns,
        na_values={
            index: [""] if index in text_columns else list(MISSING_MARKERS)
            for index in range(width)
        },
    )
    frame = _remove_blank_rows(frame, content, line_counts[layout.data_index])
    table = _create_table(path, rows, layout, frame, settings)
    if required_heading is None:
        _remove_interior_labels(table, has_comments=content.find(b"#", offset) >= 0)
    table.notes += footer_notes
    table.delimiter, table.decimal_mark = delimiter, detected_mark
    table.reread_column = lambda index: (
        frame[index] if index in text_columns else parse_body(dtype=object)[index]
    )
    return table


def _remove_blank_rows(frame: pd.DataFrame, content: bytes, skipped_count: int) -> pd.DataFrame:
    """Remove the rows without text, but keep those such as NA,NA, which count as incomplete."""
    positions = np.arange(len(frame))
    for index in sorted(range(frame.shape[1]), key=lambda index: frame[index].dtype.kind == "O"):
        positions = positions[pd.isna(frame[index].array[positions])]
        if not len(positions):
            return frame
    lines = content.splitlines()
    if len(lines) == skipped_count + len(frame):
        is_blank = [not lines[skipped_count + row].strip(b' \t,;|"') for row in positions]
        positions = positions[is_blank]
    is_kept = np.ones(len(frame), bool)
    is_kept[positions] = False
    return frame[is_kept]


def _remove_interior_labels(table: Table, has_comments: bool) -> None:
    """Remove comments and repeated headers from among the rows of data."""
    frame = table.frame
    # Such a row has text in the first column, so a numeric first column rules it out.
    if frame.empty or frame[0].dtype.kind != "O":
        return
    is_label = np.zeros(len(frame), bool)
    if has_comments and table.classify_column(0) is not CellType.TEXT:
        is_label |= frame[0].astype(str).str.startswith("# ", na=False).to_numpy(bool)
    headings = {index: text for index, text in enumerate(table.headings) if text}
    if len(headings) > 1 and all(frame[index].dtype.kind == "O" for index in headings):
        is_label |= (
            (frame[list(headings)].astype(object) == pd.Series(headings)).all(axis=1).to_numpy()
        )
    if is_label.any():
        rows = format_value(frame.index[is_label].tolist())
        table.notes.append(f"The rows {rows} were skipped as comments or repeated headers.")
        table.frame = frame[~is_label]


def _remove_surplus_columns(table: Table) -> None:
    """Remove trailing columns without heading or values, and reject values beyond the header."""
    frame, headings = table.frame, table.headings
    for index in range(len(headings), frame.shape[1]):
        if (row := frame[index].first_valid_index()) is not None:
            raise DataError(
                f"{table.source}, row {row!s}: column {index + 1} has a value but no name. Quote "
                "any cell that contains the separator, or set header_row or separator."
            )
    while len(headings) > 1 and not headings[-1] and not frame[len(headings) - 1].count():
        headings.pop()
    table.frame = frame.iloc[:, : len(headings)]
