-- For each phenotype or outcome, the rows of the flow that spoke of it last.
SELECT t.*
FROM {table} t
WHERE t.run_id = (SELECT max(u.run_id) FROM {table} u WHERE u.{subject} = t.{subject})
