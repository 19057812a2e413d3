"""The spellings of numbers, dates and missing values."""

import enum
import io
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
lazy import pandas as pd

from evosoc.numerics.types import Floats

_MISSING_WORDS = ("na", "n/a", "n.a.", "nan", "null", "none", "missing", "nat", "<na>", "#n/a")
MISSING_MARKERS = frozenset(
    [spell(word) for word in _MISSING_WORDS for spell in (str.lower, str.upper, str.title)]
    + ["", "NaN", "NaT", "?", "-", "--", "\u2013", "\u2014", ".", "..", "...", "\u2026", ":", "\\N"]
    + ["#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#NV", "***"]
)
"""The cell values that mean a missing number."""

_SPACES = " \xa0\u202f\u2009'\u2019"
_CURRENCY = r"(?:R\$|US\$|[$€£¥₹])"
_DECORATION = rf"^([-+(]?)\s*{_CURRENCY}\s*|\s*(?:{_CURRENCY}|%)(\)?)$"
_CONSTANTS = {"true": "1", "false": "0", "∞": "inf"}


def _build_number_pattern(decimal_mark: str) -> str:
    group = f"[{_SPACES}{',' if decimal_mark == '.' else '.'}]"
    # Groups of two before the last group are the Indian convention.
    indian = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}|" if decimal_mark == "." else ""
    integer = rf"(?:[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+|{indian}[0-9]+)"
    mark = re.escape(decimal_mark)
    return rf"[-+]?(?:{integer}(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"


_NUMBERS = {mark: re.compile(_build_number_pattern(mark)) for mark in ".,"}
_UNGROUP = {
    ".": str.maketrans("", "", _SPACES + ","),
    ",": str.maketrans(",", ".", _SPACES + "."),
}
_DIGITS_TO_ONE = bytes.maketrans(b"0123456789", b"1" * 10)
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)
_DECORATED = re.compile(_DECORATION)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_TIME = r"(?:(?:T|,? +)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|[-+]\d\d:?\d\d))?)?"
_DAY = r"([12]\d|3[01]|0?[1-9])"
_YEAR_LAST = rf"{_DAY}([-/.]){_DAY}[-/.](?:\d{{4}}|\d\d)"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR_LAST}"
    rf"|[12]\d{{3}}(?:[-/M](?:0[1-9]|1[0-2])|[- ]?Q[1-4])"
    rf"|(?:[a-z]{{3,9}}, )?(?:\d\d?[- ]{_MONTH}[- ,]+|{_MONTH} \d\d?,? )(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d{{4}}){_TIME}",
    re.IGNORECASE,
)


class CellType(enum.Enum):
    """What a cell or a column holds."""

    MISSING = enum.auto()
    NUMBER = enum.auto()
    DATE = enum.auto()
    TEXT = enum.auto()


def _strip_decoration(text: str) -> str:
    """Remove currency and percent signs, and normalize the spellings of a negative number."""
    text = _DECORATED.sub(r"\1\2", text.replace("\u2212", "-"))
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1]
    return _CONSTANTS.get(text.lower(), text)


def classify_cell(text: str) -> CellType:
    """Return the type of a stripped cell, under either decimal mark."""
    if text in MISSING_MARKERS:
        return CellType.MISSING
    bare = _strip_decoration(text)
    if _NUMBERS["."].fullmatch(bare) or _NUMBERS[","].fullmatch(bare) or _INFINITY.fullmatch(bare):
        return CellType.NUMBER
    return CellType.DATE if _DATE.fullmatch(text) else CellType.TEXT


def count_decimal_marks(texts: Iterable[str]) -> tuple[Counter[str], list[str]]:
    """Collect the evidence for a decimal mark.

    Returns
    -------
    counts : collections.Counter
        For "." and ",", the number of cells that are numbers only under that mark.
    ambiguous_cells : list of str
        The cells whose value depends on the mark, such as 1,050.
    """
    counts: Counter[str] = Counter()
    ambiguous_cells = []
    for text in texts:
        if "." in text or "," in text:
            bare = _strip_decoration(text)
            marks = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(bare)]
            if len(marks) == 1:
                counts[marks[0]] += 1
            elif marks:
                ambiguous_cells.append(text)
    return counts, ambiguous_cells


