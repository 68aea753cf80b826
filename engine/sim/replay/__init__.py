"""The simulator: recorded jobs, replayed through the production core and policies."""
