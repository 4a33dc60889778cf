-- In DuckDB: the terms' hits in valid notes, each with its note's time and site.
create table hits as
select f.patient_id, make_timestamp(epoch_us(n.written_at)) as occurred_at, n.site, term, status, example
from found f
join notes n using (patient_id, _file, _line)
