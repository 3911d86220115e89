-- So that a task's work does not scan every task's rows. A task's rows are written together, which
-- suits block ranges; B-trees on the items would double the time of an import and of a run.
DO $$
DECLARE large text;
BEGIN
    FOREACH large IN ARRAY ARRAY[
        '_items', '_annotators', '_values', '_annotations', '_exclusions', '_item_groups', '_splits',
        '_label_history', '_attachments', '_consensus', '_nda_counts', '_word_stats',
        '_annotator_weights', '_annotator_stats', '_confusion_counts', '_pair_stats',
        '_assessments', '_flags', '_flag_events', '_predictions', '_probabilities'
    ] LOOP
        EXECUTE 'CREATE INDEX ON ' || large || ' USING brin (task_id) WITH (pages_per_range = 32)';
    END LOOP;
END $$;
