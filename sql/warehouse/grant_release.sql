-- Lets a role read the release. It is given nothing else.
GRANT USAGE ON SCHEMA release TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA release TO {role};
