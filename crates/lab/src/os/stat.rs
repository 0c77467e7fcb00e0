//! Splits a line of `/proc/PID/stat`.

/// Its fields from one on, numbered as in proc_pid_stat(5). `first` is 3 or more, as the second is
/// a name in brackets, which may hold anything.
pub fn fields_from(line: &str, first: usize) -> impl Iterator<Item = &str> {
    line.rsplit(')').next().unwrap_or_default().split_whitespace().skip(first - 3)
}
