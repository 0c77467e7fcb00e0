INSERT INTO job (state, ticket, id, kind, name, parent, variants, seconds_left)
VALUES (iif(?1, 'queued', 'running'),
        iif(?1, (SELECT coalesce(max(ticket), 0) + 1 FROM job), NULL),
        ?2, ?3, ?4, ?5, ?6, ?7)
