"""The text that goes with each forecast of a table: an argument, a column, or both."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .frames import Panel, TableOptions, to_panel
from .optional import pd

MAX_TEXT_LENGTH = 1_000_000  # Characters. Every model reads far fewer tokens; this refuses a text before tokenising it.


def check_texts(texts: Sequence[Any]) -> None:
    for text in texts:
        if not isinstance(text, str | None):
            raise ValueError(f"`text` must be a string or one for each series, not {text!r}.")
        if len(text or "") > MAX_TEXT_LENGTH:
            raise ValueError(f"The text has {len(text or ''):,} characters; the limit is {MAX_TEXT_LENGTH:,}.")


def read_panel(table: Any, options: TableOptions, text_column: Any = None) -> Panel:
    """[`to_panel`], with the entries of `text_column` as notes.

    Rows after an id's last value that hold text describe the forecast. They leave the history, and their text joins
    into one note on its last step.
    """
    if text_column is None:
        return to_panel(table, options)
    if pd.api.types.is_list_like(text_column):
        raise ValueError("`text_column` takes one column. Join the others into it first.")
    panel = to_panel(table, options, [text_column])
    notes, width = panel.notes.iloc[:, 0].dropna().astype("str").str.strip(), len(panel.targets)
    notes = notes[notes != ""]
    lasts = np.array([np.flatnonzero(~np.isnan(values)).max(initial=0) for values in panel.values])
    lasts = lasts.reshape(-1, width).max(1)
    items, places = (notes.index.get_level_values(level).to_numpy() for level in range(2))
    ahead = places > lasts[items]
    for item in np.unique(items[ahead]).tolist():
        rows = slice(item * width, (item + 1) * width)
        panel.values[rows] = [values[: lasts[item] + 1] for values in panel.values[rows]]
    joined = notes[ahead].groupby(level=0).agg(lambda texts: " ".join(dict.fromkeys(texts)))
    joined.index = pd.MultiIndex.from_arrays([joined.index, lasts[joined.index.to_numpy(int)]])
    panel.notes = pd.concat([notes[~ahead], joined]).sort_index(kind="stable")
    return panel


def texts_at(panel: Panel, text: Any, series: Sequence[int], places: Any) -> list[Any]:
    """For forecasts of `series` made at `places`: `text`, then the latest note up to that place."""
    given = panel.per_series(text, "text")
    if panel.notes is None:
        return [given[row] for row in series]
    items, noted = (panel.notes.index.get_level_values(level).to_numpy(np.int64) for level in range(2))
    wanted, width = np.asarray(series) // len(panel.targets), int(panel.lasts.max()) + 1
    found = np.searchsorted(items * width + noted, wanted * width + places, side="right") - 1
    notes = [
        panel.notes.iloc[at] if at >= 0 and items[at] == item else None for at, item in zip(found, wanted, strict=True)
    ]
    check_texts(given)
    return [" ".join(filter(None, [given[row], note])) or None for row, note in zip(series, notes, strict=True)]
