-- Why has the cohort changed since the run before?
SELECT
    phenotype,
    coalesce(previous_label, '(entered)') AS was,
    coalesce(label, '(left)') AS is_now,
    cause,
    count(*) AS patients
FROM cohort_changes
GROUP BY phenotype, previous_label, label, cause
ORDER BY phenotype, patients DESC, was, is_now, cause
