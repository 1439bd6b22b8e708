# The paper's two stages on Llama-2-7B, for a GPU of 24 GB or more. The corpus and the context sets stand in for its data.
architecture: chattime
backbone: meta-llama/Llama-2-7b-hf
license: llama2
load_in_4bit: true
lora_rank: 8
lora_alpha: 16
per_device_train_batch_size: 8
gradient_accumulation_steps: 32
learning_rate: 2.0e-4
lr_scheduler_type: cosine
warmup_steps: 0.05
weight_decay: 0.01
bf16: auto
save_steps: 100
save_total_limit: 2
logging_steps: 10
disable_tqdm: false

stages:
  pretrain:
    objective: pretrain
    num_train_epochs: 2
    examples:
      slices:
        count: 1000000
        slices: &corpus
          ["corpus:m1", "corpus:m3", "corpus:m4", "corpus:m4_yearly", "corpus:tourism", "corpus:saugeen",
           "corpus:us_births", "corpus:vehicle_trips", "corpus:kdd2018_air", "corpus:wikipedia_views",
           "corpus:ausgrid_weekly", "corpus:eia_demand", "corpus:pjm_load", "corpus:aus_demand", "corpus:beijing_air",
           "corpus:beijing_weather", "corpus:valencia_air", "corpus:gas_turbine", "corpus:steel_plant",
           "corpus:hangzhou_metro", "corpus:auckland_pedestrians", "corpus:solar_pv", "corpus:power_prices",
           "corpus:covid_daily", "corpus:nyc_airport_weather"]
  instruct:
    objective: instruct
    num_train_epochs: 4
    examples:
      slices: {slices: *corpus, count: 25000}
      metro_traffic: {context: metro_traffic, count: 8334}
      bike_hourly: {context: bike_hourly, count: 8333}
      seoul_bike: {context: seoul_bike, count: 8333}
      questions: {questions: 25000}
      alpaca: {source: tatsu-lab/alpaca, count: 25000}
