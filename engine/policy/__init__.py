"""Who runs where, and when. Pure functions of the state."""
