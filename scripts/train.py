"""For `accelerate launch scripts/train.py RECIPE [arguments]`: the same as `hf-tsfm train`."""

import sys

from hf_tsfm.cli.app import main

if __name__ == "__main__":
    main(["train", *sys.argv[1:]])
