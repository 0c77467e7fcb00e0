//! How far a piece of work has come.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// Another measurement holds the machine.
    Waiting,
    /// This share of the work is done.
    Working(f64),
}
