-- To run here and now, or else at the back of the queue.
UPDATE job
SET state = iif(?2, 'queued', 'running'),
    ticket = iif(?2, (SELECT coalesce(max(ticket), 0) + 1 FROM job), NULL),
    cancel_requested = 0, starts = 0, error = NULL, finished_at = NULL
WHERE key = ?1
