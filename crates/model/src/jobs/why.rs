//! Why a function got a canary, probes or zeroing under each profile, or why not.

use crate::ids::BuildId;
use crate::input::InputError;
use crate::input::document::Field;
use crate::input::fields::{name, required};
use crate::jobs::signs::{Origin, Signs, Variable};
use crate::profile::Opt;
use crate::profile::exempt::Protection;
use crate::profile::opt::opt;
use crate::profile::setting::Settings;
use crate::sweep::Sweep;
use crate::sweep::filter::Filter;
use crate::sweep::finding::Warning;
use crate::units::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The name that stands for every function.
pub const EVERY_FUNCTION: &str = "*";

/// Asks about a function under each build of a program's sweep, or under some of them.
#[derive(Clone, Debug, ToSchema)]
pub struct WhyRequest {
    pub sweep: String,
    /// A name, `FILE:NAME`, a file for all of its functions, or `*`.
    pub function: String,
    /// One of a suite.
    pub program: Option<String>,
    profile: Option<String>,
    compiler: Option<String>,
    opt: Option<Opt>,
}

impl WhyRequest {
    pub fn read(root: &Field<'_>) -> Result<Self, InputError> {
        root.only(&["kind", "sweep", "function", "program", "profile", "compiler", "opt"])?;
        Ok(Self {
            sweep: required(root, "sweep", name)?,
            function: required(root, "function", name)?,
            program: root.read("program", Field::text)?,
            profile: root.read("profile", Field::text)?,
            compiler: root.read("compiler", Field::text)?,
            opt: root.read("opt", opt)?,
        })
    }

    pub fn filter(&self) -> Filter {
        Filter {
            profiles: self.profile.clone().into_iter().collect::<Vec<_>>(),
            compilers: self.compiler.clone().into_iter().collect::<Vec<_>>(),
            opts: self.opt.into_iter().collect::<Vec<_>>(),
            ..Filter::default()
        }
    }
}

/// The input of a `why` job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WhyInput {
    /// A copy, so that the job still works when its sweep is deleted.
    pub sweep: Sweep,
    pub sweep_id: String,
    pub function: String,
    pub builds: Vec<BuildId>,
}

/// A local, with all that is known of it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Local {
    pub variable: Variable,
    /// The bytes of the largest array that it is or holds.
    pub array_bytes: Option<u64>,
    /// The same, for arrays of characters.
    pub text_bytes: Option<u64>,
    /// It is a variable-length array, or comes from `alloca`.
    pub is_sized_at_run_time: bool,
    pub is_address_taken: bool,
    /// A call returns its result in it.
    pub takes_a_result: bool,
    pub is_parameter: bool,
    pub is_zeroed: bool,
    pub skipped_by: Option<Jump>,
}

/// A jump past a declaration, into the scope of its variable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jump {
    Switch { label_line: u64 },
    Goto { line: u64 },
}

/// What a compiler says of one piece of machine code, and what that code shows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Testimony {
    /// It differs from the function's name where the compiler has cloned it.
    pub symbol: String,
    /// That of the function whose code it is.
    pub name: String,
    pub locals: Vec<Local>,
    /// Whether it has debug information.
    pub is_described: bool,
    /// Whether the compiler's dump or remarks were read, and not only its debug information.
    pub has_notes: bool,
    /// Whether Clang remarked that it gave it a canary.
    pub is_remarked: bool,
    /// What GCC's dump gives as its attributes.
    pub attributes: String,
    /// Those that its file was compiled with.
    pub settings: Settings,
    pub signs: Signs,
    pub frame_bytes: Option<Bytes>,
    pub returns: bool,
    /// Whether the few bytes that were to be zeroed can be part of a wider store of a constant that the code has.
    pub may_merge_zeros: bool,
    /// Whether its function has a fill that the baseline's lacks, and that the notes do not show.
    pub is_zeroed_without_note: bool,
}

/// A function of the source, in one build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Examined {
    pub name: String,
    pub origin: Origin,
    /// It has none if it is inlined wherever it is used.
    pub bodies: Vec<Testimony>,
    /// In that case, the code that it is inlined into.
    pub hosts: Vec<Testimony>,
    pub exempt_from: Vec<Protection>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Why {
    pub sweep: String,
    /// As it was asked for.
    pub function: String,
    /// One for each build, function and copy of its code.
    pub reasons: Vec<Reasons>,
    pub headline: String,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reasons {
    pub name: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub compiler: String,
    pub opt: Opt,
    pub profile: String,
    /// The machine code that was checked.
    pub symbol: String,
    /// The function whose code that is, if this one is only inlined.
    pub inlined_into: Option<String>,
    pub canary: Reason,
    pub probes: Reason,
    pub zeroing: Reason,
}

impl Reasons {
    pub fn each(&self) -> [(&'static str, &Reason); 3] {
        [("canary", &self.canary), ("probes", &self.probes), ("zeroing", &self.zeroing)]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    /// From the machine code.
    pub present: bool,
    /// Whether the compiler's notes agree with the machine code.
    pub agrees: bool,
    pub text: String,
    /// Those that are the cause.
    pub variables: Vec<Variable>,
}
