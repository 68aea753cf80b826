#!/bin/bash
#SBATCH -J ising-scan
#SBATCH -a 220-235               # The temperature, in hundredths.
#SBATCH -p scavenge              # A run is short, so little is lost if it is displaced.
#SBATCH -c 8
#SBATCH --mem=4G
#SBATCH -t 45
#SBATCH -o scan/T%a.out

./ising --size 512 --temperature "${SLURM_ARRAY_TASK_ID}e-2" --sweeps 1000000 \
    --chains "$SLURM_CPUS_PER_TASK" --seed "$SLURM_JOB_ID"
