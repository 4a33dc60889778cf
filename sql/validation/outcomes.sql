-- Supplied outcomes, with their reference checked.
select
    o.* except (outcome),
    lower(o.outcome) as outcome,
    o.encounter_id is not null and e.encounter_id is null as unknown_encounter
from {rows} o
left join {encounters} e on e.encounter_id = o.encounter_id
