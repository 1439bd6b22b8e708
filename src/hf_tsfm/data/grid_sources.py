"""Grids from wherever they are: files, folders, the Hub, the benchmark's or the generator."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from datasets import Dataset

from hf_tsfm.data.assets import require_asset
from hf_tsfm.data.grid_files import read_grid
from hf_tsfm.data.grids import Grid, dataset_grids
from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.sources import describe_source, read_splits
from hf_tsfm.data.synthetic_grids import synthetic_grids
from hf_tsfm.data.tables import TABLE_SUFFIXES
from hf_tsfm.files import GRID_SUFFIXES, suffix_of

_EAST_NET, _STDN = "Wang et al. (2022), EAST-Net", "Yao et al. (2019), STDN"
_STHSL = "Li et al. (2022), STHSL, from police reports"
BENCHMARK_GRIDS = {
    "taxi_nyc_2015": _EAST_NET,
    "bike_nyc_2015": _EAST_NET,
    "taxi_dc_2015": _EAST_NET,
    "bike_dc_2015": _EAST_NET,
    "taxi_nyc_2014": "Fiorini et al. (2021)",
    "taxi_nyc_2015jan": "NYC Taxi and Limousine Commission",
    "taxi_nyc_stdn": _STDN,
    "bike_nyc_stdn": _STDN,
    "taxi_boston_2012": "Yao et al. (2019), MetaST",
    "bike_sf_2014": "Bay Area Bike Share, through the R package bikeshare14",
    "crime_chicago_2016": _STHSL,
    "crime_nyc_2014": _STHSL,
}
_BENCHMARK, _SYNTHETIC = "grid:", "synthetic:grids"


def benchmark_grid(name: str) -> Grid:
    """Its `splits` are at 70% and 80% of its steps."""
    if name not in BENCHMARK_GRIDS:
        raise ValueError(f"There is no grid {name!r}. Choose one of {', '.join(BENCHMARK_GRIDS)}.")
    grid = read_grid(require_asset(f"grids/{name}.npz"))
    return replace(grid, splits=(len(grid.values) * 7 // 10, len(grid.values) * 8 // 10))


def _grid_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in GRID_SUFFIXES)


def names_grids(source: str) -> bool:
    """Whether a source's name shows that it holds grids, or it is a folder with grid files and no tables."""
    if (path := Path(source).expanduser()).is_dir():
        return bool(_grid_files(path)) and not any(suffix_of(each) in TABLE_SUFFIXES for each in path.iterdir())
    return source.startswith((_BENCHMARK, _SYNTHETIC)) or path.suffix.lower() in (*GRID_SUFFIXES, ".json")


def grid_credit(source: Any, credit: str | None = None) -> dict[str, str]:
    """A name and a credit for cards."""
    if isinstance(source, str) and (name := source.removeprefix(_BENCHMARK)) != source:
        return {"name": name, "credit": BENCHMARK_GRIDS.get(name, "")}
    return describe_source(source, credit)


def load_grids(source: Any, *, seed: int = 0, **options: Any) -> dict[str, Grid]:
    """Grids by name.

    Args:
        source: A `Grid`, a dataset of grids, a grid file, a folder of them, a built dataset, a Hub id, `grid:NAME` or
            `synthetic:grids:COUNT`.
        seed: For synthetic grids.
        options: For files, those of [`read_grid`].
    """
    if isinstance(source, Grid):
        return {"data": source}
    if isinstance(source, Dataset):
        return dataset_grids(source)
    if not isinstance(source, str | Path):
        raise ValueError(f"Expected grids, not {type(source).__name__}.")
    source, path = str(source), Path(source).expanduser()
    if source.startswith(_BENCHMARK):
        return {(name := source.removeprefix(_BENCHMARK)): benchmark_grid(name)}
    if source.startswith(_SYNTHETIC):
        if not (count := source.removeprefix(_SYNTHETIC)[1:] or "20").isdigit():
            raise ValueError(f"Write a synthetic source as {_SYNTHETIC}:COUNT, not {source}.")
        return synthetic_grids(int(count), seed)
    files = _grid_files(path)
    if files or names_grids(source) or (path.is_file() and path.suffix != ".parquet"):
        names = unique_names([each.stem for each in files or [path]])
        return {name: read_grid(each, **options) for name, each in zip(names, files or [path], strict=True)}
    if "train" not in (splits := read_splits(source)):
        raise ValueError(f"{source} holds no grids.")
    return dataset_grids(splits["train"])


def join_grids(parts: list[dict[str, Grid]]) -> dict[str, Grid]:
    names, grids = zip(*(pair for part in parts for pair in part.items()), strict=True)
    return dict(zip(unique_names(list(names)), grids, strict=True))
