"""The long-horizon benchmarks, with their standard splits and where to download them."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from datasets import Dataset
from huggingface_hub import cached_assets_path

from hf_tsfm.data.assets import VARIABLE, find_asset
from hf_tsfm.data.series import series_dataset
from hf_tsfm.files import download, replacing
from hf_tsfm.models.frames import notices

HOST = "https://raw.githubusercontent.com"
_ETT = "zhouhaoyi/ETDataset/1d16c8f4f943/ETT-small"
_READY = "readytensor/rt-datasets-long-horizon-forecasting/a4435ab43cf8/datasets/raw"
_PARK = "junwoopark92/Self-Supervised-Contrastive-Forecsating/f394705adbf5/dataset"
_TIMESNET = "Huzijiao/Ethereum-gas-price-analysis-TimesNet/d59beedf237c/dataset"


@dataclass(frozen=True)
class Benchmark:
    """
    Args:
        file: Its name under `data/benchmarks` of the assets folder.
        address: A public copy, as repository, commit and path under `HOST`.
        month: Rows in 30 days, for the ETT sets, which split into 12, 4 and 4 such months. Others split 70/10/20.
    """

    file: str
    address: str
    freq: str
    credit: str
    month: int | None = None
    context_length: int = 96
    horizons: tuple[int, ...] = (96, 192, 336, 720)

    def splits(self, rows: int) -> tuple[int, int, int]:
        """The rows at which training, validation and test end."""
        if self.month:
            return 12 * self.month, 16 * self.month, 20 * self.month
        return int(rows * 0.7), rows - int(rows * 0.2), rows


_ZHOU, _LAI = "Zhou et al. (Informer), CC BY-ND 4.0", "Lai et al. (LSTNet)"
BENCHMARKS = {
    "ETTh1": Benchmark("ETTh1.csv", f"{_ETT}/ETTh1.csv", "h", _ZHOU, 720),
    "ETTh2": Benchmark("ETTh2.csv", f"{_ETT}/ETTh2.csv", "h", _ZHOU, 720),
    "ETTm1": Benchmark("ETTm1.csv.gz", f"{_READY}/ettm1/ETTm1.csv.gz", "15min", _ZHOU, 2880),
    "ETTm2": Benchmark("ETTm2.csv.gz", f"{_READY}/ettm2/ETTm2.csv.gz", "15min", _ZHOU, 2880),
    "Electricity": Benchmark(
        "electricity_subset_0_OT.csv.gz", f"{_TIMESNET}/electricity/electricity.csv", "h", f"UCI; {_LAI}"
    ),
    "Exchange": Benchmark("exchange_rate.csv", f"{_PARK}/exchange_rate/exchange_rate.csv", "D", _LAI),
    "Weather": Benchmark("weather.csv.gz", f"{_READY}/weather/weather.csv.gz", "10min", "MPI for Biogeochemistry"),
    "Illness": Benchmark(
        "national_illness.csv", f"{_PARK}/illness/national_illness.csv", "W", "US CDC", None, 36, (24, 36, 48, 60)
    ),
}

# Averaged over the four horizons, from Liu et al. (2024). Their Electricity has all 321 clients, so it is left out.
UNITIME_PAPER_MSE = {
    "ETTh1": 0.442,
    "ETTh2": 0.378,
    "ETTm1": 0.385,
    "ETTm2": 0.293,
    "Exchange": 0.364,
    "Weather": 0.253,
    "Illness": 2.137,
}


def _locate(benchmark: Benchmark) -> Path:
    name = Path(benchmark.address).name
    if path := find_asset(f"benchmarks/{name}") or find_asset(f"benchmarks/{benchmark.file}"):
        return path
    path = cached_assets_path("hf_tsfm", "benchmarks") / name
    if not path.exists():
        address = f"{HOST}/{benchmark.address}"
        notices.warning(f"Downloading {address}")
        with replacing(path) as draft:
            draft.write_bytes(
                download(address, f"Save it under data/benchmarks in a folder, and set {VARIABLE} to that.")
            )
    return path


def load_benchmark(name: str) -> Dataset:
    """One series per column, in row order and uncleaned, as the published scores take them."""
    if name not in BENCHMARKS:
        raise ValueError(f"There is no benchmark {name!r}. Choose one of {', '.join(BENCHMARKS)}.")
    table = pd.read_csv(_locate(BENCHMARKS[name]), index_col=0, encoding_errors="replace")
    count = table.shape[1]
    columns = list(table.to_numpy(float).T)
    return series_dataset(
        table.columns, [pd.Timestamp(table.index[0])] * count, [BENCHMARKS[name].freq] * count, columns
    )
