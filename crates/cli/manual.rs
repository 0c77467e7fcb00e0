//! Man pages and shell completions, made from the flags themselves.

use crate::command::Cli;
use crate::exit::Exit;
use clap::CommandFactory;
use std::path::Path;

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "coalmine", &mut script);
    crate::output::write(&String::from_utf8(script)?)?;
    Ok(Exit::Done)
}

pub fn pages(folder: &Path) -> anyhow::Result<Exit> {
    clap_mangen::generate_to(Cli::command(), folder)?;
    Ok(Exit::Done)
}
