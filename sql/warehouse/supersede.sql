-- What a flow last published to a table about a subject becomes history.
UPDATE cohortml_store.publications
SET state = 'history'
WHERE flow = $1 AND table_name = $2 AND subject = $3 AND state = 'current'
