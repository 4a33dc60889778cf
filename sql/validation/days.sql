-- The encounters that started on each day, and the last day that any of them reaches.
select
    date(started_at) as day,
    count(*) as encounters,
    date(max(greatest(started_at, ended_at))) as last_day
from {encounters}
group by all
