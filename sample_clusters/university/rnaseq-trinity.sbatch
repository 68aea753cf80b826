#!/bin/bash
#SBATCH --job-name=trinity
#SBATCH --partition=bigmem
#SBATCH --cpus-per-task=32
#SBATCH --mem=700G
#SBATCH --time=10:00:00

module load trinity

Trinity --seqType fq --samples_file samples.tsv --CPU "$SLURM_CPUS_PER_TASK" \
    --max_memory 680G --output "trinity_$SLURM_JOB_ID"
