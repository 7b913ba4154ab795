#!/bin/bash
#SBATCH --job-name=demo
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --output=/runs/demo/slurm-%j.out
#SBATCH --open-mode=append

# Find this job's run folder, and note there how the job starts and ends.
export COURSE_RUN=/runs/demo
. "$COURSE_RUN/code/run_folder.sh"

export SLURM_EXPORT_ENV=ALL  # the ranks get this script's variables
set -e
export NCCL_DEBUG=WARN
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK" PYTHONUNBUFFERED=1
cd "$COURSE_RUN"
export COURSE_RANKS="$SLURM_NTASKS"
export HYDRA_LAUNCHER=ssh  # horovodrun names hosts, not Slurm's nodes
hosts=$(srun hostname | sort | uniq -c | awk '{print $2 ":" $1}')
horovodrun -np "$SLURM_NTASKS" -H "$(echo "$hosts" | paste -sd,)" \
    shifter --image=horovod:0.28 python code/train.py config.json
