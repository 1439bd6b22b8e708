# Two machines that share the data and the output folder. Launch on each, with its --machine_rank and the address of
# the first as --main_process_ip. --num_processes counts those of all machines.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 2
num_processes: 2
machine_rank: 0
main_process_ip: 127.0.0.1
main_process_port: 29500
rdzv_backend: static
same_network: true
mixed_precision: "no"
