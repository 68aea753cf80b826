"""The cluster's state and the facts that change it. No I/O, clock or randomness."""
