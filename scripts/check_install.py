"""Installs the package into a clean environment outside the checkout, and uses it as a newcomer would.

Then it removes the package, and runs its exports on the oldest transformers that `pyproject.toml` admits.
"""

import argparse
import csv
import io
import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MODELS = ("unitime-mini", "chattime-small", "unist-mini")
TRIPS = "time,lat,lon\n" + "".join(
    f"2024-01-{1 + row // 240:02} {row // 10 % 24:02}:30,40.{700 + row * 7 % 50},-73.{950 + row * 3 % 41}\n"
    for row in range(2400)
)
FORECASTS = f"""
import json, numpy as np
values, results = 10 + np.sin(np.arange(48) * np.pi / 12), []
for name in {MODELS}:
    pipe = load(name)
    if hasattr(pipe, "predict_grid"):
        results += pipe(values[:, None, None] * [[1, 2]], start="2024-01-01", freq="h").ravel().tolist()
    else:
        results += pipe(values, prediction_length=2, freq="h")[0].ravel().tolist()
print(json.dumps(results))
"""
BY_PACKAGE = "from hf_tsfm import load"
BY_REMOTE_CODE = """
from transformers import pipeline
load = lambda name: pipeline("time-series-forecasting", f"./{name}", trust_remote_code=True)
"""


class Newcomer:
    def __init__(self, folder: Path) -> None:
        venv.create(folder / "env", with_pip=True)
        self.folder = folder
        self.env = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "HF_TSFM_ASSETS")}
        self.env["HF_MODULES_CACHE"] = str(folder / "modules")

    def run(self, line: str, *more: object) -> str:
        program, *words = shlex.split(line)
        print(line, flush=True)
        command = [str(each) for each in (self.folder / "env/bin" / program, *words, *more)]
        done = subprocess.run(command, cwd=self.folder, env=self.env, capture_output=True, text=True)
        expect(done.returncode == 0, done.stderr)
        return done.stdout

    def rows(self, line: str) -> list[dict[str, str]]:
        return list(csv.DictReader(io.StringIO(self.run(line))))


def expect(condition: bool, problem: object) -> None:
    if not condition:
        sys.exit(f"That failed: {problem}")


def use_commands(user: Newcomer) -> None:
    shutil.copy(ROOT / "examples/cafe_sales.csv", user.folder / "sales.csv")
    (user.folder / "trips.csv").write_text(TRIPS)
    (user.folder / "rise.csv").write_text("step,x\n" + "".join(f"{step},{step + step * 7 % 5}\n" for step in range(80)))
    user.run("hf-tsfm train finetune --data sales.csv --max-steps 3 --output-dir tuned")
    for options in ("--plot forecast.png", "--model tuned"):
        rows = user.rows(f"hf-tsfm forecast sales.csv -n 7 {options}")
        expect(len(rows) == 21 and 100 < float(rows[0]["predictions"]) < 500, rows)
    rows = user.rows("hf-tsfm ask rise.csv 'Is there a trend?' --choice upward --choice downward --choice none")
    expect(rows[0]["answer"] == "upward", rows)
    user.run("hf-tsfm rasterize trips.csv --freq 1h --shape 2x2 --output trips.npz")
    rows = user.rows("hf-tsfm forecast trips.npz -n 6")
    expect(50 < sum(float(row["predictions"]) for row in rows) < 70, rows)  # There are ten trips an hour.
    for name in MODELS:
        user.run(f"hf-tsfm export {name} {name}")


def use_oldest_transformers(user: Newcomer) -> None:
    expected = json.loads(user.run("python -c", BY_PACKAGE + FORECASTS))
    (oldest,) = re.findall(r'"transformers>=([\d.]+)', (ROOT / "pyproject.toml").read_text())
    user.run("pip uninstall --yes hf-tsfm")
    user.run(f"pip install --no-compile transformers=={oldest}")
    found = json.loads(user.run("python -c", BY_REMOTE_CODE + FORECASTS))
    expect(all(math.isclose(*pair, rel_tol=1e-3) for pair in zip(found, expected, strict=True)), (found, expected))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true", help="Install the last commit by its git URL, not a wheel.")
    from_git = parser.parse_args().git
    with tempfile.TemporaryDirectory() as folder:
        user = Newcomer(Path(folder))
        if not from_git:
            user.run("pip wheel --no-deps", ROOT)
        source = f"git+{ROOT.as_uri()}" if from_git else next(user.folder.glob("*.whl"))
        user.run("pip install --no-compile --constraint", ROOT / "constraints.txt", source)
        use_commands(user)
        use_oldest_transformers(user)
    print("The installed package works.")


if __name__ == "__main__":
    main()
