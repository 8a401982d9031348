#!/bin/bash
# Shares the reading of a folder of traces, one for each rank, among the tasks of a job:
#
#   sbatch --nodes=4 --ntasks-per-node=16 summarize.sbatch traces summaries
set -e

srun bash -e -s "$1" "$2" <<'END'
traces=("$1"/*)
for ((i = SLURM_PROCID; i < ${#traces[@]}; i += SLURM_NTASKS)); do
  stepscope export "${traces[i]}" --format summary -o "$2"
done
END
stepscope report "$2"
