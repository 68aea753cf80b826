#!/bin/bash
#SBATCH --job-name=star
#SBATCH --array=1-12
#SBATCH -c 16
#SBATCH --mem=48G                # The human index takes about 32G.
#SBATCH --time=60
#SBATCH --output=logs/%x-%A_%a.out

set -euo pipefail
module load star

sample=$(sed -n "${SLURM_ARRAY_TASK_ID}p" samples.txt)
STAR --runThreadN "$SLURM_CPUS_PER_TASK" --genomeDir index --readFilesCommand zcat \
    --readFilesIn "fastq/${sample}_R1.fq.gz" "fastq/${sample}_R2.fq.gz" \
    --outSAMtype BAM SortedByCoordinate --quantMode GeneCounts --outFileNamePrefix "bam/$sample."
