-- The encounters that were still under way at their prediction time (or had ended, where that is
-- counted from the end), once that time has come.
with timed as (
    select
        e.*,
        p.birth_date,
        p.death_date,
        floor(months_between(date(e.started_at), p.birth_date) / 12) as age,
        case :after
            when 'start' then e.started_at
            when 'last_day' then date_trunc('day', e.ended_at)
            when 'end' then e.ended_at
        end as anchor,
        timestampadd(hour, :hours, anchor) as predicted_at
    from {encounters} e
    join {patients} p using (patient_id)
)
select
    encounter_id, patient_id, site, started_at, ended_at, died, disposition, death_date, anchor,
    predicted_at
from timed
where (:encounter_types = '' or find_in_set(encounter_type, :encounter_types) > 0)
    and (:min_age is null or age >= :min_age)
    and (:max_age is null or age <= :max_age)
    and (:newborns or (encounter_type = 'newborn' or birth_date = date(started_at)) is not true)
    and (not :survivors_only or (died or death_date <= date(ended_at)) is not true)
    and (death_date < date(predicted_at)) is not true
    and predicted_at >= started_at
    and (
        predicted_at <= ended_at
        or ((ended_at is null or :after = 'end') and date(predicted_at) <= :data_through)
    )
