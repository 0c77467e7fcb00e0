//! Turns symbols into the names that people know.

use cpp_demangle::{DemangleOptions, Symbol};

/// A symbol without what a compiler adds to that of a clone or a part, such as `.isra.0`.
pub fn stem(symbol: &str) -> &str {
    symbol.split('.').next().unwrap_or(symbol)
}

pub fn demangled(symbol: &str) -> String {
    written(symbol, &DemangleOptions::new().no_return_type())
}

/// As `space::Class::method`.
pub fn without_parameters(symbol: &str) -> String {
    written(symbol, &DemangleOptions::new().no_return_type().no_params())
}

fn written(symbol: &str, options: &DemangleOptions) -> String {
    let stem = stem(symbol);
    // A short C name, such as `f`, would read as a mangled type.
    let parsed = stem.starts_with("_Z").then(|| Symbol::new(stem).ok()).flatten();
    parsed.and_then(|symbol| symbol.demangle(options).ok()).unwrap_or_else(|| stem.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clone_has_its_functions_name() {
        assert_eq!(
            ["f", "inflate_fast.part.0", "_ZN4grid3Sum3addEPKii.cold"].map(demangled),
            ["f", "inflate_fast", "grid::Sum::add(int const*, int)"]
        );
        assert_eq!(without_parameters("_ZN4grid3Sum3addEPKii"), "grid::Sum::add");
    }
}
