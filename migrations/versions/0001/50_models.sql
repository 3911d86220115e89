-- What the train step makes. A model's version is the run that trained it.

CREATE TABLE _trainings (
    task_id integer NOT NULL, run_id integer NOT NULL, scheme_id integer NOT NULL,
    model varchar, main varchar, promoted boolean, verdict varchar, pruned boolean
);
CREATE TABLE _predictions (
    task_id integer NOT NULL, run_id integer NOT NULL, item_id integer NOT NULL,
    model varchar, value_id integer, confidence double precision, entropy double precision,
    out_of_fold boolean
);
CREATE TABLE _probabilities (
    task_id integer NOT NULL, run_id integer NOT NULL, item_id integer NOT NULL,
    model varchar, value_id integer, probability double precision
);
CREATE TABLE _prediction_details (
    task_id integer NOT NULL, run_id integer NOT NULL, item_id integer NOT NULL,
    model varchar, name varchar, text varchar, value double precision
);
CREATE TABLE _metrics (
    task_id integer NOT NULL, run_id integer NOT NULL,
    model varchar, split varchar, reference varchar, value_id integer,
    metric varchar, value double precision
);
CREATE TABLE _near_duplicates (
    task_id integer NOT NULL, item_id integer NOT NULL, other_item_id integer NOT NULL,
    distance double precision
);
CREATE TABLE _trials (
    task_id integer NOT NULL, run_id integer NOT NULL, position integer NOT NULL,
    alternative varchar, seed integer, n_train integer,
    split varchar, reference varchar, metric varchar, value double precision
);


CREATE VIEW _current_trainings AS
SELECT task_id, max(run_id) AS run_id FROM _trainings WHERE promoted GROUP BY task_id;

-- Out-of-fold predictions beside the labels as they are now.
CREATE VIEW _scored AS
SELECT t.name AS task, p.item_id, p.model, s.split, p.entropy, l.n_votes,
       coalesce(given.label = own.label, false) AS is_right
FROM _predictions p
JOIN _current_trainings c ON c.run_id = p.run_id
JOIN _tasks t ON t.task_id = p.task_id
JOIN _labels l ON l.task_id = p.task_id AND l.item_id = p.item_id
JOIN _current_splits s ON s.task_id = p.task_id AND s.item_id = p.item_id
LEFT JOIN _values given ON given.task_id = p.task_id AND given.value_id = p.value_id
JOIN _values own ON own.task_id = l.task_id AND own.value_id = l.value_id
WHERE p.out_of_fold;


CREATE VIEW model_versions AS
SELECT t.name AS task, m.run_id AS version, m.model, s.name AS scheme,
       r.finished_at AS trained_at, c.run_id IS NOT NULL AS is_current,
       m.promoted, m.verdict, m.pruned
FROM _trainings m
JOIN _tasks t ON t.task_id = m.task_id
JOIN _runs r ON r.run_id = m.run_id
JOIN _schemes s ON s.task_id = m.task_id AND s.scheme_id = m.scheme_id
LEFT JOIN _current_trainings c ON c.run_id = m.run_id;

CREATE VIEW prediction_history AS
SELECT m.task, i.name AS item, p.model, v.label, p.confidence, p.entropy, p.out_of_fold,
       m.version, m.scheme, m.is_current
FROM _predictions p
JOIN model_versions m ON m.version = p.run_id
JOIN _items i ON i.task_id = p.task_id AND i.item_id = p.item_id AND NOT i.retired
LEFT JOIN _values v ON v.task_id = p.task_id AND v.value_id = p.value_id;

CREATE VIEW predictions AS
SELECT task, item, model, label, confidence, entropy, out_of_fold, version, scheme
FROM prediction_history
WHERE is_current;

CREATE VIEW prediction_probabilities AS
SELECT t.name AS task, i.name AS item, p.model, v.label, p.probability
FROM _probabilities p
JOIN _current_trainings c ON c.run_id = p.run_id
JOIN _tasks t ON t.task_id = p.task_id
JOIN _items i ON i.task_id = p.task_id AND i.item_id = p.item_id AND NOT i.retired
JOIN _values v ON v.task_id = p.task_id AND v.value_id = p.value_id;

