-- History past its retention. Current rows stay, however old.
UPDATE cohortml_store.publications
SET state = 'withdrawn'
WHERE state = 'history' AND published_at < $1
