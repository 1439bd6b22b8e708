"""Context-guided examples from a table: each forecast comes with a text on the calendar, weather and events ahead."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from datasets import Dataset
from numpy.random import Generator

from hf_tsfm.data.examples import SPLITS, example_dataset
from hf_tsfm.models.columns import find_columns
from hf_tsfm.models.frames import Panel, TableOptions, to_panel
from hf_tsfm.models.frequency import default_horizon, parse_frequency
from hf_tsfm.models.histories import whole_number
from hf_tsfm.models.numerals import ValueColumn, read_values

PERIODS = (2, 3, 4, 5)
_BORDERS = (0.0, 0.6, 0.8, 1.0)
_FLAGS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_TELLING = 0.98  # The share of a target's variance past which other columns give it away.
_DAY_FORMS = (
    "{day} {date}.",
    "Tomorrow is {day}.",
    "The next day is {day}, a {kind}.",
    "Tomorrow is a {kind}.",
    "It will be a {day} in {month}.",
    "The forecast is for {day}, {date}.",
)


def _typed(column: pd.Series, options: TableOptions, hint: str | None) -> pd.Series:
    """Numbers, with flags as 0 and 1; or else text. Empty cells are NaN."""
    words = column.astype("str").str.strip()
    if words.dropna().str.lower().isin(_FLAGS).all():
        return words.str.lower().map(_FLAGS).astype(float)
    values = ValueColumn(column, options.missing_codes)
    if values.is_text:
        return words.mask(words.str.lower().isin(["", "none", "nan"]))
    numbers = pd.Series(read_values([values], options.decimal, hint)[:, 0], column.index)
    if np.isinf(numbers).any():
        raise ValueError(f"Column {column.name!r} is infinite in row {np.isinf(numbers).idxmax()}. Empty that cell.")
    return numbers


def _explains(inputs: pd.DataFrame, target: pd.Series) -> bool:
    """Whether a linear fit on the rows that have all of these nearly reproduces the target, within each id."""
    rows = pd.concat([inputs, target], axis=1, ignore_index=True).dropna()
    *columns, values = (rows - rows.groupby(level=0).transform("mean")).to_numpy().T
    if not columns or len(values) < 10 * len(columns):
        return False
    known = np.stack(columns, 1)
    return (values - known @ np.linalg.lstsq(known, values)[0]).var() < (1 - _TELLING) * values.var()


def _refuse_leaks(panel: Panel, notes: pd.DataFrame) -> None:
    numbers = notes.select_dtypes(float)
    items, places = (numbers.index.get_level_values(level) for level in range(2))
    fullest = list(numbers.count().sort_values(ascending=False, kind="stable").index)
    groups = [[name] for name in fullest] + [fullest[:count] for count in range(2, len(fullest) + 1)]
    for column, name in enumerate(panel.targets):
        series = panel.values[column :: len(panel.targets)]
        target = pd.Series(np.concatenate(series)[np.cumsum([0, *map(len, series)])[items] + places], numbers.index)
        if telling := next((group for group in groups if _explains(numbers[group], target)), None):
            raise ValueError(f"The columns {telling} give away {name!r}. Leave out those that measure it.")


def _times(panel: Panel, series: Any, places: np.ndarray) -> Any:
    return panel.timeline.stamps(np.broadcast_to(series, places.shape) // len(panel.targets), places)


def _calendar(times: Any, rng: Generator | None) -> str:
    if not isinstance(times, pd.DatetimeIndex):
        return ""
    first, last = times[0], times[-1]
    if last - first >= pd.Timedelta(hours=25):
        return f"{first.day_name()} {first.day} {first.month_name()} to {last.day} {last.month_name()}."
    form = _DAY_FORMS[0 if rng is None or rng.random() < 0.4 else rng.integers(len(_DAY_FORMS))]
    kind, month = "weekend day" if first.day_of_week > 4 else "weekday", first.month_name()
    return form.format(day=first.day_name(), date=f"{first.day} {month}", month=month, kind=kind)


def _sentence(name: Any, values: pd.Series, is_flag: bool) -> str:
    """A flag by its name if it is set, numbers by their range, and text by its two commonest entries."""
    values, label = values.dropna(), " ".join(str(name).replace("_", " ").split())
    label = label[:1].upper() + label[1:]
    if not len(values) or is_flag:
        return f"{label}." if values.any() else ""
    if values.dtype != float:
        return f"{label}: {', '.join(values.value_counts().index[:2])}."
    ends = (np.format_float_positional(end, 3, fractional=False, trim="-") for end in (values.min(), values.max()))
    return f"{label}: {' to '.join(dict.fromkeys(ends))}."


def _origins(panel: Panel, series: int, horizon: int) -> np.ndarray:
    """Each midnight, for steps within a day; otherwise every `horizon` steps."""
    places, freq = np.arange(len(panel.values[series])), panel.freqs[series]
    times = _times(panel, series, places)
    if isinstance(times, pd.DatetimeIndex) and parse_frequency(freq).unit in ("hour", "minute"):
        return np.flatnonzero(np.diff(times.day.to_numpy())) + 1
    return places[horizon::horizon]


def _rows(
    panel: Panel, notes: pd.DataFrame, split: str, horizon: int, periods: Sequence[int], background: str, seed: int
) -> Iterator[dict[str, Any]]:
    rng = np.random.default_rng(seed) if split == "train" else None
    flags = {name: notes[name].dropna().isin([0, 1]).all() for name in notes}
    ends = [_times(panel, np.arange(len(panel.values)), np.array(at)) for at in ([0] * len(panel.values), panel.lasts)]
    first, span = ends[0].min(), ends[1].max() - ends[0].min()
    start, end = (first + span * share for share in _BORDERS[SPLITS.index(split) :][:2])
    for series, values in enumerate(panel.values):
        own = notes.loc[series // len(panel.targets)]
        for origin in _origins(panel, series, horizon).tolist():
            future, times = (
                values[origin : origin + horizon],
                _times(panel, series, np.arange(origin, origin + horizon)),
            )
            if len(future) < horizon or times[0] <= start or times[-1] > end or np.isnan(future).mean() > 0.25:
                continue
            ahead = own.loc[origin : origin + horizon - 1]
            sentences = [_sentence(name, ahead[name], flags[name]) for name in ahead]
            for length in (horizon * count for count in periods):
                history = values[max(0, origin - length) : origin]
                if len(history) == length and np.isnan(history).mean() <= 0.25:
                    opening = background if rng is None or rng.random() < 0.7 else ""
                    text = " ".join(filter(None, [opening, _calendar(times, rng), *sentences]))
                    name = f"{panel.name(series)}/{times[0]}"
                    yield {"task": "context", "id": name, "history": history, "future": future, "text": text}


def context_examples(
    table: pd.DataFrame,
    *,
    columns: Any = (),
    background: str = "",
    split: str = "train",
    prediction_length: int | None = None,
    periods: Sequence[int] = PERIODS,
    seed: int = 0,
    **options: Any,
) -> Dataset:
    """The examples of one part of a table, which is split 6:2:2 in time by what is forecast.

    A text describes only the steps being forecast. It never holds a target, nor anything from after those steps.

    Args:
        columns: Weather and event columns, which must be known ahead, as a weather forecast is.
        background: A sentence on what the series is.
        split: In `"train"`, the wording of the calendar varies.
        periods: The lengths of history, in multiples of `prediction_length`.
        options: The fields of [`TableOptions`].
    """
    if split not in SPLITS:
        raise ValueError(f"`split` is {split!r}; choose one of {', '.join(SPLITS)}.")
    table_options = TableOptions(**options)
    names, hint = find_columns(table, columns, "column"), table.attrs.get("decimal")
    table = table.copy(deep=False)
    for name in names:
        table[name] = _typed(table[name], table_options, hint)
    panel = to_panel(table, table_options, names)
    horizon, notes = default_horizon(panel.freqs[0]) if prediction_length is None else prediction_length, panel.notes
    _refuse_leaks(panel, notes)
    counts = [whole_number(count, "periods") for count in periods]
    return example_dataset(
        _rows(panel, notes, split, whole_number(horizon, "prediction_length"), counts, background.strip(), seed)
    )
