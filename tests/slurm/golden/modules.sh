#!/bin/bash
#SBATCH --job-name=demo
#SBATCH --account=p123
#SBATCH --reservation=workshop
#SBATCH --partition=gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=10
#SBATCH --gres=gpu:v100:4,nvme:100
#SBATCH --mem-per-cpu=4096M
#SBATCH --time=01:00:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
module load tensorflow/2.15
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
export COURSE_GPUS=1
cd "$COURSE_RUN"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    python code/train.py config.json
