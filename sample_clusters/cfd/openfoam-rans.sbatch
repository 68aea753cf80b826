#!/bin/bash -l
#SBATCH --job-name=rans
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=96
#SBATCH --mem=180G
#SBATCH --time=04:00:00
#SBATCH --output=log.%x.%j

set -e
module load openfoam

foamDictionary system/decomposeParDict -entry numberOfSubdomains -set "$SLURM_NTASKS"
decomposePar -force
mpirun simpleFoam -parallel
reconstructPar -latestTime
