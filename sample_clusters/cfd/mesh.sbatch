#!/bin/bash -l
#SBATCH -J snappy-mesh
#SBATCH -p prepost
#SBATCH -N 1 -n 24
#SBATCH --mem=400G
#SBATCH --gres=scratch:1T
#SBATCH -t 2:00:00

set -e
module load openfoam

blockMesh
decomposePar -force
mpirun snappyHexMesh -parallel -overwrite
mpirun checkMesh -parallel
