# Two processes on a CPU. Accelerate's MULTI_CPU needs MPI, and silently runs one process without it; this type starts
# two, and hf-tsfm puts them on the CPU where there is no GPU.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
mixed_precision: "no"
