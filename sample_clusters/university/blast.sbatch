#!/bin/bash
#SBATCH --job-name=blast
#SBATCH --array=1-24%16          # One task for each piece of the query file.
#SBATCH --cpus-per-task=16
#SBATCH --mem=60G
#SBATCH --time=01:30:00
#SBATCH --output=logs/%x-%A_%a.out

set -euo pipefail
module load blast-plus

piece=$(printf '%03d' "$SLURM_ARRAY_TASK_ID")
blastp -query "queries/part_$piece.faa" -db "$BLASTDB/nr" -evalue 1e-5 -outfmt 6 \
    -num_threads "$SLURM_CPUS_PER_TASK" -out "hits/part_$piece.tsv"
