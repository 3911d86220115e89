-- The files in a training's folder. Trainings of format 0001 recorded none: theirs get a row, with
-- no hash, only once they are lost.
CREATE TABLE _weight_files (
    task_id integer NOT NULL, run_id integer NOT NULL, name varchar, hash varchar, size bigint,
    lost boolean
);
-- What a repair detached, so that a later one can bring it back from a backup.
CREATE TABLE _lost_content (
    task_id integer NOT NULL, item_id integer NOT NULL, slot varchar, hash varchar
);
