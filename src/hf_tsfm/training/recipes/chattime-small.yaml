# The embedded adapter. It trains on the base's own bfloat16 weights, so that it loads without bitsandbytes.
architecture: chattime
backbone: HuggingFaceTB/SmolLM2-135M-Instruct
license: apache-2.0
load_in_4bit: false
lora_rank: 12
lora_alpha: 96
value_basis: 128
model_config:
  dtype: float32
  prediction_length: 144
  interval_growth: 0.1  # Chosen by scripts/calibrate_chattime.py.
  # The response starts with the history, so that no heading breaks a season. A question follows its series.
  prompts:
    forecast: "Analyst.\n\n### Instruction:\nForecast.\n\n### Response:\n{series}"
    context: "Analyst.\n\n### Instruction:\nForecast.\n\n### Input:\n{text}\n\n### Response:\n{series}"
    question: "Analyst.\n\n### Input:\n{series}\n\n### Instruction:\n{text}\n\n### Response:\n"
    text: "Analyst.\n\n### Instruction:\n{text}\n\n### Input:\n{input}\n\n### Response:\n"

label_spread: 20
distance_weight: 10
answer_weight: 20
hide_rate: 0.5
scale_jitter: 0.2
packing: true
max_length: 768
pad_to_multiple_of: 32
per_device_train_batch_size: 1
per_device_eval_batch_size: 1
activation_checkpointing: false
muon: true
learning_rate: 6.0e-4
adam_beta2: 0.98
warmup_steps: 20
max_grad_norm: 1.0
bf16: auto
seed: 0
save_steps: 100
save_total_limit: 2
logging_steps: 25
disable_tqdm: false
save_dtype: float16

