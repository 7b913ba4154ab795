#!/bin/bash -l
#SBATCH --job-name=demo
#SBATCH --partition=gpu
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=7
#SBATCH --gpus-per-task=1
#SBATCH --time=00:10:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --gpu-bind=none

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"
export COURSE_SCRATCH=/scratch/dl-course

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
export COURSE_GPUS=1
cd "$COURSE_RUN"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 \
    /course/bin/python code/train.py config.json
