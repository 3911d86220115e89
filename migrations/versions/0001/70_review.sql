-- Which reviewer has been handed which items. Rows lapse, and nothing is derived from them.

CREATE TABLE _claims (
    task_id integer NOT NULL, item_id integer NOT NULL,
    reviewer varchar, skipped boolean, expires_at timestamp
);
