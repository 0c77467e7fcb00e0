SELECT (SELECT application_id FROM pragma_application_id),
       (SELECT count(*) FROM sqlite_schema),
       EXISTS (SELECT 1 FROM sqlite_schema WHERE name = '_sqlx_migrations')
