INSERT INTO variant (
    verdict, ns, baseline_ns, overhead_ns, low_ns, high_ns, overhead_pct, low_pct, high_pct,
    job, number, point, status, same_code, frame_bytes, baseline_frame_bytes, canary, probes,
    code_bytes, detail, layouts_per_pass, pilot_passes, samples, program
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
