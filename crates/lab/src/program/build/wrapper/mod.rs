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

pub use driver::{ARGUMENT, Wrapper};
pub use preprocess::preprocess;
pub use profile::{BUILD_DATE, is_passed_in_variables};

use crate::program::build::compiler_arg::{self, CompilerArg};
use crate::program::build::wrapper::driver::Driver;
use crate::program::build::wrapper::invocation::{Goal, Invocation};
use std::ffi::OsString;
use std::{fs, io};

/// Runs as the wrapper, given the arguments after [`ARGUMENT`], and gives the exit status.
pub fn main(arguments: impl Iterator<Item = OsString>) -> i32 {
    run(arguments).unwrap_or_else(|error| {
        eprintln!("coalmine's compiler wrapper: {error}");
        1
    })
}

fn run(mut arguments: impl Iterator<Item = OsString>) -> io::Result<i32> {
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
    let args = compiler_arg::expand(CompilerArg::all(arguments)).into_iter();
    let call = Invocation::read(args.map(|arg| wrapper.in_copy(arg)).collect(), is_cxx);
    driver.check_place(&call)?;
    match call.goal() {
        Goal::NoCode | Goal::Assembly | Goal::Objects => compile::without_linking(&driver, &call),
        Goal::Merge | Goal::Library | Goal::Executable => link::link(&driver, &call),
    }
}
