//! The things that a compiler is asked: whether it takes some flags, what they do to the
//! machine code, and whether a program that is built with them runs. None is asked twice.

use crate::harness::runner::Runner;
use crate::harness::unit;
use crate::os::answers::Answers;
use crate::os::memo::Memo;
use crate::os::scratch_dir::{ScratchDir, excerpt};
use crate::probe::memory;
use crate::probe::unsupported::Unsupported;
use crate::runtime::{self, piece, with_headers};
use crate::toolchain::flags;
use crate::toolchain::tool::Tool;
use crate::{BuildLog, Built, Result};
use machine_code::inspect::evidence;
use model::profile::setting::Settings;
use model::subject::generator::Generator;
use model::subject::param::Point;
use model::sweep::build::{Compiler, Recipe};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::time::Duration;

pub struct Questions<'a> {
    compiler: &'a Compiler,
    scratch_dir: &'a ScratchDir,
    memory: Answers,
    /// The C of `runtime/probe.c`.
    probe: String,
    remarks: Memo<Vec<String>, Built<String>>,
    shown: Memo<Vec<String>, Built<Settings>>,
    trials: Memo<Vec<String>, Result<Trial, Unsupported>>,
}

/// What a test program showed when it was linked and run.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    pub linked: Settings,
    pub is_static: bool,
    pub linker_output: String,
    pub has_shadow_stack: bool,
}

fn are_built_in(flags: &[String]) -> bool {
    flags.iter().all(|flag| flags::is_built_in(flag))
}

fn has_flag(recipe: &Recipe, prefix: &str) -> bool {
    recipe.cflags.iter().any(|flag| flag.starts_with(prefix))
}

impl<'a> Questions<'a> {
    pub fn new(compiler: &'a Compiler, scratch_dir: &'a ScratchDir) -> Result<Self> {
        let (name, source) = piece!("", "probe.c");
        let source = with_headers(source, &[runtime::WITNESSES]);
        let generator = Generator::parse(name, &source).expect("tested to parse");
        let probe = unit::Source::render(&generator, 0, &Point::new()).expect("tested to render");
        Ok(Self {
            compiler,
            scratch_dir,
            memory: memory::of(compiler, scratch_dir)?,
            probe: unit::text(&[&probe]),
            remarks: Memo::default(),
            shown: Memo::default(),
            trials: Memo::default(),
        })
    }

    /// A flag that draws any remark was not taken as meant, even if the compiler exits 0.
    pub fn accepts(&self, flags: &[String]) -> Result<Built<()>> {
        let usual = self.remarks(&[])?.unwrap_or_default();
        Ok(self.remarks(flags)?.and_then(|remarks| {
            let new: Vec<&str> = remarks.lines().filter(|line| !usual.contains(line)).collect();
            if new.is_empty() { Ok(()) } else { Err(BuildLog(excerpt(&new.join("\n")))) }
        }))
    }

    /// What the compiler prints for an empty file.
    fn remarks(&self, flags: &[String]) -> Result<Built<String>> {
        self.remarks.get(flags.to_vec(), || {
            let question = ("remarks", flags);
            if let Some(known) = self.memory.recall(&question) {
                return Ok(known);
            }
            let source = self.scratch_dir.write("empty", ".c", "typedef int nothing;\n")?;
            let files =
                ["-c".to_owned(), source, "-o".to_owned(), self.scratch_dir.name("empty", ".o")];
            let answer = self.scratch_dir.run(&[&self.compiler.command, flags, &files].concat())?;
            // A failure that names no flag may be temporary, such as a lack of memory.
            let is_lasting = match &answer {
                Ok(_) => true,
                Err(log) => flags.iter().any(|flag| log.0.contains(flag)),
            };
            if are_built_in(flags) && is_lasting {
                self.memory.keep(&question, &answer);
            }
            Ok(answer)
        })
    }

    /// The settings that the probe's machine code shows under a recipe's `cflags`.
    pub fn shown(&self, recipe: &Recipe) -> Result<Built<Settings>> {
        let may_keep = are_built_in(&recipe.cflags);
        self.shown.get(recipe.cflags.clone(), || {
            self.keeping_success(may_keep, ("shown", &recipe.cflags), || {
                let object = self.probe_with_code(recipe)?;
                Ok(object.and_then(|name| Ok(evidence::in_object(&self.scratch_dir.read(&name)?)?)))
            })
        })
    }

