#!/bin/bash -l
#SBATCH --job-name=rans
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=96
#SBATCH --constraint=[genoa|genoa-x]  # Ranks on the faster kind would only wait for the rest.
#SBATCH --switches=1@30:00            # One rack, if that is free within half an hour.
#SBATCH --mem=180G
#SBATCH --time=04:00:00
#SBATCH --output=log.%x.%j

set -e
module load openfoam

foamDictionary system/decomposeParDict -entry numberOfSubdomains -set "$SLURM_NTASKS"
decomposePar -force
mpirun simpleFoam -parallel
reconstructPar -latestTime
