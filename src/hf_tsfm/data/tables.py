"""Reads and writes tables: CSV and TSV (also gzipped), Parquet, Excel and JSON Lines."""

import csv
import json
import zlib
from pathlib import Path

import clevercsv
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError

from hf_tsfm.data.delimited import COMPACT_ROWS, opener_of, read_delimited, read_text, write_delimited
from hf_tsfm.data.headers import with_header
from hf_tsfm.files import check_output, replacing, suffix_of
from hf_tsfm.models.frames import notices

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES, ".parquet", ".jsonl", ".ndjson")
OUTPUT_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx", ".json", ".jsonl")
_EXCEL_ROWS = 1_048_575


def _read_parquet(path: Path, compact: bool) -> pd.DataFrame:
    file = pq.ParquetFile(path)
    texts = [each.name for each in file.schema_arrow if each.type in (pa.string(), pa.large_string())]
    is_long = compact and file.metadata.num_rows >= COMPACT_ROWS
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
            table = read_delimited(path, compact)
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
            with opener_of(draft)(draft, "wt", encoding="utf-8", newline="") as text:
                write_delimited(table, text, "\t" if suffix == ".tsv" else ",")
