#!/bin/bash
#SBATCH --job-name=demo
#SBATCH --account=p123
#SBATCH --partition=test
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=2048M
#SBATCH --time=00:10:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
cd "$COURSE_RUN"
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" --kill-on-bad-exit=1 --mpi=pmi2 \
    /course/bin/python code/train.py config.json
