SELECT variant.number, host.name AS host, point.params, status, detail, frame_bytes,
       baseline_frame_bytes, canary, probes, code_bytes, verdict, ns, baseline_ns, overhead_ns,
       low_ns, high_ns, overhead_pct, low_pct, high_pct, program,
       length(samples) / 4 / layouts_per_pass AS passes
FROM variant {index}
CROSS JOIN point ON point.job = variant.job AND point.number = variant.point
CROSS JOIN chunk ON chunk.job = variant.job AND chunk.number = point.chunk
CROSS JOIN host ON host.key = chunk.host
