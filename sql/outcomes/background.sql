-- Each encounter with the patient's encounters in the year before it. Only the starts of those
-- that began on an earlier day are read, since these are surely known at any prediction time.
with days as (
    select
        encounter_id,
        patient_id,
        encounter_type,
        unix_date(date(started_at)) as day,
        encounter_type in ('inpatient', 'newborn', 'unknown') as is_stay
    from {encounters}
),
history as (
    select
        encounter_id,
        patient_id,
        day,
        count_if(is_stay) over past_year as stays,
        count_if(encounter_type = 'emergency') over past_year as emergency_visits,
        count_if(not is_stay and encounter_type <> 'emergency') over past_year as other_visits,
        day - max(if(is_stay, day, null)) over past_year as days_since_stay
    from days
    where day is not null
    window past_year as (
        partition by patient_id order by day range between 365 preceding and 1 preceding
    )
)
select
    encounter_id,
    (day - unix_date(p.birth_date)) / 365.25d as age,
    case p.sex when 'male' then 1 when 'female' then 0 end as male,
    stays,
    emergency_visits,
    other_visits,
    days_since_stay
from history
join {patients} p using (patient_id)
