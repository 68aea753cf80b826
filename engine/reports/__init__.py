"""Reports from the ledger. Making one needs pandas, which only clients import, and late."""
