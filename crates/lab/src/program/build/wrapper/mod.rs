//! Stands in for the compiler: applies a profile to whatever a build asks for, and keeps what is
//! needed to check its binaries and to link them again.

mod compile;
mod driver;
mod invocation;
mod link;
mod overrides;
mod preprocess;
mod profile;
mod replay;
mod scan;
mod side_files;

pub use driver::Wrapper;
pub use preprocess::preprocess;
pub use profile::{BUILD_DATE, is_passed_in_variables};

use crate::program::build::compiler_arg::{self, CompilerArg};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Goal, Invocation};
use std::ffi::OsString;
use std::{fs, io};

pub use driver::ARGUMENT;

/// Runs as the wrapper, given the arguments after [`ARGUMENT`], and gives the exit status.
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> i32 {
    let act = || {
        let wrapper: Wrapper =
            serde_json::from_slice(&fs::read(arguments.next().unwrap_or_default())?)?;
        let role = arguments.next().unwrap_or_default();
        if role == driver::SCANNER {
            return scan::scan(&wrapper, CompilerArg::all(arguments));
        }
        let is_cxx = role == "c++";
        let folder = wrapper.in_copy(CompilerArg::of(std::env::current_dir()?)).path();
        std::env::set_current_dir(&folder)?;
        let driver = Driver { wrapper: &wrapper, is_cxx, folder };
        let words = compiler_arg::expand(CompilerArg::all(arguments)).into_iter();
        let asked = Invocation::read(words.map(|word| wrapper.in_copy(word)).collect(), is_cxx);
        driver.check_place(&asked)?;
        match asked.goal() {
            Goal::NoCode | Goal::Assembly | Goal::Objects => compile::as_asked(&driver, &asked),
            Goal::Merge | Goal::Library | Goal::Executable => link::link(&driver, &asked),
        }
    };
    act().unwrap_or_else(|error: io::Error| {
        eprintln!("coalmine's compiler wrapper: {error}");
        1
    })
}
