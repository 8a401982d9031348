#!/bin/bash
# Profiles a job that has one task for each rank:
#
#   sbatch --nodes=4 --ntasks-per-node=8 --gpus-per-node=8 train.sbatch python train.py
#
# Each task's stepscope reduces its own rank to summaries as it runs. Rank 0's merges them, and
# prints the report into the job's output.
srun stepscope run -o stepscope-runs --logdir "logs/$SLURM_JOB_ID" -- "$@"
