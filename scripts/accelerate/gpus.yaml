# Several GPUs of one machine. Set their number with --num_processes. The recipe's `bf16` chooses the precision.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 4
gpu_ids: all
mixed_precision: "no"
