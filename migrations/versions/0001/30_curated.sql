-- The curated splits: which items pass the task's filters, and with which labels they train.

CREATE VIEW _curated AS
SELECT l.*, s.split,
       CASE WHEN l.removed THEN 'removed in review'
            WHEN l.value_id IS NULL THEN 'no label'
            WHEN l.pinned THEN NULL
            WHEN l.label_source = 'machine' AND s.split <> 'train' THEN 'machine label'
            WHEN l.n_votes < CASE s.split WHEN 'train' THEN t.min_votes_train
                                          WHEN 'val' THEN t.min_votes_val
                                          ELSE t.min_votes_test END THEN 'too few votes'
            -- The margin keeps 4 votes of 5 at 0.8, however either was rounded.
            WHEN coalesce(l.agreement, 0) + 1e-7 <
                CASE s.split WHEN 'train' THEN t.min_agreement_train
                             WHEN 'val' THEN t.min_agreement_val
                             ELSE t.min_agreement_test END
            THEN CASE WHEN l.agreement IS NULL THEN 'agreement unknown' ELSE 'low agreement' END
       END AS excluded_reason
FROM _labels l
JOIN _tasks t ON t.task_id = l.task_id
JOIN _current_splits s ON s.task_id = l.task_id AND s.item_id = l.item_id;

-- An item's training labels under the task's strategy. One without a row here has its own label.
CREATE VIEW _strategy_labels AS
SELECT v.task_id, v.item_id, v.value_id,
       CASE WHEN t.labels = 'weighted' THEN coalesce(w.weight, 1) ELSE 1 END AS weight
FROM _votes v
JOIN _tasks t ON t.task_id = v.task_id
    AND t.labels IN ('votes', 'weighted', 'all-votes', 'everything')
LEFT JOIN _annotator_weights w ON w.task_id = v.task_id AND w.annotator_id = v.annotator_id
WHERE NOT v.machine OR t.count_machine_votes OR t.labels IN ('all-votes', 'everything')
UNION ALL
SELECT task_id, item_id, value_id,
       n_votes / CAST(sum(n_votes) OVER (PARTITION BY task_id, item_id) AS double precision)
FROM (
    SELECT v.task_id, v.item_id, min(v.value_id) AS value_id, count(*) AS n_votes
    FROM _votes v
    JOIN _tasks t ON t.task_id = v.task_id AND t.labels = 'nda'
    JOIN _values x ON x.task_id = v.task_id AND x.value_id = v.value_id
    WHERE NOT v.machine OR t.count_machine_votes
    GROUP BY v.task_id, v.item_id, x.label
) AS counted
UNION ALL
SELECT task_id, item_id, value_id, 1
FROM (
    -- A fixed draw: the votes in the order of a hash, and the one that the item's key lands on.
    SELECT v.task_id, v.item_id, v.value_id, i.name_key,
           row_number() OVER (
               PARTITION BY v.task_id, v.item_id ORDER BY md5(i.name || x.label)
           ) AS place,
           count(*) OVER (PARTITION BY v.task_id, v.item_id) AS n_votes
    FROM _votes v
    JOIN _tasks t ON t.task_id = v.task_id AND t.labels = 'random'
    JOIN _items i ON i.task_id = v.task_id AND i.item_id = v.item_id
    JOIN _values x ON x.task_id = v.task_id AND x.value_id = v.value_id
    WHERE NOT v.machine OR t.count_machine_votes
) AS drawn
WHERE place = abs(name_key % n_votes) + 1
UNION ALL
SELECT m.task_id, m.item_id, m.value_id, 1
FROM _method_labels m
JOIN _tasks t ON t.task_id = m.task_id AND t.labels IN (m.method, 'everything')
UNION ALL
SELECT a.task_id, a.item_id, a.assisted_value_id, 1
FROM _assessments a
JOIN _tasks t ON t.task_id = a.task_id AND t.labels = 'assisted'
WHERE a.assisted_value_id IS NOT NULL;

-- A row per item and label. Only `train` follows the strategy, and never against gold or review.
CREATE VIEW _examples AS
SELECT c.task_id, c.item_id, c.item, c.split, coalesce(s.value_id, c.value_id) AS value_id,
       CAST(coalesce(s.weight, 1) AS double precision) AS weight,
       c.label_source, c.confidence, c.n_votes, c.agreement, c.entropy
FROM _curated c
LEFT JOIN _strategy_labels s ON s.task_id = c.task_id
    AND s.item_id = CASE WHEN c.split = 'train' AND NOT c.pinned THEN c.item_id END
WHERE c.excluded_reason IS NULL;

CREATE VIEW _named_examples AS
SELECT t.name AS task, e.item, v.label, e.weight, e.split,
       e.label_source, e.confidence, e.n_votes, e.agreement, e.entropy
FROM _examples e
JOIN _tasks t ON t.task_id = e.task_id
JOIN _values v ON v.task_id = e.task_id AND v.value_id = e.value_id;


CREATE VIEW train AS SELECT * FROM _named_examples WHERE split = 'train';
CREATE VIEW val AS SELECT * FROM _named_examples WHERE split = 'val';
CREATE VIEW test AS SELECT * FROM _named_examples WHERE split = 'test';

CREATE VIEW left_out AS
SELECT t.name AS task, c.item, c.split, v.label, c.excluded_reason AS reason
FROM _curated c
JOIN _tasks t ON t.task_id = c.task_id
LEFT JOIN _values v ON v.task_id = c.task_id AND v.value_id = c.value_id
WHERE c.excluded_reason IS NOT NULL;
