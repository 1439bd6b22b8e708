"""Finds the step of each series, lays its rows on that grid, and continues the grid."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .clocks import Clock, clocks_of, usual_clocks
from .frequency import to_offset
from .optional import pd

MAX_MISSING_STEPS = 20_000_000  # In all series together, or ten for each row if that is more.
_ROWS_AT_ONCE = 65_536
_USUAL_SHARE = 0.25  # Of gaps that must be one step long; fewer suggest a stray time, not missing rows.
_LAST_DAY = 2_932_897  # 1 January 10000.
_PER_DAY = {"s": 86_400, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


@dataclass
class _Reading:
    """Some series as one clock sees them."""

    series: np.ndarray
    rows: np.ndarray
    counts: np.ndarray
    ticks: np.ndarray  # Per row.
    gaps: np.ndarray  # Per row: ticks since the row before, 0 at the start of a series.
    on_clock: np.ndarray  # Per row.
    anchors: np.ndarray

    @property
    def starts(self) -> np.ndarray:
        return self.counts.cumsum() - self.counts

    def strays(self, steps: np.ndarray | int) -> np.ndarray:
        """Per row, whether it is off the grid of these steps."""
        steps = np.repeat(steps, self.counts) if isinstance(steps, np.ndarray) else steps
        return ~self.on_clock | (self.gaps % np.maximum(steps, 1) != 0)

    def total(self, per_row: np.ndarray) -> np.ndarray:
        return np.add.reduceat(per_row, self.starts, dtype=np.int64)


@dataclass
class Timeline:
    """The regular grid of each series.

    Args:
        times: A pandas index of timestamps or integers, ascending within each series, without repeats.
        counts: Rows per series.
        describe: Names a series in a message, given its number.
        freq: The step, if the user gave one.
    """

    times: Any
    counts: np.ndarray
    describe: Any
    freq: Any = None
    places: np.ndarray = field(init=False)  # Of each row on its series' grid.
    lengths: np.ndarray = field(init=False)  # Of each grid.

    def __post_init__(self) -> None:
        dated = isinstance(self.times, pd.DatetimeIndex)
        self._day = _PER_DAY[self.times.unit] if dated else 0
        wall = None if not dated else self.times if self.times.tz is None else self.times.tz_localize(None)
        self._elapsed = self.times.asi8 if dated else self.times.to_numpy(np.int64)
        self._wall = self._elapsed if wall is None else wall.asi8
        self._origin = None if wall is None else wall.min()
        self._starts = self.counts.cumsum() - self.counts
        self._clocks: list[Clock] = []
        self._clock_of, self._steps, self._firsts, self._anchors = np.full((4, len(self.counts)), -1)
        self.places = np.zeros(len(self.times), np.int64)
        offset = None if self.freq is None else to_offset(self.freq)
        if offset is not None and dated:
            self._follow(offset)
        else:
            self._infer()
        self.lengths = self.places[self._starts + self.counts - 1] + 1
        self._check_span()

    @property
    def freqs(self) -> list[str | None]:
        """The pandas alias of each series' step."""
        if not self._day:
            return [None if self.freq is None else to_offset(self.freq).freqstr] * len(self.counts)
        keys = np.stack([self._clock_of, self._steps, self._anchors // self._day, self._firsts // self._day % 7], 1)
        _, examples, kinds = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        settings = np.stack([self._steps, self._anchors, self._firsts], 1)
        aliases = [self._clocks[self._clock_of[each]].alias(*settings[each].tolist()) for each in examples]
        return [aliases[kind] for kind in kinds.ravel()]

    def stamps(self, series: np.ndarray, places: np.ndarray) -> Any:
        """The times at `places` of the grids of `series`, which may lie past their ends."""
        ticks = self._firsts[series] + places * self._steps[series]
        if not self._day:
            return pd.Index(ticks)
        times, zone, dtype = np.empty_like(ticks), self.times.tz, f"datetime64[{self.times.unit}]"
        for number, clock in enumerate(self._clocks):
            if (chosen := self._clock_of[series] == number).any():
                joined = clock.join(ticks[chosen], self._anchors[series[chosen]])
                if not self._wall.min() - self._day <= joined.min() <= joined.max() < _LAST_DAY * self._day:
                    raise ValueError("The forecast would end after the year 9999. Lower `prediction_length`.")
                if clock.on_wall and zone is not None:
                    local = pd.DatetimeIndex(joined.view(dtype))
                    joined = local.tz_localize(zone, np.ones(len(local), bool), "shift_forward").asi8
                times[chosen] = joined
        stamps = pd.DatetimeIndex(times.view(dtype))
        return stamps if zone is None else stamps.tz_localize("UTC").tz_convert(zone)

    def _readings(self, clock: Clock, series: np.ndarray) -> Iterator[_Reading]:
        """A few series at a time, so that the many arrays with an entry for each row stay small."""
        blocks = self.counts[series].cumsum() // _ROWS_AT_ONCE
        return (self._read(clock, part) for part in np.split(series, np.flatnonzero(np.diff(blocks)) + 1) if len(part))

    def _read(self, clock: Clock, series: np.ndarray) -> _Reading:
        counts = self.counts[series]
        starts = counts.cumsum() - counts
        rows = np.arange(counts.sum()) + np.repeat(self._starts[series] - starts, counts)
        times = (self._wall if clock.on_wall else self._elapsed)[rows]
        ticks, anchors = clock.split(times)
        anchors = np.minimum.reduceat(anchors, starts)
        gaps = np.diff(ticks, prepend=ticks[0])
        on_clock = (clock.join(ticks, np.repeat(anchors, counts)) == times) & (gaps > 0)
        gaps[starts], on_clock[starts] = 0, clock.join(ticks[starts], anchors) == times[starts]
        return _Reading(series, rows, counts, ticks, gaps, on_clock, anchors)

    def _assign(self, clock: Clock, reading: _Reading, steps: np.ndarray | int, chosen: np.ndarray) -> None:
        if not chosen.any():
            return
        if not self._clocks or self._clocks[-1] is not clock:
            self._clocks.append(clock)
        steps, firsts = np.broadcast_to(steps, chosen.shape), reading.ticks[reading.starts]
        series, rows = reading.series[chosen], np.repeat(chosen, reading.counts)
        self._clock_of[series], self._steps[series] = len(self._clocks) - 1, steps[chosen]
        self._firsts[series], self._anchors[series] = firsts[chosen], reading.anchors[chosen]
        places = (reading.ticks - np.repeat(firsts, reading.counts)) // np.repeat(np.maximum(steps, 1), reading.counts)
        self.places[reading.rows[rows]] = places[rows]

    def _fit(self, clock: Clock, step: int, series: np.ndarray) -> None:
        for reading in self._readings(clock, series):
            self._assign(clock, reading, step, reading.total(reading.strays(step)) == 0)

    def _gaps(self, values: np.ndarray, first: int) -> np.ndarray:
        """Per row, the rise since the row before; or `first`, at the start of a series."""
        gaps = np.empty_like(values)
        np.subtract(values[1:], values[:-1], out=gaps[1:])
        gaps[self._starts] = first
        return gaps

    def _open(self) -> np.ndarray:
        return np.flatnonzero(self._clock_of < 0)

    def _infer(self) -> None:
        shortest = np.minimum.reduceat(self._gaps(self._elapsed, np.iinfo(np.int64).max), self._starts)
        for clock in usual_clocks(self._day, self._origin):
            series = np.flatnonzero(
                (self._clock_of < 0) & (self.counts > 1) & (shortest >= clock.shortest_days * self._day)
            )
            for reading in self._readings(clock, series):
                steps = np.gcd.reduceat(reading.gaps, reading.starts)
                usual = reading.total(reading.gaps == np.repeat(steps, reading.counts))
                ends = reading.ticks[reading.starts], reading.ticks[reading.starts + reading.counts - 1]
                regular = (reading.total(~reading.on_clock) == 0) & (usual >= _USUAL_SHARE * (reading.counts - 1))
                self._assign(clock, reading, steps, regular & clock.suggests(steps, *ends))

        # A series with too few rows to show its step, or too many missing, takes that of the longest if it fits.
        if len(known := np.flatnonzero(self._clock_of >= 0)):
            longest = known[self.counts[known].argmax()]
            unsure = (self._clock_of < 0) | (self.counts < min(6, self.counts[longest]))
            self._fit(self._clocks[self._clock_of[longest]], self._steps[longest], np.flatnonzero(unsure))
        elif not self._day:
            self._fit(Clock(0), 1, np.flatnonzero(self.counts == 1))
        if len(left := self._open()):
            raise self._irregular(left[0])

    def _irregular(self, series: int) -> ValueError:
        rows = slice(self._starts[series], self._starts[series] + self.counts[series])
        times, gaps = self.times[rows], np.diff(self._elapsed[rows])
        if len(times) == 1:
            return ValueError(f"{self.describe(series)} has a single row, which shows no step. Give it with `freq`.")
        sizes, counts = np.unique(gaps, return_counts=True)
        usual = sizes[counts.argmax()]
        odd = np.abs(gaps - usual) > 3 * self._day if usual > 27 * self._day > 0 else gaps % usual != 0
        at, typical = int((odd if odd.any() else gaps != usual).argmax()), int((gaps == usual).argmax())
        return ValueError(
            f"{self.describe(series)} has irregular times: the usual step is {times[typical + 1] - times[typical]}, "
            "but "
            f"{times[at]} is followed by {times[at + 1]}. Correct or resample them; or, if they lie on a grid with "
            "many "
            "rows missing, give its step with `freq`."
        )

    def _follow(self, offset: Any) -> None:
        clocks, step = clocks_of(offset, self._day, self._origin)
        for clock in clocks:
            self._fit(clock, step, self._open())
        if len(left := self._open()):
            reading = self._read(clocks[0], left[:1])
            stray = self.times[reading.rows[reading.strays(step).argmax()]]
            raise ValueError(
                f"{self.describe(left[0])} has a row at {stray}, which is not on a grid with `freq` {offset.freqstr}. "
                "Leave `freq` out to use the data's own step, or resample the data."
            )
        if len(self.times) - len(self.counts) > 1 and not (np.diff(self.places) == 1).any():
            try:
                own = Timeline(self.times, self.counts, self.describe).freqs[int(self.counts.argmax())]
            except ValueError:
                return  # Sparse rows on the given grid, which show no step of their own.
            raise ValueError(
                f"`freq` is {offset.freqstr}, but the data's step is {own}. Leave `freq` out, or resample."
            )

    def _check_span(self) -> None:
        gaps = self._gaps(self.places, 0)
        row = int(gaps.argmax())
        series = int(np.searchsorted(self._starts, row, side="right")) - 1
        too_long = self.lengths.sum() - len(self.times) > max(MAX_MISSING_STEPS, 10 * len(self.times))
        if gaps[row] > 1 and (too_long or gaps[row] > max(1000, 10 * self.counts[series])):
            raise ValueError(
                f"{self.describe(series)} jumps from {self.times[row - 1]} to {self.times[row]}, {gaps[row]:,} steps, "
                f"with only {self.counts[series]:,} rows in all. Correct the time if it is a typo, or drop the rows on "
                "one side of the gap."
            )
