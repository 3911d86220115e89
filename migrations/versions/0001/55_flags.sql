-- What the flag step finds. An item has one flag for life, which opens, clears and opens again.

CREATE TABLE _flags (
    task_id integer NOT NULL, item_id integer NOT NULL,
    reason varchar, score double precision, suggestion_id integer, raised boolean,
    first_run_id integer
);
CREATE TABLE _flag_events (
    task_id integer NOT NULL, run_id integer NOT NULL, item_id integer NOT NULL,
    event varchar, reason varchar, score double precision, suggestion_id integer
);


-- Decisions that most of the people's votes imported since then go against.
CREATE VIEW _disputes AS
SELECT task_id, item_id, revision, decided_id, value_id AS suggestion_id,
       CAST(n_against AS double precision) / (n_later + 1) AS score
FROM (
    SELECT *, sum(n_votes) OVER item AS n_later,
           sum(CASE WHEN against THEN n_votes ELSE 0 END) OVER item AS n_against,
           row_number() OVER (item ORDER BY against DESC, n_votes DESC, md5(label)) AS place
    FROM (
        SELECT d.task_id, d.item_id, d.revision, d.value_id AS decided_id,
               given.label, min(v.value_id) AS value_id,
               given.label <> decided.label AS against, count(*) AS n_votes
        FROM _current_decisions d
        JOIN _tasks t ON t.task_id = d.task_id
        JOIN (
            -- The joins imply this, but only so are the other votes left unread.
            SELECT * FROM _votes
            WHERE item_id IN (SELECT item_id FROM _decisions) AND batch_id >= (
                SELECT min(batch_id) FROM _batches
                WHERE revision > (SELECT min(revision) FROM _decisions)
            )
        ) AS v ON v.task_id = d.task_id AND v.item_id = d.item_id
        JOIN _batches b ON b.batch_id = v.batch_id
        JOIN _values given ON given.task_id = v.task_id AND given.value_id = v.value_id
        JOIN _values decided ON decided.task_id = d.task_id AND decided.value_id = d.value_id
        WHERE b.revision > d.revision AND (NOT v.machine OR t.count_machine_votes)
        GROUP BY d.task_id, d.item_id, d.revision, d.value_id, given.label, decided.label
    ) AS later
    WINDOW item AS (PARTITION BY task_id, item_id)
) AS ranked
WHERE place = 1 AND 2 * n_against > n_later;

-- Items whose label the votes do not decide: those with gold or a decision, and retired ones.
CREATE VIEW _settled_items AS
SELECT task_id, item_id, bool_or(retired) AS retired
FROM (
    SELECT task_id, item_id, false AS retired FROM _current_decisions
    UNION ALL SELECT task_id, item_id, false FROM _current_gold
    UNION ALL SELECT task_id, item_id, true FROM _items WHERE retired
) AS settled
GROUP BY task_id, item_id;

-- The state follows decisions and later votes in these two, so it never waits for a run.
-- Neither reads _labels, which would work out the label of every item.
CREATE VIEW _open_flags AS
SELECT f.task_id, f.item_id, f.reason, f.score, f.suggestion_id, c.value_id
FROM _flags f
LEFT JOIN _settled_items s ON s.task_id = f.task_id AND s.item_id = f.item_id
LEFT JOIN _consensus c ON c.task_id = f.task_id AND c.item_id = f.item_id
WHERE f.raised AND s.item_id IS NULL
UNION ALL
SELECT task_id, item_id, 'disputed', score, suggestion_id, decided_id FROM _disputes;

CREATE VIEW _flag_states AS
SELECT task_id, item_id, reason, score, suggestion_id, 'open' AS state FROM _open_flags
UNION ALL
SELECT f.task_id, f.item_id, f.reason, f.score, f.suggestion_id,
       CASE WHEN s.item_id IS NULL THEN 'cleared' ELSE 'decided' END
FROM _flags f
LEFT JOIN _settled_items s ON s.task_id = f.task_id AND s.item_id = f.item_id
LEFT JOIN _disputes x ON x.task_id = f.task_id AND x.item_id = f.item_id
WHERE x.item_id IS NULL AND CASE WHEN s.item_id IS NULL THEN NOT f.raised ELSE NOT s.retired END;


CREATE VIEW flags AS
SELECT t.name AS task, l.item, x.reason, x.score, v.label, s.label AS suggestion, x.state,
       f.first_run_id AS first_run
FROM _flag_states x
JOIN _tasks t ON t.task_id = x.task_id
JOIN _labels l ON l.task_id = x.task_id AND l.item_id = x.item_id
LEFT JOIN _flags f ON f.task_id = x.task_id AND f.item_id = x.item_id
LEFT JOIN _values v ON v.task_id = l.task_id AND v.value_id = l.value_id
LEFT JOIN _values s ON s.task_id = x.task_id AND s.value_id = x.suggestion_id;

CREATE VIEW flag_history AS
SELECT t.name AS task, i.name AS item, e.event, e.reason, e.score, s.label AS suggestion,
       e.run_id AS run, r.finished_at AS happened_at
FROM _flag_events e
JOIN _tasks t ON t.task_id = e.task_id
JOIN _runs r ON r.run_id = e.run_id
JOIN _items i ON i.task_id = e.task_id AND i.item_id = e.item_id
LEFT JOIN _values s ON s.task_id = e.task_id AND s.value_id = e.suggestion_id;

CREATE VIEW needs_votes AS
SELECT t.name AS task, l.item, a.vote_value AS worth, l.n_votes, v.label,
       s.label AS assisted_label, a.assisted_confidence
FROM _assessments a
JOIN _tasks t ON t.task_id = a.task_id
JOIN _labels l ON l.task_id = a.task_id AND l.item_id = a.item_id AND NOT l.pinned
LEFT JOIN _values v ON v.task_id = l.task_id AND v.value_id = l.value_id
LEFT JOIN _values s ON s.task_id = a.task_id AND s.value_id = a.assisted_value_id
WHERE a.vote_value >= 0.01
ORDER BY a.vote_value DESC, l.name_key;
