-- A job that nobody works on stops at once. A running one stops when its worker sees the request.
UPDATE job
SET cancel_requested = 1,
    finished_at = iif(state = 'running', NULL, strftime('%Y-%m-%dT%H:%M:%SZ')),
    state = iif(state = 'running', state, 'cancelled')
WHERE key = ? AND state IN ('queued', 'running', 'interrupted')
