#!/bin/bash -l
#SBATCH --job-name=demo
#SBATCH --constraint=a100&ib
#SBATCH --qos=normal
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --gpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append
#SBATCH --exclusive
#SBATCH --comment="deep learning"

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
export COURSE_GPUS=1
cd "$COURSE_RUN"
export COURSE_RANKS="$SLURM_NTASKS"
mpirun -np "$SLURM_NTASKS" --bind-to none \
    apptainer exec --nv --bind "$COURSE_RUN" --bind /data '/images/my horovod.sif' python code/train.py config.json
