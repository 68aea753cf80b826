"""The store's tables, and the steps that bring an older format up to date."""

from __future__ import annotations

APPLICATION_ID = int.from_bytes(b"QDEK")

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE meta (cluster_id TEXT NOT NULL, epoch INTEGER NOT NULL);

    -- The state is the snapshot, then each journal entry with a higher number.
    CREATE TABLE snapshot (entry INTEGER NOT NULL, body BLOB NOT NULL);
    CREATE TABLE journal (entry INTEGER PRIMARY KEY, body BLOB NOT NULL);

    CREATE TABLE blobs (digest TEXT PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE blob_uses (
        digest TEXT PRIMARY KEY,
        end_time INTEGER NOT NULL,
        erasable INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE TABLE task_rows (
        job INTEGER NOT NULL,
        first INTEGER NOT NULL,
        count INTEGER NOT NULL,
        named INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (job, first)
    );
    CREATE TABLE task_functions (
        job INTEGER NOT NULL,
        key TEXT NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (job, key)
    );
    CREATE TABLE replies (id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, body TEXT NOT NULL);

    -- History. The columns beside each body are there to search by.
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        end_time INTEGER NOT NULL,
        name TEXT NOT NULL,
        user TEXT NOT NULL,
        state TEXT NOT NULL,
        partitions TEXT NOT NULL,
        account TEXT,
        qos TEXT,
        submit_time INTEGER,
        start_time INTEGER,
        limit_s INTEGER,
        cpus INTEGER,
        memory_mib INTEGER,
        gpus INTEGER,
        gpu_model TEXT,
        node_count INTEGER,
        tasks INTEGER,
        exit_code INTEGER,
        nodes TEXT,
        run_s INTEGER,
        body BLOB NOT NULL
    );
    CREATE INDEX jobs_by_end ON jobs (end_time);
    CREATE TABLE forgotten (job INTEGER PRIMARY KEY);
    CREATE TABLE attempts (
        id INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        position INTEGER NOT NULL,
        end_time INTEGER NOT NULL,
        nodes TEXT NOT NULL,
        run_s INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX attempts_by_task ON attempts (job, position);
    CREATE INDEX attempts_by_end ON attempts (end_time);
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        page INTEGER NOT NULL,
        low INTEGER NOT NULL,
        high INTEGER NOT NULL,
        failures INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX runs_by_job ON runs (job);
    CREATE INDEX runs_by_task ON runs (job, page, low, high);
    CREATE INDEX failed_runs ON runs (job) WHERE failures > 0;
    CREATE TABLE steps (
        attempt INTEGER NOT NULL,
        number INTEGER NOT NULL,
        running INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (attempt, number)
    ) WITHOUT ROWID;
    CREATE TABLE events (
        id INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        text TEXT NOT NULL,
        job INTEGER,
        position INTEGER,
        label TEXT,
        node TEXT,
        kind TEXT NOT NULL,
        asker TEXT,
        user TEXT
    );
    CREATE INDEX events_by_job ON events (job) WHERE job IS NOT NULL;
    CREATE INDEX events_by_node ON events (node) WHERE node IS NOT NULL;
    CREATE TABLE audit (
        id INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        user TEXT NOT NULL,
        action TEXT NOT NULL,
        refused INTEGER NOT NULL,
        text TEXT NOT NULL,
        count INTEGER NOT NULL
    );
    CREATE INDEX refusals_by_user ON audit (user, time) WHERE refused;
    CREATE TABLE spending (
        account TEXT NOT NULL,
        user TEXT NOT NULL,
        day INTEGER NOT NULL,
        core_s INTEGER NOT NULL,
        gpu_percent_s INTEGER NOT NULL,
        cost INTEGER NOT NULL,
        cost_rest INTEGER NOT NULL,
        PRIMARY KEY (account, user, day)
    ) WITHOUT ROWID;

    -- What reports are made from: pages as api/ledger.py packs them, and the entries since.
    CREATE TABLE ledger (
        id INTEGER PRIMARY KEY,
        start_time INTEGER NOT NULL,
        end_time INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE TABLE ledger_rest (id INTEGER PRIMARY KEY, body BLOB NOT NULL);

    -- Power and usage. Their columns are described in store/power.py and store/usage.py.
    CREATE TABLE power (
        step_s INTEGER NOT NULL,
        time INTEGER NOT NULL,
        body BLOB NOT NULL,
        PRIMARY KEY (step_s, time)
    ) WITHOUT ROWID;
    CREATE TABLE attempt_usage (
        attempt INTEGER PRIMARY KEY,
        job INTEGER NOT NULL,
        position INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX usage_by_task ON attempt_usage (job, position);
    CREATE TABLE job_usage (
        job INTEGER PRIMARY KEY,
        cpu_percent REAL,
        memory_percent REAL,
        gpu_percent REAL,
        energy_kwh REAL,
        body BLOB NOT NULL
    );
    """,
)
"""Script N takes the store from format N to N + 1. Never change one that was released.

A change to a record in a `body` needs a script too, if only an empty one, so that older releases
refuse the store and don't drop what they can't read.
"""

FORMAT = len(MIGRATIONS)
