# Fine-tunes unitime-mini on the training parts of the seven complete benchmarks, from the paper's short lookback.
extends: finetune
max_steps: 1500
context_length: 96
prediction_length: 720
muon: true
learning_rate: 3.0e-4
eval_steps: 250
save_steps: 250
eval_batches: 6
seed: 0

domains:
  ETTh1: {source: "benchmark:ETTh1", repeat: 6, instruction: "electricity load 1."}
  ETTh2: {source: "benchmark:ETTh2", repeat: 6, instruction: "electricity load 2."}
  ETTm1: {source: "benchmark:ETTm1", repeat: 2, instruction: "electricity load 3."}
  ETTm2: {source: "benchmark:ETTm2", repeat: 2, instruction: "electricity load 4."}
  Weather: {source: "benchmark:Weather", instruction: "weather."}
  Exchange: {source: "benchmark:Exchange", repeat: 2, instruction: "prices."}
  Illness: {source: "benchmark:Illness", repeat: 60, context_length: 36, prediction_length: 60, instruction: "disease cases."}
