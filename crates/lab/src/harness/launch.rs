//! Starts a process under the profiles that need no rebuild.

use crate::runtime;
use crate::toolchain::helper::Helper;
use crate::{Error, Result};
use machine_code::x86;
use model::profile::setting::{Level, Setting, Settings};
use model::sweep::build::Recipe;
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

const RENEW: Helper = Helper {
    name: "renew.so",
    sources: runtime::x86::RENEW_CANARY,
    // Few mappings and no lazy binding, as every fork pays for both.
    flags: &["-shared", "-fPIC", "-nostartfiles", "-Wl,-z,now,-z,norelro,-z,noseparate-code"],
};

const PERMUTE: Helper = Helper { name: "permute", sources: runtime::x86::PERMUTE, flags: &[] };

#[derive(Debug, thiserror::Error)]
#[error("LD_PRELOAD cannot name {}; set COALMINE_CACHE to a folder without a space, `:` or `$`", .0.display())]
struct CannotPreload(PathBuf);

/// What a profile changes about the start of a process.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    preload: Option<PathBuf>,
    launcher: Option<PathBuf>,
    fixes_addresses: bool,
    enforces_cet: bool,
}

impl Launch {
    pub fn of_recipe(recipe: &Recipe) -> Result<Self> {
        Ok(Self { enforces_cet: recipe.enforces_cet, ..Self::of(&recipe.added)? })
    }

    pub fn of(settings: &Settings) -> Result<Self> {
        let addresses = settings.get(&Setting::Addresses);
        let preload =
            settings.contains_key(&Setting::RenewCanary).then(|| RENEW.path()).transpose()?;
        if let Some(path) =
            preload.as_ref().filter(|path| path.to_string_lossy().contains([' ', ':', '$']))
        {
            return Err(Error::failed(CannotPreload(path.clone())));
        }
        Ok(Self {
            preload,
            launcher: (addresses == Some(&Level::Random)).then(|| PERMUTE.path()).transpose()?,
            fixes_addresses: addresses == Some(&Level::Fixed),
            enforces_cet: false,
        })
    }

    pub fn without_tracer(self) -> Self {
        Self { launcher: None, ..self }
    }

    /// What goes before a command's own words.
    pub fn prefix(&self) -> impl Iterator<Item = OsString> {
        self.launcher.clone().map(Into::into).into_iter()
    }

    /// Sets what a process passes on to all its descendants.
    pub(crate) fn apply(&self, command: &mut Command, preloaded: Option<OsString>) {
        if let Some(library) = &self.preload {
            let libraries: Vec<OsString> =
                [Some(library.into()), preloaded].into_iter().flatten().collect();
            command.env("LD_PRELOAD", libraries.join(":".as_ref()));
        }
        if self.enforces_cet {
            command.env("GLIBC_TUNABLES", x86::SHADOW_STACK_TUNABLES);
        }
        if self.fixes_addresses {
            // SAFETY: `fix_addresses` makes plain system calls, and neither allocates nor takes a lock.
            unsafe { command.pre_exec(fix_addresses) };
        }
    }

    /// Makes this process the command. It returns only if that fails.
    #[expect(clippy::disallowed_methods, reason = "the command is the user's own, and no child")]
    pub fn become_command(&self, argv: Vec<OsString>) -> io::Error {
        let argv: Vec<OsString> = self.prefix().chain(argv).collect();
        let mut command = Command::new(&argv[0]);
        self.apply(command.args(&argv[1..]), std::env::var_os("LD_PRELOAD"));
        command.exec()
    }
}

fn fix_addresses() -> io::Result<()> {
    // SAFETY: personality takes and gives only numbers. All ones asks for the present one.
    match unsafe {
        libc::personality(
            (libc::personality(0xffff_ffff) | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong,
        )
    } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Tries to turn ASLR off, which containers often forbid. The setting belongs to a thread, so
/// trying it on a new one leaves no trace.
pub(crate) fn can_fix_addresses() -> io::Result<()> {
    std::thread::spawn(fix_addresses).join().expect("it does not panic")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::process::{self, Limits};

    fn asks_for_a_shadow_stack(enforces_cet: bool) -> bool {
        let mut command = process::command(&["env"], "/".as_ref(), Limits::TOOL);
        let recipe = Recipe { enforces_cet, ..Recipe::default() };
        Launch::of_recipe(&recipe).unwrap().apply(&mut command, None);
        let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
        output.contains("GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK")
    }

    #[test]
    fn glibc_is_asked_for_a_shadow_stack_only_where_a_recipe_enforces_cet() {
        assert!(asks_for_a_shadow_stack(true));
        assert!(!asks_for_a_shadow_stack(false));
    }
}
