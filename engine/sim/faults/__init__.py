"""The engine and the agents' protocol under seeded faults, with the promises checked throughout."""
