"""The keeper: the process that sees one attempt through, whether or not an agent is alive."""
