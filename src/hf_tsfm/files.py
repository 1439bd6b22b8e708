"""Fetching files, and writing results so that a failed run leaves what was there."""

import itertools
import json
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

FIGURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
GRID_SUFFIXES = (".npz", ".npy", ".h5", ".hdf5")


def suffix_of(path: Path) -> str:
    """The lower-case extension, looking through `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def download(address: str, remedy: str) -> bytes:
    try:
        with urlopen(address, timeout=60) as response:
            return response.read()
    except (OSError, HTTPException) as error:
        raise ValueError(f"Cannot download {address} ({error}). {remedy}") from error


def check_output(path: str | Path, suffixes: Collection[str], inputs: Collection[Path] = ()) -> Path:
    """Refuse an output file before any work is done for it."""
    path = Path(path)
    if not path.name.lower().endswith(tuple(suffixes)):
        raise ValueError(f"Cannot tell the format of {path}. End its name with one of {', '.join(suffixes)}.")
    if not path.parent.is_dir() or path.is_dir():
        raise ValueError(f"Cannot write {path}: {'it is a folder' if path.is_dir() else 'its folder does not exist'}.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise ValueError(f"{path} is the input. Write the result to another file.")
    return path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path beside `path`, with the same name, that takes its place if the block succeeds."""
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hf-tsfm-") as folder:
        yield (draft := Path(folder) / path.name)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)


def check_folder(folder: Path, names: Collection[str], overwrite: bool) -> None:
    """Refuse to write over any of `names` in `folder` unasked."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder.")
    if not overwrite and (present := [name for name in names if (folder / name).exists()]):
        raise ValueError(f"{folder} already holds {present[0]}. Choose another folder, or replace it with `overwrite`.")


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """An empty folder whose files move into `folder` if the block succeeds. Other files there stay.

    A config goes first and comes last, so that a model whose move was cut short does not load.
    """
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder if folder.is_dir() else folder.parent, prefix=".hf-tsfm-") as draft:
        yield Path(draft)
        files = [path.relative_to(draft) for path in Path(draft).rglob("*") if path.is_file()]
        if (config := Path("config.json")) in files:
            (folder / config).unlink(missing_ok=True)
        for file in sorted(files, key=config.__eq__):
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).replace(folder / file)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=1) + "\n")


def free_name(path: Path) -> Path:
    """`path`, or the first of `name-2`, `name-3` and so on that does not exist."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in itertools.count(1))
    return next(name for name in names if not name.exists())
