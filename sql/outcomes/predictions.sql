-- A row for each view that gave an encounter a risk.
select
    :outcome as outcome,
    encounter_id,
    c.patient_id,
    view_name,
    risk,
    c.predicted_at,
    :hindsight or (view_name <> 'text' and c.late_codes) as retrospective,
    if(view_name = 'text', 0, s.unseen_codes) as unseen_codes,
    s.in_training,
    :version as model_version
from (select * from {scores} unpivot (risk for view_name in (`text`, `codes`, `both`))) s
join {contents} c using (encounter_id)
