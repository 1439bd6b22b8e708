"""Runs a recipe's stages in order. Each trains in a folder of its own, and hands its result to the next."""

import gc
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_tsfm.files import check_folder
from hf_tsfm.hub.exporting import MODEL_FILES
from hf_tsfm.training.checkpoints import is_unfinished


@dataclass
class Stage:
    """`result` is where the recipe's model goes, if this is the last stage to run. `stale` are later ones' folders."""

    args: Any
    result: Path | None
    stale: list[Path]

    def clear(self, files: Collection[str]) -> None:
        """Before training: an interrupted run must not pass for the finished one that it replaces."""
        if self.args.should_save:
            for name in files:
                (Path(self.args.output_dir) / name).unlink(missing_ok=True)
            for later in self.stale:
                shutil.rmtree(later)


def _settle(stages: Mapping[str, Any], folder: Path) -> None:
    """Give each stage its folder, and the result before it to start from. A checkpoint's path is for its own stage."""
    previous = None
    for name, args in stages.items():
        args.output_dir = str(folder / name)
        if args.model and Path(args.model).resolve() == folder.resolve():
            raise ValueError(f"{folder} is the `model` that training builds on. Choose another `output_dir`.")
        if previous is not None and not (args.model or args.backbone):
            args.model = str(previous)
        previous, asked = folder / name, str(args.resume_from_checkpoint)
        if asked.lower() not in ("none", "false"):
            owner = Path(asked).parent.name
            args.resume = True
            if name != (owner if owner in stages else args.stage or next(iter(stages))):
                args.resume_from_checkpoint = None


def stages_to_run(stages: Mapping[str, Any], mark: str) -> Iterator[Stage]:
    """Those that are asked for and still to do. A finished stage has the file `mark` in its folder."""
    names, last = list(stages), list(stages.values())[-1]
    folder, only = Path(last.output_dir), last.stage

    def is_finished(name: str) -> bool:
        return (folder / name / mark).exists()

    def is_begun(name: str) -> bool:
        return is_finished(name) or is_unfinished(folder / name) or any((folder / name).glob("checkpoint-*"))

    if only not in (None, *names):
        raise ValueError(f"`stage` is {only!r}; this recipe has {', '.join(names)}.")
    _settle(stages, folder)
    earlier = names[: names.index(only)] if only else []
    if only and earlier and stages[only].model == str(folder / earlier[-1]) and not is_finished(earlier[-1]):
        raise ValueError(f"The stage {earlier[-1]} has not finished in {folder}. Run it first, or name a `model`.")
    check_folder(folder, MODEL_FILES, last.overwrite or any(map(is_begun, names if last.resume else earlier)))
    for name in [only] if only else names:
        args, final = stages[name], name in (only, names[-1])
        if args.resume and not (final or args.resume_from_checkpoint) and is_finished(name):
            continue
        later = [folder / each for each in names[names.index(name) + 1 :] if is_begun(each)]
        if later and not args.overwrite:
            raise ValueError(f"{later[0]} builds on the stage {name}. Use `resume` for the run, or `overwrite` it.")
        yield Stage(args, folder if final else None, later)
        gc.collect()
