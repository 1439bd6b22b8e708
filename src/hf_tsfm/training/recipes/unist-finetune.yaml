# Tunes a checkpoint on your own grids; with `train_fraction`, on a few shots. Their last fifth is for validation.
architecture: unist
model: unist-mini
masks: [temporal, random, temporal, tube, temporal, block, temporal, temporal, temporal]
freeze_blocks: true
augment: true
max_steps: 300
per_device_train_batch_size: 12
per_device_eval_batch_size: 12
eval_batches: 27
learning_rate: 5.0e-5
warmup_steps: 0.05
lr_scheduler_type: linear
max_grad_norm: 1.0
bf16: auto
eval_strategy: steps
eval_steps: 50
save_steps: 50
save_total_limit: 2
load_best_model_at_end: true
logging_steps: 50
disable_tqdm: false
