-- The review store (SQLite), format 1. A correction is a new answer: nothing is ever changed.
BEGIN IMMEDIATE;

CREATE TABLE IF NOT EXISTS samples (
    sample_id TEXT PRIMARY KEY,
    phenotype TEXT NOT NULL,
    origin TEXT NOT NULL CHECK (origin IN ('random', 'targeted')),
    seed INTEGER NOT NULL,
    drawn_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

-- For a probability sample, everyone who was a candidate that day. For a targeted one, its charts.
CREATE TABLE IF NOT EXISTS members (
    sample_id TEXT NOT NULL REFERENCES samples,
    patient_id TEXT NOT NULL,
    stratum TEXT,
    probability REAL,  -- NULL outside the frame: an earlier sample had drawn the patient
    position INTEGER,  -- in a random order, from 1; NULL if not drawn
    readings INTEGER,  -- how many were asked for; 0 for a chart that had a label already
    PRIMARY KEY (sample_id, patient_id)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS imports (
    digest TEXT PRIMARY KEY,
    file_name TEXT NOT NULL,
    imported_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE IF NOT EXISTS answers (
    answer_id INTEGER PRIMARY KEY,
    digest TEXT NOT NULL REFERENCES imports,
    patient_id TEXT NOT NULL,
    label TEXT NOT NULL,
    sample_id TEXT NOT NULL REFERENCES samples,
    reading TEXT NOT NULL CHECK (reading IN ('first', 'second', 'final')),
    reviewer TEXT NOT NULL,
    comment TEXT NOT NULL
);

CREATE TRIGGER IF NOT EXISTS samples_no_update BEFORE UPDATE ON samples
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS samples_no_delete BEFORE DELETE ON samples
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS members_no_update BEFORE UPDATE ON members
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS members_no_delete BEFORE DELETE ON members
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS imports_no_update BEFORE UPDATE ON imports
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS imports_no_delete BEFORE DELETE ON imports
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS answers_no_update BEFORE UPDATE ON answers
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER IF NOT EXISTS answers_no_delete BEFORE DELETE ON answers
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;

PRAGMA user_version = 1;
COMMIT;
