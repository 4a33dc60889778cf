-- Corrected counts and rates by year. `rate` is NULL without a `denominators` table.
SELECT
    phenotype,
    label,
    year,
    year_basis,
    coded,
    round(corrected) AS corrected,
    round(CAST(rate AS DECIMAL(18, 4)), 2) AS per_10000,
    round(CAST(rate_low AS DECIMAL(18, 4)), 2) AS per_10000_low,
    round(CAST(rate_high AS DECIMAL(18, 4)), 2) AS per_10000_high,
    denominator_kind
FROM case_counts
WHERE is_class AND year IS NOT NULL AND stratifier = 'all'
ORDER BY phenotype, label, year
