-- In DuckDB: each term's counts, by status and for all statuses. A term whose hits are the same as
-- at the last draft keeps its earlier counts.
with hashed as not materialized (
    -- A hash of several values is a mere XOR of theirs, in which two like changes would cancel out.
    select *, hash(xor(hash(note), ((start::ubigint * 256 + before) * 256 + after) * 256 + status)) as lot
    from hits
),

digests as materialized (
    select term, bit_xor(lot) as digest
    from hashed
    group by term
),

changed as materialized (
    from digests
    anti join earlier using (term, digest)
),

fresh as not materialized (
    from (from hashed semi join changed using (term))
    join notes using (note)
),

uncounted as (
    select patient_id, occurred_at, site, {'term': term, 'status': s} as subject
    from fresh, unnest([status, null]) as statuses(s)
),

-- The hits with the least and the greatest hash: an arbitrary choice, but the same one each time.
chosen as (
    select term, status, [arg_min(hit, lot), arg_max(hit, lot)] as examples
    from (select *, [note, start, before, after] as hit from fresh)
    group by all
)

select counted.*, digest, if(year is null and site is null, coalesce(examples, []), []) as examples
from ({counted}) as counted
join changed using (term)
left join chosen using (term, status)
union all
from earlier
semi join digests using (term, digest)
order by term, status, year, site
