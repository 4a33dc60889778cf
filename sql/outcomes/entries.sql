-- Each eligible encounter's notes or codes, with the time by which each surely existed.
-- One that names no encounter belongs to the stay in which it is dated. An undated one counts as
-- written at the encounter's end, and one with a day but no time at that day's end.
select
    r.* except (encounter_id),
    e.encounter_id,
    case
        when not r.dated then e.ended_at
        when r.at <> date_trunc('day', r.at) then r.at
        when date(r.at) = date(e.ended_at) then e.ended_at
        else r.at + interval '23:59:59' hour to second
    end as known_at,
    -- What is written as a stay ends tells how it ended.
    (known_at <= e.predicted_at and (known_at < e.ended_at) is not false) is true as during_stay,
    (known_at <= e.predicted_at) is true as by_prediction,
    e.ended_at is null as stay_is_open
from {rows} r
join {eligible} e on e.patient_id = r.patient_id
where r.encounter_id = e.encounter_id
    or (
        r.encounter_id is null
        and date(r.at) between date(e.started_at) and date(coalesce(e.ended_at, e.predicted_at))
    )
