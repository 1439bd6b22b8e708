"""Finds the header of a sheet of cells, below any title and above any row of units."""

import re

import numpy as np
import pandas as pd

from hf_tsfm.models.columns import is_time_name
from hf_tsfm.models.dates import looks_like_dates

_SAMPLE_ROWS = 200
_NUMBER = re.compile(r"[^\w\s]{0,2}\s?\d[\d\s.,']*([eE][+-]?\d+)?\s?[^\w\s]?")


def _first_data_row(cells: np.ndarray, numbers: np.ndarray) -> int:
    """The first row with a date where later rows have one; without dates, the first that is mostly numbers."""
    with_numbers = np.flatnonzero(numbers.any(1))
    typical = with_numbers[len(with_numbers) * 2 // 3] if len(with_numbers) else -1

    def is_date(row: int, column: int) -> bool:
        return not numbers[row, column] and looks_like_dates(pd.Series([cells[row, column]]))

    for column in range(cells.shape[1]):
        if is_date(typical, column):
            words_follow = [
                bool(cell) and not re.search(r"\d", cell) for cell in cells[1 : typical % len(cells) + 1, column]
            ]
            first = max(
                (row + 2 for row, words in enumerate(words_follow[:20]) if words and not numbers[row + 1].any()),
                default=0,
            )
            return next(row for row in range(first, len(cells)) if is_date(row, column))
    numeric = numbers[len(cells) // 2 :].any(0)
    mostly = np.flatnonzero(2 * numbers[:, numeric].sum(1) > numeric.sum())
    if not len(mostly):
        return 1
    words = ((cells[0] != "") & ~numbers[0] & numeric).any()
    counter = cells.shape[1] > 1 and [cell for cell in cells[0] if cell] == [
        str(each) for each in range((cells[0] != "").sum())
    ]
    return max(int(mostly[0]), int(words or counter))


def unique_names(names: list[str]) -> list[str]:
    """Repeats get a number, as in pandas: a, a.1, a.2."""
    repeats = pd.Series(names).groupby(names).cumcount()
    return [f"{name}.{repeat}" if repeat else name for name, repeat in zip(names, repeats, strict=True)]


def with_header(sheet: pd.DataFrame) -> pd.DataFrame:
    """Name the columns of a sheet, drop what stands above its data, and index it by row number from 1."""
    filled = sheet.notna()
    rows, columns = filled.any(axis=1).to_numpy(), filled.any().to_numpy()
    sheet = sheet.set_axis(sheet.index + 1).loc[slice(None) if rows.all() else rows, columns]
    if sheet.empty:
        raise ValueError("it is empty.")
    cells = sheet.iloc[:_SAMPLE_ROWS].astype("str").fillna("").map(str.strip).to_numpy(object)
    numbers = np.vectorize(lambda cell: _NUMBER.fullmatch(cell) is not None)(cells)
    first = _first_data_row(cells, numbers)
    if first == 0:
        return sheet.set_axis([f"column_{number + 1}" for number in range(sheet.shape[1])], axis=1)

    words = ((cells != "") & ~numbers).sum(1)
    blocks = np.cumsum(np.diff(sheet.index[:first], prepend=0) > 1)

    def merit(row: int) -> tuple[int, ...]:
        """A header has many distinct names, often one for the time, and comes after blank rows but before units."""
        labelled = cells[row][0].endswith(":") or cells[row][0].startswith("#")
        return (
            len(set(cells[row]) - {""}),
            any(map(is_time_name, cells[row])),
            not labelled,
            blocks[row],
            words[row],
            -row,
        )

    header = max(range(first), key=merit)
    names = list(cells[header])
    units = [row for row in range(header + 1, first) if not numbers[row].any()]
    body = sheet.iloc[header + 1 :]
    body = body.drop(sheet.index[units]) if units else body
    used = [column for column, name in enumerate(names) if name or body.iloc[:, column].notna().any()]
    if not names[used[-1]]:
        raise ValueError(
            f"row {body.iloc[:, used[-1]].first_valid_index()} has more fields than the header in row "
            f"{sheet.index[header]}. Name every column, and put quotes around values that hold the separator."
        )
    return body.iloc[:, used].set_axis(unique_names([names[column] or f"Unnamed: {column}" for column in used]), axis=1)
