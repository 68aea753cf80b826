"""Records and frames, as clients, the engine and agents exchange them. Python 3.8+."""
