-- A table of events, with their references checked and their encounter's start, site and type.
select
    r.*,
    e.started_at as encounter_started_at,
    e.site,
    coalesce(e.encounter_type, 'unknown') as encounter_type,
    r.patient_id is not null and p.patient_id is null as unknown_patient,
    r.encounter_id is not null and e.encounter_id is null as unknown_encounter,
    e.patient_id <> r.patient_id as other_patients_encounter
from {rows} r
left join {patients} p on p.patient_id = r.patient_id
left join {encounters} e on e.encounter_id = r.encounter_id