stages:
  words:
    objective: pretrain
    lr_scheduler_type: constant_with_warmup
    max_steps: 800
    examples:
      cycles: &cycles
        {slices: "synthetic:cycles:4000", count: 5000, cluster: false, windows: [[40, 24, 16], [72, 32, 16], [132, 48, 16]]}
      hourly: &hourly
        slices: ["corpus:beijing_weather", "corpus:nyc_airport_weather", "corpus:m4", "corpus:eia_demand",
                 "corpus:pjm_load", "corpus:auckland_pedestrians", "corpus:power_prices", "corpus:valencia_air"]
        count: 6000
        windows: [[48, 24, 5], [72, 24, 5], [120, 24, 5]]
      fine: &fine
        slices: ["synthetic:seasonal:1000", "corpus:aus_demand", "corpus:solar_pv", "corpus:hangzhou_metro"]
        count: 800
        windows: [[192, 96, 37], [320, 144, 37]]
      coarse: &coarse
        slices: ["corpus:m1", "corpus:m3", "corpus:tourism", "corpus:us_births", "corpus:vehicle_trips",
                 "corpus:wikipedia_views", "corpus:ausgrid_weekly", "synthetic:trend:500"]
        count: 3000
        windows: [[14, 7, 3], [28, 14, 3], [48, 16, 3]]
      questions: {questions: 15000, lengths: [64, 64, 128, 64, 64, 128, 64, 256, 64, 128, 64, 64, 128, 256, 64, 512]}
      metro_traffic: {context: metro_traffic, count: 600, periods: [2, 3]}
      bike_hourly: {context: bike_hourly, count: 600, periods: [2, 3]}
      seoul_bike: {context: seoul_bike, count: 400, periods: [2, 3]}
      chat: {source: "synthetic:chat", count: 300}
  pretrain:
    objective: pretrain
    lr_scheduler_type: constant_with_warmup
    max_steps: 700
    data_seed: 1
    feature_weight: 20
    model_config: {question_length: 128}
    examples:
      cycles: {<<: *cycles, count: 2200}
      hourly: {<<: *hourly, count: 3000, cluster: false}
      fine: {<<: *fine, count: 300, cluster: false}
      coarse: {<<: *coarse, count: 1000}
      questions: {questions: 14000, lengths: [64, 64, 128, 64, 64, 256, 64, 64, 512]}
      metro_traffic: {context: metro_traffic, count: 450, periods: [2, 3]}
      bike_hourly: {context: bike_hourly, count: 450, periods: [2, 3]}
      seoul_bike: {context: seoul_bike, count: 300, periods: [2, 3]}
      chat: {source: "synthetic:chat", count: 150}
  instruct:
    objective: instruct
    lr_scheduler_type: warmup_stable_decay
    lr_scheduler_kwargs: {num_decay_steps: 1300, decay_type: linear}
    max_steps: 1800
    data_seed: 2
    answer_weight: 60
    feature_weight: 8
    model_config: {context_length: 256}
    examples:
      cycles: {<<: *cycles, count: 1100, windows: [[40, 40, 16], [72, 48, 16], [132, 60, 16]]}
      hourly: {<<: *hourly, count: 1900, cluster: false, windows: [[48, 48, 5], [72, 24, 5], [96, 48, 5]]}
      fine: {<<: *fine, count: 330, cluster: false, windows: [[192, 96, 37], [288, 144, 37]]}
      coarse: {<<: *coarse, count: 900, windows: [[14, 14, 3], [28, 14, 3], [48, 24, 3]]}
      questions: {questions: 8800, lengths: [64, 64, 128, 64, 256, 64, 128, 64, 512]}
      metro_traffic: {context: metro_traffic, count: 500, periods: [2, 3, 4]}
      bike_hourly: {context: bike_hourly, count: 450, periods: [2, 3, 4]}
      seoul_bike: {context: seoul_bike, count: 300, periods: [2, 3, 4]}
      chat: {source: "synthetic:chat", count: 200}
  # Short histories and hidden responses leave the text as the main clue to tomorrow.
  context:
    objective: instruct
    lr_scheduler_type: constant_with_warmup
    learning_rate: 5.0e-4
    max_steps: 1000
    data_seed: 3
    hide_rate: 0.9
    examples:
      places: {context: "synthetic:places", count: 4600, periods: [1, 2]}
      metro_traffic: {context: metro_traffic, count: 1300, periods: [1, 2]}
      bike_hourly: {context: bike_hourly, count: 600, periods: [1, 2]}
      seoul_bike: {context: seoul_bike, count: 300, periods: [1, 2]}
      questions: {questions: 500, lengths: [64]}
      chat: {source: "synthetic:chat", count: 200}
  # Some windows lose their text, so that it is what a text says that helps, and not that there is one.
  mix:
    objective: instruct
    lr_scheduler_type: warmup_stable_decay
    lr_scheduler_kwargs: {num_decay_steps: 2400, decay_type: linear}
    learning_rate: 5.0e-4
    max_steps: 3500
    data_seed: 4
    answer_weight: 50
    feature_weight: 6
    drop_text_rate: 0.25
    examples:
      cycles: {<<: *cycles, count: 900, windows: [[40, 40, 16], [72, 48, 16], [132, 60, 16]]}
      hourly: {<<: *hourly, count: 1800, cluster: false, windows: [[48, 48, 5], [72, 24, 5], [120, 24, 5], [192, 48, 5]]}
      fine: {<<: *fine, count: 330, cluster: false, windows: [[192, 96, 37], [288, 144, 37]]}
      coarse: {<<: *coarse, count: 1000, windows: [[14, 14, 3], [28, 14, 3], [56, 24, 3]]}
      questions: {questions: 13000, lengths: [64, 64, 128, 64, 256, 64, 64, 512]}
      places: {context: "synthetic:places", count: 2400, periods: [1, 2, 3]}
      metro_traffic: {context: metro_traffic, count: 2000, periods: [2, 3, 4, 5]}
      bike_hourly: {context: bike_hourly, count: 1000, periods: [2, 3, 4, 5]}
      seoul_bike: {context: seoul_bike, count: 500, periods: [2, 3, 4, 5]}
      vic_elec: {context: vic_elec, count: 650, periods: [2, 3]}
      chat: {source: "synthetic:chat", count: 1700}
