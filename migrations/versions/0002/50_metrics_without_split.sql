-- The figures of `entropy_svm` belong to no single split, so their split is NULL.
UPDATE _metrics SET split = NULL WHERE split = 'held_out';

CREATE OR REPLACE VIEW metric_history AS
SELECT m.task, x.model, x.split, x.reference, v.label AS class, x.metric, x.value,
       m.version, m.scheme, m.is_current
FROM _metrics x
JOIN model_versions m ON m.version = x.run_id
LEFT JOIN _values v ON v.task_id = x.task_id AND v.value_id = x.value_id
WHERE x.split IS NOT NULL;

CREATE OR REPLACE VIEW entropy_svm AS
SELECT t.name AS task, x.model, v.label AS class,
       CAST(max(x.value) FILTER (WHERE x.metric = 'svm_items') AS integer) AS n_items,
       max(x.value) FILTER (WHERE x.metric = 'svm_miss_precision') AS miss_precision,
       max(x.value) FILTER (WHERE x.metric = 'svm_miss_recall') AS miss_recall,
       max(x.value) FILTER (WHERE x.metric = 'svm_hit_precision') AS hit_precision,
       max(x.value) FILTER (WHERE x.metric = 'svm_hit_recall') AS hit_recall
FROM _metrics x
JOIN _current_trainings c ON c.run_id = x.run_id
JOIN _tasks t ON t.task_id = x.task_id
JOIN _values v ON v.task_id = x.task_id AND v.value_id = x.value_id
WHERE x.split IS NULL
GROUP BY t.name, x.model, v.label;
