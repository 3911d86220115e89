-- What the aggregate step derives. It replaces a task's rows whole.

CREATE TABLE _consensus (
    task_id integer NOT NULL, item_id integer NOT NULL,
    value_id integer, from_machine boolean, confidence double precision, is_tie boolean,
    n_votes integer, agreement double precision, agreement_all double precision,
    entropy double precision
);
CREATE TABLE _nda_counts (
    task_id integer NOT NULL, item_id integer NOT NULL, label_id integer NOT NULL, votes integer
);
CREATE TABLE _word_stats (
    task_id integer NOT NULL, item_id integer NOT NULL,
    position integer, word varchar, confidence double precision, alternatives varchar
);
CREATE TABLE _annotator_weights (
    task_id integer NOT NULL, annotator_id integer NOT NULL, weight double precision
);
CREATE TABLE _annotator_stats (
    task_id integer NOT NULL, annotator_id integer NOT NULL,
    n_votes bigint, n_compared bigint, agreement double precision,
    agreement_low double precision, agreement_high double precision,
    gold_votes bigint, gold_accuracy double precision, spam_score double precision,
    favoured_label_id integer, favour_ratio double precision,
    cer double precision, wer double precision
);
CREATE TABLE _confusion_counts (
    task_id integer NOT NULL, annotator_id integer NOT NULL,
    others_label_id integer, given_label_id integer, votes double precision, share double precision
);
CREATE TABLE _pair_stats (
    task_id integer NOT NULL, annotator_id integer NOT NULL, other_annotator_id integer NOT NULL,
    n_items bigint, agreement double precision, kappa double precision
);
CREATE TABLE _class_stats (
    task_id integer NOT NULL, label_id integer NOT NULL, n_votes bigint, agreement double precision
);
CREATE TABLE _task_stats (
    task_id integer NOT NULL, n_items bigint, n_annotators bigint, n_votes bigint,
    raw_agreement double precision, alpha double precision,
    alpha_low double precision, alpha_high double precision, alpha_nominal double precision,
    alpha_ordinal double precision, alpha_interval double precision,
    fleiss_kappa double precision, gwet_ac1 double precision,
    cer double precision, wer double precision, undefined_reason varchar
);

-- Consensus by the further methods that a training strategy asks for.
CREATE TABLE _method_labels (
    task_id integer NOT NULL, item_id integer NOT NULL, value_id integer NOT NULL, method varchar
);
-- What the flag step makes of votes and models together.
CREATE TABLE _assessments (
    task_id integer NOT NULL, item_id integer NOT NULL,
    suspicion double precision, assisted_value_id integer, assisted_confidence double precision,
    vote_value double precision, unchecked_reason varchar
);


-- Decisions and gold lie over the consensus here, so no run can overwrite them.
CREATE VIEW _labels AS
SELECT i.task_id, i.item_id, i.name AS item, i.name_key,
       CASE WHEN d.item_id IS NOT NULL THEN d.value_id
            ELSE coalesce(g.value_id, c.value_id) END AS value_id,
       CASE WHEN d.item_id IS NOT NULL THEN 'review'
            WHEN g.item_id IS NOT NULL THEN 'gold'
            WHEN c.from_machine THEN 'machine'
            WHEN c.value_id IS NOT NULL THEN 'votes' END AS label_source,
       d.item_id IS NOT NULL OR g.item_id IS NOT NULL AS pinned,
       coalesce(d.removed, false) AS removed,
       CASE WHEN d.removed THEN NULL
            WHEN d.item_id IS NOT NULL OR g.item_id IS NOT NULL THEN 1
            ELSE c.confidence END AS confidence,
       c.value_id AS consensus_value_id, g.value_id AS gold_value_id,
       coalesce(c.n_votes, 0) AS n_votes, c.agreement, c.agreement_all, c.entropy,
       coalesce(c.is_tie, false) AS is_tie
FROM _items i
LEFT JOIN _consensus c ON c.task_id = i.task_id AND c.item_id = i.item_id
LEFT JOIN _current_gold g ON g.task_id = i.task_id AND g.item_id = i.item_id
LEFT JOIN _current_decisions d ON d.task_id = i.task_id AND d.item_id = i.item_id
WHERE NOT i.retired;

CREATE VIEW _current_splits AS
SELECT s.task_id, s.item_id, s.split
FROM _splits s
JOIN _tasks t ON t.task_id = s.task_id AND t.scheme_id = s.scheme_id;


CREATE VIEW item_quality AS
SELECT t.name AS task, l.item, v.label, l.label_source, l.confidence, l.n_votes,
       l.agreement, l.agreement_all, l.entropy, l.is_tie, s.split, l.removed,
       CASE WHEN l.removed THEN NULL WHEN l.pinned THEN 0 ELSE a.suspicion END AS suspicion,
       CASE WHEN l.pinned THEN v.label ELSE av.label END AS assisted_label,
       CASE WHEN l.pinned THEN l.confidence ELSE a.assisted_confidence END AS assisted_confidence,
       a.unchecked_reason
