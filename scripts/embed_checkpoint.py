"""Makes a trained model or adapter an embedded one, with the scores of benchmark files on its card."""

import argparse
import shutil
import sys
from pathlib import Path

from hf_tsfm.hub.adapters import ADAPTER_FILES, Adapter
from hf_tsfm.hub.exporting import describe
from hf_tsfm.hub.loading import CHECKPOINTS, load

MODEL_FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
SIZE_LIMIT = 8_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("name")
    parser.add_argument("results", nargs="*")
    parser.add_argument("--compute", help="The time and hardware that training took.")
    parser.add_argument("--note", action="append", default=[], help="A limit to state on the card. Repeat for more.")
    args = parser.parse_args()
    files = (
        ADAPTER_FILES if Adapter.read(args.folder) else [name for name in MODEL_FILES if (args.folder / name).exists()]
    )
    if sum((args.folder / file).stat().st_size for file in files) > SIZE_LIMIT:
        sys.exit(f"{args.folder} is over {SIZE_LIMIT:,} bytes.")
    facts = describe(load(args.folder, device="cpu"), args.results)
    facts.name, facts.limits = args.name, args.note
    facts.training |= {"Compute": args.compute} if args.compute else {}
    facts.results = [result for result in facts.results if result["suite"] != "validation data"]
    (CHECKPOINTS / args.name).mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copyfile(args.folder / file, CHECKPOINTS / args.name / file)
    facts.save(CHECKPOINTS / args.name)


if __name__ == "__main__":
    main()
