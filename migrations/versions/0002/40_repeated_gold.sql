-- A file of votes that repeats a known answer keeps it, in case the earlier batch is undone. Such a
-- row ranks with the batch that it repeats, so that it takes back no correction made since.
ALTER TABLE _gold ADD COLUMN repeats_batch_id integer;

CREATE OR REPLACE VIEW _current_gold AS
SELECT task_id, item_id, value_id, batch_id
FROM (
    SELECT g.*, row_number() OVER (
        PARTITION BY g.task_id, g.item_id
        ORDER BY coalesce(g.repeats_batch_id, g.batch_id) DESC, g.batch_id
    ) AS age
    FROM _gold g
    JOIN _batches b ON b.batch_id = g.batch_id AND b.undone_in IS NULL
) AS g
WHERE age = 1;
