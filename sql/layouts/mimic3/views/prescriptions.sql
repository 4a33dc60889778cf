-- With the name that MIMIC-IV gives the start, so that both are read by one query.
SELECT *, startdate AS starttime FROM prescriptions
