"""The `export`, `publish` and `dataset` commands."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Context

from hf_tsfm.cli import options as o

ModelArgument = Annotated[str, Argument(help="An embedded name, a folder or a Hub id.")]
RepoId = Annotated[str, Argument(help="Such as owner/name.")]


def export(
    model: ModelArgument,
    folder: Path,
    results: o.Results = None,
    license: o.License = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a complete Hub repository into a folder: weights, code, tokenizer and card."""
    from hf_tsfm.hub import exporting

    exporting.export(model, folder, results=results or (), license=license, overwrite=overwrite)
    print(f"The repository is in {folder}.", file=sys.stderr)


def publish(
    model: ModelArgument,
    repo_id: RepoId,
    public: o.Public = False,
    results: o.Results = None,
    license: o.License = None,
) -> None:
    """Upload a model to the Hub, private unless you say otherwise."""
    from hf_tsfm.hub import publishing

    print(publishing.publish(model, repo_id, private=not public, results=results or (), license=license))


@o.reads_tables
def build_dataset(
    context: Context,
    sources: o.Sources,
    output: o.Folder,
    license: o.License = None,
    credit: o.Credit = None,
    seed: o.Seed = 0,
    start: o.Start = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Turn series or grids into a dataset folder with a card, which datasets.load_dataset opens."""
    from hf_tsfm.hub import dataset_repository

    options = o.given(context, "license", "credit", "seed", "overwrite", "start", *o.TABLE_OPTIONS)
    dataset_repository.build_dataset(sources, output, **options)
    print(f"The dataset is in {output}.", file=sys.stderr)


def publish_dataset(
    folder: Annotated[Path, Argument(help="A built dataset.")], repo_id: RepoId, public: o.Public = False
) -> None:
    """Upload a built dataset to the Hub, private unless you say otherwise."""
    from hf_tsfm.hub import dataset_repository

    print(dataset_repository.publish_dataset(folder, repo_id, private=not public))
