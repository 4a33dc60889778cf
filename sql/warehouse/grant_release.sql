-- Lets a role read the releases. It is given nothing else.
GRANT USAGE ON SCHEMA release, release_history TO {role};
GRANT SELECT ON ALL TABLES IN SCHEMA release, release_history TO {role};
