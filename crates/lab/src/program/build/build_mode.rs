//! What a program is built for.

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum BuildMode {
    /// The program as it is measured.
    Timing,
    /// Each function counts its calls.
    Counting,
    /// The same code as for timing, with debug information and the compiler's notes.
    Describing,
}
