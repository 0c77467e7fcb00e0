//! Starts a process under the profiles that need no rebuild.

use crate::pieces::{Piece, piece};
use crate::process::Cancel;
use crate::workshop::Workshop;
use crate::{Doing, Error, Result, cache, compiler};
use model::setting::{Level, Setting, Settings};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

/// A program or library of coalmine's own, which is built on first use and then cached.
pub(crate) struct Helper {
    pub name: &'static str,
    pub sources: &'static [Piece],
    pub flags: &'static [&'static str],
}

pub(crate) const RENEW: Helper = Helper {
    name: "renew.so",
    sources: &[piece!("launch/", "renew.c")],
    // Few mappings and no lazy binding, as every fork pays for both.
    flags: &["-shared", "-fPIC", "-nostartfiles", "-Wl,-z,now,-z,norelro,-z,noseparate-code"],
};

pub(crate) const PERMUTE: Helper = Helper {
    name: "permute",
    sources: &[
        piece!("launch/", "permute.h"),
        piece!("launch/", "permute.c"),
        piece!("launch/", "image.c"),
        piece!("launch/", "places.c"),
    ],
    flags: &[],
};

impl Helper {
    pub fn path(&self) -> Result<PathBuf> {
        let folder = cache::entry(&cache::key(format!("{:?}", (self.sources, self.flags))))?;
        let path = folder.join(self.name);
        if path.exists() {
            return Ok(path);
        }
        let missing = || {
            Error::Variant(format!(
                "coalmine builds its {} with GCC or Clang, and found neither on PATH",
                self.name
            ))
        };
        let compiler = compiler::default_names().into_iter().next().ok_or_else(missing)?;
        let workshop = Workshop::new(&Cancel::default())?;
        workshop.lay_out(".", self.sources)?;
        std::fs::create_dir_all(&folder).doing("write in the cache")?;
        // Others may be building it too, and each puts a whole file in place.
        let partial = tempfile::tempdir_in(&folder).doing("write in the cache")?;
        let built = partial.path().join(self.name).to_string_lossy().into_owned();
        let sources =
            self.sources.iter().map(|(name, _)| *name).filter(|name| name.ends_with(".c"));
        let argv = [&compiler, "-O2", "-fno-stack-protector", "-o", &built]
            .into_iter()
            .chain(self.flags.iter().copied())
            .chain(sources);
        let outcome = workshop.run(&Vec::from_iter(argv))?;
        outcome.map_err(|log| {
            Error::Variant(format!("`{compiler}` cannot build coalmine's {}: {log}", self.name))
        })?;
        std::fs::rename(built, &path).doing("write in the cache").map(|()| path)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Launch {
    preload: Option<PathBuf>,
    launcher: Option<PathBuf>,
    fixes_addresses: bool,
}

impl Launch {
    pub fn of(settings: &Settings) -> Result<Self> {
        let addresses = settings.get(&Setting::Addresses);
        let preload =
            settings.contains_key(&Setting::RenewCanary).then(|| RENEW.path()).transpose()?;
        if let Some(path) =
            preload.as_ref().filter(|path| path.to_string_lossy().contains([' ', ':', '$']))
        {
            return Err(Error::Variant(format!(
                "LD_PRELOAD cannot name {}; set COALMINE_CACHE to a folder without a space, `:` or `$`",
                path.display()
            )));
        }
        Ok(Self {
            preload,
            launcher: (addresses == Some(&Level::Random)).then(|| PERMUTE.path()).transpose()?,
            fixes_addresses: addresses == Some(&Level::Fixed),
        })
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

/// Containers often forbid it. A personality belongs to a thread, so this leaves no trace.
pub(crate) fn can_fix_addresses() -> io::Result<()> {
    std::thread::spawn(fix_addresses).join().expect("it does not panic")
}
