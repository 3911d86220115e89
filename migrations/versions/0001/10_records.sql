-- What a store is told. Names that start with _ are private; the views without it are public.
-- No keys or indexes: in DuckDB they triple the time of an import and block later migrations.

CREATE TABLE _tasks (
    task_id integer NOT NULL, name varchar, kind varchar, classes_closed boolean,
    scheme_id integer, import_memory varchar,
    -- Copies of the settings that the views read.
    labels varchar, count_machine_votes boolean, count_uncertain_votes boolean,
    min_agreement_train double precision, min_agreement_val double precision,
    min_agreement_test double precision,
    min_votes_train integer, min_votes_val integer, min_votes_test integer
);

-- The store's clock: every change takes the next revision.
CREATE TABLE _events (
    revision integer NOT NULL, task_id integer NOT NULL,
    kind varchar, detail varchar, happened_at timestamp
);

-- An item is retired when only undone imports ever named it.
CREATE TABLE _items (
    task_id integer NOT NULL, item_id integer NOT NULL,
    name varchar, name_key bigint, attached boolean, retired boolean
);
CREATE TABLE _annotators (
    task_id integer NOT NULL, annotator_id integer NOT NULL, name varchar, name_key bigint
);

-- Classes, sets and texts. `original` is set once a class edit has changed `label`.
CREATE TABLE _values (
    task_id integer NOT NULL, value_id integer NOT NULL,
    label varchar, original varchar, edited_in integer
);
CREATE TABLE _classes (
    task_id integer NOT NULL, class_number integer NOT NULL, value_id integer NOT NULL,
    names varchar, rank double precision, merged_into integer
);
CREATE TABLE _class_edits (
    task_id integer NOT NULL, revision integer NOT NULL, replaced varchar, undone_in integer
);

-- A batch is one file of votes or gold.
CREATE TABLE _batches (
    task_id integer NOT NULL, batch_id integer NOT NULL, revision integer NOT NULL,
    format varchar, digest varchar, n_added bigint, n_old bigint, undone_in integer
);
CREATE TABLE _annotations (
    task_id integer NOT NULL, batch_id integer NOT NULL, item_id integer NOT NULL,
    annotation_id bigint, annotator_id integer, value_id integer, raw varchar, file_row bigint,
    made_at timestamp, platform_id varchar, machine boolean, uncertain boolean, rejected varchar
);
-- Derived from the annotations: those that are blank, rejected, replaced or undone.
CREATE TABLE _exclusions (
    task_id integer NOT NULL, item_id integer NOT NULL, annotation_id bigint, reason varchar
);

CREATE TABLE _bans (
    task_id integer NOT NULL, revision integer NOT NULL, annotator_id integer NOT NULL,
    banned boolean
);
CREATE TABLE _gold (
    task_id integer NOT NULL, batch_id integer NOT NULL, item_id integer NOT NULL, value_id integer
);
-- value_id and removed are the state that the action left, so the last row is the whole truth.
CREATE TABLE _decisions (
    task_id integer NOT NULL, revision integer NOT NULL, item_id integer NOT NULL,
    action varchar, value_id integer, removed boolean, reviewer varchar, note varchar
);

CREATE TABLE _item_groups (
    task_id integer NOT NULL, item_id integer NOT NULL, group_name varchar, split varchar
);
CREATE TABLE _schemes (
    task_id integer NOT NULL, scheme_id integer NOT NULL, name varchar, rule varchar
);
CREATE TABLE _splits (
    task_id integer NOT NULL, scheme_id integer NOT NULL, item_id integer NOT NULL, split varchar
);

-- As text, so that the past still reads as it did after classes are renamed or merged.
CREATE TABLE _label_history (
    task_id integer NOT NULL, revision integer NOT NULL, item_id integer NOT NULL,
    old_label varchar, new_label varchar, cause varchar, run_id integer
);
CREATE TABLE _runs (
    run_id integer NOT NULL, task_id integer NOT NULL,
    step varchar, outcome varchar, started_at timestamp, finished_at timestamp,
    labels_revision integer, inputs varchar, settings varchar, versions varchar,
    summary varchar, error varchar
);


CREATE VIEW _banned AS
SELECT task_id, annotator_id, revision
FROM (
    SELECT *, row_number() OVER (PARTITION BY task_id, annotator_id ORDER BY revision DESC) AS age
    FROM _bans
) AS b
WHERE age = 1 AND banned;

-- Each person's last word on each item, banned or not.
CREATE VIEW _standing AS
SELECT a.*
FROM _annotations a
LEFT JOIN _exclusions x ON x.annotation_id = a.annotation_id
WHERE x.annotation_id IS NULL;  -- for NOT EXISTS, DuckDB would first group every annotation

CREATE VIEW _votes AS
SELECT a.*
FROM _standing a
JOIN _tasks t ON t.task_id = a.task_id
LEFT JOIN _banned b ON b.task_id = a.task_id AND b.annotator_id = a.annotator_id
WHERE (t.count_uncertain_votes OR NOT a.uncertain) AND b.annotator_id IS NULL;

CREATE VIEW _current_gold AS
SELECT task_id, item_id, value_id, batch_id
FROM (
    SELECT g.*,
           row_number() OVER (PARTITION BY g.task_id, g.item_id ORDER BY g.batch_id DESC) AS age
    FROM _gold g
    JOIN _batches b ON b.batch_id = g.batch_id AND b.undone_in IS NULL
) AS g
WHERE age = 1;

