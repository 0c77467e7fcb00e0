-- A queued job waits for what is running and for what is ahead of it.
SELECT job.*,
       iif(state = 'queued',
           (SELECT count(*) FROM job AS other WHERE other.state = 'queued' AND other.ticket <= job.ticket),
           NULL) AS position,
       seconds_left + iif(state = 'queued',
           (SELECT total(other.seconds_left) FROM job AS other
            WHERE other.state IN ('queued', 'running') AND other.parent IS NULL
              AND (other.state = 'running' OR other.ticket < job.ticket)),
           0) AS seconds_until_done
FROM job
