//! What protections buy: the four kinds of job that observe, and time nothing.

pub mod audit;
pub mod detection;
pub mod entropy;
pub mod odds;
mod request;

pub use request::{AuditRequest, DetectRequest, EntropyRequest, OddsRequest};
