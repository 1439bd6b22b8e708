# The paper's model and its two stages, on the benchmark's grids without Washington's. The paper gives no batch size or
# length of training.
architecture: unist
domains:
  taxi_nyc_2015: {source: "grid:taxi_nyc_2015"}
  bike_nyc_2015: {source: "grid:bike_nyc_2015"}
  taxi_nyc_2014: {source: "grid:taxi_nyc_2014"}
  taxi_nyc_2015jan: {source: "grid:taxi_nyc_2015jan"}
  taxi_nyc_stdn: {source: "grid:taxi_nyc_stdn"}
  bike_nyc_stdn: {source: "grid:bike_nyc_stdn"}
  taxi_boston_2012: {source: "grid:taxi_boston_2012"}
  bike_sf_2014: {source: "grid:bike_sf_2014"}
  crime_chicago_2016: {source: "grid:crime_chicago_2016"}
  crime_nyc_2014: {source: "grid:crime_nyc_2014"}
per_device_train_batch_size: 64
per_device_eval_batch_size: 64
weight_decay: 1.0e-6
max_grad_norm: 0.05
warmup_steps: 0.01
bf16: auto
eval_strategy: epoch
save_strategy: epoch
save_total_limit: 2
load_best_model_at_end: true
logging_steps: 100
disable_tqdm: false

stages:
  pretrain:
    masks: [random, tube, block, temporal]
    learning_rate: 3.0e-4
    num_train_epochs: 100
  prompts:
    model_config: {prompts: [spatial, closeness, period]}
    masks: [temporal]
    freeze_blocks: true
    learning_rate: 5.0e-5
    num_train_epochs: 50