    /// Under LTO an object holds no machine code. CFI adds its checks only at the link.
    fn probe_with_code(&self, recipe: &Recipe) -> Result<Built<String>> {
        if !has_flag(recipe, "-fsanitize=cfi") {
            let mut recipe = recipe.clone();
            recipe.cflags.extend(has_flag(&recipe, "-flto").then(|| "-fno-lto".to_owned()));
            return self.tool(&recipe).compile(&self.probe);
        }
        let object = match self.tool(recipe).compile(&self.probe)? {
            Ok(object) => object,
            failed => return Ok(failed),
        };
        let merged = self.scratch_dir.name("merged", ".o");
        let merging = ["-r", "-nostdlib", "-no-pie", &object, "-o", &merged].map(String::from);
        Ok(self
            .scratch_dir
            .run(&[&self.compiler.command, &recipe.cflags, &merging[..]].concat())?
            .map(|_| merged))
    }

    /// The settings that the C++ probe shows under some flags, if it also links and runs.
    pub fn shown_in_cxx(&self, cflags: &[String]) -> Result<Built<Settings>> {
        let key = [&flags::AS_CXX.map(String::from), cflags].concat();
        self.shown.get(key.clone(), || {
            self.keeping_success(true, ("shown", &key), || self.run_cxx_probe(cflags))
        })
    }

    fn run_cxx_probe(&self, cflags: &[String]) -> Result<Built<Settings>> {
        let recipe = Recipe { cflags: cflags.to_vec(), ..Recipe::default() };
        let [object, executable] =
            match self.tool(&recipe).build_cxx(piece!("", "probe.cc").1, &[])? {
                Ok(built) => built,
                Err(log) => return Ok(Err(log)),
            };
        let ran = self.scratch_dir.run(&[self.scratch_dir.path(&executable)])?;
        Ok(ran.and_then(|_| Ok(evidence::in_cxx_object(&self.scratch_dir.read(&object)?)?)))
    }

    /// Builds the probe with a whole recipe, and runs it.
    pub fn trial(&self, recipe: &Recipe) -> Result<Result<Trial, Unsupported>> {
        let added: Vec<String> =
            recipe.added.iter().map(|(setting, level)| setting.describe(*level)).collect();
        let key = [&recipe.cflags[..], &recipe.ldflags, &added].concat();
        // Whether a launcher works depends on who starts coalmine, and how.
        let may_keep = are_built_in(&recipe.cflags)
            && are_built_in(&recipe.ldflags)
            && !recipe.added.keys().any(|setting| setting.is_for_launch());
        self.trials.get(key.clone(), || {
            self.keeping_success(may_keep, ("trial", &key), || self.build_and_run(recipe))
        })
    }

    /// A failure is asked about again in every run, as the user may since have installed the
    /// header or library that was missing.
    fn keeping_success<T: Serialize + DeserializeOwned, E>(
        &self,
        may_keep: bool,
        question: (&str, &[String]),
        ask: impl FnOnce() -> Result<Result<T, E>>,
    ) -> Result<Result<T, E>> {
        if let Some(known) = self.memory.recall(&question) {
            return Ok(Ok(known));
        }
        let answer = ask()?;
        if may_keep && let Ok(answer) = &answer {
            self.memory.keep(&question, answer);
        }
        Ok(answer)
    }

    fn tool<'b>(&'b self, recipe: &'b Recipe) -> Tool<'b> {
        Tool { compiler: self.compiler, recipe, scratch_dir: self.scratch_dir }
    }

    fn build_and_run(&self, recipe: &Recipe) -> Result<Result<Trial, Unsupported>> {
        // The harness finds the probe through assembly, which LTO cannot see.
        let mut recipe = recipe.clone();
        recipe
            .cflags
            .retain(|flag| !flag.starts_with("-flto") && !flag.starts_with("-fsanitize=cfi"));
        let recipe = &recipe;
        let tool = self.tool(recipe);
        let objects = match (unit::compile_runner(&tool)?, tool.compile(&self.probe)?) {
            (Ok(runner), Ok(probe)) => [runner, probe],
            (Err(log), _) | (_, Err(log)) => return Ok(Err(Unsupported::TestDoesNotCompile(log))),
        };
        let (executable, linker_output) = match tool.link(&objects)? {
            Ok(linked) => linked,
            Err(log) => return Ok(Err(Unsupported::TestDoesNotLink(log))),
        };
        let mut runner =
            Runner::new(self.scratch_dir, &executable, 1, recipe, Duration::from_secs(30));
        if let Err(failure) = runner.calibrate(0)? {
            return Ok(Err(Unsupported::TestDoesNotRun(failure)));
        }
        let linkage = self
            .scratch_dir
            .read(&executable)
            .and_then(|bytes| Ok(evidence::in_executable(&bytes)?));
        Ok(linkage.map_err(Unsupported::Refused).map(|linkage| Trial {
            linked: linkage.settings,
            is_static: linkage.is_static,
            linker_output,
            has_shadow_stack: runner.has_shadow_stack(),
        }))
    }
}
