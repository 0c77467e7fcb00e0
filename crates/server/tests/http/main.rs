//! Tests of the server over real HTTP and SQLite, on the fake executor.

mod access;
mod api;
mod charts;
mod client;
mod compare;
mod daemon;
mod exports;
mod odds;
mod pages;
mod plans;
