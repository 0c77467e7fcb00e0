UPDATE job
SET state = ?1,
    error = ?2,
    progress = iif(?1 = 'done', 1.0, 1.0 * variants_done / max(variants, 1)),
    finished_at = iif(?1 IN ('queued', 'running'), NULL, strftime('%Y-%m-%dT%H:%M:%SZ'))
WHERE key = ?3
