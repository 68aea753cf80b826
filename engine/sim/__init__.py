"""The real engine on a virtual clock, with simulated nodes."""
