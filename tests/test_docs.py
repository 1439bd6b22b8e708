"""The manual is true: its code runs, its links lead somewhere, and imports go the way that it draws."""

import ast
import re
import shutil
from pathlib import Path

import pytest
from conftest import ROOT, run
from snippets import blocks_of, run_page

import hf_tsfm

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_CODE = [page for page in PAGES if blocks_of(page)]
PACKAGE = ROOT / "src/hf_tsfm"
LAYERS = ["cli", "training evaluation processes", "hub", "plotting plotting_grids", "data", "files extras", "models"]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.stem)
def test_the_code_of_a_page_runs(page, request, released, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    if re.search("hf-tsfm (benchmark|convert uni)", text):
        golden = request.getfixturevalue("assets") / "golden"
        shutil.copy(golden / "unitime/model.pth", "model_s2036.pth")
        shutil.copy(golden / "unist/base.pkl", "model_best.pkl")
        Path("instruct.json").write_text('{"Illness": "weekly visits."}')
    shutil.copytree(released, "ChengsenWang/ChatTime-1-7B-Chat")
    shutil.copy(released / "prompt.py", ".")
    if "tuned" in text and "--output-dir tuned" not in text:
        hf_tsfm.export("unitime-mini", "tuned")
    if page.stem == "hub":
        run(ROOT / "tests/snippets.py", page, cwd=tmp_path, env=(hub := request.getfixturevalue("hub")).env)
        assert set(hub.files) == {"owner/my-forecaster", "owner/my-series"}
    else:
        run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{each.name}" for each in node.names)


def test_imports_run_one_way():
    rank = {name: place for place, layer in enumerate(LAYERS) for name in layer.split()}
    for path in set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("__*.py")):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        used = {name.split(".")[1] for name in imports_of(path) if name.startswith("hf_tsfm.")} - {"__version__"}
        assert all(rank[name] >= rank[own] and own != "models" for name in used), path
