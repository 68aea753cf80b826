"""The `srun` that jobs find on their PATH. It runs steps on the node where it is called."""
