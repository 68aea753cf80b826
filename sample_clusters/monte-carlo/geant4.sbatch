#!/bin/bash
#SBATCH --job-name=geant4
#SBATCH --array=1-100%40
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=2G
#SBATCH --time=2:00:00
#SBATCH --output=logs/%x-%A_%3a.out

source /opt/geant4/bin/geant4.sh

# The seeds come from the job and the task, so a requeued task repeats its own events.
macro=$(mktemp)
cat > "$macro" <<EOF
/run/numberOfThreads $SLURM_CPUS_PER_TASK
/random/setSeeds $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID
/run/initialize
/analysis/setFileName out/run_$SLURM_ARRAY_TASK_ID
/run/beamOn 1000000
EOF
./build/simulate "$macro"
