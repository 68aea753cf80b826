#!/bin/bash -l
#SBATCH --job-name=les
#SBATCH --nodes=20
#SBATCH --ntasks-per-node=96
#SBATCH --exclusive
#SBATCH --mem=300G
#SBATCH --time=04:00:00
#SBATCH --output=log.%x.%j

module load openfoam

# The run is a chain of such jobs, each going on from the last time that was written.
foamDictionary system/controlDict -entry startFrom -set latestTime
mpirun pimpleFoam -parallel -fileHandler collated
