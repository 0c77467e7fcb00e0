//! The name by which a program's figure goes in tables and in answers.

use crate::subject::param::{Point, Value};
use crate::subject::reader::BENCHMARK;
use crate::units::Bytes;

/// A figure by its benchmark and its other values, without saying anything twice. `benchmark` writes
/// the benchmark's name, which a table shortens.
pub fn figure(point: &Point, benchmark: impl Fn(&str) -> String) -> String {
    let has_algorithm = point.contains_key("algorithm");
    let words = point.iter().filter_map(|(name, value)| match (name.as_str(), value) {
        (BENCHMARK, _) if has_algorithm => None,
        ("stack", Value::Int(0)) => None,
        ("bytes", Value::Int(bytes)) => Some(block_size(*bytes)),
        (BENCHMARK, Value::Text(name)) => Some(benchmark(name)),
        (_, Value::Text(text)) => Some(text.clone()),
        _ => Some(format!("{name}={value}")),
    });
    words.collect::<Vec<_>>().join(" ")
}

/// It is never rounded, so that two sizes never read the same.
pub fn block_size(bytes: i64) -> String {
    if bytes > 0 && bytes % 1024 == 0 {
        Bytes(bytes as u64).to_string()
    } else {
        format!("{bytes} B")
    }
}
