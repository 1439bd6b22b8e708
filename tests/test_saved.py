"""What earlier releases saved must still open, and give the outputs that they gave. Never regenerate these files."""

import json
import tarfile

import numpy as np
import pytest
from conftest import ROOT
from numpy.testing import assert_allclose

import hf_tsfm

SAVED = ROOT / "tests/saved"
SERIES = [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4]


def outputs(name):
    if name == "grid.npz":
        grid = hf_tsfm.read_grid(name)
        return [
            *grid.values.ravel(),
            *grid.bounds,
            grid.start.value / 1e9,
            grid.calendar.slots,
            *map(len, grid.channels),
        ]
    if name in ("series", "grids"):
        return hf_tsfm.load_series(name)[0]["target"] if name == "series" else hf_tsfm.load_grids(name)["grid"].values
    pipe = hf_tsfm.load(name, device="cpu")
    if name.startswith("unist"):
        return pipe(np.outer(SERIES * 3, SERIES[:6]).reshape(-1, 2, 3), start="2024-01-01", freq="4h")
    if name.startswith("unitime"):
        return pipe(SERIES, prediction_length=4, freq="D", text="power load.")[0]
    answer = pipe.ask(SERIES, "Is there a trend?", choices=["upward", "none"])
    return [*pipe.embed(SERIES)[0], *answer.probabilities.values()]


@pytest.mark.parametrize("archive", sorted(SAVED.glob("*.tar.xz")), ids=lambda path: path.name)
def test_saved_work_opens_and_gives_the_same_outputs(archive, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with tarfile.open(archive) as files:
        files.extractall(filter="data")
    expected = json.loads((tmp_path / "outputs.json").read_text())
    assert len(expected) >= 4
    for name, values in expected.items():
        assert_allclose(outputs(name), values, rtol=1e-4, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("config", [hf_tsfm.UniTimeConfig, hf_tsfm.ChatTimeConfig, hf_tsfm.UniSTConfig])
def test_a_newer_format_asks_for_an_upgrade(config, tmp_path):
    stored = config().to_dict()
    (tmp_path / "config.json").write_text(json.dumps(stored | {"format_version": stored["format_version"] + 1}))
    with pytest.raises(ValueError, match="Upgrade hf-tsfm"):
        hf_tsfm.load(tmp_path)
