-- History past its retention. Current rows stay, however old, and so does the run behind a release:
-- all of it but quoted notes, rejected rows and each encounter's risk, on which no release rests.
UPDATE cohortml_store.publications
SET state = 'withdrawn'
WHERE state = 'history' AND published_at < $1
    AND (
        table_name IN ('cohort_evidence', 'quarantine', 'outcome_predictions')
        OR run_id NOT IN (
            SELECT run_id FROM cohortml_store.publications WHERE flow = 'release'
        )
    )
