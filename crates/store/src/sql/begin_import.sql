-- A temporary table hides the real one of its name, so the usual inserts fill these.
CREATE TEMP TABLE point AS SELECT * FROM main.point WHERE false;
CREATE TEMP TABLE variant AS SELECT * FROM main.variant WHERE false;
CREATE TEMP TABLE chunk (number, host_name, host_description, conditions, runs);
-- This transaction touches only temporary tables, and so takes no lock on the database.
BEGIN;
