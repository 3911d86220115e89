-- Annotators who copy each other have the same one here: the best of them.
ALTER TABLE _annotator_weights ADD COLUMN counted_as_annotator_id integer;

CREATE OR REPLACE VIEW annotator_pairs AS
SELECT t.name AS task, p.name AS annotator, q.name AS other_annotator,
       s.n_items, s.agreement, s.kappa,
       coalesce(v.counted_as_annotator_id = w.counted_as_annotator_id, false) AS counted_as_one
FROM (
    SELECT task_id, annotator_id, other_annotator_id, n_items, agreement, kappa FROM _pair_stats
    UNION ALL
    SELECT task_id, other_annotator_id, annotator_id, n_items, agreement, kappa FROM _pair_stats
) AS s
JOIN _tasks t ON t.task_id = s.task_id
JOIN _annotators p ON p.task_id = s.task_id AND p.annotator_id = s.annotator_id
JOIN _annotators q ON q.task_id = s.task_id AND q.annotator_id = s.other_annotator_id
LEFT JOIN _annotator_weights v ON v.task_id = s.task_id AND v.annotator_id = s.annotator_id
LEFT JOIN _annotator_weights w ON w.task_id = s.task_id AND w.annotator_id = s.other_annotator_id;