CREATE VIEW _current_decisions AS
SELECT task_id, item_id, value_id, removed, revision
FROM (
    SELECT *, row_number() OVER (PARTITION BY task_id, item_id ORDER BY revision DESC) AS age
    FROM _decisions
) AS d
WHERE age = 1 AND (removed OR value_id IS NOT NULL);


CREATE VIEW annotations AS
SELECT t.name AS task, i.name AS item, p.name AS annotator,
       coalesce(a.raw, v.original, v.label) AS label,
       CASE WHEN a.machine THEN 'machine' ELSE 'human' END AS source,
       a.batch_id AS batch,
       x.reason IS NULL AND b.annotator_id IS NULL
           AND (t.count_uncertain_votes OR NOT a.uncertain) AS counted,
       CASE WHEN x.reason IS NOT NULL THEN x.reason
            WHEN b.annotator_id IS NOT NULL THEN 'banned'
            WHEN a.uncertain AND NOT t.count_uncertain_votes THEN 'uncertain'
       END AS excluded_reason,
       a.uncertain, a.made_at, a.platform_id, a.file_row
FROM _annotations a
JOIN _tasks t ON t.task_id = a.task_id
JOIN _items i ON i.task_id = a.task_id AND i.item_id = a.item_id
LEFT JOIN _annotators p ON p.task_id = a.task_id AND p.annotator_id = a.annotator_id
LEFT JOIN _values v ON v.task_id = a.task_id AND v.value_id = a.value_id
LEFT JOIN _exclusions x ON x.annotation_id = a.annotation_id
LEFT JOIN _banned b ON b.task_id = a.task_id AND b.annotator_id = a.annotator_id;

CREATE VIEW votes AS
SELECT t.name AS task, i.name AS item, p.name AS annotator, v.label,
       CASE WHEN a.machine THEN 'machine' ELSE 'human' END AS source,
       a.uncertain, a.made_at, a.batch_id AS batch
FROM _votes a
JOIN _tasks t ON t.task_id = a.task_id
JOIN _items i ON i.task_id = a.task_id AND i.item_id = a.item_id
LEFT JOIN _annotators p ON p.task_id = a.task_id AND p.annotator_id = a.annotator_id
JOIN _values v ON v.task_id = a.task_id AND v.value_id = a.value_id;

CREATE VIEW batches AS
SELECT t.name AS task, b.batch_id AS batch, e.detail AS file, b.format,
       e.happened_at AS imported_at, b.n_added, b.n_old, b.undone_in IS NOT NULL AS undone
FROM _batches b
JOIN _tasks t ON t.task_id = b.task_id
JOIN _events e ON e.revision = b.revision;

CREATE VIEW gold AS
SELECT t.name AS task, i.name AS item, v.label, g.batch_id AS batch
FROM _current_gold g
JOIN _tasks t ON t.task_id = g.task_id
JOIN _items i ON i.task_id = g.task_id AND i.item_id = g.item_id
JOIN _values v ON v.task_id = g.task_id AND v.value_id = g.value_id;

CREATE VIEW decisions AS
SELECT t.name AS task, i.name AS item, d.action, v.label, d.reviewer, d.note,
       e.happened_at AS decided_at, d.revision,
       d.revision = max(d.revision) OVER (PARTITION BY d.task_id, d.item_id) AS is_latest
FROM _decisions d
JOIN _tasks t ON t.task_id = d.task_id
JOIN _events e ON e.revision = d.revision
JOIN _items i ON i.task_id = d.task_id AND i.item_id = d.item_id
LEFT JOIN _values v ON v.task_id = d.task_id AND v.value_id = d.value_id;

CREATE VIEW events AS
SELECT t.name AS task, e.revision, e.kind, e.detail, e.happened_at
FROM _events e
JOIN _tasks t ON t.task_id = e.task_id;

CREATE VIEW label_changes AS
SELECT t.name AS task, i.name AS item, h.old_label, h.new_label, h.cause, h.run_id AS run,
       e.happened_at AS changed_at, h.revision
FROM _label_history h
JOIN _tasks t ON t.task_id = h.task_id
JOIN _events e ON e.revision = h.revision
JOIN _items i ON i.task_id = h.task_id AND i.item_id = h.item_id;

CREATE VIEW runs AS
SELECT t.name AS task, r.run_id AS run, r.step, r.outcome, r.started_at, r.finished_at,
       r.summary, r.error, r.inputs, r.settings, r.versions
FROM _runs r
JOIN _tasks t ON t.task_id = r.task_id;

CREATE VIEW run_labels AS
SELECT t.name AS task, r.run_id AS run, i.name AS item, h.new_label AS label
FROM (
    SELECT *, lead(revision) OVER (PARTITION BY task_id, item_id ORDER BY revision) AS held_until
    FROM _label_history
) AS h
JOIN _runs r ON r.task_id = h.task_id AND (r.outcome = 'succeeded' OR r.step = 'export')
    AND h.revision <= r.labels_revision AND r.labels_revision < coalesce(h.held_until, 2147483647)
JOIN _tasks t ON t.task_id = h.task_id
JOIN _items i ON i.task_id = h.task_id AND i.item_id = h.item_id
WHERE h.new_label IS NOT NULL;

CREATE VIEW splits AS
SELECT t.name AS task, c.name AS scheme, c.scheme_id = t.scheme_id AS is_current,
       i.name AS item, s.split, g.group_name
FROM _splits s
JOIN _tasks t ON t.task_id = s.task_id
JOIN _schemes c ON c.task_id = s.task_id AND c.scheme_id = s.scheme_id
JOIN _items i ON i.task_id = s.task_id AND i.item_id = s.item_id AND NOT i.retired
LEFT JOIN _item_groups g ON g.task_id = s.task_id AND g.item_id = s.item_id;
