"""Time and columns of DataFrames."""

import numpy as np
import pandas as pd
import pytest
from conftest import seasonal
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from hf_tsfm.models import date_formats
from hf_tsfm.models.frames import TableOptions, to_panel

FREQS = [
    "s",
    "min",
    "15min",
    "h",
    "6h",
    "D",
    "2D",
    "B",
    "W-MON",
    "W-SUN",
    "2W-FRI",
    "MS",
    "ME",
    "BME",
    "BMS",
    "SMS",
    "QS",
    "QE",
]
FREQS += ["QS-FEB", "YS", "YE", "YE-JUN", "100ms"]


def table(times, values=None):
    return pd.DataFrame(
        {"timestamp": times, "target": np.arange(len(times), dtype=float) if values is None else values}
    )


def panel_of(frame, **options):
    return to_panel(frame, TableOptions(**options))


def future(frame, steps=3, **options):
    panel = panel_of(frame, **options)
    return list(panel.times(np.zeros(steps, int), len(panel.values[0]) + np.arange(steps)))


@settings(max_examples=300)
@given(
    st.sampled_from(FREQS),
    st.dates(pd.Timestamp("1960-01-01").date(), pd.Timestamp("2030-01-01").date()),
    st.sampled_from([None, "Europe/Berlin", "America/New_York"]),
    st.sets(st.integers(1, 28), max_size=5),
    st.booleans(),
)
def test_future_times_continue_as_pandas_would(freq, start, zone, dropped, tell):
    times = pd.date_range(start, periods=40, freq=freq, tz=zone)
    frame = table(times[:30]).drop(index=list(dropped)).sample(frac=1, random_state=0)
    options = {"freq": freq} if tell else {}
    assert future(frame, 10, **options) == list(times[30:])
    assert_array_equal(panel_of(frame, **options).values[0], [np.nan if row in dropped else row for row in range(30)])


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2024-01-15", "2024-02-15", "2024-03-15"], "2024-04-15"),
        (["2023-12-30", "2024-01-30", "2024-02-29"], "2024-03-30"),
        (["Jan 2024", "Feb 2024", "Mar 2024"], "2024-04-01"),
        (["May 2024", "June 2024", "July 2024"], "2024-08-01"),
        (["2024Q1", "2024Q2"], "2024-07-01"),
        (["Q3 2023", "Q4 2023"], "2024-01-01"),
        (["2024-W01", "2024-W02"], "2024-01-15"),
        (["30/12/2024", "31/12/2024"], "2025-01-01"),
        (["12/30/24", "12/31/24"], "2025-01-01"),
        (["2024/1/5 0:00", "2024/1/5 1:00"], "2024-01-05 02:00"),
        (["1/13/2024 11:00 AM", "1/13/2024 12:00 PM"], "2024-01-13 13:00"),
        ([20240130, 20240131], "2024-02-01"),
        ([f"01/{month:02}/{year}" for year in (2022, 2023) for month in range(1, 13)], "2024-01-01"),
        (["2024-03-30T00:00+01:00", "2024-03-31T00:00+01:00", "2024-04-01T00:00+02:00"], "2024-04-02T00:00+02:00"),
        (pd.date_range("2024-01-01", periods=3).date, "2024-01-04"),
    ],
)
def test_dates_as_people_write_them(times, expected):
    assert future(table(times), 1) == [pd.Timestamp(expected)]


def test_years_integers_and_periods_stay_what_they_are():
    assert future(pd.DataFrame({"Year": ["2018", "2019"], "x": [1, 2]})) == [2020, 2021, 2022]
    assert future(table([10, 20, 40])) == [50, 60, 70]
    assert future(table(pd.period_range("2024Q1", periods=3, freq="Q")), 1) == [pd.Period("2024Q4")]
    assert future(pd.DataFrame({"x": [1.5, 2.5]})) == [2, 3, 4]


def test_a_zone_is_kept_across_daylight_saving(pipe):
    times = pd.date_range("2024-10-24", periods=120, freq="h", tz="Europe/Berlin")
    assert pd.DatetimeIndex(pipe.predict_df(table(times[:60]), prediction_length=60)["timestamp"]).equals(times[60:])


@pytest.mark.parametrize(("zone", "start"), [("Europe/Berlin", "2024-10-27"), ("America/Chicago", "2024-11-03")])
def test_the_repeated_hour_in_clock_time_is_averaged(zone, start):
    times = pd.date_range(start, periods=6, freq="h", tz=zone).tz_localize(None)
    assert_array_equal(panel_of(table(times)).values[0], table(times).groupby("timestamp")["target"].mean())


def test_repeated_times_collapse_or_aggregate():
    times = pd.to_datetime(["2024-01-01", "2024-01-02", "2024-01-02", "2024-01-03"])
    assert_array_equal(panel_of(table(times, [1, 2, 2, 3])).values[0], [1, 2, 3])
    assert_array_equal(panel_of(table(times, [1, 2, 2, np.nan]), aggregate="sum").values[0], [1, 4, np.nan])
    with pytest.raises(ValueError, match=r"2 rows at 2024-01-02.*`timestamp_column`.*`aggregate`"):
        panel_of(table(times, [1, 2, 5, 3]))


