//! Stands in for `clang-scan-deps`, which finds the C++ modules that a source needs.
//!
//! It is given a compile command after `--`, and finds the system's headers from the path of that
//! command's compiler. So it must get the real compiler, and the profile's flags.

use crate::program::build::compiler_arg::CompilerArg;
use crate::program::build::wrapper::driver::{Driver, Wrapper};
use crate::program::build::wrapper::invocation::Invocation;
use crate::program::build::wrapper::profile;
use crate::toolchain::compiler;
use std::io;

/// Returns the exit status.
pub fn scan(wrapper: &Wrapper, mut args: Vec<CompilerArg>) -> io::Result<i32> {
    let scanner = compiler::module_scanner(&wrapper.compiler).ok_or(io::ErrorKind::NotFound)?;
    let start = args.iter().position(|arg| &**arg == "--").map_or(args.len(), |end| end + 1);
    let command = args.split_off(start);
    let is_cxx = command.first().is_some_and(|name| name.file_name().contains("++"));
    let driver = Driver { wrapper, is_cxx, folder: std::env::current_dir()? };
    if let Some((_, arguments)) = command.split_first() {
        let call = Invocation::read(arguments.to_vec(), is_cxx);
        args.extend(CompilerArg::all(compiler::without_launcher(driver.program())));
        args.extend(profile::fit(&driver, &call, profile::treatment(&call)).args);
    }
    driver.run_tool(&[scanner.to_string_lossy().into_owned()], &args)
}
