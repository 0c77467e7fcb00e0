//! Why a compiler cannot apply a profile.

use crate::BuildLog;
use crate::toolchain::flags::Conflict;
use model::profile::setting::{Level, Setting};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Unsupported {
    /// `what` is a setting or some flags.
    #[error("cannot apply {what}: {why}")]
    CannotApply { what: String, why: Box<Self> },
    #[error(transparent)]
    Conflict(#[from] Conflict),
    /// The compiler's own words.
    #[error(transparent)]
    Refused(#[from] BuildLog),
    #[error("this host does not let a process turn ASLR off: {0}")]
    AslrStaysOn(std::sync::Arc<std::io::Error>),
    #[error("it is for programs only, and a generator is one function")]
    ProgramsOnly,
    #[error("only `run`, `plan`, `submit`, `split` and `detect` ask this machine for its flags")]
    HostUnknown,
    #[error("it is for generators only, as a program would need a Windows libc")]
    GeneratorsOnly,
    #[error("it needs a rebuild, and the program has no `build`")]
    NeedsABuild,
    #[error("only Clang builds for the Windows ABI here")]
    ClangOnly,
    #[error("the machine code shows {0}={1} whatever the flags say")]
    CodeShows(Setting, Level),
    #[error("the executable shows {0}={1}")]
    ExecutableShows(Setting, Level),
    #[error("the flags do not compile together: {0}")]
    NotTogether(BuildLog),
    #[error("the linker dropped a flag: {0}")]
    LinkerDropped(BuildLog),
    #[error("a static executable preloads no library, so its canary cannot be renewed")]
    StaticExecutable,
    #[error("a test program does not compile: {0}")]
    TestDoesNotCompile(BuildLog),
    #[error("a test program does not link: {0}")]
    TestDoesNotLink(BuildLog),
    #[error("a test program {}", .0.detail)]
    TestDoesNotRun(crate::harness::runner::Failure),
}

impl Unsupported {
    /// Whether it is only the test program that failed.
    pub fn is_about_the_test(&self) -> bool {
        matches!(
            self,
            Self::NotTogether(_)
                | Self::TestDoesNotCompile(_)
                | Self::TestDoesNotLink(_)
                | Self::TestDoesNotRun(_)
        )
    }

    /// Names the setting or the flags that this is the reason for.
    pub fn of(self, what: String) -> Self {
        Self::CannotApply { what, why: self.into() }
    }
}
