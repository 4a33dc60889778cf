-- A row for each view that gave an encounter a risk.
select
    :outcome as outcome,
    encounter_id,
    c.patient_id,
    view_name,
    risk,
    risk_factors,
    c.predicted_at,
    :hindsight or (view_name <> 'text' and c.late_codes) as retrospective,
    if(view_name = 'text', 0, s.unseen_codes) as unseen_codes,
    s.in_training,
    s.in_test_fold,
    :version as model_version
from (
    select * from {scores}
    unpivot ((risk, risk_factors) for view_name in (
        (`text`, text_factors) as `text`, (codes, codes_factors) as codes, (`both`, both_factors) as `both`
    ))
) s
join {contents} c using (encounter_id)
where risk is not null
