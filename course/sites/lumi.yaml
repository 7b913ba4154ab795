# EuroHPC's LUMI. UNTESTED on the real machine. docs/sites.md says what to add and check.
format: 1
extends: slurm
name: lumi
account: $SBATCH_ACCOUNT
login_shell: true
limits: {nodes: 4, time: 3d}  # those of the small partitions
cpu:
  partition: small
  ranks_per_node: 4
  cpus_per_rank: 4
  memory: 7G  # over 2G a core is billed as more cores
  launcher_options: [--mpi=pmi2]  # for the course's own MPICH
  billing: {unit: core hours, per_core_hour: 1}
gpu:
  partition: small-g
  ranks_per_node: 8  # four AMD MI250X, each of which Slurm counts as two GPUs
  cpus_per_rank: 7  # jobs get 56 of the 64 cores
  memory: 60G
  memory_option: mem
  gpus: {option: gpus-per-node}
  modules: [Local-CSC, tensorflow/2.16]
  setup:  # from the PyTorch page of LUMI's user guide
    # RCCL, which is AMD's NCCL, must use the Slingshot network.
    - export NCCL_SOCKET_IFNAME=hsn NCCL_NET_GDR_LEVEL=3
    - export CXI_FORK_SAFE=1 CXI_FORK_SAFE_HP=1 FI_CXI_DISABLE_CQ_HUGETLB=1
    # MIOpen, which is AMD's cuDNN, keeps its caches on the node and not on Lustre.
    - export MIOPEN_USER_DB_PATH="/tmp/$USER-miopen-cache-$SLURM_JOB_ID"
    - export MIOPEN_CUSTOM_CACHE_DIR="$MIOPEN_USER_DB_PATH"
  python: python3
  billing: {unit: GPU hours, per_gpu_hour: 0.5}
