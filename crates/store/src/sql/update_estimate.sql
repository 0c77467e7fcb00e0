UPDATE variant
SET verdict = ?, ns = ?, baseline_ns = ?, overhead_ns = ?, low_ns = ?, high_ns = ?,
    overhead_pct = ?, low_pct = ?, high_pct = ?
WHERE job = ? AND number = ?
