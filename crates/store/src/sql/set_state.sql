-- A job that is interrupted was either asked to stop, or goes back to its place in the queue.
WITH next (state) AS (
    SELECT CASE WHEN ?1 <> 'interrupted' THEN ?1
                WHEN cancel_requested THEN 'cancelled'
                WHEN ticket IS NOT NULL THEN 'queued'
                ELSE ?1 END
    FROM job WHERE key = ?3
)
UPDATE job
SET state = next.state,
    error = ?2,
    progress = iif(next.state = 'done', 1.0, 1.0 * variants_done / max(variants, 1)),
    finished_at = iif(next.state IN ('queued', 'running'), NULL, strftime('%Y-%m-%dT%H:%M:%SZ'))
FROM next
WHERE key = ?3
RETURNING state
