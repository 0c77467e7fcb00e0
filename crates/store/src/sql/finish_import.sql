-- Copies the rows that an import has gathered to the job whose key is given.
INSERT OR IGNORE INTO main.host (name, description)
SELECT host_name, host_description FROM temp.chunk ORDER BY rowid;

INSERT INTO main.chunk (job, number, host, conditions, runs)
SELECT ?1, number, (SELECT key FROM main.host WHERE description = host_description), conditions, runs
FROM temp.chunk ORDER BY rowid;

INSERT INTO main.point (job, number, chunk, params)
SELECT ?1, number, chunk, params FROM temp.point;

INSERT INTO main.variant (
    job, number, point, status, same_code, frame_bytes, baseline_frame_bytes, canary, probes, code_bytes,
    verdict, ns, baseline_ns, overhead_ns, low_ns, high_ns, overhead_pct, low_pct, high_pct,
    detail, layouts_per_pass, pilot_passes, samples, program
)
SELECT
    ?1, number, point, status, same_code, frame_bytes, baseline_frame_bytes, canary, probes, code_bytes,
    verdict, ns, baseline_ns, overhead_ns, low_ns, high_ns, overhead_pct, low_pct, high_pct,
    detail, layouts_per_pass, pilot_passes, samples, program
FROM temp.variant;
