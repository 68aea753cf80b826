#!/bin/bash
# To follow the alignment:
#   qdeck submit -d afterok:$(qdeck submit --parsable rnaseq-star.sbatch) rnaseq-deseq2.sbatch
#SBATCH --job-name=deseq2
#SBATCH --cpus-per-task=8
#SBATCH --mem=24G
#SBATCH --time=00:40:00
#SBATCH --qos=express
#SBATCH --kill-on-invalid-dep=yes

module load r

Rscript deseq2.R --counts counts.tsv --design design.csv --workers "$SLURM_CPUS_PER_TASK"
