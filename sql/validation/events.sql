-- A table of events, with their references checked and their encounter's site and type.
-- An event without a usable time of its own takes its encounter's start. No time is left before
-- the patient's birth, where it could become an index date.
select
    r.* except (encounter_id),
    e.encounter_id,
    e.started_at as encounter_started_at,
    e.site,
    coalesce(e.encounter_type, 'unknown') as encounter_type,
    r.patient_id is not null and p.patient_id is null as unknown_patient,
    r.encounter_id is not null and e.encounter_id is null as unknown_encounter,
    e.patient_id <> r.patient_id as other_patients_encounter,
    coalesce(r.own_time, e.started_at) < p.birth_date as before_birth,
    r.own_time is not null and (r.own_time < p.birth_date) is not true as dated,
    case
        when dated then r.own_time
        when (e.started_at < p.birth_date) is not true then e.started_at
        -- The stay in which the patient was born.
        when e.ended_at >= p.birth_date then timestamp(p.birth_date)
    end as settled_time
from {rows} r
left join {patients} p on p.patient_id = r.patient_id
left join {encounters} e on e.encounter_id = r.encounter_id
