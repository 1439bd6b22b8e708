"""Runs the code blocks of a page in order, in the current folder: python tests/snippets.py PAGE."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from hf_tsfm.cli.app import app
from hf_tsfm.training.recipe import build_stages

ROOT = Path(__file__).parents[1]
# What is added to a command that starts so, to keep it short or to fit a stand-in for its input.
ADDED = {
    "train": "--max-steps 2",
    "train chattime-finetune": "--max-steps 1 --max-length 256",
    "benchmark zero-shot": "--set mmd_weekly --stride 24",
    "benchmark long-horizon": "--stride 5000",
    "benchmark short-history": "--set Exchange",
    "dataset context": "--periods 2",
    "convert unitime": "--num-heads 2",
    "convert unist": "--num-heads 4 --decoder-num-heads 2",
    "convert chattime": "--prompts prompt.py",
}


def write_inputs():
    """The files that the pages name."""
    rng, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=24 * 14, freq="h")
    cycle = 20 + 10 * np.sin(np.arange(len(hours)) * np.pi / 12)
    Path("examples").symlink_to(ROOT / "examples")
    sales = pd.read_csv("examples/cafe_sales.csv")
    sales.to_csv("sales.csv", index=False)
    sales.to_parquet("sales.parquet")
    pd.DataFrame({"time": hours, "visits": rng.poisson(cycle)}).to_parquet("visits.parquet")
    pd.DataFrame({"time": hours, "cars": rng.poisson(cycle)})[:48].to_csv("traffic.csv", index=False)
    weather = {"weather": rng.choice(["sun", "rain"], len(hours)), "holiday": hours.day == 1}
    pd.DataFrame({"time": hours, "rides": rng.poisson(cycle), **weather}).to_csv("rides.csv", index=False)
    times = hours.repeat(rng.poisson(cycle))
    places = {"lat": rng.uniform(40.7, 40.8, len(times)), "lon": rng.uniform(-74, -73.9, len(times))}
    pd.DataFrame({"time": times, **places}).to_csv("trips.csv", index=False)
    counts = rng.poisson(cycle[:, None, None], (len(hours), 4, 4))
    np.savez("trips.npz", values=counts, start="2024-01-01", freq="h")
    counts[-5, 0] = -1
    np.savez("sensors.npz", values=counts, start="2024-01-01", freq="h")


def run_command(words):
    """Runs our own. Of any other, it checks that the script, config or make target exists."""
    for word in words:
        assert not word.startswith("scripts/") or (ROOT / word).exists(), word
    if words[0] == "make":
        assert f"\n{words[1]}:" in (ROOT / "Makefile").read_text()
    elif words[0] not in ("pip", "python"):
        words = words[words.index("hf_tsfm" if words[0] == "accelerate" else "hf-tsfm") + 1 :]
        added = ADDED.get(" ".join(words[:2]), ADDED.get(words[0], ""))
        assert not app([*words, *added.split()], standalone_mode=False), words


def blocks_of(page):
    return re.findall(r"```(\w+)\n(.*?)```", Path(page).read_text(), re.DOTALL)


def run_page(page):
    write_inputs()
    names = {}
    for language, code in blocks_of(page):
        if language == "python":
            exec(code, names)
        elif language == "yaml":
            Path("recipe.yaml").write_text(code)
            assert build_stages("recipe.yaml", {"output_dir": "out"})
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_command(shlex.split(line, comments=True))


if __name__ == "__main__":
    run_page(sys.argv[1])
