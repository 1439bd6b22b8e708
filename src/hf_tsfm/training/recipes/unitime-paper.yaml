# The paper's model and training (Liu et al., 2024): one model for eight benchmarks. Meant for a GPU.
# An instruction may have 11 tokens, which is what 17 leave beside six patches.
backbone: openai-community/gpt2
windows: channels
num_train_epochs: 10
learning_rate: 1.0e-4
weight_decay: 0.0
lr_scheduler_type: cosine_with_min_lr
lr_scheduler_kwargs: {min_lr: 1.0e-6, num_cycles: 0.25}  # Ten epochs of a twenty-epoch cosine.
max_grad_norm: 5.0
bf16: auto
seed: 2036
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
logging_steps: 100
disable_tqdm: false

domains:
  ETTh1: {source: "benchmark:ETTh1", batch_size: 32, instruction: "Hourly load and heat of transformer one."}
  ETTh2: {source: "benchmark:ETTh2", batch_size: 32, instruction: "Hourly load and heat of transformer two."}
  ETTm1: {source: "benchmark:ETTm1", batch_size: 64, instruction: "Transformer one, read every fifteen minutes."}
  ETTm2: {source: "benchmark:ETTm2", batch_size: 64, instruction: "Transformer two, read every fifteen minutes."}
  Electricity: {source: "benchmark:Electricity", batch_size: 24, instruction: "Hourly power use of many customers."}
  Weather: {source: "benchmark:Weather", batch_size: 64, instruction: "A weather station, read every ten minutes."}
  Exchange: {source: "benchmark:Exchange", batch_size: 24, instruction: "Daily prices of currencies in dollars."}
  Illness:
    source: "benchmark:Illness"
    batch_size: 16
    instruction: "Weekly counts of flu patients."
    context_length: 36
    prediction_length: 60
    patch_stride: 4
    repeat: 12
