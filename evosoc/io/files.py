"""Data-only files that are written atomically."""

import contextlib
import io
import json
import os
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from evosoc.errors import StorageError

PARTIAL_SUFFIX = ".partial"


def write_atomically(path: Path, data: bytes) -> None:
    """Write a file completely or not at all, creating its directory if necessary."""
    temporary_path = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary_path.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror}. Earlier results are intact: "
            "fix the cause and repeat the call."
        ) from error
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def write_arrays(path: Path, notes: object, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write an .npz file of `arrays`, with `notes` inside it as JSON."""
    file = io.BytesIO()
    members: dict[str, Any] = {
        "notes": np.frombuffer(json.dumps(notes).encode(), np.uint8),
        **arrays,
    }
    np.savez(file, allow_pickle=False, **members)
    write_atomically(path, file.getvalue())


def read_arrays(path: Path) -> tuple[Any, dict[str, NDArray[Any]]]:
    """Return the notes and the arrays of `write_arrays`, or raise `StorageError`."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        return json.loads(arrays.pop("notes").tobytes()), arrays
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise StorageError(
            f"{path} is damaged, or is not evosoc's. Remove it, and the same call will do that "
            "part of the work again."
        ) from error


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Write `table` as a CSV file, as `encode_csv` encodes it."""
    write_atomically(path, encode_csv(table))


def encode_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8 CSV without its index, with spreadsheet formulas escaped."""
    escaped = table.rename(columns=_escape_formula)
    for name in escaped.select_dtypes(exclude=["number", "bool"]):
        escaped[name] = escaped[name].map(_escape_formula)
    return escaped.to_csv(index=False, lineterminator="\n").encode()


def _escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r", " ")
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
