-- A run that publishes the same thing again, as on a retry, must not show twice in history.
UPDATE cohortml_store.publications
SET state = 'withdrawn'
WHERE flow = $1 AND table_name = $2 AND subject = $3 AND run_id = $4
