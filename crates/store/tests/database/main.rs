//! Tests of the store, on real SQLite files that the fake executor fills.

mod files;
mod writers;
