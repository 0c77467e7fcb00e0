//! Which of a sweep's rows to read, and in what order.

use crate::ids::BuildId;
use crate::input::{InputError, unknown};
use crate::profile::Opt;
use crate::subject::param::Point;
use crate::sweep::Sweep;
use crate::sweep::row::Verdict;
use crate::sweep::variant::Status;
use strum::{Display, EnumString, VariantNames};

/// Which rows to read. An empty list lets all through.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub compilers: Vec<String>,
    pub opts: Vec<Opt>,
    pub profiles: Vec<String>,
    pub statuses: Vec<Status>,
    pub verdicts: Vec<Verdict>,
    /// The one row with this id.
    pub variant: Option<u32>,
    /// Values that parameters must have.
    pub params: Point,
    /// The series that a chart hides: profiles, or compilers and levels such as `gcc -O2`.
    pub hidden: Vec<String>,
    pub zoom: Zoom,
}

/// The part of a chart's x-axis that is in view.
#[derive(Clone, Debug, Default)]
pub struct Zoom {
    /// The parameter on that axis, if it is not the baseline's frame size.
    pub param: Option<String>,
    pub from: Option<f64>,
    pub to: Option<f64>,
}

impl Filter {
    /// Whether it takes a build of a program that has run. A control or an earlier revision is never taken.
    pub fn takes_run_build(&self, sweep: &Sweep, index: BuildId) -> bool {
        let build = &sweep.builds[index];
        let has_run = sweep
            .survey()
            .is_some_and(|survey| survey.cells[index].iter().any(|cell| !cell.binaries.is_empty()));
        has_run
            && (self.profiles.is_empty() || self.profiles.contains(&build.profile))
            && build.role != crate::sweep::build::Role::Control
            && !build.is_earlier
            && (self.compilers.is_empty()
                || self.compilers.iter().any(|name| name == sweep.compiler_name(build)))
            && (self.opts.is_empty() || self.opts.contains(&build.spec_opt))
    }

    /// Refuses a name that the sweep does not have, which would only ever match nothing.
    pub fn check(&self, sweep: &Sweep) -> Result<(), InputError> {
        fn among<'a>(
            (field, kind): (&str, &str),
            wanted: impl IntoIterator<Item = &'a String>,
            known: impl Iterator<Item = String>,
        ) -> Result<(), InputError> {
            let known: indexmap::IndexSet<String> = known.collect();
            match wanted.into_iter().find(|name| !known.contains(*name)) {
                Some(name) => Err(InputError::field(
                    field,
                    unknown(kind, name, known.iter().map(String::as_str)),
                )),
                None => Ok(()),
            }
        }
        let opts: Vec<String> = self.opts.iter().map(Opt::to_string).collect();
        among(
            ("compiler", "compiler"),
            &self.compilers,
            sweep.builds.iter().map(|build| sweep.compiler_name(build).to_owned()),
        )?;
        among(
            ("opt", "level"),
            &opts,
            sweep
                .builds
                .iter()
                .flat_map(|build| [build.opt, build.spec_opt])
                .map(|opt| opt.to_string()),
        )?;
        among(
            ("profile", "profile"),
            &self.profiles,
            sweep.builds.iter().map(|build| build.profile.clone()),
        )?;
        among(("x", "numeric parameter"), &self.zoom.param, sweep.numeric.iter().cloned())?;
        among(("at", "parameter"), self.params.keys(), sweep.params.iter().cloned())
    }
}

/// What rows can be sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Column {
    Point,
    Compiler,
    Opt,
    Profile,
    Frame,
    Time,
    Overhead,
    Verdict,
}

/// Rows that lack the value come last, either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SortOrder {
    pub by: Column,
    pub is_descending: bool,
}
