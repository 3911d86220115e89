-- What the scheduler remembers. The jobs themselves are in labelstore.toml.

-- A job is due once its schedule has a time after settled_at.
CREATE TABLE _jobs (job varchar, schedule varchar, settled_at timestamp);
CREATE TABLE _job_runs (
    job_run_id integer NOT NULL, job varchar, cause varchar, outcome varchar,
    started_at timestamp, finished_at timestamp, message varchar, error varchar
);
-- Files are left in their inbox. One is imported again only if its size or time changes.
CREATE TABLE _inbox_files (task varchar, path varchar, size bigint, modified_ns bigint);


CREATE VIEW job_runs AS
SELECT job_run_id AS job_run, job, cause, outcome, started_at, finished_at, message, error
FROM _job_runs;
