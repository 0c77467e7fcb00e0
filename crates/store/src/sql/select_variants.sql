SELECT variant.number, status, same_code, frame_bytes, canary, probes, code_bytes, detail,
       layouts_per_pass, pilot_passes, samples, verdict, program, point.chunk, point.params
FROM variant
JOIN point ON point.job = variant.job AND point.number = variant.point
WHERE variant.job = ? AND variant.number >= ? AND variant.number < ?
ORDER BY variant.number