def parse_numbers(texts: Iterable[str], decimal_mark: str) -> Floats:
    """Convert stripped cells to floats, with NaN for a cell that is no number. 5% is 0.05."""
    is_number, ungroup = _NUMBERS[decimal_mark].fullmatch, _UNGROUP[decimal_mark]
    spellings, percent_indices = [], []
    for index, text in enumerate(texts):
        if not is_number(text):
            if text.endswith("%"):
                percent_indices.append(index)
            text = _strip_decoration(text)
            if not is_number(text) and not _INFINITY.fullmatch(text):
                text = ""
        spellings.append(text.translate(ungroup))
    # pandas rounds the last digit as read_csv does, which float() does not always.
    values = np.array(pd.to_numeric(np.array(spellings, object), errors="coerce"), float)
    values[percent_indices] /= 100
    return values


def parse_plain_numbers(texts: list[str], decimal_mark: str) -> Floats | None:
    """Convert many cells at once, or return None unless all are numbers or empty.

    Cells that differ only in their digits are validated once, which makes this several times as
    fast as `parse_numbers`.
    """
    content = "\n".join(["0", *texts, "0"]).encode()
    shapes = content.translate(_DIGITS_TO_ONE).split(b"\n")
    if len(shapes) != len(texts) + 2:
        return None
    if not all(_NUMBERS[decimal_mark].fullmatch(shape.decode()) for shape in {*shapes} - {b""}):
        return None
    group_mark = b"," if decimal_mark == "." else b"."
    # The shape hides a leading zero, with which 0,050 is no grouped number.
    if re.search(rb"[\n+-]0[0-9]*" + re.escape(group_mark), content):
        return None
    # Every remaining byte outside ASCII belongs to a space that groups digits.
    ungrouped = content.translate(None, group_mark + _SPACES.encode())
    frame = pd.read_csv(
        io.BytesIO(ungrouped), sep=";", decimal=decimal_mark, dtype=float, skip_blank_lines=False
    )
    return np.asarray(frame["0"].to_numpy()[:-1])


def detect_day_first(texts: Iterable[str]) -> tuple[bool | None, str | None]:
    """Infer the order of day and month from dates that end with the year.

    Returns
    -------
    day_first : bool or None
        None if no cell determines it.
    ambiguous_cell : str or None
        A cell that has two readings, if `day_first` is None.
    """
    ambiguous_cell = None
    for text in texts:
        if match := re.match(_YEAR_LAST, text):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12 or match[2] == ".":
                return second <= 12, None
            if first != second:
                ambiguous_cell = ambiguous_cell or text
    return None, ambiguous_cell


def count_days(dates: pd.Series) -> Floats:
    """Convert timestamps to days since 1970-01-01 UTC, with NaN for a missing one."""
    elapsed = pd.to_datetime(dates, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    return np.asarray((elapsed / pd.Timedelta(days=1)).to_numpy(float, na_value=np.nan))


def parse_dates(texts: pd.Series, day_first: bool) -> Floats:
    """Convert stripped cells to days since 1970-01-01 UTC, with NaN for a cell that is no date."""
    is_iso = texts.str.match(r"\d{4}-\d\d-\d\d").to_numpy(bool)
    days = np.full(len(texts), np.nan)
    days[is_iso] = count_days(
        pd.to_datetime(texts[is_iso], format="ISO8601", errors="coerce", utc=True)
    )
    for index in np.flatnonzero(np.isnan(days)):
        if _DATE.fullmatch(text := texts.iat[int(index)]):
            days[index] = _parse_date(text, day_first)
    return days


def _parse_date(text: str, day_first: bool) -> float:
    if match := re.match(_YEAR_LAST, text):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        if int(month) > 12:
            return np.nan
        text = f"{month}/{day}/{text[match.end(3) + 1 :]}"
    if match := re.fullmatch(r"(\d{4})[- ]?([QM])(\d+)", text.upper()):
        text = f"{match[1]}-{3 * int(match[3]) - 2 if match[2] == 'Q' else int(match[3]):02}"
    try:
        return pd.Timestamp(text).timestamp() / 86_400
    except ValueError:
        return np.nan
