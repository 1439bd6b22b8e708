"""Renders `hub_cards/` from the released models and datasets. With --check, fails if a card there is stale."""

import shutil
import sys
import tempfile
from pathlib import Path

import hf_tsfm
from hf_tsfm.data.synthetic import FAMILIES
from hf_tsfm.hub.loading import embedded_names

CARDS = Path(__file__).parents[1] / "hub_cards"
DATASETS = {
    "synthetic-series": [f"synthetic:{family}:250" for family in FAMILIES],
    "synthetic-grids": ["synthetic:grids:6"],
}


def render(target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        built = [hf_tsfm.export(name, Path(scratch) / name) for name in embedded_names()]
        built += [
            hf_tsfm.build_dataset(sources, Path(scratch) / name, license="apache-2.0")
            for name, sources in DATASETS.items()
        ]
        questions = {"questions": {"questions": 2400}}
        built.append(hf_tsfm.build_examples(questions, Path(scratch) / "chattime-questions", license="apache-2.0"))
        for folder in built:
            (target / folder.name).mkdir(parents=True, exist_ok=True)
            for path in [folder / "README.md", *folder.glob("*.png")]:
                shutil.copy(path, target / folder.name)


def contents(folder: Path) -> dict[Path, str]:
    """Figures differ in their bytes between machines, so only their names count; a card's text names its weights."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_text("utf-8") if path.suffix == ".md" else "" for path in files}


def main() -> None:
    if sys.argv[1:] != ["--check"]:
        return render(CARDS)
    with tempfile.TemporaryDirectory() as scratch:
        render(Path(scratch))
        stale = {str(path) for path, _ in contents(Path(scratch)).items() ^ contents(CARDS).items()}
    if stale:
        sys.exit(f"Stale in hub_cards: {', '.join(sorted(stale))}. Run python scripts/render_cards.py.")


if __name__ == "__main__":
    main()
