-- Anything that is queued and stored.
CREATE TABLE job (
    key              INTEGER PRIMARY KEY AUTOINCREMENT, -- never used twice: it also names the job's lock
    id               TEXT NOT NULL UNIQUE,
    kind             TEXT NOT NULL,
    name             TEXT NOT NULL,
    state            TEXT NOT NULL,
    parent           TEXT REFERENCES job (id) ON DELETE CASCADE,
    created_at       TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    finished_at      TEXT,
    error            TEXT,
    headline         TEXT,
    variants         INTEGER NOT NULL,
    variants_done    INTEGER NOT NULL DEFAULT 0,
    progress         REAL NOT NULL DEFAULT 0,
    seconds_left     REAL,
    ticket           INTEGER,                    -- its place in the daemon's queue, if it was put there
    starts           INTEGER NOT NULL DEFAULT 0, -- by the daemon, since it last stored a chunk
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    idempotency_key  TEXT UNIQUE,
    request_digest   TEXT
) STRICT;

CREATE INDEX job_by_state ON job (state);
CREATE INDEX job_by_parent ON job (parent);

-- What a job's watchers are told. Triggers write it, so no change can be stored without its event.
CREATE TABLE event (
    job    INTEGER NOT NULL REFERENCES job (key) ON DELETE CASCADE,
    number INTEGER NOT NULL, -- from 1, without gaps
    kind   TEXT NOT NULL,
    data   TEXT NOT NULL,    -- JSON
    PRIMARY KEY (job, number)
) STRICT, WITHOUT ROWID;

CREATE VIEW next_event AS
SELECT key AS job,
       (SELECT coalesce(max(number), 0) + 1 FROM event WHERE event.job = job.key) AS number,
       json_object('state', state, 'progress', progress, 'variants', variants,
                   'variants_done', variants_done, 'error', error,
                   'seconds_left', iif(state IN ('queued', 'running'), seconds_left, NULL)) AS data
FROM job;

CREATE TRIGGER job_created AFTER INSERT ON job BEGIN
    INSERT INTO event SELECT job, number, 'state', data FROM next_event WHERE job = new.key;
END;

CREATE TRIGGER job_changed AFTER UPDATE ON job
WHEN new.state <> old.state OR new.variants_done <> old.variants_done
  OR round(100 * new.progress) <> round(100 * old.progress)
BEGIN
    INSERT INTO event
    SELECT job, number, iif(new.state <> old.state, 'state', 'progress'), data
    FROM next_event WHERE job = new.key;
END;

-- A job's large parts, as JSON, kept apart so that lists and progress never touch them.
CREATE TABLE job_data (
    job              INTEGER PRIMARY KEY REFERENCES job (key) ON DELETE CASCADE,
    analysis_version INTEGER NOT NULL, -- of the result, and of the estimates in `variant`
    input            TEXT NOT NULL,    -- for a sweep: its spec, seed, sources, compilers and flags
    result           TEXT
) STRICT;

CREATE TABLE host (
    key         INTEGER PRIMARY KEY,
    name        TEXT NOT NULL,
    description TEXT NOT NULL UNIQUE -- JSON
) STRICT;

-- A chunk is stored with its points and variants in one transaction, or not at all.
CREATE TABLE chunk (
    job        INTEGER NOT NULL REFERENCES job (key) ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    host       INTEGER NOT NULL REFERENCES host (key),
    conditions TEXT NOT NULL, -- JSON
    runs       TEXT,          -- JSON: every run of a program's pass
    PRIMARY KEY (job, number)
) STRICT;

CREATE TABLE point (
    job    INTEGER NOT NULL REFERENCES job (key) ON DELETE CASCADE,
    number INTEGER NOT NULL,
    chunk  INTEGER NOT NULL,
    params TEXT NOT NULL, -- JSON
    PRIMARY KEY (job, number)
) STRICT, WITHOUT ROWID;

CREATE TABLE variant (
    job                  INTEGER NOT NULL REFERENCES job (key) ON DELETE CASCADE,
    number               INTEGER NOT NULL, -- build × the sweep's points + point
    point                INTEGER NOT NULL,
    status               TEXT NOT NULL,
    same_code            INTEGER NOT NULL,
    frame_bytes          INTEGER,
    baseline_frame_bytes INTEGER,
    canary               INTEGER,
    probes               INTEGER,
    code_bytes           INTEGER,
    -- Estimates, which can be made again from the samples.
    verdict              TEXT,
    ns                   REAL,
    baseline_ns          REAL,
    overhead_ns          REAL,
    low_ns               REAL,
    high_ns              REAL,
    overhead_pct         REAL,
    low_pct              REAL,
    high_pct             REAL,
    detail               TEXT,
    layouts_per_pass     INTEGER,
    pilot_passes         INTEGER,
    samples              BLOB, -- each layout's median in ns, as little-endian 32-bit floats
    program              TEXT, -- JSON. It names the cost that the samples and the _ns columns hold
    UNIQUE (job, number)
) STRICT;

CREATE INDEX variant_by_verdict ON variant (job, verdict, number);
CREATE INDEX variant_by_status ON variant (job, status, number);
