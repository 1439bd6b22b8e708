# Fine-tunes LoRA adapters on your own series, and merges them into the weights at the end.
extends: finetune
lora_rank: 8
learning_rate: 1.0e-3
