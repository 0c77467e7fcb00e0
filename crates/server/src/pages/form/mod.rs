//! The form for a new sweep. It edits one spec, whose text it also shows.
//!
//! Each post brings the text, the fields, and the text that those fields were filled from. A field
//! that differs from what it was filled with is an edit of its key. Every other key stays as it is.

mod check;
mod edit;
mod fields;
mod state;
mod subject;
mod text;

pub use check::Checked;
pub use fields::{OWN, PROGRAM};
pub use state::Form;
pub use text::SPEC;
