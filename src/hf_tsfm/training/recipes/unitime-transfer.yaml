# The paper's zero-shot setting: train on three benchmarks, then score with `benchmark long-horizon --transfer`.
extends: unitime-paper
domains:
  ETTh1: {source: "benchmark:ETTh1", batch_size: 32, instruction: "Hourly load and heat of transformer one."}
  ETTm1: {source: "benchmark:ETTm1", batch_size: 64, instruction: "Transformer one, read every fifteen minutes."}
  ETTm2: {source: "benchmark:ETTm2", batch_size: 64, instruction: "Transformer two, read every fifteen minutes."}
