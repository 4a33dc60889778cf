-- A NULL year or site stands for all of them. Undated records count in no single year.
with own as (
    select
        subject,
        patient_id,
        if(:shifted_dates, null, year(occurred_at)) as year,
        coalesce(site, 'unknown') as site,
        count(*) as records
    from {rows}
    group by all
),

counted as (
    select subject, year, site, count(distinct patient_id) as patients, sum(records) as records
    from own
    group by subject, cube(year, site)
    having year is not null or grouping(year) = 1
)

select subject.*, year, site, patients, records
from counted