def test_missing_times_and_text_columns_get_one_notice_each(wide, caplog):
    panel = panel_of(wide.drop(index=[5, 6, 50]).assign(note="ok", site="a"))
    assert panel.targets == ["load", "temp"]
    assert [record.getMessage() for record in caplog.records] == [
        "Columns not forecast (they hold text): 'note', 'site'.",
        "3 of 200 time steps have no row, and count as unobserved.",
    ]


@pytest.mark.parametrize("ids", [["b", "007", "a"], [3, 1, 2], pd.Categorical(["z", "x", "y"])])
@pytest.mark.parametrize(
    "names", [("item_id", "timestamp", "target"), ("unique_id", "ds", "y"), ("store_id", "Day", "units")]
)
def test_long_frames_keep_ids_names_and_order(pipe, ids, names):
    series, times = [seasonal(40, 7, seed) for seed in range(3)], pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame(
        dict(zip(names, [pd.Series(ids).repeat(40).array, np.tile(times, 3), np.concatenate(series)], strict=True))
    )
    before = frame.copy()
    result = pipe(frame, prediction_length=2)
    assert list(result) == [*names[:2], "target_name", "predictions", "0.1", "0.5", "0.9"]
    assert (result[names[0]].tolist()[::2], result[names[0]].dtype) == (list(ids), frame[names[0]].dtype)
    assert_allclose(result["predictions"], pipe(series, prediction_length=2, freq="D")[1].ravel())
    assert_frame_equal(frame, before)
    assert_frame_equal(pipe(frame.set_index(list(names[:2])), prediction_length=2), result)


def test_series_have_their_own_steps_and_short_ones_borrow():
    parts = {
        "h": pd.date_range("2024-01-01", periods=50, freq="h"),
        "MS": pd.date_range("2020-01-01", periods=9, freq="MS"),
    }
    parts |= {
        "one": pd.to_datetime(["2024-01-01 05:00"]),
        "two": pd.to_datetime(["2024-01-01 05:00", "2024-01-01 08:00"]),
    }
    panel = panel_of(pd.concat(table(times).assign(item_id=name) for name, times in parts.items()))
    assert panel.freqs == ["h", "MS", "h", "h"]


def test_wide_frames_take_a_column_or_an_index(pipe, wide):
    result = pipe.predict_df(wide, prediction_length=3, quantile_levels=[0.25])
    assert list(result) == ["date", "target_name", "predictions", "0.25"]
    assert result["target_name"].tolist() == ["load"] * 3 + ["temp"] * 3
    assert_frame_equal(
        pipe.predict_df(wide.set_index("date")[::-1], prediction_length=3, quantile_levels=[0.25]), result
    )


@pytest.mark.parametrize("hours", [[22, 23, 24], ["22:00", "23:00", "24:00"], ["10:00 PM", "11:00 PM", "24:00"]])
def test_date_and_hour_columns_and_a_missing_code(hours):
    frame = pd.DataFrame({"Date": "13/01/2024", "Hour": hours, "x": [1, -9999, 3]})
    options = {"timestamp_column": ["date", "hour"], "missing": -9999}
    assert future(frame, 1, **options) == [pd.Timestamp("2024-01-14 01:00")]
    assert_array_equal(panel_of(frame, **options).values[0], [1, np.nan, 3])


DAYS = pd.date_range("2024-01-01", periods=12)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (table(DAYS), {"freq": "h"}, "data's step is D"),
        (table(DAYS), {"freq": "W"}, "2024-01-02.*not on a grid"),
        (table(DAYS[:1]), {}, "single row"),
        (
            table(DAYS.insert(4, pd.Timestamp("2024-01-04 07:13"))),
            {},
            "2024-01-04 00:00:00 is followed by 2024-01-04 07:13",
        ),
        (table([*pd.date_range("2024-01-01", periods=9, freq="min"), pd.Timestamp("2204-01-01")]), {}, "jumps from"),
        (table(DAYS.strftime("%d/%m/%Y")), {}, "`date_order`"),
        (table(["2024-01-01", "soon"]), {}, "'soon' in row 1"),
        (table(["2024-01-01", None]), {}, "empty in row 1"),
        (table(DAYS[:3], [1, "many", 3]), {}, "'many' in row 1"),
        (table(DAYS[:2], ["1,234", "2,345"]), {}, "`decimal`"),
        (table(DAYS), {"target": "sales"}, "no column 'sales'"),
        (pd.DataFrame({"start": DAYS, "end": DAYS, "x": 1}), {}, "'start', 'end'"),
        (
            pd.DataFrame({"date": DAYS.repeat(2), "a": ["p", "q"] * 12, "b": ["r", "s"] * 12, "x": 1}),
            {},
            "id: 'a', 'b'",
        ),
        (table(DAYS).assign(item_id="a", target=np.nan), {}, "Series 'a' has no observed value"),
        (table(DAYS), {"future_df": table(DAYS)}, "not supported yet"),
        (table(pd.date_range("2000", periods=5, freq="YS")), {"prediction_length": 9000}, "year 9999"),
    ],
)
def test_unclear_tables_say_why(pipe, frame, options, message):
    with pytest.raises(ValueError, match=message):
        pipe.predict_df(frame, **options)


