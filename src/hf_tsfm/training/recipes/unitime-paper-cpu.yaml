# The paper's model from GPT-2's weights on the seven complete benchmarks, in under one pass over their windows.
# Batches hold about 64 series, so that few windows give many steps, and `repeat` evens out the domains' sizes.
backbone: openai-community/gpt2
windows: channels
max_steps: 9000
learning_rate: 1.0e-4
weight_decay: 0.0
warmup_steps: 100
lr_scheduler_type: linear
max_grad_norm: 1.0
bf16: auto
seed: 2036
eval_strategy: steps
eval_steps: 1500
eval_batches: 12
save_steps: 500
save_total_limit: 2
logging_steps: 100
disable_tqdm: false

domains:
  ETTh1: {source: "benchmark:ETTh1", batch_size: 9, repeat: 5, instruction: "Hourly load and heat of transformer one."}
  ETTh2: {source: "benchmark:ETTh2", batch_size: 9, repeat: 4, instruction: "Hourly load and heat of transformer two."}
  ETTm1: {source: "benchmark:ETTm1", batch_size: 9, repeat: 2, instruction: "Transformer one, read every fifteen minutes."}
  ETTm2: {source: "benchmark:ETTm2", batch_size: 9, instruction: "Transformer two, read every fifteen minutes."}
  Weather: {source: "benchmark:Weather", batch_size: 3, instruction: "A weather station, read every ten minutes."}
  Exchange: {source: "benchmark:Exchange", batch_size: 8, repeat: 2, instruction: "Daily prices of currencies in dollars."}
  Illness:
    source: "benchmark:Illness"
    batch_size: 9
    instruction: "Weekly counts of flu patients."
    context_length: 36
    prediction_length: 60
    patch_stride: 4
    repeat: 80
