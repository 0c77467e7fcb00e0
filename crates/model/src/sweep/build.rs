//! A compiler, level and profile as exact command lines: what the variants of a curve share.

use crate::ids::{BuildId, CompilerId};
use crate::profile::Opt;
use crate::profile::exempt::Exemptions;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    #[strum(serialize = "GCC")]
    Gcc,
    Clang,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Compiler {
    /// As the spec names it.
    pub name: String,
    /// The program, as an absolute path, and the arguments that always follow it.
    pub command: Vec<String>,
    pub family: Family,
    /// The first line of `--version`.
    pub version: String,
    /// A hash of the files in `command`, which notices a wrapper that was edited.
    pub digest: String,
}

/// What the rows of `versus` have in their `compiler` field.
pub const NO_COMPILER: &str = "prebuilt";

impl Compiler {
    /// The entry that a list of compilers in JSON has for [`NO_COMPILER`].
    pub(super) fn placeholder() -> Self {
        Self {
            name: NO_COMPILER.to_owned(),
            command: Vec::new(),
            family: Family::Gcc,
            version: "none, as the commands are built already".to_owned(),
            digest: String::new(),
        }
    }

    /// A name for it that holds in any folder.
    pub fn lasting_name(&self) -> String {
        if self.name.contains('/') { shell_words::join(&self.command) } else { self.name.clone() }
    }
    /// The number before the first dot of its version.
    pub fn major_version(&self) -> Option<u32> {
        self.version.split(' ').find_map(|word| word.split_once('.')?.0.parse().ok())
    }
}

/// What a compiler makes of the built-in profiles.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Ability {
    #[serde(flatten)]
    pub compiler: Compiler,
    /// The profiles that it cannot apply, with the reason.
    pub unsupported: IndexMap<String, String>,
    /// The bundles that it applies only in part, with the members that it lacks.
    pub left_out: IndexMap<String, Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Build {
    /// `None` for a command of `versus`, which is built already.
    pub compiler: Option<CompilerId>,
    /// The level of the spec that this build stands for.
    pub spec_opt: Opt,
    /// The level used, which differs from `spec_opt` when the profile pins one.
    pub opt: Opt,
    pub profile: String,
    pub role: Role,
    /// The build that it is compared with; itself for a baseline.
    pub baseline: BuildId,
    pub support: Support,
    /// Whether it builds the revision that a program is compared with, and not the source as it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_earlier: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(
    clippy::large_enum_variant,
    reason = "a sweep has few builds, and nearly all are supported"
)]
pub enum Support {
    Supported(Recipe),
    Unsupported(String),
}

/// Why a baseline is not built, though its compiler could.
pub const UNUSED_BASELINE: &str = "this compiler can apply no profile that is compared with it";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    /// Given when compiling and when linking.
    pub cflags: Vec<String>,
    /// Given when linking, after the objects.
    pub ldflags: Vec<String>,
    /// Given when compiling the harness's own C.
    pub harness_cflags: Vec<String>,
    /// Describes how the executable is linked and loaded. Equal code is `same-code` only when this
    /// is equal too.
    pub runtime: String,
    /// Members of a bundle that the compiler cannot apply, each with its reason.
    pub left_out: Vec<String>,
    /// What a reader of the results must know, such as that CET was not enforced.
    pub notes: Vec<String>,
    /// What a program's binaries must show. It is empty where a user's own flags may change that.
    #[serde(default)]
    pub expected: crate::profile::setting::Settings,
    /// The settings that need a runtime piece or a launcher.
    #[serde(default)]
    pub added: crate::profile::setting::Settings,
    /// Whether its processes are asked to run with CET's shadow stack, which this host grants.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enforces_cet: bool,
    /// The settings that it turns off, whatever a program's build asks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub off: Vec<crate::profile::setting::Setting>,
    /// Those of `cflags` that the compiler takes only for C, and only for C++.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub c_only: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cxx_only: Vec<String>,
    #[serde(default, skip_serializing_if = "Exemptions::is_empty")]
    pub exempt: Exemptions,
}

impl Build {
    pub fn recipe(&self) -> Option<&Recipe> {
        match &self.support {
            Support::Supported(recipe) => Some(recipe),
            Support::Unsupported(_) => None,
        }
    }

    /// Whether its processes are started by a launcher that traces them.
    pub fn has_launcher(&self) -> bool {
        use crate::profile::setting::{Level, Setting};
        self.recipe().and_then(|own| own.added.get(&Setting::Addresses)) == Some(&Level::Random)
    }

    /// Builds with the same compiler and level are rivals: they are timed and charted together.
    pub fn compiler_and_level(&self) -> (Option<CompilerId>, Opt) {
        (self.compiler, self.spec_opt)
    }
}

impl Recipe {
    /// All flags, quoted as for a shell.
    pub fn flags(&self) -> String {
        shell_words::join(self.cflags.iter().chain(&self.ldflags))
    }
}

/// What a build is there for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Baseline,
    Control,
    Compared,
}