def test_options_settle_what_is_ambiguous():
    assert future(table(DAYS.strftime("%d/%m/%Y")), 1, date_order="dmy") == [pd.Timestamp("2024-01-13")]
    assert future(table(DAYS.strftime("%d/%m/%Y")), 1, date_order="mdy") == [pd.Timestamp("2025-01-01")]
    assert future(table(DAYS[[0, 2]]), 1, freq="D") == [pd.Timestamp("2024-01-04")]
    assert panel_of(table(DAYS[:2], ["1,234", "2,345"]), decimal=",").values[0].tolist() == [1.234, 2.345]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"date": pd.date_range("1949", "1960-12", freq="MS").strftime("%b-%y")}, "1961-01-01"),
        ({"date": pd.date_range("1962", "1975-12", freq="MS").strftime("%m/%d/%y")}, "1976-01-01"),
        ({"date": pd.date_range("2024", periods=70).strftime("%y-%m-%d")}, "2024-03-11"),
        ({"date": ["Aug 2023", "Sept 2023"]}, "2023-10-01"),
        ({"date": ["2024-01-01 23:00", "2024-01-01 24:00"]}, "2024-01-02 01:00"),
        ({"date": ["13/01/2024", "13/01/2024 01:00"]}, "2024-01-13 02:00"),
        ({"Order Date": ["Tue 02 Jan 2024", "Mon 01 Jan 2024"]}, "2024-01-03"),
        ({"trade_date": [20240229, 20240228]}, "2024-03-01"),
        ({"week": [202351, 202352]}, "2024-01-01"),
        ({"timestamp": [1709251200, 1709254800]}, "2024-03-01 02:00"),
        ({"date": [1709251200000, 1709337600000]}, "2024-03-03"),
        ({"Year": 2023, "Quarter": [3, 4]}, "2024-01-01"),
        ({"Year": 2023, "Week": [1, 2]}, "2023-01-16"),
        ({"Year": 2023, "Month": ["November", "Dec"]}, "2024-01-01"),
    ],
)
def test_short_and_split_dates(columns, expected):
    options = {"timestamp_column": list(columns)} if len(columns) > 1 else {}
    assert future(pd.DataFrame(columns).assign(x=1.5), 1, **options) == [pd.Timestamp(expected)]


def test_years_that_could_be_days_or_months():
    assert future(table(["2009-10", "2010-11", "2011-12"]), 1) == [2012]
    for times, message in {"%y-%m-%d": "`date_order`", "%b-%d": "day or a year"}.items():
        with pytest.raises(ValueError, match=message):
            panel_of(table(DAYS.strftime(times)))


def test_an_unnamed_index_of_times_is_the_time(pipe):
    frame = pd.DataFrame({"x": seasonal(12), "day": DAYS.day[::-1], "updated": DAYS[::-1]}, index=DAYS)
    assert future(frame, 1, target="x") == [pd.Timestamp("2024-01-13")]
    both = panel_of(pd.DataFrame({"x": range(24)}, index=pd.MultiIndex.from_product([["a", "b"], DAYS])))
    assert (both.ids.tolist(), both.freqs) == (["a", "b"], ["D", "D"])
    assert_array_equal(pipe(frame["x"][::-1])[1], pipe(frame["x"].tolist())[1])
    assert panel_of(pd.concat({"p": frame[["x"]], "q": frame[["x"]]}, axis=1)).targets == ["p/x", "q/x"]


def test_labels_are_ids_only_if_they_mark_separate_series():
    assert panel_of(table(DAYS).assign(manager_id=["M1", "M2"] * 6)).ids is None
    assert panel_of(table(DAYS).assign(season=["wet"] * 6 + ["dry"] * 6)).ids is None
    apart = table(DAYS.append(DAYS + pd.Timedelta(days=90))).assign(store=["A"] * 12 + ["B"] * 12)
    assert panel_of(apart).ids.tolist() == ["A", "B"]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S+02:00"])
@pytest.mark.parametrize("last", [None, "2025-02-30", "2025-01-01 24:00", "2025-01-01 10:00Z", "2025-1-2", "", "now"])
def test_a_long_column_of_iso_dates_reads_as_a_short_one_does(form, last, monkeypatch):
    texts = pd.date_range("2024-01-01 05:06:07.25", periods=150).strftime(form).tolist() + [last] * (last is not None)
    fast = date_formats.parse_dates(pd.Index(texts, dtype="str"), "ISO8601")
    monkeypatch.setattr(date_formats, "_PROBE", 1000)
    pd.testing.assert_index_equal(fast, date_formats.parse_dates(pd.Index(texts, dtype="str"), "ISO8601"))


@pytest.mark.parametrize("word", ["now", "today"])
def test_a_word_for_the_present_is_not_a_date(word):
    with pytest.raises(ValueError, match=f"{word}' in row 2, which is not a date"):
        to_panel(pd.DataFrame({"date": ["2024-01-01", "2024-01-02", word], "x": 1.0}), TableOptions())
