"""Reads and writes delimited text."""

import csv
import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from pandas.api.types import union_categoricals

from hf_tsfm.data.headers import with_header

COMPACT_ROWS = 20_000
_SAMPLE_LINES, _SAMPLE_BYTES = 100, 1_000_000
_PART_BYTES, _PART_CELLS = 16_000_000, 1_500_000
_REPEATS = 10  # How often an entry must come, on average, for its column to be held as categories.
_WITH_BOM, _WITHOUT_BOM = {"utf_8": "utf_8_sig"}, {"utf_16": "utf_16_le"}


def opener_of(path: Path) -> Any:
    return gzip.open if path.suffix.lower() == ".gz" else open


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """With any line ends. The first block that is not plain ASCII shows the encoding."""
    opener = opener_of(path)
    with opener(path, "rb") as stream:
        blocks = iter(lambda: stream.read(_SAMPLE_BYTES) + stream.readline(), b"")
        sample = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
        sample = sample[: len(sample) // 2 * 2] if b"\0" in sample else sample
    matches = charset_normalizer.from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    try:
        if match is None or "\0" in str(match):
            raise UnicodeError
        with opener(
            path, "rt", encoding=(_WITH_BOM if match.bom else _WITHOUT_BOM).get(match.encoding, match.encoding)
        ) as text:
            yield text
    except UnicodeError as error:
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252.") from error


def read_text(path: Path) -> str:
    with open_text(path) as text:
        return text.read()


def _bytes_of(column: Any) -> bytes:
    """All of a column's text, which is searched far faster in one piece."""
    return b"".join(chunk.buffers()[2] or b"" for chunk in pa.chunked_array(column).chunks)


def _refuse_swallowed_rows(sheet: pd.DataFrame, separator: str) -> pd.DataFrame:
    """A quoted field may span lines, but not lines that look like whole rows of the table."""
    whole_row = rf"\n[^\n]*\d(?:[^\n]*{re.escape(separator)}){{{max(1, sheet.shape[1] - 1)}}}"
    broken = [column for _, column in sheet.items() if b"\n" in _bytes_of(column)]
    if broken and (swallowed := pd.concat([each.str.contains(whole_row) for each in broken], axis=1).any(axis=1)).any():
        raise ValueError(
            f"a quote in row {swallowed.idxmax() + 1} is not closed until a later row. Close or remove it."
        )
    return sheet


def _repeats(column: pd.Series) -> bool:
    return column.dtype == "str" and len(column) >= COMPACT_ROWS and _REPEATS * column.nunique() <= len(column)


def _join(parts: Iterable[pd.DataFrame], compact: bool) -> pd.DataFrame:
    """With `compact`, columns of text that repeats become categories before the next part is read."""
    kept, names = [], None
    for part in parts:
        names = [name for name in part if compact and _repeats(part[name])] if names is None else names
        kept.append(part.astype(dict.fromkeys(names, "category")) if names else part)
    if len(kept) == 1:
        return kept[0]
    joined = {name: union_categoricals([part.pop(name) for part in kept]) for name in names or []}
    return pd.concat([pd.concat(kept), pd.DataFrame(joined)], axis=1)[sorted([*kept[0], *joined])]


def _tidy_parts(text: TextIO, separator: str, width: int) -> Iterator[pd.DataFrame]:
    """Raises `ArrowInvalid` unless this is UTF-8, every row is one whole line, and no field starts with a space."""
    names, rows, stream = [str(column) for column in range(width)], 0, text.buffer
    options = (
        pyarrow.csv.ReadOptions(column_names=names, block_size=max(_PART_BYTES // 4, _SAMPLE_BYTES)),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), null_values=[""], strings_can_be_null=True
        ),
    )
    stream.seek(0)
    while (lines := stream.read(_PART_BYTES)) or not rows:
        lines = b"".join([lines, end := stream.readline(), b"" if (end or lines).endswith(b"\n") else b"\n"])
        table = pyarrow.csv.read_csv(pa.BufferReader(lines), *options)
        cells = pa.chunked_array([chunk for column in table.columns for chunk in column.chunks])
        letters = _bytes_of(cells)
        if len(table) != np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")):
            raise pa.ArrowInvalid  # After an open quote, Arrow drops the rest of a block without a word.
        if any(each in letters for each in b"\0\r\n") or pc.any(pc.starts_with(cells, " ")).as_py():
            raise pa.ArrowInvalid
        yield table.to_pandas().set_axis(range(width), axis=1).set_axis(range(rows, rows + len(table)))
        rows += len(table)


def _untidy_parts(text: TextIO, separator: str, width: int) -> Iterator[pd.DataFrame]:
    text.seek(0)
    for part in pd.read_csv(
        text,
        sep=separator,
        names=range(width),
        dtype="str",
        index_col=False,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
        chunksize=max(_PART_CELLS // width, 1000),
        low_memory=False,
    ):
        yield _refuse_swallowed_rows(part, separator)


def read_delimited(path: Path, compact: bool) -> pd.DataFrame:
    with open_text(path) as text:
        sample = [text.readline() for _ in range(_SAMPLE_LINES)]
        dialect = clevercsv.Sniffer().sniff("".join(sample), delimiters=[",", ";", "\t", "|"])
        separator = (dialect and dialect.delimiter) or ","
        width = max(1, *map(len, csv.reader(sample, delimiter=separator)))
        try:
            sheet = _join(_tidy_parts(text, separator, width), compact)
        except pa.ArrowInvalid:  # Arrow is several times faster, but only pandas reads titles and ragged rows.
            sheet = _join(_untidy_parts(text, separator, width), compact)
    table = with_header(sheet)
    table.attrs["decimal"] = {",": ".", ";": ","}.get(separator)
    return table


def _number_fields(numbers: pd.Series) -> Any:
    texts = pa.array(numbers).cast(pa.string())
    if (powers := pc.match_substring(texts, "e+").fill_null(False)).true_count:  # Arrow uses these from 1e10 on.
        spelled = pa.array(list(map(repr, numbers[powers.to_numpy(False)].tolist())))
        texts = pc.replace_with_mask(texts, powers, spelled)
    whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
    return pc.if_else(whole, pc.binary_join_element_wise(texts, ".0", ""), texts)


def _text_fields(column: Any, separator: str) -> Any:
    codes, entries = pd.factorize(column)
    texts = pd.Series(entries).astype("str")
    texts = texts.mask(texts.str.contains(f'[{separator}"\r\n]'), '"' + texts.str.replace('"', '""') + '"')
    return pa.DictionaryArray.from_arrays(codes, pa.array(texts.tolist(), pa.string()), codes < 0)


def write_delimited(table: pd.DataFrame, text: TextIO, separator: str = ",") -> None:
    """Several times faster than `to_csv`: Arrow spells the numbers, and other entries are spelled once."""
    text.write(separator.join(_text_fields(table.columns, separator).to_pylist()) + "\n")
    empty = '""' if table.shape[1] == 1 else ""  # An empty line would be no row.
    columns = [each if each.dtype == "float64" else _text_fields(each, separator) for _, each in table.items()]
    for rows in (slice(first, first + COMPACT_ROWS) for first in range(0, len(table), COMPACT_ROWS)):
        fields = [
            _number_fields(each.iloc[rows]) if isinstance(each, pd.Series) else each[rows].dictionary_decode()
            for each in columns
        ]
        lines = pc.binary_join_element_wise(*fields, separator, null_handling="replace", null_replacement=empty)
        text.write("\n".join(lines.to_pylist()) + "\n")
