//! Undoes a linker's folding of identical functions, which leaves several with one address and
//! drops the debug information of all but one.

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::records::Link;

pub fn folds(link: &Link) -> bool {
    link.arguments.iter().any(|arg| arg.pieces(',').any(|option| is_folding_option(&option)))
}

fn is_folding_option(option: &str) -> bool {
    let name = option.trim_start_matches('-');
    option.starts_with('-') && name.split('=').next() == Some("icf") && name != "icf=none"
}

/// The same link, with an address for each function.
pub fn unfolded(link: &Link) -> Link {
    let mut link = link.clone();
    if folds(&link) {
        link.arguments.push(CompilerArg::of("-Wl,--icf=none"));
    }
    link
}
