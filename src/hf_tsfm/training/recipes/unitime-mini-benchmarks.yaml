# Fine-tunes unitime-mini on the training parts of the seven complete benchmarks, with its own long history.
# The instructions use words of its small vocabulary.
extends: finetune
max_steps: 300  # With long histories, more steps raise the validation loss.
prediction_length: 720
learning_rate: 1.0e-4
eval_strategy: "no"
load_best_model_at_end: false
eval_batches: 6
seed: 0

domains:
  ETTh1: {source: "benchmark:ETTh1", repeat: 6, instruction: "electricity load 1."}
  ETTh2: {source: "benchmark:ETTh2", repeat: 6, instruction: "electricity load 2."}
  ETTm1: {source: "benchmark:ETTm1", repeat: 2, instruction: "electricity load 3."}
  ETTm2: {source: "benchmark:ETTm2", repeat: 2, instruction: "electricity load 4."}
  Weather: {source: "benchmark:Weather", instruction: "weather."}
  Exchange: {source: "benchmark:Exchange", repeat: 2, context_length: 96, instruction: "prices."}
  Illness: {source: "benchmark:Illness", repeat: 60, prediction_length: 60, instruction: "disease cases."}
