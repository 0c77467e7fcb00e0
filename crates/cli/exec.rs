//! `exec`.

use crate::args::Exec;
use crate::output::say;
use lab::harness::launch::Launch;
use model::input::InputError;
use model::profile::Catalogue;
use std::process::ExitCode;

/// Becomes the command, and so returns only if it cannot. The codes are then a shell's.
pub fn exec(Exec { profile, command }: Exec) -> anyhow::Result<ExitCode> {
    let resolved = Catalogue::built_in().resolve(&profile.join("+").replace(',', "+"))?;
    if resolved.needs_a_build() {
        let message = format!(
            "`{}` needs a rebuild; exec takes renew-canary, aslr-off and permute",
            resolved.name
        );
        return Err(InputError::new(message).into());
    }
    let name = report::text::plain(&command[0].to_string_lossy());
    let error = Launch::of(&resolved.added())?.become_command(command);
    say(format!("error: cannot run {name} under {}: {error}", resolved.name));
    Ok(ExitCode::from(if error.kind() == std::io::ErrorKind::NotFound { 127 } else { 126 }))
}
