-- An imported sweep keeps its id and its dates.
UPDATE OR IGNORE job
SET id = ?, created_at = ?, finished_at = ?, state = 'done', progress = 1, variants_done = variants
WHERE key = ?
