"""The text ability of a ChatTime model beside its base: python scripts/perplexity.py [MODEL] [BASE]."""

import sys

import pandas as pd
import torch
from transformers import AutoModelForCausalLM

import hf_tsfm
from hf_tsfm.data.assets import require_asset

TOPICS = ("Agriculture", "Climate", "Economy", "Energy", "Health_US", "Traffic")
REPORTS, TOKENS = 10, 128


def main(name: str = "chattime-small", base: str = "HuggingFaceTB/SmolLM2-135M-Instruct") -> None:
    pipe = hf_tsfm.load(name, device="cpu", dtype="float32")
    reports = [
        pd.read_csv(require_asset(f"context/time_mmd/{topic}_report.csv.gz"))["fact"].dropna() for topic in TOPICS
    ]
    texts = [text for each in reports for text in each.sample(REPORTS, random_state=0)]
    rows = [torch.tensor([pipe.tokenizer.text_ids(text)[:TOKENS]]) for text in texts]
    rows = [ids for ids in rows if ids.shape[1] > 1]
    count = sum(ids.shape[1] - 1 for ids in rows)
    for label, model in {base: AutoModelForCausalLM.from_pretrained(base, dtype="float32"), name: pipe.model}.items():
        with torch.inference_mode():
            total = torch.stack([model(ids, labels=ids).loss * (ids.shape[1] - 1) for ids in rows]).sum()
        print(f"{label}: perplexity {(total / count).exp():.1f} on {count:,} tokens")


if __name__ == "__main__":
    main(*sys.argv[1:])
