#!/bin/bash
#SBATCH --job-name=deseq2
#SBATCH --cpus-per-task=8
#SBATCH --mem=24G
#SBATCH --time=00:40:00

module load r

Rscript deseq2.R --counts counts.tsv --design design.csv --workers "$SLURM_CPUS_PER_TASK"
