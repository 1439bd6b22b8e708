# The embedded grid model. It never sees the two Washington grids.
architecture: unist
model_config:
  encoder_layers: 3
  encoder_heads: 4
  decoder_layers: 3
  patch_length: 6
  context_length: 12
  spatial_memory: 64
  temporal_memory: 64
  earlier_days: [[1], [7], [7, 14, 21, 28]]
  like_days: 14
  single_days: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 21, 28]
  anchored: true
  tile_size: 20
  dropout: 0.0
domains:
  taxi_nyc_2015: {source: "grid:taxi_nyc_2015", batches: 200}
  bike_nyc_2015: {source: "grid:bike_nyc_2015", batches: 200}
  taxi_nyc_2014: {source: "grid:taxi_nyc_2014", batches: 120}
  taxi_nyc_2015jan: {source: "grid:taxi_nyc_2015jan", batches: 40}
  taxi_nyc_stdn: {source: "grid:taxi_nyc_stdn", batches: 40}
  bike_nyc_stdn: {source: "grid:bike_nyc_stdn", batches: 40}
  taxi_boston_2012: {source: "grid:taxi_boston_2012", batches: 30}
  bike_sf_2014: {source: "grid:bike_sf_2014", batches: 70}
  crime_chicago_2016: {source: "grid:crime_chicago_2016", batches: 20}
  crime_nyc_2014: {source: "grid:crime_nyc_2014", batches: 20}
  synthetic: {source: "synthetic:grids:400", batches: 1, validate: false}
augment: true
masks: [temporal, random, temporal, tube, temporal, block, temporal, temporal, temporal]
per_device_train_batch_size: 12
per_device_eval_batch_size: 12
eval_batches: 9
eval_strategy: steps
eval_steps: 5500
adam_beta2: 0.98
max_grad_norm: 1.0
bf16: auto
seed: 0
save_steps: 1000
save_total_limit: 2
logging_steps: 500
disable_tqdm: false
save_dtype: float16

stages:
  pretrain:
    muon: true
    learning_rate: 1.5e-3
    weight_decay: 0.05
    warmup_steps: 100
    lr_scheduler_type: linear
    max_steps: 11000
  prompts:
    model_config: {prompts: [spatial, closeness, period]}
    learning_rate: 2.0e-4
    warmup_steps: 100
    lr_scheduler_type: linear
    max_steps: 1500
    data_seed: 1
