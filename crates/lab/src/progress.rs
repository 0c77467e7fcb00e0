//! How far a piece of work has come.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    /// Another measurement holds the machine.
    Waiting,
    /// This share of the work is done.
    Working(f64),
    /// A pilot has shown how near the precision that was asked for will be reached.
    Outlook(model::sweep::precision::Outlook),
}
