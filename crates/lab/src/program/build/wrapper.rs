//! Stands in for the compiler: applies a profile to whatever a build asks for, and keeps what is
//! needed to link its binaries again.

use crate::os::path;
use crate::program::build::invocation::{Invocation, Part};
use crate::program::build::records::{Identity, Link, Record, function_sections};
use crate::toolchain::compiler;
use crate::{Doing, Result, x86};
use model::sweep::build::{Compiler, Family, Recipe};
use serde::{Deserialize, Serialize};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io, process};

/// As coalmine's first argument, this makes it the wrapper.
pub const ARGUMENT: &str = "__compiler";

const PIE_FLAGS: [&str; 7] =
    ["-fno-pie", "-fno-PIE", "-fpie", "-fPIE", "-pie", "-no-pie", "-static-pie"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Wrapper {
    c: Vec<String>,
    cxx: Option<Vec<String>>,
    family: Family,
    cflags: Vec<String>,
    ldflags: Vec<String>,
    /// The `PATH` on which the real compiler's helpers, and not the wrapper, are found.
    path: String,
    records: PathBuf,
    /// Objects of our own that go into every link.
    pub pieces: Vec<String>,
    pub counts_calls: bool,
}

impl Wrapper {
    pub fn new(compiler: &Compiler, recipe: &Recipe, records: PathBuf) -> Self {
        Self {
            c: compiler.command.clone(),
            cxx: cxx_command(&compiler.command),
            family: compiler.family,
            cflags: recipe.cflags.clone(),
            ldflags: recipe.ldflags.clone(),
            path: std::env::var("PATH").unwrap_or_default(),
            records,
            pieces: Vec::new(),
            counts_calls: false,
        }
    }

    /// Fills a folder with a script for each name that a build may call a compiler by.
    pub fn install(&self, folder: &Path) -> Result<()> {
        let install = || {
            let settings = folder.join("wrapper.json");
            fs::create_dir_all(folder).and(fs::create_dir_all(&self.records))?;
            fs::write(&settings, serde_json::to_vec(self)?)?;
            // This stays the running coalmine even if its file is replaced.
            let start = format!(
                "#!/bin/sh\nexec /proc/{}/exe {ARGUMENT} {}",
                process::id(),
                shell_words::quote(&settings.to_string_lossy())
            );
            let names = ["cc", "gcc", "clang"]
                .map(String::from)
                .into_iter()
                .chain(compiler::installed_names());
            for name in names.flat_map(|name| [format!("{}{name}", x86::COMPILER_PREFIX), name]) {
                for (name, language) in [(cxx_name(&name).unwrap_or_default(), "c++"), (name, "c")]
                {
                    fs::write(folder.join(&name), format!("{start} {language} \"$@\"\n"))?;
                    fs::set_permissions(folder.join(&name), fs::Permissions::from_mode(0o755))?;
                }
            }
            io::Result::Ok(())
        };
        install().doing(format!("write the compiler wrapper in {}", folder.display()))
    }

    fn act(&self, is_cxx: bool, mut asked: Invocation) -> io::Result<i32> {
        let compiler = self.cxx.as_ref().filter(|_| is_cxx).unwrap_or(&self.c);
        let (cflags, mut ldflags) = self.flags_for(&mut asked);
        let is_optimised = level(asked.words(Part::Flag).chain(cflags.iter().map(String::as_str)))
            .is_some_and(|level| level != "-O0");
        let compile = |arguments: Vec<String>, object: Option<&str>| {
            let counting =
                x86::ENTRY_HOOK_FLAGS.map(String::from).into_iter().filter(|_| self.counts_calls);
            let status =
                self.run(compiler, &[arguments, cflags.clone(), counting.collect()].concat())?;
            if let Some(object) = object.filter(|_| status == 0) {
                let sections = function_sections(Path::new(object));
                self.record(&Record::Compiled { sections, is_optimised })?;
            }
            io::Result::Ok(status)
        };
        if !asked.links() {
            let by_default = asked
                .words(Part::Source)
                .next()
                .map(|source| Path::new(source).with_extension("o").to_string_lossy().into_owned());
            let object = asked
                .output()
                .map(str::to_owned)
                .or(by_default)
                .filter(|_| asked.has(&["-c", "-S"]));
            return compile(
                asked.0.iter().map(|(_, word)| word.clone()).collect(),
                object.as_deref(),
            );
        }

        // A build may delete its objects, so those that are linked are kept.
        let kept = tempfile::Builder::new().prefix("link-").tempdir_in(&self.records)?.keep();
        let mut arguments = Vec::new();
        for (index, (part, word)) in asked.0.iter().enumerate() {
            let keep = |name: String| {
                let folder = kept.join(index.to_string());
                fs::create_dir(&folder).map(|()| folder.join(name).to_string_lossy().into_owned())
            };
            match part {
                Part::Source if asked.can_be_split() => {
                    let object = keep(file_name(word) + ".o")?;
                    let own = asked
                        .words(Part::Flag)
                        .chain(["-c", word, "-o", &object])
                        .map(str::to_owned)
                        .collect();
                    match compile(own, Some(&object))? {
                        0 => arguments.push(object),
                        status => return Ok(status),
                    }
                }
                Part::Object if Path::new(word).is_file() => {
                    let object = keep(file_name(word))?;
                    fs::copy(word, &object)?;
                    arguments.push(object);
                }
                Part::Output => {}
                _ => arguments.push(word.clone()),
            }
        }
        if !asked.can_be_split() {
            self.record(&Record::Compiled { sections: Vec::new(), is_optimised })?;
            arguments.extend(["-x", "none"].map(String::from));
        }
        if is_cxx && self.cxx.is_none() {
            ldflags.extend(["-lstdc++", "-lm"].map(String::from));
        }
        let linking = cflags.iter().filter(|flag| {
            !asked.can_be_split() || !crate::toolchain::pieces::is_only_for_compiling(flag)
        });
        arguments.extend(self.pieces.iter().chain(linking).chain(&ldflags).cloned());
        let output = asked.output().unwrap_or("a.out");
        let status =
            self.run(compiler, &[&arguments[..], &["-o".to_owned(), output.to_owned()]].concat())?;
        if let Some(identity) = Identity::of(Path::new(output)).filter(|_| status == 0) {
            self.record(&Record::Linked(Link {
                folder: std::env::current_dir()?,
                compiler: compiler.clone(),
                arguments,
                identity,
            }))?;
        }
        Ok(status)
    }

    fn guards_returns(&self) -> bool {
        self.cflags.iter().any(|flag| flag == "-pg")
    }

    /// The profile's flags, which go last so that they win, less those that would break this call.
    fn flags_for(&self, asked: &mut Invocation) -> (Vec<String>, Vec<String>) {
        let mut cflags = self.cflags.clone();
        let mut ldflags = self.ldflags.clone();
        let is_about_pie = |flag: &String| PIE_FLAGS.contains(&flag.as_str());
        if cflags.iter().any(is_about_pie) {
            asked.0.retain(|(_, word)| !is_about_pie(word) || word == "-static-pie");
        }
        // A later -fno-pie or -fPIE would cancel -fPIC, which shared libraries need.
        if asked.has(&["-fPIC", "-fpic"]) {
            cflags.retain(|flag| !is_about_pie(flag));
        } else if asked.has(&["-shared"]) && cflags.iter().any(is_about_pie) {
            cflags.retain(|flag| !is_about_pie(flag));
            cflags.push("-fPIC".to_owned());
        }
        if asked.has(&["-shared"]) {
            ldflags.retain(|flag| !is_about_pie(flag));
        } else if asked.has(&["-static", "-static-pie"]) && ldflags.iter().any(is_about_pie) {
            let kind =
                if ldflags.iter().any(|flag| flag == "-pie") { "-static-pie" } else { "-static" };
            asked.0.retain(|(_, word)| word != "-static" && word != "-static-pie");
            ldflags.retain(|flag| !is_about_pie(flag));
            ldflags.push(kind.to_owned());
        }
        // Unoptimised code has a frame pointer wherever people build it, so it keeps it here.
        if level(asked.words(Part::Flag).chain(cflags.iter().map(String::as_str)))
            .is_none_or(|level| level == "-O0")
        {
            cflags.retain(|flag| flag != "-fomit-frame-pointer");
        }
        // GCC refuses it beside -pg, though an optimised build omits the pointer all the same.
        if self.counts_calls || self.guards_returns() {
            asked.0.retain(|(_, word)| word != "-fomit-frame-pointer");
            cflags.retain(|flag| flag != "-fomit-frame-pointer");
        }
        // It would bring back the unwind tables. C does without it, and C++ is refused later.
        if self.guards_returns() {
            asked.0.retain(|(_, word)| word != "-fexceptions");
        }
        // Layouts can then move each function by itself.
        cflags.push("-ffunction-sections".to_owned());
        if self.family == Family::Clang {
            cflags.push("-Qunused-arguments".to_owned());
        }
        (cflags, ldflags)
    }

    #[expect(
        clippy::disallowed_methods,
        reason = "it runs inside a build, and under the build's limits"
    )]
    fn run(&self, compiler: &[String], arguments: &[String]) -> io::Result<i32> {
        let mut command = process::Command::new(&compiler[0]);
        command
            .args(&compiler[1..])
            .args(arguments)
            .env("PATH", &self.path)
            .env_remove("CCACHE_DISABLE");
        Ok(command.status()?.code().unwrap_or(1))
    }

    fn record(&self, record: &Record) -> io::Result<()> {
        let file = tempfile::Builder::new()
            .prefix("record-")
            .suffix(".json")
            .tempfile_in(&self.records)?;
        fs::write(file.keep()?.1, serde_json::to_vec(record)?)
    }
}