FROM _labels l
JOIN _tasks t ON t.task_id = l.task_id
LEFT JOIN _values v ON v.task_id = l.task_id AND v.value_id = l.value_id
LEFT JOIN _current_splits s ON s.task_id = l.task_id AND s.item_id = l.item_id
LEFT JOIN _assessments a ON a.task_id = l.task_id AND a.item_id = l.item_id
LEFT JOIN _values av ON av.task_id = a.task_id AND av.value_id = a.assisted_value_id;

CREATE VIEW nda AS
SELECT t.name AS task, i.name AS item, v.label, n.votes,
       CAST(n.votes AS double precision) / c.n_votes AS share
FROM _nda_counts n
JOIN _tasks t ON t.task_id = n.task_id
JOIN _items i ON i.task_id = n.task_id AND i.item_id = n.item_id AND NOT i.retired
JOIN _consensus c ON c.task_id = n.task_id AND c.item_id = n.item_id
JOIN _values v ON v.task_id = n.task_id AND v.value_id = n.label_id;

CREATE VIEW word_quality AS
SELECT t.name AS task, i.name AS item, w.position, w.word, w.confidence, w.alternatives
FROM _word_stats w
JOIN _tasks t ON t.task_id = w.task_id
JOIN _items i ON i.task_id = w.task_id AND i.item_id = w.item_id AND NOT i.retired;

CREATE VIEW annotator_quality AS
SELECT t.name AS task, p.name AS annotator, n.n_votes, s.n_compared,
       s.agreement, s.agreement_low, s.agreement_high, s.gold_votes, s.gold_accuracy,
       s.spam_score, v.label AS favoured_label, s.favour_ratio, s.cer, s.wer, w.weight,
       b.annotator_id IS NOT NULL AS banned
FROM (
    SELECT task_id, annotator_id, count(*) AS n_votes FROM _standing GROUP BY task_id, annotator_id
) AS n
JOIN _tasks t ON t.task_id = n.task_id
JOIN _annotators p ON p.task_id = n.task_id AND p.annotator_id = n.annotator_id
LEFT JOIN _annotator_stats s ON s.task_id = n.task_id AND s.annotator_id = n.annotator_id
LEFT JOIN _annotator_weights w ON w.task_id = n.task_id AND w.annotator_id = n.annotator_id
LEFT JOIN _values v ON v.task_id = s.task_id AND v.value_id = s.favoured_label_id
LEFT JOIN _banned b ON b.task_id = n.task_id AND b.annotator_id = n.annotator_id;

CREATE VIEW annotator_confusion AS
SELECT t.name AS task, p.name AS annotator, o.label AS others_label, g.label AS given_label,
       c.votes, c.share
FROM _confusion_counts c
JOIN _tasks t ON t.task_id = c.task_id
JOIN _annotators p ON p.task_id = c.task_id AND p.annotator_id = c.annotator_id
LEFT JOIN _values o ON o.task_id = c.task_id AND o.value_id = c.others_label_id
LEFT JOIN _values g ON g.task_id = c.task_id AND g.value_id = c.given_label_id;

-- Both ways round, so that filtering on `annotator` finds every pair.
CREATE VIEW annotator_pairs AS
SELECT t.name AS task, p.name AS annotator, q.name AS other_annotator,
       s.n_items, s.agreement, s.kappa
FROM (
    SELECT task_id, annotator_id, other_annotator_id, n_items, agreement, kappa FROM _pair_stats
    UNION ALL
    SELECT task_id, other_annotator_id, annotator_id, n_items, agreement, kappa FROM _pair_stats
) AS s
JOIN _tasks t ON t.task_id = s.task_id
JOIN _annotators p ON p.task_id = s.task_id AND p.annotator_id = s.annotator_id
JOIN _annotators q ON q.task_id = s.task_id AND q.annotator_id = s.other_annotator_id;

CREATE VIEW class_quality AS
SELECT t.name AS task, v.label AS class, c.class_number AS number,
       coalesce(s.n_votes, 0) AS n_votes, s.agreement
FROM _classes c
JOIN _tasks t ON t.task_id = c.task_id
JOIN _values v ON v.task_id = c.task_id AND v.value_id = c.value_id
LEFT JOIN _class_stats s ON s.task_id = c.task_id AND s.label_id = c.value_id
WHERE c.merged_into IS NULL;

CREATE VIEW task_quality AS
SELECT t.name AS task, t.kind, s.n_items, s.n_annotators, s.n_votes, s.raw_agreement,
       s.alpha, s.alpha_low, s.alpha_high, s.alpha_nominal, s.alpha_ordinal, s.alpha_interval,
       s.fleiss_kappa, s.gwet_ac1, s.cer, s.wer,
       CASE WHEN s.task_id IS NULL THEN 'not aggregated yet'
            ELSE s.undefined_reason END AS undefined_reason
FROM _tasks t
LEFT JOIN _task_stats s ON s.task_id = t.task_id;