CREATE VIEW metric_history AS
SELECT m.task, x.model, x.split, x.reference, v.label AS class, x.metric, x.value,
       m.version, m.scheme, m.is_current
FROM _metrics x
JOIN model_versions m ON m.version = x.run_id
LEFT JOIN _values v ON v.task_id = x.task_id AND v.value_id = x.value_id
WHERE x.split <> 'held_out';

CREATE VIEW model_metrics AS
SELECT task, model, split, reference, class, metric, value, version, scheme
FROM metric_history
WHERE is_current;

CREATE VIEW class_performance AS
SELECT task, model, split, reference, class,
       CAST(coalesce(max(value) FILTER (WHERE metric = 'n_items'), 0) AS integer) AS n_items,
       max(value) FILTER (WHERE metric = 'precision') AS precision,
       max(value) FILTER (WHERE metric = 'recall') AS recall,
       max(value) FILTER (WHERE metric = 'f1') AS f1,
       max(value) FILTER (WHERE metric = 'mae') AS mae
FROM model_metrics
WHERE class IS NOT NULL
GROUP BY task, model, split, reference, class;

CREATE VIEW model_agreement AS
SELECT a.task, a.split, a.model, b.model AS other_model,
       count(*) FILTER (WHERE a.is_right AND b.is_right) AS both_right,
       count(*) FILTER (WHERE a.is_right AND NOT b.is_right) AS only_model_right,
       count(*) FILTER (WHERE b.is_right AND NOT a.is_right) AS only_other_right,
       count(*) FILTER (WHERE NOT a.is_right AND NOT b.is_right) AS both_wrong
FROM _scored a
JOIN _scored b ON b.task = a.task AND b.item_id = a.item_id AND b.model <> a.model
GROUP BY a.task, a.split, a.model, b.model;

CREATE VIEW accuracy_by_entropy AS
SELECT task, model, split, tenths / 10 AS entropy_from, (tenths + 1) / 10 AS entropy_to,
       count(*) FILTER (WHERE is_right) AS n_right,
       count(*) FILTER (WHERE NOT is_right) AS n_wrong,
       CAST(count(*) FILTER (WHERE is_right) AS double precision) / count(*) AS accuracy
FROM (SELECT *, floor(entropy * 10) AS tenths FROM _scored) AS binned
GROUP BY task, model, split, tenths;

CREATE VIEW entropy_by_votes AS
SELECT task, model, split, n_votes, is_right, count(*) AS n_items,
       avg(entropy) AS mean_entropy, min(entropy) AS min_entropy, max(entropy) AS max_entropy
FROM _scored
GROUP BY task, model, split, n_votes, is_right;

CREATE VIEW entropy_svm AS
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
WHERE x.split = 'held_out'
GROUP BY t.name, x.model, v.label;

CREATE VIEW near_duplicates AS
SELECT t.name AS task, i.name AS item, s.split, j.name AS other_item, z.split AS other_split,
       d.distance
FROM _near_duplicates d
JOIN _tasks t ON t.task_id = d.task_id
JOIN _items i ON i.task_id = d.task_id AND i.item_id = d.item_id AND NOT i.retired
JOIN _items j ON j.task_id = d.task_id AND j.item_id = d.other_item_id AND NOT j.retired
JOIN _current_splits s ON s.task_id = d.task_id AND s.item_id = d.item_id
JOIN _current_splits z ON z.task_id = d.task_id AND z.item_id = d.other_item_id
WHERE s.split <> z.split;

CREATE VIEW comparison_trials AS
SELECT t.name AS task, x.run_id AS run, x.position, x.alternative, x.seed, x.n_train,
       x.split, x.reference, x.metric, x.value
FROM _trials x
JOIN _tasks t ON t.task_id = x.task_id;

CREATE VIEW comparisons AS
SELECT task, run, position, alternative, max(n_train) AS n_train, split, reference, metric,
       count(value) AS n_seeds, avg(value) AS mean, stddev_samp(value) AS spread
FROM comparison_trials
GROUP BY task, run, position, alternative, split, reference, metric;