fn level<'a>(flags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    flags.filter(|flag| flag.starts_with("-O")).last()
}

fn file_name(path: &str) -> String {
    path.rsplit('/').next().unwrap_or(path).to_owned()
}

fn cxx_name(name: &str) -> Option<String> {
    let pairs = [("clang", "clang++"), ("gcc", "g++"), ("cc", "c++")];
    pairs.into_iter().find_map(|(c, cxx)| {
        name.rsplit_once(c).map(|(before, after)| format!("{before}{cxx}{after}"))
    })
}

/// The C++ driver that is installed beside a C compiler.
fn cxx_command(command: &[String]) -> Option<Vec<String>> {
    let place = command.iter().rposition(|word| path::locate(word).is_some())?;
    let driver = Path::new(&command[place]).with_file_name(cxx_name(&file_name(&command[place]))?);
    let mut command = command.to_vec();
    command[place] = path::locate(driver.to_str()?)?.to_str()?.to_owned();
    Some(command)
}

/// Runs as the wrapper, given the arguments after [`ARGUMENT`], and gives the exit status.
pub fn main(arguments: impl Iterator<Item = std::ffi::OsString>) -> i32 {
    let act = || {
        let words = arguments.map(|word| {
            word.into_string().map_err(|word| io::Error::other(format!("{word:?} is not UTF-8")))
        });
        let mut words = words.collect::<io::Result<Vec<String>>>()?.into_iter();
        let wrapper: Wrapper =
            serde_json::from_slice(&fs::read(words.next().unwrap_or_default())?)?;
        wrapper.act(words.next().is_some_and(|language| language == "c++"), Invocation::read(words))
    };
    act().unwrap_or_else(|error: io::Error| {
        eprintln!("coalmine's compiler wrapper: {error}");
        1
    })
}
