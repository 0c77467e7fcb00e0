//! Tells when the optimiser removed what a generator meant to measure.

use machine_code::inspect::Code;
use model::sweep::build::Recipe;
use model::units::Bytes;

pub const HINT: &str = "the optimiser removed this function's array or all of its work; pass what must stay to KEEP(…)";

/// No larger than scalars and saved registers alone can make a frame.
const SMALL_FRAME: Bytes = Bytes(128);

/// Whether optimised code is small enough to be worth comparing with its witness.
pub fn is_suspect(code: &Code) -> bool {
    code.frame.bytes.is_some_and(|bytes| bytes <= SMALL_FRAME) && !code.refers_to("__safestack")
}

/// A witness is the same C unoptimised, so that nothing is removed, and with the strong
/// protector, so that a canary shows whether it declares an array.
pub fn witness_recipe(recipe: &Recipe) -> Recipe {
    let extra = ["-O0", "-fstack-protector-strong"].map(String::from);
    Recipe { cflags: [&recipe.cflags[..], &extra].concat(), ..recipe.clone() }
}

pub fn is_optimized_away(code: &Code, witness: &Code) -> bool {
    // Clang keeps just the used elements of a volatile array: a few bytes where there were many.
    let has_shrunk = witness.frame.bytes.is_none_or(|bytes| bytes.0 > 4 * SMALL_FRAME.0);
    let lost_its_array = witness.frame.canary && (!code.marks.locals || has_shrunk);
    let lost_its_work = !code.marks.works && (witness.marks.loops || witness.frame.canary);
    lost_its_array || lost_its_work
}
