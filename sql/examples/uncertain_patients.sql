-- Each phenotype's 20 unreviewed patients that the model is least sure of. Patient-level.
-- To review such charts, use `cohortml review draw --targeted`, which keeps them out of estimates.
SELECT phenotype, patient_id, model_label, probability, note_count
FROM (
    SELECT *, row_number() OVER (PARTITION BY phenotype ORDER BY probability, patient_id) AS place
    FROM cohort
    WHERE basis = 'model'
) ranked
WHERE place <= 20
ORDER BY phenotype, place
