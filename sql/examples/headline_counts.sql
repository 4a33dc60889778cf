-- How many true cases are there? Each class by codes, by the model, and corrected by review.
-- Quote `corrected`, with its interval. Where it is NULL, `reason` says why.
SELECT
    phenotype,
    label,
    candidates,
    coded,
    classified,
    round(corrected) AS corrected,
    round(corrected_low) AS corrected_low,
    round(corrected_high) AS corrected_high,
    reason
FROM case_counts
WHERE is_class AND year IS NULL AND stratifier = 'all'
ORDER BY phenotype, label
