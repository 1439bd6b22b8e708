"""The fast reader and writer of CSV, against pandas."""

import io
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_tsfm.data import delimited

FIELDS = st.sampled_from(
    ["1.5", "é", "", "a b", '"x,y"', '""', '"q""r"'] * 4 + [" 2", '"', 'a"', '"a"b', '"l\nm"', ","]
)
ROWS = st.lists(st.lists(FIELDS, min_size=2, max_size=2).map(",".join) | st.just(""), min_size=1, max_size=4)


@settings(max_examples=120)
@given(ROWS, st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.sampled_from([1, 9, 1000]))
def test_what_arrow_accepts_it_reads_as_pandas_does(rows, end, last_end, size):
    text = io.TextIOWrapper(io.BytesIO((end.join(["a,b", *rows]) + end * last_end).encode()), "utf-8")
    try:
        with patch.object(delimited, "_PART_BYTES", size):
            fast = pd.concat(delimited._tidy_parts(text, ",", 2))
    except pa.ArrowInvalid:
        assert (
            any(odd in "|".join(rows) for odd in (" 2", '"', ",,"))
            or end == "\r"
            or max(row.count(",") for row in rows) > 1
        )
    else:
        pd.testing.assert_frame_equal(fast, pd.concat(delimited._untidy_parts(text, ",", 2)), check_index_type=False)


@pytest.mark.parametrize("separator", [",", "\t"])
def test_the_writer_writes_what_pandas_does(separator, monkeypatch):
    monkeypatch.setattr(delimited, "COMPACT_ROWS", 3)
    times = pd.date_range("2024-03-31", periods=4, freq="8h")
    table = pd.DataFrame(
        {
            'id, "name"': ["007", 'a,"b"', "tab\tline\nend", None],
            "kind": pd.Categorical(["x", "y", "x", "x"]),
            0: [1, 2, 3, 4],
            "time": times,
            "day": times.normalize(),
            "zoned": times.tz_localize("Europe/Paris"),
            "month": times.to_period("M"),
            "0.5": [-3.0, 0.1 + 0.2, np.nan, 1234567.25],
            "large": [2.5e10, np.nan, -31234567890.123, 1e22],
        }
    )
    for part in (table, table[["0.5"]]):
        delimited.write_delimited(part, text := io.StringIO(), separator)
        assert text.getvalue() == part.to_csv(index=False, sep=separator, lineterminator="\n")


@pytest.mark.parametrize("broken", ['"shop,1,2.5', 'shop,1,"2.5'])
@pytest.mark.parametrize("row", [1000, 399_999])
def test_an_open_quote_in_a_long_file_is_refused_and_loses_no_rows(broken, row, tmp_path):
    lines = ["item_id,step,target", *["shop,1,2.5"] * 400_000]
    lines[row] = broken
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"string starting at row {row}"):
        delimited.read_delimited(tmp_path / "a.csv", False)


@given(st.lists(st.floats(allow_nan=False), min_size=1))
def test_written_numbers_lose_nothing(numbers):
    delimited.write_delimited(pd.DataFrame({"x": numbers}), text := io.StringIO())
    assert list(map(float, text.getvalue().split()[1:])) == numbers
