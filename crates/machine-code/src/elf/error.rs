//! Why a file cannot be inspected.

use model::units::Bytes;

/// Most of these messages follow the file's name.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it cannot be read: {0}")]
    Io(#[from] std::io::Error),
    #[error("it is a folder; name the files in it")]
    Folder,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is empty")]
    Empty,
    #[error("it is larger than {0}, which is the limit")]
    TooLarge(Bytes),
    #[error("it is a thin archive; name the objects that it lists")]
    ThinArchive,
    /// With what was wrong with its first member, in brackets.
    #[error("the archive holds no object that can be read{0}")]
    NoMembers(String),
    #[error("it is not an ELF file or an archive")]
    NotElf,
    #[error("it is truncated or damaged ({0})")]
    Damaged(#[from] object::Error),
    #[error("it is not a sound ELF file: {0}")]
    Unsound(object::Error),
    #[error("it is truncated: a segment ends past the end of the file")]
    SegmentCutShort,
    #[error("it is for another architecture (ELF machine {machine}); only {supported} can be read")]
    Architecture { machine: u16, supported: &'static str },
    #[error("it is a core dump or the like, and no executable, library or object")]
    NotCode,
    #[error("it is a debug file, which holds no code; name the file that it belongs to")]
    DebugFile,
    #[error("it was compiled with -flto, and holds no machine code until it is linked")]
    AwaitsLto,
    #[error("the compiler made no ELF object file ({0}); is it given -flto?")]
    NoObject(object::Error),
    #[error("the object file has no machine code for `{0}`; is it compiled with -flto?")]
    NoFunction(String),
    #[error("the linker made no ELF executable: {0}")]
    NoExecutable(Box<Self>),
}
