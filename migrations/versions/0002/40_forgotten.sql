-- True once `annotators forget` has replaced the name. Imports recognise these by their votes.
ALTER TABLE _annotators ADD COLUMN forgotten boolean;
