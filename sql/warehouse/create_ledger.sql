-- The ledger: one row for each set of rows that a run published to a table about a subject.
-- Its state is `current`, `history`, or `withdrawn` for rows about to be deleted.
CREATE SCHEMA cohortml_store;

CREATE TABLE cohortml_store.format AS SELECT {version} AS version;

CREATE TABLE cohortml_store.publications (
    id BIGINT NOT NULL,
    flow TEXT NOT NULL,
    table_name TEXT NOT NULL,
    subject TEXT NOT NULL,
    run_id TEXT NOT NULL,
    state TEXT NOT NULL,
    published_at TIMESTAMP NOT NULL
);
