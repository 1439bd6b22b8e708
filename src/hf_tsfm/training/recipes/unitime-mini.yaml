# The embedded checkpoint: pre-training from scratch on the corpus and on synthetic series.
model_config:
  backbone_config:
    n_embd: 192
    n_layer: 6
    n_head: 4
    n_positions: 102
    activation_function: relu
    embd_pdrop: 0.0
    attn_pdrop: 0.0
    resid_pdrop: 0.0
  patch_length: 32
  patch_stride: 32
  history_tiers: [[1, 8], [8, 3], [32, 3]]
  prediction_length: 768
  quantile_levels: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
  patch_dropout: 0.0
  mask_rate: 0.0
  use_reconstruction: false
  frequency_instruction: true

windows: mixed
max_steps: 14000
per_device_train_batch_size: 256
per_device_eval_batch_size: 64
muon: true
learning_rate: 2.0e-3
adam_beta2: 0.98
weight_decay: 0.05
warmup_steps: 200
lr_scheduler_type: linear
max_grad_norm: 1.0
bf16: auto
seed: 0
eval_strategy: steps
eval_steps: 1000
save_steps: 1000
save_total_limit: 2
logging_steps: 100
disable_tqdm: false
save_dtype: float16

# nab, hospital and nyc_taxi_pairs appear nowhere here: the zero-shot suite scores them.
domains:
  seasonal: {source: "synthetic:seasonal:10000", share: 0.22}
  trend: {source: "synthetic:trend:6000", share: 0.07}
  kernel: {source: "synthetic:kernel:3000", share: 0.03}
  spikes: {source: "synthetic:spikes:3000", share: 0.03}
  m1: {source: "corpus:m1", instruction: "business and economic figures."}
  m3: {source: "corpus:m3", instruction: "business and economic figures."}
  m4: {source: "corpus:m4", instruction: "business and economic figures."}
  m4_yearly: {source: "corpus:m4_yearly", instruction: "business and economic figures."}
  tourism: {source: "corpus:tourism", instruction: "tourism visitor numbers."}
  saugeen: {source: "corpus:saugeen", instruction: "river water flow."}
  us_births: {source: "corpus:us_births", instruction: "number of births."}
  vehicle_trips: {source: "corpus:vehicle_trips", instruction: "taxi trips in a city."}
  kdd2018_air: {source: "corpus:kdd2018_air", instruction: "air pollution."}
  wikipedia_views: {source: "corpus:wikipedia_views", instruction: "web page views."}
  ausgrid_weekly: {source: "corpus:ausgrid_weekly", instruction: "household electricity use."}
  eia_demand: {source: "corpus:eia_demand", instruction: "electricity demand."}
  pjm_load: {source: "corpus:pjm_load", instruction: "electricity load."}
  aus_demand: {source: "corpus:aus_demand", instruction: "electricity demand."}
  beijing_air: {source: "corpus:beijing_air", instruction: "air quality."}
  beijing_weather: {source: "corpus:beijing_weather", instruction: "weather: temperature, pressure and wind."}
  valencia_air: {source: "corpus:valencia_air", instruction: "air pollution."}
  gas_turbine: {source: "corpus:gas_turbine", instruction: "machine sensor readings."}
  steel_plant: {source: "corpus:steel_plant", instruction: "factory power use."}
  hangzhou_metro: {source: "corpus:hangzhou_metro", instruction: "metro passenger traffic."}
  auckland_pedestrians: {source: "corpus:auckland_pedestrians", instruction: "pedestrian traffic counts."}
  solar_pv: {source: "corpus:solar_pv", instruction: "solar power."}
  power_prices: {source: "corpus:power_prices", instruction: "electricity prices."}
  covid_daily: {source: "corpus:covid_daily", instruction: "disease cases and deaths."}
  nyc_airport_weather: {source: "corpus:nyc_airport_weather", instruction: "weather."}
  aus_temperature: {source: "corpus:aus_temperature", validation_only: true}
  aus_prescriptions: {source: "corpus:aus_prescriptions", validation_only: true}
  aus_retail: {source: "corpus:aus_retail", validation_only: true}
  aus_livestock: {source: "corpus:aus_livestock", validation_only: true}
  us_employment: {source: "corpus:us_employment", validation_only: true}
  ansett_passengers: {source: "corpus:ansett_passengers", validation_only: true}
  melbourne_pedestrians: {source: "corpus:melbourne_pedestrians", validation_only: true}
  jewelry_sales: {source: "corpus:jewelry_sales", validation_only: true}
  us_rivers: {source: "corpus:us_rivers", validation_only: true}
  avocado_sales: {source: "corpus:avocado_sales", validation_only: true}
