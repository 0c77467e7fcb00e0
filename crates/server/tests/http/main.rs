//! Tests of the server over real HTTP and SQLite, on the fake executor.

mod api;
mod client;
mod daemon;
