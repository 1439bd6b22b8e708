"""Reads and writes tables: CSV and TSV (also gzipped), Parquet, Excel and JSON Lines."""

import csv
import gzip
import io
import json
import re
import zlib
from pathlib import Path

import charset_normalizer
import clevercsv
import pandas as pd
from python_calamine import CalamineError

from hf_tsfm.data.headers import with_header
from hf_tsfm.files import check_output, replacing, suffix_of
from hf_tsfm.models.frames import notices

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, *EXCEL_SUFFIXES, ".parquet", ".jsonl", ".ndjson")
OUTPUT_SUFFIXES = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx", ".json", ".jsonl")
_SAMPLE_LINES = 100
_EXCEL_ROWS = 1_048_575


def read_text(path: Path) -> str:
    content = gzip.decompress(path.read_bytes()) if path.suffix.lower() == ".gz" else path.read_bytes()
    matches = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset, default=None)
    if match is None or "\0" in (text := str(match)):
        raise ValueError("it is not text in UTF-8, UTF-16 or Windows-1252.")
    return text


def _refuse_swallowed_rows(sheet: pd.DataFrame, separator: str) -> None:
    """A quoted field may span lines, but not lines that look like whole rows of the table."""
    whole_row = rf"\n[^\n]*\d(?:[^\n]*{re.escape(separator)}){{{max(1, sheet.shape[1] - 1)}}}"
    swallowed = sheet.apply(lambda column: column.str.contains(whole_row)).any(axis=1)
    if swallowed.any():
        raise ValueError(
            f"a quote in row {swallowed.idxmax() + 1} is not closed until a later row. Close or remove it."
        )


def _read_delimited(path: Path) -> pd.DataFrame:
    stream = io.StringIO(read_text(path), newline=None)
    sample = [stream.readline() for _ in range(_SAMPLE_LINES)]
    dialect = clevercsv.Sniffer().sniff("".join(sample), delimiters=[",", ";", "\t", "|"])
    separator = (dialect and dialect.delimiter) or ","
    width = max(1, *map(len, csv.reader(sample, delimiter=separator)))
    stream.seek(0)
    sheet = pd.read_csv(
        stream,
        sep=separator,
        names=range(width),
        dtype="str",
        index_col=False,
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=False,
    )
    if len(sheet) < stream.getvalue().count("\n"):
        _refuse_swallowed_rows(sheet, separator)
    table = with_header(sheet)
    table.attrs["decimal"] = {",": ".", ";": ","}.get(separator)
    return table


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
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        if line.strip():
            try:
                rows[number] = {**json.loads(line)}
            except (ValueError, TypeError) as error:
                raise ValueError(f"line {number} is not a JSON object.") from error
    return pd.DataFrame(list(rows.values()), list(rows))


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a table for `predict_df`. Text stays text, so that an id such as `007` survives."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise ValueError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    suffix = suffix_of(path)
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"Cannot tell the format of {path}. Its name must end in one of {', '.join(TABLE_SUFFIXES)}.")
    try:
        if suffix in TEXT_SUFFIXES:
            table = _read_delimited(path)
        elif suffix in EXCEL_SUFFIXES:
            table = _read_excel(path)
        elif suffix == ".parquet":
            table = pd.read_parquet(path)
        else:
            table = _read_json_lines(path)
    except (ValueError, TypeError, OSError, EOFError, zlib.error, csv.Error, clevercsv.Error, CalamineError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
    if table.shape[1] == 1 and len(table) and suffix in TEXT_SUFFIXES + EXCEL_SUFFIXES:
        table = table.reindex(range(table.index[0], table.index[-1] + 1))  # Here an empty row is an empty cell.
    table.attrs["file"] = path.name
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
