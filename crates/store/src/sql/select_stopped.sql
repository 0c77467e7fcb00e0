SELECT (SELECT max(number) FROM event WHERE event.job = job.key)
FROM job
WHERE key = ? AND state NOT IN ('queued', 'running')
