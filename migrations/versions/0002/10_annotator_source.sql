-- Replaced and not dropped, so that grants on it and users' views over it stay.
-- A name with both kinds of vote is a person, whose figures leave the machine votes out.
CREATE OR REPLACE VIEW annotator_quality AS
SELECT t.name AS task, p.name AS annotator,
       CASE WHEN n.machine OR t.count_machine_votes THEN n.n_votes
            ELSE n.n_human END AS n_votes,
       s.n_compared,
       s.agreement, s.agreement_low, s.agreement_high, s.gold_votes, s.gold_accuracy,
       s.spam_score, v.label AS favoured_label, s.favour_ratio, s.cer, s.wer, w.weight,
       b.annotator_id IS NOT NULL AS banned,
       CASE WHEN n.machine THEN 'machine' ELSE 'human' END AS source
FROM (
    SELECT task_id, annotator_id, count(*) AS n_votes, count(nullif(machine, true)) AS n_human,
           bool_or(machine)
               AND bool_and(machine OR uncertain AND NOT count_uncertain_votes) AS machine
    FROM _standing JOIN _tasks USING (task_id)
    GROUP BY task_id, annotator_id
) AS n
JOIN _tasks t ON t.task_id = n.task_id
JOIN _annotators p ON p.task_id = n.task_id AND p.annotator_id = n.annotator_id
LEFT JOIN _annotator_stats s ON s.task_id = n.task_id AND s.annotator_id = n.annotator_id
LEFT JOIN _annotator_weights w ON w.task_id = n.task_id AND w.annotator_id = n.annotator_id
LEFT JOIN _values v ON v.task_id = s.task_id AND v.value_id = s.favoured_label_id
LEFT JOIN _banned b ON b.task_id = n.task_id AND b.annotator_id = n.annotator_id;
