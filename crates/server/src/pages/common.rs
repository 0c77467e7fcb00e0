//! What several pages need.

use crate::problem::Problem;
use axum::response::Html;
use model::jobs::Job;

pub type Page = Result<Html<String>, Problem>;

pub fn link(job: &Job) -> String {
    format!("/{}/{}", if job.is_sweep() { "sweeps" } else { "jobs" }, job.id)
}

/// A stored time, to the minute.
pub fn minute(time: &str) -> String {
    format!("{} UTC", time.get(..16).unwrap_or(time).replace('T', " "))
}
