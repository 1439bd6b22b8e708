"""Reads value columns: numbers, or text as spreadsheets write numbers."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from .optional import pd

MISSING_WORDS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE} '\N{RIGHT SINGLE QUOTATION MARK}"
_ROWS_AT_ONCE = 1_000_000
_SYMBOLS = "$€£¥₹%"


def _grammar(decimal: str, group: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{2,3}})*[{group}{_SPACES}]\d{{3}})"
    return rf"[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf(?:inity)?)"


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


class ValueColumn:
    """A column that may hold numbers. Text is sorted into missing, readable with each decimal mark, and neither.

    Args:
        plain: Expect text with decimal points and nothing else, which Arrow reads many times faster.
    """

    def __init__(self, column: Any, missing: Sequence[Any], plain: bool = False) -> None:
        self.column, self.missing, self.numbers = column, missing, None
        self.codes = [str(code).replace(",", ".") for code in missing]
        if column.dtype.kind in "iuf":
            self.numbers = column.to_numpy(np.float64, na_value=np.nan)
            return
        if plain and getattr(column.dtype, "storage", None) == "pyarrow":
            with contextlib.suppress(ValueError):
                column.iloc[:100].astype("float64[pyarrow]")  # Arrow is slow to fail on a long column.
                numbers = np.empty(len(column))
                for rows in (slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(column), _ROWS_AT_ONCE)):
                    numbers[rows] = column.array[rows].astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
                self.numbers = numbers
                return
        self.rows, given = pd.factorize(column.astype("str") if column.dtype == object else column)
        texts = pd.Index(given).astype("str").str.strip().str.lower()
        self.present = ~np.asarray(texts.isin([*MISSING_WORDS, *(str(code).strip().lower() for code in missing)]))
        self.fits = {".": np.asarray(texts.str.fullmatch(_GRAMMARS["."]))}
        if not self.fits["."][self.present].all():
            texts = texts.str.replace("\N{MINUS SIGN}", "-").str.replace(r"^\((.+)\)$", r"-\1", regex=True)
            texts = texts.str.replace(r"^(.+)-$", r"-\1", regex=True)
            texts = texts.str.replace(rf"[{_SPACES}]?[{_SYMBOLS}][{_SPACES}]?", "", regex=True)
        self.texts, self.fits = texts, {mark: np.asarray(texts.str.fullmatch(rule)) for mark, rule in _GRAMMARS.items()}

    @property
    def is_text(self) -> bool:
        """Whether it has entries, and none of them is a number."""
        if self.numbers is not None:
            return False
        return bool(self.present.any() and not (self.present & (self.fits["."] | self.fits[","])).any())

    @property
    def has_text(self) -> bool:
        return self.numbers is None and bool((self.present & ~self.fits["."] & ~self.fits[","]).any())

    @property
    def mark(self) -> str | None:
        """The decimal mark that more of its entries need, if any needs one."""
        if self.numbers is not None:
            return None
        lead = int((self.fits["."] & self.present).sum()) - int((self.fits[","] & self.present).sum())
        return "." if lead > 0 else "," if lead < 0 else None

    def read(self, mark: str | None, hint: str | None) -> np.ndarray:
        """The values as float64. `mark` is the decimal mark if known; `hint` is the one usual in this kind of file."""
        numbers = self._from_text(mark or self._open_mark(hint)) if self.numbers is None else self.numbers
        if not self.codes:
            return numbers
        return np.where(np.isin(numbers, pd.to_numeric(self.codes, errors="coerce")), np.nan, numbers)

    def _open_mark(self, hint: str | None) -> str:
        """The mark for entries such as 1,234 and 1.234, which are numbers with either."""
        for sign, sure in ((",", hint is not None), (".", hint != ",")):
            if (
                not sure
                and (unclear := self.texts.str.contains(sign, regex=False) & self.present & self.fits[sign]).any()
            ):
                raise ValueError(
                    f"{self._entry(unclear)}, where {sign!r} could mark decimals or thousands. Set `decimal` to '.' "
                    "or ','."
                )
        return hint or "."

    def _from_text(self, mark: str) -> np.ndarray:
        if (bad := self.present & ~self.fits[mark]).any():
            raise ValueError(
                f"{self._entry(bad)}, which is not a number. Correct it, or name it in `missing` if it means no value."
            )
        plain = self.texts[self.present].str.replace(f"[{',' if mark == '.' else '.'}{_SPACES}]", "", regex=True)
        numbers = np.full(len(self.texts) + 1, np.nan)  # The last serves the empty cells, whose code is -1.
        numbers[:-1][self.present] = plain.str.replace(",", ".").astype("float64")
        return numbers[self.rows]

    def _entry(self, flagged: np.ndarray) -> str:
        at = int((self.rows == flagged.argmax()).argmax())
        return f"Column {self.column.name!r} has {str(self.column.iloc[at])!r} in row {self.column.index[at]}"


def read_values(columns: Sequence[ValueColumn], decimal: str | None, hint: str | None) -> np.ndarray:
    """`(rows, columns)` float64. A column that leaves its decimal mark open takes that of the others."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` is {decimal!r}; choose '.' or ','.")
    if any(column.mark == "," for column in columns):
        columns = [each if each.numbers is None else ValueColumn(each.column, each.missing) for each in columns]
    marks = [column.mark for column in columns]
    shown = set(marks) - {None}
    shared = shown.pop() if len(shown) == 1 else None
    values = [column.read(decimal or mark or shared, hint) for column, mark in zip(columns, marks, strict=True)]
    return np.stack(values).T if len(values) > 1 else values[0][:, None]
