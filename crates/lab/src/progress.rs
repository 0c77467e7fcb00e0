//! How far a piece of work has come.

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// Another measurement holds the machine.
    Waiting,
    /// This share of the work is done.
    Working(f64),
    /// The same, where the work knows how many seconds the whole job still needs.
    Expecting(f64, f64),
    /// Something that a waiting user should be told at once.
    News(String),
    /// A pilot has shown how near the precision that was asked for will be reached.
    Outlook(model::sweep::precision::Outlook),
}
