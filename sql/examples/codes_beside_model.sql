-- What does the model buy? Its PPV and sensitivity beside the code-only rule's, on the same charts.
SELECT
    m.phenotype,
    m.label,
    m.n AS charts,
    c.ppv AS codes_ppv,
    m.ppv AS model_ppv,
    c.sensitivity AS codes_sensitivity,
    m.sensitivity AS model_sensitivity
FROM ppv_report m
JOIN ppv_report c USING (run_id, phenotype, label, stratifier)
WHERE m.flow = 'surveillance' AND stratifier = 'all' AND m.is_current AND c.model = 'codes'
ORDER BY m.phenotype, m.label
