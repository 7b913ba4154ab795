#!/bin/bash -l
#SBATCH --job-name=demo
#SBATCH --account=p123
#SBATCH --partition=small-g
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --cpus-per-task=7
#SBATCH --gpus-per-node=8
#SBATCH --mem=491520M
#SBATCH --time=00:10:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
module load Local-CSC
module load tensorflow/2.16
export NCCL_SOCKET_IFNAME=hsn NCCL_NET_GDR_LEVEL=3
export CXI_FORK_SAFE=1 CXI_FORK_SAFE_HP=1 FI_CXI_DISABLE_CQ_HUGETLB=1
export MIOPEN_USER_DB_PATH="/tmp/$USER-miopen-cache-$SLURM_JOB_ID"
export MIOPEN_CUSTOM_CACHE_DIR="$MIOPEN_USER_DB_PATH"
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
export COURSE_GPUS=1
cd "$COURSE_RUN"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    python3 code/train.py config.json
