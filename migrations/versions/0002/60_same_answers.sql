-- Pairs of unequal values that the task's kind calls the same answer: a label, and a vote or a
-- prediction that a view compares with it. A kind that asks for exact equality has no rows here.
CREATE TABLE _same_values (
    task_id integer NOT NULL, value_id integer NOT NULL, other_value_id integer NOT NULL
);
-- The settings under which those pairs were found, as JSON. NULL means the defaults.
ALTER TABLE _tasks ADD COLUMN comparison varchar;

CREATE OR REPLACE VIEW _scored AS
SELECT t.name AS task, p.item_id, p.model, s.split, p.entropy, l.n_votes,
       coalesce(given.label = own.label, false) OR same.value_id IS NOT NULL AS is_right
FROM _predictions p
JOIN _current_trainings c ON c.run_id = p.run_id
JOIN _tasks t ON t.task_id = p.task_id
JOIN _labels l ON l.task_id = p.task_id AND l.item_id = p.item_id
JOIN _current_splits s ON s.task_id = p.task_id AND s.item_id = p.item_id
LEFT JOIN _values given ON given.task_id = p.task_id AND given.value_id = p.value_id
JOIN _values own ON own.task_id = l.task_id AND own.value_id = l.value_id
LEFT JOIN _same_values same ON same.task_id = p.task_id
    AND same.value_id = l.value_id AND same.other_value_id = p.value_id
WHERE p.out_of_fold;

CREATE OR REPLACE VIEW _disputes AS
SELECT task_id, item_id, revision, decided_id, value_id AS suggestion_id,
       CAST(n_against AS double precision) / (n_later + 1) AS score
FROM (
    SELECT *, sum(n_votes) OVER item AS n_later,
           sum(CASE WHEN against THEN n_votes ELSE 0 END) OVER item AS n_against,
           row_number() OVER (item ORDER BY against DESC, n_votes DESC, md5(label)) AS place
    FROM (
        SELECT d.task_id, d.item_id, d.revision, d.value_id AS decided_id,
               given.label, min(v.value_id) AS value_id,
               given.label <> decided.label AND count(same.value_id) = 0 AS against,
               count(*) AS n_votes
        FROM _current_decisions d
        JOIN _tasks t ON t.task_id = d.task_id
        JOIN (
            -- The joins imply this filter, but without it every vote would be read.
            SELECT * FROM _votes
            WHERE item_id IN (SELECT item_id FROM _decisions) AND batch_id >= (
                SELECT min(batch_id) FROM _batches
                WHERE revision > (SELECT min(revision) FROM _decisions)
            )
        ) AS v ON v.task_id = d.task_id AND v.item_id = d.item_id
        JOIN _batches b ON b.batch_id = v.batch_id
        JOIN _values given ON given.task_id = v.task_id AND given.value_id = v.value_id
        JOIN _values decided ON decided.task_id = d.task_id AND decided.value_id = d.value_id
        LEFT JOIN _same_values same ON same.task_id = d.task_id
            AND same.value_id = d.value_id AND same.other_value_id = v.value_id
        WHERE b.revision > d.revision AND (NOT v.machine OR t.count_machine_votes)
        GROUP BY d.task_id, d.item_id, d.revision, d.value_id, given.label, decided.label
    ) AS later
    WINDOW item AS (PARTITION BY task_id, item_id)
) AS ranked
WHERE place = 1 AND 2 * n_against > n_later;
