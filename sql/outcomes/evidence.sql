-- Whether the source holds each kind of fact that a label is made from.
select
    (select count(died) > 0 from {encounters}) as death_in_hospital,
    (select count(death_date) > 0 from {patients}) as death,
    (select count(ended_at) > 0 from {encounters}) as readmission,
    (select count(*) > 0 from {outcomes} where outcome = :outcome) as supplied
