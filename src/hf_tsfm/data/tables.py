"""Reads and writes tables: CSV and TSV (also gzipped), Parquet, Excel and JSON Lines."""

import csv
import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pandas.api.types import union_categoricals
from python_calamine import CalamineError

from hf_tsfm.data.headers import with_header
from hf_tsfm.files import check_output, replacing, suffix_of
from hf_tsfm.models.frames import notices

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES, ".parquet", ".jsonl", ".ndjson")
OUTPUT_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx", ".json", ".jsonl")
_SAMPLE_LINES = 100
_BLOCK_BYTES, _PART_CELLS, _COMPACT_ROWS = 1_000_000, 1_500_000, 100_000
_REPEATS = 10  # How often an entry must come, on average, for its column to be held as categories.
_WITH_BOM, _WITHOUT_BOM = {"utf_8": "utf_8_sig"}, {"utf_16": "utf_16_le"}
_EXCEL_ROWS = 1_048_575


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """With any line ends. The first block that is not plain ASCII shows the encoding."""
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as stream:
        blocks = iter(lambda: b"".join(stream.readlines(_BLOCK_BYTES)), b"")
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


def _bytes_of(column: pd.Series) -> bytes:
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
    return column.dtype == "str" and len(column) >= _COMPACT_ROWS and _REPEATS * column.nunique() <= len(column)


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


def _read_delimited(path: Path, compact: bool) -> pd.DataFrame:
    with open_text(path) as text:
        sample = [text.readline() for _ in range(_SAMPLE_LINES)]
        dialect = clevercsv.Sniffer().sniff("".join(sample), delimiters=[",", ";", "\t", "|"])
        separator = (dialect and dialect.delimiter) or ","
        width = max(1, *map(len, csv.reader(sample, delimiter=separator)))
        text.seek(0)
        parts = pd.read_csv(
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
        )
        table = with_header(_join((_refuse_swallowed_rows(part, separator) for part in parts), compact))
    table.attrs["decimal"] = {",": ".", ";": ","}.get(separator)
    return table


def _read_parquet(path: Path, compact: bool) -> pd.DataFrame:
    file = pq.ParquetFile(path)
    texts = [each.name for each in file.schema_arrow if each.type in (pa.string(), pa.large_string())]
    is_long = compact and file.metadata.num_rows >= _COMPACT_ROWS
    table = pq.read_table(path, read_dictionary=texts if is_long else None, pre_buffer=False)
    return table.to_pandas(self_destruct=is_long, split_blocks=is_long)


def _read_excel(path: Path) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, engine="calamine", keep_default_na=False, na_values=[""]
    )
    sizes = {name: sheet.count().sum() for name, sheet in sheets.items()}
    largest = max(sizes, key=sizes.__getitem__)
    if sum(map(bool, sizes.values())) > 1:
        notices.warning(f"{path.name} has several sheets; reading the largest, {largest!r}.")
    table = with_header(sheets[largest]).infer_objects()
    table.attrs["decimal"] = "."
    return table


def _read_json_lines(path: Path) -> pd.DataFrame:
    rows = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                rows[number] = {**json.loads(line)}
            except (ValueError, TypeError) as error:
                raise ValueError(f"line {number} is not a JSON object.") from error
    return pd.DataFrame(list(rows.values()), list(rows))


def read_table(path: str | Path, *, compact: bool = False) -> pd.DataFrame:
    """Read a table for `predict_df`. Text stays text, so that an id such as `007` survives.

    Args:
        compact: Hold text that repeats in a long CSV or Parquet file as categories, in a fraction of the memory.
    """
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    suffix = suffix_of(path)
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(TABLE_SUFFIXES)}.")
    try:
        if suffix in TEXT_SUFFIXES:
            table = _read_delimited(path, compact)
        elif suffix in EXCEL_SUFFIXES:
            table = _read_excel(path)
        elif suffix == ".parquet":
            table = _read_parquet(path, compact)
        else:
            table = _read_json_lines(path)
    except (ValueError, TypeError, OSError, EOFError, zlib.error, csv.Error, clevercsv.Error, CalamineError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
    if table.shape[1] == 1 and len(table) and suffix in TEXT_SUFFIXES + EXCEL_SUFFIXES:
        table = table.reindex(range(table.index[0], table.index[-1] + 1))  # Here an empty row is an empty cell.
    table.attrs |= {"file": path.name, "compact": compact}
    pa.default_memory_pool().release_unused()
    return table


def _times_as_text(table: pd.DataFrame, zoned_only: bool) -> pd.DataFrame:
    kinds = ["datetimetz"] if zoned_only else ["datetime", "datetimetz"]
    periods = [name for name, kind in table.dtypes.items() if isinstance(kind, pd.PeriodDtype)]
    return table.astype(dict.fromkeys([*table.select_dtypes(kinds), *periods], "str"))


def write_table(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table in the format of its extension. An existing file is replaced only once the new one is whole."""
    path = check_output(path, OUTPUT_SUFFIXES)
    suffix = suffix_of(path)
    if suffix == ".xlsx" and len(table) > _EXCEL_ROWS:
        raise ValueError(f"The result has {len(table):,} rows, more than Excel holds. Write CSV or Parquet.")
    with replacing(path) as draft:
        if suffix == ".parquet":
            table.to_parquet(draft, index=False)
        elif suffix == ".xlsx":
            with draft.open("wb") as stream, pd.ExcelWriter(stream, "xlsxwriter") as book:
                sheet = book.book.add_worksheet("Sheet1")
                sheet.add_write_handler(
                    str, lambda sheet, *cell: sheet.write_string(*cell)
                )  # Never a formula or a link.
                _times_as_text(table, zoned_only=True).to_excel(book, index=False)
                sheet.autofit()
        elif suffix in (".json", ".jsonl"):
            rows = _times_as_text(table, zoned_only=False).astype(object).where(table.notna(), None).to_dict("records")
            lines = [json.dumps(row, ensure_ascii=False, default=str) for row in rows]
            draft.write_text(
                "\n".join(lines) + "\n" if suffix == ".jsonl" else "[\n" + ",\n".join(lines) + "\n]\n", "utf-8"
            )
        else:
            table.to_csv(draft, index=False, sep="\t" if suffix == ".tsv" else ",")
