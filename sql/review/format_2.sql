-- From format 1 to format 2. It only adds: every sample and answer stays as it was written.
BEGIN IMMEDIATE;

-- A follow-up asks again for charts whose reviews were outdated or set aside.
ALTER TABLE samples ADD COLUMN follow_up INTEGER NOT NULL DEFAULT 0;
-- The `--where` of a draw within a subgroup. Its members are that subgroup alone.
ALTER TABLE samples ADD COLUMN subgroup TEXT NOT NULL DEFAULT '';
-- A JSON object of the abstraction fields that were filled in.
ALTER TABLE answers ADD COLUMN fields TEXT NOT NULL DEFAULT '{}';
-- From opening the chart in the review page to answering. NULL for a worksheet.
ALTER TABLE answers ADD COLUMN seconds REAL;

CREATE INDEX members_drawn ON members (sample_id, position) WHERE position IS NOT NULL;

CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL);
INSERT INTO properties VALUES ('salt', hex(randomblob(16)));

-- Whom each review is about. Every run brings these rows up to date.
CREATE TABLE ties (
    phenotype TEXT NOT NULL,
    sample_id TEXT NOT NULL,  -- empty for a label in the source's `labels` table
    patient_id TEXT NOT NULL,
    version TEXT NOT NULL,    -- while it stays the same, the chart need not be checked again
    outdated INTEGER NOT NULL,
    set_aside INTEGER NOT NULL,
    prediction TEXT,          -- the model's class, which decides on a second reading
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (phenotype, sample_id, patient_id)
);

-- A reviewer's latest row holds. A revocation is a row that has already expired.
CREATE TABLE invitations (
    invitation_id INTEGER PRIMARY KEY,
    who TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    token_hash TEXT NOT NULL,
    invited_at TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    expires_at TEXT NOT NULL
);

-- The audit trail. Opening a chart also reserves its reading for that reviewer.
CREATE TABLE openings (
    opening_id INTEGER PRIMARY KEY,
    opened_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%d %H:%M:%f', 'now')),
    who TEXT NOT NULL,
    reviewer TEXT NOT NULL,
    chart TEXT NOT NULL,
    reading TEXT NOT NULL
);
CREATE INDEX openings_by_chart ON openings (chart, who);

CREATE TRIGGER invitations_no_update BEFORE UPDATE ON invitations
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER invitations_no_delete BEFORE DELETE ON invitations
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER openings_no_update BEFORE UPDATE ON openings
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;
CREATE TRIGGER openings_no_delete BEFORE DELETE ON openings
BEGIN SELECT RAISE(ABORT, 'reviews are append-only'); END;

PRAGMA user_version = 2;
COMMIT;
