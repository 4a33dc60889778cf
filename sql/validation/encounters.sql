-- Encounters, with what their rules need to know about the patient.
-- The disposition tells of a death where `died` does not say, and never contradicts it.
select
    e.* except (died, disposition),
    coalesce(e.died, nullif(e.disposition, 'unknown') = 'died') as died,
    case
        when e.died then 'died'
        when not e.died and e.disposition = 'died' then 'other'
        else e.disposition
    end as disposition,
    p.birth_date,
    p.death_date,
    e.patient_id is not null and p.patient_id is null as unknown_patient,
    not :shifted_dates and date(e.started_at) > current_date() + 1 as in_future
from {rows} e
left join {patients} p on p.patient_id = e.patient_id
