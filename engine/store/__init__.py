"""SQLite: the journal, snapshots and history."""
