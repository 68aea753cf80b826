"""Reaching a node's agent, over SSH or on this machine."""

import warnings

# Importing asyncssh sets off cryptography's notices about old algorithms, which no user can act on.
warnings.filterwarnings("ignore", message=".* deprecated", module=r"asyncssh\.")
