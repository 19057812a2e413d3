"""Decompression, decoding and workbooks, each delegated to a library."""

import contextlib
import itertools
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
lazy import gzip
lazy import warnings

lazy import chardet
lazy import openpyxl

from evosoc.errors import DataError, EvosocError, look_up
from evosoc.numerics.memory import check_memory

MAX_EXPANDED_BYTES = 256 * 2**20
"""The limit on the decompressed size of a gzip file or a workbook."""
MAX_WORKBOOK_CELLS = 10_000_000
"""The limit on the area of a sheet, including its empty cells."""
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_UNSUPPORTED_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".zip", ".parquet", ".json", ".pdf")
# Single-byte code pages cannot be distinguished by a few names, so only one is a candidate.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SAMPLE_BYTES = 32_768


@contextlib.contextmanager
def _translate_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read {path}: {cause}.") from error


def _validate_expanded_size(path: Path, byte_count: int) -> None:
    if byte_count > MAX_EXPANDED_BYTES:
        raise DataError(
            f"{path} expands to more than {MAX_EXPANDED_BYTES // 2**20} MiB. Save it as an "
            "uncompressed CSV file."
        )


def _read_bytes(path: Path) -> bytes:
    if path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise DataError(f"Cannot read {path}: expected a text, .gz or .xlsx file. Convert it.")
    with _translate_errors(path):
        if path.suffix.lower() != ".gz":
            size = path.stat().st_size
            check_memory(8 * size, f"The file {path.name}")
            with path.open("rb") as file:
                # A device or a pipe reports no size, and may never end.
                content = file.read(size or MAX_EXPANDED_BYTES + 1)
            _validate_expanded_size(path, len(content) - size)
            return content
        with gzip.open(path) as compressed_file:
            content = compressed_file.read(MAX_EXPANDED_BYTES + 1)
    _validate_expanded_size(path, len(content))
    check_memory(8 * len(content), f"The file {path.name}")
    return content


def read_utf8(path: Path, encoding: str | None = None) -> bytes:
    """Return a text file's decompressed content as UTF-8 without a byte order mark.

    Parameters
    ----------
    path
        A text file, which may be compressed with gzip.
    encoding
        The file's encoding. By default it is detected.
    """
    content = _read_bytes(path)
    if encoding is None:
        # The sample must reach beyond ASCII if the file does.
        is_head_enough = content.isascii() or not content[: _SAMPLE_BYTES // 2].isascii()
        max_bytes = _SAMPLE_BYTES if is_head_enough else len(content)
        detection = chardet.detect(content, max_bytes=max_bytes, include_encodings=_ENCODINGS)
        encoding = detection["encoding"] or "utf-8"
        if encoding in ("ascii", "utf-8") and detection["encoding"]:
            return content
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except (UnicodeError, LookupError) as error:
        raise DataError(
            f"Cannot read {path} as {encoding} text: {error}. Save it as UTF-8, or set encoding."
        ) from None


def read_text(path: Path, encoding: str | None = None) -> str:
    """Return a file's text with normalized line ends. A sheet becomes tab-separated lines.

    Parameters
    ----------
    path
        A text file, which may be compressed with gzip, or a workbook.
    encoding
        A text file's encoding. By default it is detected.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        rows = read_sheet(path)[1]
        return "".join(
            "\t".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows
        )
    text = read_utf8(path, encoding).decode(errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_sheet(path: Path, name: str | None = None) -> tuple[str | None, list[tuple[Any, ...]]]:
    """Read the cell values of one sheet. A formula gives its stored result.

    Parameters
    ----------
    path
        An .xlsx workbook.
    name
        The sheet. By default, the first visible one with two rows of two or more cells.

    Returns
    -------
    title : str or None
        The sheet's name, if the workbook has several.
    rows : list of tuple
        The values, with None for an empty cell.
    """
    try:
        with _translate_errors(path), zipfile.ZipFile(path) as archive:
            _validate_expanded_size(path, sum(entry.file_size for entry in archive.infolist()))
        # openpyxl warns of styles and extensions that it would not write back.
        with (
            warnings.catch_warnings(action="ignore", category=UserWarning),
            contextlib.closing(
                openpyxl.load_workbook(path, read_only=True, data_only=True)
            ) as book,
        ):
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if name is None:
                visible = [sheet for sheet in sheets.values() if sheet.sheet_state == "visible"]
                sheet = next(filter(_has_table, visible), visible[0])
            else:
                sheet = look_up("sheet", name, sheets)
            return sheet.title if len(sheets) > 1 else None, _read_rows(path, sheet)
    except EvosocError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise DataError(f"Cannot read {path} as a workbook: {error}.") from None


def _has_table(sheet: Any) -> bool:
    sheet.reset_dimensions()
    rows = itertools.islice(sheet.values, 100)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 1


def _read_rows(path: Path, sheet: Any) -> list[tuple[Any, ...]]:
    # The stored dimensions are often wrong, and would truncate or pad the rows.
    sheet.reset_dimensions()
    rows, width = [], 1
    for row in sheet.values:
        rows.append(tuple(row))
        width = max(width, len(row))
        if width * len(rows) > MAX_WORKBOOK_CELLS:
            raise DataError(
                f"{path}: the sheet {sheet.title!r} spans more than {MAX_WORKBOOK_CELLS:,} cells. "
                "Save it as a CSV file."
            )
    return rows
