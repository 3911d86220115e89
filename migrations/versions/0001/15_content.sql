-- What items look like. Images and rows of numbers are blobs: their bytes lie in pack files, once
-- for the whole store, since the database is copied at each publication.

CREATE TABLE _blobs (
    blob_id integer NOT NULL, hash varchar, pack varchar, start bigint, size bigint
);
-- An item has one thing in each slot: text or reference (in `text`), or image, features or
-- predictions:NAME (in a blob).
CREATE TABLE _attachments (
    task_id integer NOT NULL, item_id integer NOT NULL, slot varchar, blob_id integer, text varchar
);
-- For a slot of float32 numbers: the names of its columns, as a JSON array.
CREATE TABLE _slot_columns (task_id integer NOT NULL, slot varchar, names varchar);


CREATE VIEW item_content AS
SELECT t.name AS task, i.name AS item,
       max(CASE WHEN a.slot = 'text' THEN a.text END) AS text,
       max(CASE WHEN a.slot = 'reference' THEN a.text END) AS image_reference,
       max(CASE WHEN a.slot = 'image' THEN b.hash END) AS image_hash,
       max(CASE WHEN a.slot = 'image' THEN b.size END) AS image_bytes,
       max(CASE WHEN a.slot = 'features' THEN b.hash END) AS features_hash
FROM _items i
JOIN _tasks t ON t.task_id = i.task_id
LEFT JOIN _attachments a ON a.task_id = i.task_id AND a.item_id = i.item_id
LEFT JOIN _blobs b ON b.blob_id = a.blob_id
WHERE NOT i.retired
GROUP BY t.name, i.name;
