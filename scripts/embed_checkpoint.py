"""Makes a trained model an embedded one: python scripts/embed_checkpoint.py FOLDER NAME [RESULTS.json ...]"""

import shutil
import sys
from pathlib import Path

from hf_tsfm.hub.exporting import describe
from hf_tsfm.hub.loading import CHECKPOINTS, load

FILES = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
SIZE_LIMIT = 8_000_000


def main(folder: str, name: str, *results: str) -> None:
    if sum((Path(folder) / file).stat().st_size for file in FILES) > SIZE_LIMIT:
        sys.exit(f"{folder} is over {SIZE_LIMIT:,} bytes.")
    facts = describe(load(Path(folder), device="cpu"), results)
    facts.name = name
    facts.results = [result for result in facts.results if result["suite"] != "validation data"]
    (CHECKPOINTS / name).mkdir(exist_ok=True)
    for file in FILES:
        shutil.copyfile(Path(folder) / file, CHECKPOINTS / name / file)
    facts.save(CHECKPOINTS / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
