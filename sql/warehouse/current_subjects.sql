-- The phenotypes and outcomes about which a flow has current rows.
SELECT table_name, subject
FROM cohortml_store.publications
WHERE flow = $1 AND state = 'current' AND subject <> ''
